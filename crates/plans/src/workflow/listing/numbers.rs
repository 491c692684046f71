//! Numbers that a float would change: a long id, or the version 1.10.
//!
//! A [`Value`] would round them, and serde_json's feature against that would change every crate. So
//! such a number travels as a string behind [`MARK`], and is a number again once it is written.

use std::fmt;
use std::marker::PhantomData;

use crewbook_folder::pattern;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;
use serde_json::value::RawValue;

/// A noncharacter, which Unicode keeps for a program's own use.
const MARK: char = '\u{fdd0}';
/// As many as any float keeps.
const SAFE_DIGITS: usize = 15;

/// Reads `page` twice: for its shape, and for the digits that the first reading lost.
pub(super) fn from_json(page: &str) -> serde_json::Result<Value> {
    let mut value = serde_json::from_str(page)?;
    let reader = &mut serde_json::Deserializer::from_str(page);
    // A key that stands twice can make the readings differ. The numbers after it then stay floats.
    let _ = Digits::<Box<RawValue>>::of(&mut value).deserialize(reader);
    Ok(value)
}

/// As [`from_json`].
pub(super) fn from_yaml(page: &str) -> Result<Value, serde_saphyr::Error> {
    let options =
        serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true };
    let mut value =
        serde_saphyr::with_deserializer_from_str_with_options(page, options, |reader| {
            Shape.deserialize(reader)
        })?;
    let _ = serde_saphyr::with_deserializer_from_str(page, |reader| {
        Digits::<String>::of(&mut value).deserialize(reader)
    });
    Ok(value)
}

/// A string as it is, and anything else as JSON.
pub(super) fn text_of(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.trim_start_matches(MARK).to_owned(),
        None => unmarked(&value.to_string()),
    }
}

/// `json`, with its marked strings as numbers.
pub(super) fn unmarked(json: &str) -> String {
    pattern!(r#""\x{fdd0}([-+.0-9eE]+)""#).replace_all(json, "$1").into_owned()
}

/// Reads a [`Value`], but takes for a float an integer that is too wide for it.
struct Shape;

impl<'de> DeserializeSeed<'de> for Shape {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($name:ident: $kind:ty) => $value:expr,)*) => {
        $(fn $method<E>(self, $name: $kind) -> Result<Value, E> { Ok($value.into()) })*
    };
}

impl<'de> Visitor<'de> for Shape {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list, a map or a plain value")
    }

    scalars! {
        visit_bool(flag: bool) => flag,
        visit_str(text: &str) => text,
        visit_f64(number: f64) => number,
        visit_i64(number: i64) => number,
        visit_u64(number: u64) => number,
        visit_i128(number: i128) => number as f64,
        visit_u128(number: u128) => number as f64,
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(Self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let field = || fields.next_entry_seed(PhantomData::<String>, Self).transpose();
        std::iter::from_fn(field).collect()
    }
}

/// Walks a document beside its value, and reads each float as a `Text`.
struct Digits<'a, Text>(&'a mut Value, PhantomData<Text>);

impl<'a, Text> Digits<'a, Text> {
    fn of(value: &'a mut Value) -> Self {
        Self(value, PhantomData)
    }
}

impl<'de, Text: DeserializeOwned + fmt::Display> DeserializeSeed<'de> for Digits<'_, Text> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<(), D::Error> {
        match self.0 {
            Value::Array(_) => reader.deserialize_seq(self),
            Value::Object(_) => reader.deserialize_map(self),
            float if float.is_f64() => {
                let text = Text::deserialize(reader)?.to_string();
                let as_float = float.to_string();
                if text.parse::<serde_json::Number>().is_ok() {
                    if text != as_float {
                        *float = format!("{MARK}{text}").into();
                    }
                } else if text.bytes().filter(u8::is_ascii_digit).count() > SAFE_DIGITS {
                    // YAML has forms that JSON lacks, such as a leading zero.
                    *float = text.into();
                }
                Ok(())
            }
            _ => reader.deserialize_ignored_any(IgnoredAny).map(drop),
        }
    }
}

impl<'de, Text: DeserializeOwned + fmt::Display> Visitor<'de> for Digits<'_, Text> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("what was read the first time")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for item in self.0.as_array_mut().into_iter().flatten() {
            items.next_element_seed(Self::of(item))?;
        }
        items.next_element::<IgnoredAny>().map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            let unknown = &mut Value::Null;
            fields.next_value_seed(Digits::<Text>::of(self.0.get_mut(&key).unwrap_or(unknown)))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::{entries, line, render};

    #[test]
    fn every_format_keeps_every_digit() {
        let (id, ratio) = ("12345678901234567890123", "-0.1234567890123456789012");
        let json = format!(r#"{{"all": [{{"id": {id}, "more": [true, 1.5, 1.10, {ratio}]}}]}}"#);
        let yaml = format!("- id: {id}\n  more: [true, 1.5, 1.10, {ratio}]\n");
        for (source, page) in [("a.json", json), ("a.yaml", yaml)] {
            let list = entries(source, &page).unwrap();
            assert_eq!(line(&list[0]), format!("id: {id} | more: [true,1.5,1.10,{ratio}]"));
            for path in ["a.json", "a.yaml"] {
                assert!(render(path, &list).contains(&format!(": {id}")), "{source} to {path}");
                assert_eq!(entries(path, &render(path, &list)).unwrap(), list);
            }
            for path in ["a.csv", "a.md"] {
                assert_eq!(entries(path, &render(path, &list)).unwrap()[0]["id"], id);
            }
        }
    }

    #[test]
    fn yaml_keeps_leading_zeros_and_all_its_other_forms() {
        let page = "- &a {zip: 01234, none: ~, ok: no, 7: .5, n: -3}\n- {<<: *a, n: 2.50}\n";
        let list = entries("a.yaml", page).unwrap();
        assert_eq!(line(&list[0]), "zip: 01234 | none: null | ok: no | 7: 0.5 | n: -3");
        assert!(line(&list[1]).contains("n: 2.50") && list[1]["zip"] == "01234");
    }
}
