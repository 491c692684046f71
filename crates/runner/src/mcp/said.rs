//! A tool's result, as words and images.

use std::fmt::Display;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use crewbook_folder::document::Picture;
use crewbook_folder::text;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use super::Content;

const MOST_PICTURES: usize = 8;

#[derive(Default)]
pub(crate) struct Said {
    pub(crate) text: String,
    pub(crate) pictures: Vec<Picture>,
    pub(crate) ok: bool,
}

impl Said {
    pub(crate) fn failure(why: impl Display) -> Self {
        Self { text: why.to_string(), ..Self::default() }
    }

    fn words_for(&mut self, part: &ContentBlock) -> String {
        match part {
            ContentBlock::Text(part) => part.text.clone(),
            ContentBlock::Image(image) => format!("[An image]{}", self.unpack(&image.data)),
            ContentBlock::ResourceLink(link) => {
                let about = link.description.as_deref().unwrap_or_default();
                format!("[A link to {}: {}] {about}", link.name, link.uri)
            }
            ContentBlock::Resource(embedded) => match &embedded.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => {
                    format!("[{uri}]\n{text}")
                }
                ResourceContents::BlobResourceContents { uri, blob, .. } => {
                    format!("[{uri}]{}", self.unpack(blob))
                }
                _ => "[A resource of an unknown kind is left out.]".to_owned(),
            },
            _ => "[Content that is neither text nor an image is left out.]".to_owned(),
        }
    }

    /// Keeps an image, and gives the text of anything else.
    fn unpack(&mut self, base64: &str) -> String {
        let left_out = |why: &str| format!(" [It is left out, because {why}.]");
        match BASE64_STANDARD.decode(base64.trim()) {
            Err(_) => left_out("it is not valid Base64"),
            Ok(bytes) if !Picture::starts(&bytes) => text::decode(&bytes).map_or_else(
                || left_out("it is neither text nor an image"),
                |it| format!("\n{it}"),
            ),
            Ok(_) if self.pictures.len() == MOST_PICTURES => left_out("there are too many"),
            Ok(bytes) => match Picture::fit(&bytes) {
                Ok(picture) => {
                    self.pictures.push(picture);
                    String::new()
                }
                Err(why) => left_out(why.reason()),
            },
        }
    }
}

impl From<CallToolResult> for Said {
    fn from(result: CallToolResult) -> Self {
        let mut said = Self { ok: result.is_error != Some(true), ..Self::default() };
        let mut parts: Vec<String> =
            result.content.iter().map(|part| said.words_for(part)).collect();
        // Most servers give a structured result as text too.
        let is_new = |structured: &Value| {
            parts
                .iter()
                .all(|part| serde_json::from_str::<Value>(part).ok().as_ref() != Some(structured))
        };
        parts.extend(result.structured_content.filter(is_new).map(|new| new.to_string()));
        said.text = Some(parts.join("\n"))
            .filter(|text| !text.trim().is_empty())
            .unwrap_or("[no output]".into());
        said
    }
}

impl Content for Said {
    fn blocks(self) -> Vec<ContentBlock> {
        let image =
            |it: Picture| ContentBlock::image(BASE64_STANDARD.encode(it.bytes), it.media_type);
        self.text.blocks().into_iter().chain(self.pictures.into_iter().map(image)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn said(result: Value) -> Said {
        serde_json::from_value::<CallToolResult>(result).unwrap().into()
    }

    #[test]
    fn every_kind_of_content_arrives_or_is_named() {
        let png = BASE64_STANDARD.encode(Picture::swatch([0, 0, 255]));
        let content = json!([
            { "type": "resource", "resource": { "uri": "a:1", "text": "plain" } },
            { "type": "resource", "resource": { "uri": "a:2", "blob": BASE64_STANDARD.encode("packed") } },
            { "type": "resource_link", "uri": "a:3", "name": "three", "description": "Far off" },
            { "type": "image", "mimeType": "image/png", "data": png },
            { "type": "image", "mimeType": "image/png", "data": png[..40] },
        ]);
        let said = said(json!({ "content": content, "structuredContent": { "n": 1 } }));
        assert_eq!(
            said.text,
            "[a:1]\nplain\n[a:2]\npacked\n[A link to three: a:3] Far off\n[An image]\n\
             [An image] [It is left out, because the image is damaged.]\n{\"n\":1}"
        );
        assert_eq!(said.pictures.len(), 1);
    }

    #[test]
    fn a_structured_result_is_not_given_twice() {
        let content = json!([{ "type": "text", "text": "{ \"n\": 1 }" }]);
        assert_eq!(
            said(json!({ "content": content, "structuredContent": { "n": 1 } })).text,
            "{ \"n\": 1 }"
        );
    }
}
