//! The styles of a document: the reference's, and ours for whatever it lacks.

use std::collections::HashMap;

use roxmltree::Node;

use super::package::{WORD, escape};

pub(super) const OURS: &str = include_str!("../../assets/styles.xml");

#[derive(Debug, Clone)]
pub(super) struct Styles {
    pub(super) xml: String,
    /// Our id for a style, and the reference's. A Polish Word calls `Heading1` `Nagwek1`.
    ids: HashMap<String, String>,
}

impl Default for Styles {
    fn default() -> Self {
        Self { xml: OURS.to_owned(), ids: HashMap::new() }
    }
}

impl Styles {
    /// Styles are matched by name, which is the same in every language.
    pub(super) fn over(theirs: &str) -> Result<Self, roxmltree::Error> {
        let (house, ours) =
            (roxmltree::Document::parse(theirs)?, roxmltree::Document::parse(OURS)?);
        let known = Vec::from_iter(house.root_element().children().filter_map(identify));
        let (mut ids, mut added) = (HashMap::new(), String::new());
        for style in ours.root_element().children() {
            let Some((id, name)) = identify(style) else { continue };
            if let Some((theirs, _)) = known.iter().find(|it| it.1.eq_ignore_ascii_case(name)) {
                ids.insert(id.to_owned(), escape(theirs));
            } else if known.iter().all(|it| it.0 != id) {
                added += &OURS[style.range()];
            }
        }
        for (ours, theirs) in &ids {
            for link in ["basedOn", "next"] {
                let named = |id: &str| format!(r#"<w:{link} w:val="{id}"/>"#);
                added = added.replace(&named(ours), &named(theirs));
            }
        }
        let Some((start, end)) = theirs.rsplit_once("</w:styles>") else {
            return Ok(Self::default());
        };
        Ok(Self { xml: format!("{start}{added}</w:styles>{end}"), ids })
    }

    pub(super) fn id<'a>(&'a self, ours: &'a str) -> &'a str {
        self.ids.get(ours).map_or(ours, String::as_str)
    }
}

/// A style's id and name.
fn identify<'a>(style: Node<'a, '_>) -> Option<(&'a str, &'a str)> {
    let name = style.children().find(|it| it.has_tag_name((WORD, "name")))?;
    Some((style.attribute((WORD, "styleId"))?, name.attribute((WORD, "val"))?))
}
