//! Many models, and the servers that parse their calls, give every field as a string. Some
//! give free text as an object.

use serde_json::Value;

/// The fields whose text may as well be JSON. A path or a command may not.
const FREE_TEXT: [&str; 2] = ["brief", "content"];

/// `input`, with each string that spells a value of the type that `schema` wants made into one.
pub(crate) fn to_schema(input: &Value, schema: &Value) -> Value {
    match input {
        Value::String(text) => match spelt(text, &schema["type"]) {
            Some(value) => to_schema(&value, schema),
            None => input.clone(),
        },
        Value::Array(items) => items.iter().map(|item| to_schema(item, &schema["items"])).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| {
                let wanted = &schema["properties"][name];
                let is_free = wanted["type"] == "string" && FREE_TEXT.contains(&name.as_str());
                match field {
                    Value::Object(_) if is_free => (name, format!("{field:#}").into()),
                    _ => (name, to_schema(field, wanted)),
                }
            })
            .collect(),
        _ => input.clone(),
    }
}

fn spelt(text: &str, kind: &Value) -> Option<Value> {
    let parsed = |text: &str| serde_json::from_str::<Value>(text).ok();
    match kind.as_str()? {
        "integer" | "number" => parsed(text).filter(Value::is_number),
        "boolean" => parsed(&text.to_lowercase()).filter(Value::is_boolean),
        "array" => parsed(text).filter(Value::is_array),
        "object" => parsed(text).filter(Value::is_object),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crewbook_gate::Tool;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_string_becomes_what_it_spells_unless_a_string_is_wanted() {
        let sent =
            json!({ "command": "true", "timeout": " 90", "network": "False", "hosts": "[\"1\"]" });
        assert_eq!(
            to_schema(&sent, &Tool::Bash.described().schema),
            json!({ "command": "true", "timeout": 90, "network": false, "hosts": ["1"] })
        );
        let unclear = json!({ "timeout": "soon", "other": "1" });
        assert_eq!(to_schema(&unclear, &Tool::Bash.described().schema), unclear);
    }

    #[test]
    fn an_object_is_written_out_only_where_any_text_will_do() {
        let sent = json!({ "file_path": { "a": 1 }, "content": { "a": 1 } });
        assert_eq!(
            to_schema(&sent, &Tool::Write.described().schema),
            json!({ "file_path": { "a": 1 }, "content": "{\n  \"a\": 1\n}" })
        );
    }
}
