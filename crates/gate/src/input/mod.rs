//! What each tool takes. A model is sent these types as schemas, and their doc comments as
//! descriptions, so every word here is paid for in each request.
//!
//! A field that is skipped in the schema is understood and not offered. One marked `!default` is
//! asked for, and forgiven if it is missing.

mod team;
mod work;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

pub use self::team::*;
pub use self::work::*;
use crate::Tool;

/// A tool as a model is told of it.
pub struct Described {
    pub description: String,
    pub schema: Value,
}

impl Tool {
    pub fn described(self) -> Described {
        match self {
            Self::Read => describe::<Read>(),
            Self::Write => describe::<Write>(),
            Self::Edit => describe::<Edit>(),
            Self::Glob => describe::<Glob>(),
            Self::Grep => describe::<Grep>(),
            Self::Bash => describe::<Bash>(),
            Self::WebFetch => describe::<WebFetch>(),
            Self::WebSearch => describe::<WebSearch>(),
            Self::Skill => describe::<Skill>(),
            Self::Delegate => describe::<Delegate>(),
            Self::Search => describe::<Search>(),
            Self::Brief => describe::<Brief>(),
            Self::Propose => describe::<Propose>(),
            Self::ProposeChange => describe::<ProposeChange>(),
            Self::Progress => describe::<Progress>(),
            Self::AskOwner => describe::<AskOwner>(),
            Self::Finish => describe::<Finish>(),
        }
    }
}

/// In the plainest form of JSON Schema, which every provider takes.
pub fn describe<T: JsonSchema>() -> Described {
    let settings =
        SchemaSettings::draft07().with_transform(RecursiveTransform(simplify)).with(|it| {
            (it.meta_schema, it.inline_subschemas) = (None, true);
        });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    let description = schema.remove("description").unwrap_or_default();
    if schema.get("properties").is_none() {
        schema.insert("properties".to_owned(), serde_json::json!({}));
    }
    Described {
        description: description.as_str().unwrap_or_default().to_owned(),
        schema: schema.to_value(),
    }
}

fn simplify(schema: &mut Schema) {
    for keyword in ["title", "format", "minimum", "default"] {
        schema.remove(keyword);
    }
    // A field that may be left out need not also be null.
    if let Some(kind) = schema.get("type").and_then(|kinds| kinds.get(0)).cloned() {
        schema.insert("type".to_owned(), kind);
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_holds_only_what_a_model_needs() {
        let Described { description, schema } = Tool::Progress.described();
        assert!(description.starts_with("On a long task") && !description.contains('\n'));
        let (number, text) = (json!({ "type": "integer" }), json!({ "type": "string" }));
        let properties = json!({ "percent": number, "notes": text, "next_step": text });
        let required = ["percent", "notes", "next_step"];
        assert_eq!(
            schema,
            json!({ "type": "object", "properties": properties, "required": required })
        );
    }

    #[test]
    fn no_schema_uses_a_keyword_that_some_provider_refuses() {
        for tool in Tool::ALL {
            let schema = tool.described().schema.to_string();
            for keyword in ["$ref", "$schema", "anyOf", "oneOf", "allOf", "null"] {
                assert!(!schema.contains(keyword), "{tool}: {schema}");
            }
        }
    }
}
