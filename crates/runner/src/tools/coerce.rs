//! Many models, and the servers that parse their calls, give every field as a string.

use serde_json::Value;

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
            .map(|(name, field)| (name, to_schema(field, &schema["properties"][name])))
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
}
