//! Changes to `crew.toml` that keep the owner's comments and layout.

use toml_edit::{DocumentMut, Item, Value};

use crate::config::Config;
use crate::spec::ModelSpec;
use crate::{Error, Project, Result};

impl Config {
    /// `page` with its `model` set. Below a heading, `model` is another setting.
    pub fn page_with_model(page: &str, model: &ModelSpec) -> Result<String> {
        let mut document: DocumentMut = page.parse().map_err(|error| {
            // The usual reader says where the mistake is.
            let unplaced = || Error::failed(format!("{}: {error}", Project::CONFIG));
            Self::parse(page).err().unwrap_or_else(unplaced)
        })?;
        // The starter file has an example, below the comment that explains it.
        if let Ok(with_example) = page.replacen("# model =", "model =", 1).parse::<DocumentMut>()
            && with_example.contains_key("model")
            && !document.contains_key("model")
        {
            document = with_example;
        }
        let (setting, mut value) = (&mut document["model"], Value::from(model.to_string()));
        if let Some(comment) = setting.as_value().and_then(|old| old.decor().suffix()) {
            value.decor_mut().set_suffix(comment.clone());
        }
        *setting = Item::Value(value);
        if let Some(mut key) = document.key_mut("model") {
            key.leaf_decor_mut().set_suffix(" ");
        }
        Ok(document.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_model_changes() {
        let set = |page| Config::page_with_model(page, &"openai:b".parse().unwrap());
        for (before, after) in [
            ("", "model = \"openai:b\"\n"),
            ("'model' = \"\"\"\nlocal\"\"\" # Mine\n", "'model' = \"openai:b\" # Mine\n"),
            ("# Why\n# model = \"a\"\n\n# More\n", "# Why\nmodel = \"openai:b\"\n\n# More\n"),
            ("[memory]\n# model = \"a\"\n", "model = \"openai:b\"\n[memory]\n# model = \"a\"\n"),
        ] {
            assert_eq!(set(before).unwrap(), after);
        }
        assert!(set("\n[memory").unwrap_err().message.starts_with("crew/crew.toml:2:"));
    }
}
