//! Edits that leave every other byte of a settings file as it was.

use crewbook_folder::{Error, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table};

use super::{is_our_server, is_ours};
use crate::SERVER;
use crate::settings::{invalid, parse};

/// Makes `entries` Crewbook's only hooks.
pub(super) fn set_hooks(file: &str, text: &str, entries: &[(String, Value)]) -> Result<String> {
    edit_member(file, text, "hooks", |known, hooks| {
        for (event, groups) in known.as_object().into_iter().flatten() {
            let wanted = entries.iter().find(|(name, _)| name == event).map(|(_, entry)| entry);
            let Some(list) = hooks.array_value(event) else { continue };
            let mut kept = false;
            for (group, node) in crate::worker::items(groups).zip(list.elements()) {
                if Some(group) == wanted && !std::mem::replace(&mut kept, true) {
                    continue;
                }
                remove_ours(group, node);
            }
            let is_emptied = list.elements().is_empty() && groups.get(0).is_some();
            if let Some(property) = hooks.get(event).filter(|_| is_emptied && wanted.is_none()) {
                property.remove();
            }
        }
        for (event, entry) in entries {
            match &known[event] {
                Value::Array(groups) if groups.contains(entry) => {}
                Value::Array(_) | Value::Null => {
                    _ = hooks.array_value_or_set(event).append(input(entry))
                }
                _ => return Err(invalid(file, format!("`hooks.{event}` is not a list"))),
            }
        }
        Ok(())
    })
}

/// The owner may have moved one of Crewbook's hooks into a group of their own.
fn remove_ours(group: &Value, node: CstNode) {
    let ours: Vec<bool> = crate::worker::items(&group["hooks"])
        .map(|hook| hook["command"].as_str().is_some_and(is_ours))
        .collect();
    if !ours.is_empty() && !ours.contains(&false) {
        return node.remove();
    }
    let handlers =
        node.as_object().and_then(|group| group.array_value("hooks")).map(|list| list.elements());
    handlers
        .into_iter()
        .flatten()
        .zip(ours)
        .filter(|(_, ours)| *ours)
        .for_each(|(handler, _)| handler.remove());
}

pub(super) fn set_json_server(file: &str, text: &str, server: Option<&Value>) -> Result<String> {
    edit_member(file, text, "mcpServers", |known, servers| {
        match (servers.get(SERVER), server) {
            // Field by field, so that what the owner added to the entry stays.
            (Some(entry), Some(server)) => {
                let fields = server.as_object().into_iter().flatten();
                for (name, value) in
                    fields.filter(|(name, value)| known[SERVER][name.as_str()] != **value)
                {
                    set(&entry.object_value_or_set(), name, input(value));
                }
            }
            (Some(entry), None) if is_our_server(&known[SERVER]) => entry.remove(),
            (None, Some(server)) => _ = servers.append(SERVER, input(server)),
            (_, None) => {}
        }
        Ok(())
    })
}

pub(super) fn set_false(file: &str, text: &str, name: &str) -> Result<String> {
    let (mark, root) = tree(file, text)?;
    set(&root.object_value_or_set(), name, CstInputValue::Bool(false));
    Ok(format!("{mark}{root}"))
}

fn set(object: &CstObject, name: &str, value: CstInputValue) {
    match object.get(name) {
        Some(known) => known.set_value(value),
        None => _ = object.append(name, value),
    }
}

/// With the byte-order mark, if there is one.
fn tree<'a>(file: &str, text: &'a str) -> Result<(&'a str, CstRootNode)> {
    parse(file, text)?;
    let (mark, body) = text.split_at(if text.starts_with('\u{feff}') { 3 } else { 0 });
    Ok((
        mark,
        CstRootNode::parse(body, &ParseOptions::default()).map_err(|error| invalid(file, error))?,
    ))
}

/// Edits the object under `name`, which is made if it is needed and removed if the edit empties it.
fn edit_member(
    file: &str,
    text: &str,
    name: &str,
    edit: impl FnOnce(&Value, &CstObject) -> Result<()>,
) -> Result<String> {
    let known = parse(file, text)?;
    if !known[name].is_object() && !known[name].is_null() {
        return Err(invalid(file, format!("`{name}` is not an object")));
    }
    let (mark, root) = tree(file, text)?;
    let top = root.object_value_or_set();
    let member = top.object_value_or_set(name);
    // A client reads the last of two, and the edit would go to the first.
    for object in [&top, &member] {
        let names: Vec<String> =
            object.properties().iter().filter_map(|property| property.decoded_name()).collect();
        let is_edited =
            |twice: &&String| *twice == name || known[name].get(twice.as_str()).is_some();
        if let Some(twice) =
            names.iter().enumerate().find(|(at, one)| is_edited(one) && names[..*at].contains(one))
        {
            return Err(invalid(file, format!("`{}` is given twice", twice.1)));
        }
    }
    let untouched = member.to_string();
    edit(&known[name], &member)?;
    if member.to_string() == untouched {
        return Ok(text.to_owned());
    }
    if let Some(property) = top.get(name).filter(|_| member.properties().is_empty()) {
        property.remove();
    }
    Ok(format!("{mark}{root}"))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), input(value))).collect(),
        ),
    }
}

pub(super) fn set_toml_server(file: &str, text: &str, server: Option<&Value>) -> Result<String> {
    const SERVERS: &str = "mcp_servers";
    let (mark, body) = text.split_at(if text.starts_with('\u{feff}') { 3 } else { 0 });
    let mut document: DocumentMut = body.parse().map_err(|error: toml_edit::TomlError| {
        let line = crewbook_folder::text::line_of(body, error.span());
        invalid(&format!("{file}:{line}"), error.message())
    })?;
    let known: toml::Table = toml::from_str(body).unwrap_or_default();
    let ours = known
        .get(SERVERS)
        .and_then(|servers| servers.get(SERVER))
        .map(|ours| serde_json::json!(ours));
    if server.is_none() && !ours.as_ref().is_some_and(is_our_server) {
        return Ok(text.to_owned());
    }
    // What the owner has added to the entry, such as a time limit, stays.
    if ours.as_ref().map(|ours| (&ours["command"], &ours["args"]))
        == server.map(|new| (&new["command"], &new["args"]))
    {
        return Ok(text.to_owned());
    }
    let implicit = || {
        let mut table = Table::new();
        table.set_implicit(true);
        Item::Table(table)
    };
    let not_a_table =
        || -> Error { invalid(file, format!("`{SERVERS}` is not a table of servers")) };
    let servers = document
        .entry(SERVERS)
        .or_insert_with(implicit)
        .as_table_like_mut()
        .ok_or_else(not_a_table)?;
    servers.remove(SERVER);
    if let Some(server) = server {
        let entry: DocumentMut = toml::to_string(server)
            .ok()
            .and_then(|entry| entry.parse().ok())
            .ok_or_else(not_a_table)?;
        let mut table = Table::new();
        table.extend(entry.iter().map(|(key, value)| (key, value.clone())));
        servers.insert(SERVER, Item::Table(table));
    }
    // The editor writes only line feeds.
    let edited = document.to_string();
    Ok(format!(
        "{mark}{}",
        if body.contains("\r\n") {
            edited.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            edited
        }
    ))
}
