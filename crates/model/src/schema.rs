//! Makes a tool's schema into one that every provider takes. One that is refused fails the whole
//! request, and a looser one costs little, since the tool still checks its input.

use crewbook_folder::pattern;
use serde_json::{Map, Value, json};

use crate::http::items;

/// References may form a cycle, or double at each level.
const MOST_REFERENCES: usize = 200;
const DEEPEST: usize = 12;

/// The keywords that are passed on as they are.
const PLAIN: &str = "description title default enum pattern minimum maximum minLength maxLength \
                     minItems maxItems";

/// The error says why no provider could be given it.
pub fn portable_schema(schema: &Value) -> Result<Value, String> {
    let mut adapter = Adapter { root: schema, references: 0 };
    let mut adapted = adapter.adapt(schema, 0);
    // No provider takes a choice at the top, so the alternatives' fields are offered together.
    for alternative in items(&adapted.remove("anyOf").unwrap_or_default()) {
        merge(
            &mut adapted,
            Map::from_iter([("properties".into(), alternative["properties"].clone())]),
        );
    }
    adapted.remove("enum");
    adapted.insert("type".to_owned(), "object".into());
    let fields = adapted.entry("properties").or_insert_with(|| json!({}));
    let mut names = fields.as_object().into_iter().flat_map(Map::keys);
    match names.find(|name| !pattern!(r"^[a-zA-Z0-9_.-]{1,64}$").is_match(name)) {
        Some(name) => Err(format!("providers refuse a field named {name:?}")),
        None => Ok(adapted.into()),
    }
}

struct Adapter<'a> {
    root: &'a Value,
    references: usize,
}

impl Adapter<'_> {
    fn adapt(&mut self, schema: &Value, depth: usize) -> Map<String, Value> {
        let mut adapted = Map::new();
        let Some(keywords) = schema.as_object().filter(|_| depth < DEEPEST) else { return adapted };
        let mut inner = |schema: &Value| Value::Object(self.adapt(schema, depth + 1));
        for (keyword, value) in keywords.iter().filter(|(_, value)| !value.is_null()) {
            let (keyword, value) = match (keyword.as_str(), value) {
                ("properties", Value::Object(fields)) => (
                    "properties",
                    fields.iter().map(|(name, it)| (name.clone(), inner(it))).collect(),
                ),
                ("items" | "additionalProperties", Value::Object(_)) => {
                    (keyword.as_str(), inner(value))
                }
                ("anyOf" | "oneOf", Value::Array(each)) => {
                    ("anyOf", each.iter().map(&mut inner).collect())
                }
                ("type", _) => match one_type(value) {
                    Some(kind) => ("type", kind.into()),
                    None => continue,
                },
                ("const", _) => ("enum", json!([value])),
                ("required", Value::Array(_)) => ("required", value.clone()),
                (plain, _) if PLAIN.split_whitespace().any(|known| known == plain) => {
                    (plain, value.clone())
                }
                _ => continue,
            };
            adapted.insert(keyword.to_owned(), value);
        }
        let pointer = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
        let target = pointer.and_then(|pointer| self.root.pointer(pointer));
        self.references += usize::from(target.is_some());
        let target = target.filter(|_| self.references <= MOST_REFERENCES);
        for part in target.into_iter().chain(items(&schema["allOf"])) {
            merge(&mut adapted, self.adapt(part, depth + 1));
        }
        complete(adapted)
    }
}

/// Gemini takes no list of types. A field that may be null can be left out instead.
fn one_type(kinds: &Value) -> Option<&str> {
    let listed = items(kinds).iter().filter_map(Value::as_str).filter(|kind| *kind != "null");
    match listed.chain(kinds.as_str()).collect::<Vec<_>>()[..] {
        [kind @ ("object" | "array" | "string" | "number" | "integer" | "boolean" | "null")] => {
            Some(kind)
        }
        _ => None,
    }
}

/// What `schema` says itself comes first.
fn merge(schema: &mut Map<String, Value>, part: Map<String, Value>) {
    for (keyword, value) in part.into_iter().filter(|(_, value)| !value.is_null()) {
        match (keyword.as_str(), schema.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(fields)), Value::Object(more)) => {
                more.into_iter().for_each(|(name, field)| _ = fields.entry(name).or_insert(field));
            }
            ("required", Some(Value::Array(names)), Value::Array(more)) => names.extend(more),
            (_, Some(_), _) => {}
            (_, None, value) => _ = schema.insert(keyword, value),
        }
    }
}

/// A list must say what it holds, and only a field that exists can be required, once.
fn complete(mut schema: Map<String, Value>) -> Map<String, Value> {
    if schema.get("type").is_some_and(|kind| kind == "array") {
        schema.entry("items").or_insert_with(|| json!({}));
    }
    let required = schema.remove("required").unwrap_or_default();
    let fields =
        schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys);
    let required: Vec<_> =
        fields.filter(|name| items(&required).contains(&json!(name))).cloned().collect();
    if !required.is_empty() {
        schema.insert("required".to_owned(), required.into());
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_keeps_its_fields_in_the_plainest_form() {
        let schema = json!({
            "$schema": "http://json-schema.org/draft-04/schema#",
            "$defs": { "Id": { "type": ["integer", "null"], "exclusiveMinimum": true } },
            "allOf": [{ "properties": { "tags": { "type": "array" } }, "required": ["tags", "gone"] }],
            "oneOf": [
                { "properties": { "id": { "$ref": "#/$defs/Id" } }, "required": ["id"] },
                { "properties": { "type": { "const": "a", "required": true } } },
            ],
        });
        let fields = json!({
            "tags": { "type": "array", "items": {} },
            "id": { "type": "integer" },
            "type": { "enum": ["a"] },
        });
        assert_eq!(
            portable_schema(&schema).unwrap(),
            json!({ "type": "object", "properties": fields, "required": ["tags"] })
        );
    }

    #[test]
    fn a_cycle_ends_and_a_name_that_no_provider_takes_is_refused() {
        let tree = json!({ "properties": { "a": { "$ref": "#" }, "b": { "$ref": "#" } } });
        assert!(portable_schema(&tree).unwrap().to_string().len() < 20_000);
        assert!(portable_schema(&json!({ "properties": { "filter[]": {} } })).is_err());
    }
}
