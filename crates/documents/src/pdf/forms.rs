//! What was filled in or typed onto a page, which a PDF keeps apart from the page's own text.

use hayro::hayro_interpret::{RectExt, TransformExt};
use hayro::hayro_syntax::object::{self, Array, Dict, Name, Object, Rect};
use hayro::hayro_syntax::page::Page;

use super::glyphs::plain;
use super::spans::Span;
use super::text_string;

const HIDDEN: u32 = 1 << 1;

/// Puts each value, as `[name: value]`, after the text to its left.
pub(super) fn fill_in(page: &Page<'_>, spans: &mut Vec<Span>) {
    let Some(annotations) = page.raw().get::<Array<'_>>(b"Annots") else { return };
    for annotation in annotations.filter_iter::<Dict<'_>>() {
        let (Some(text), Some(place)) = (entry(&annotation), annotation.get::<Rect>(b"Rect"))
        else {
            continue;
        };
        let place = page.initial_transform(true).to_kurbo().transform_rect_bbox(place.to_kurbo());
        let text = format!("[{}]", plain(text));
        let before = spans.iter_mut().filter(|span| {
            span.left < place.x0 && (place.y0..place.y1 + 0.3 * span.size).contains(&span.baseline)
        });
        match before.max_by(|a, b| a.left.total_cmp(&b.left)) {
            Some(label) => label.text.extend([" ", &text]),
            None => {
                let (left, right, baseline) = (place.x0, place.x1, place.center().y);
                spans.push(Span { text, left, right, baseline, size: 10.0 });
            }
        }
    }
}

fn entry(annotation: &Dict<'_>) -> Option<String> {
    if annotation.get::<u32>(b"F").is_some_and(|flags| flags & HIDDEN != 0) {
        return None;
    }
    // A widget inherits from its field, and that from its group.
    let inherited = |key: &[u8]| {
        let lineage = std::iter::successors(Some(annotation.clone()), |field| field.get(b"Parent"));
        let found = lineage.take(32).find_map(|field: Dict<'_>| value(field.get(key)?));
        found.filter(|text| !text.trim().is_empty())
    };
    match annotation.get::<Name<'_>>(b"Subtype")?.as_str() {
        "FreeText" => value(annotation.get(b"Contents")?),
        "Widget" => {
            // Of a group of buttons, only the chosen one is on.
            let state = annotation.get::<Name<'_>>(b"AS");
            let value = inherited(b"V").or_else(|| Some(state.as_ref()?.as_str().to_owned()))?;
            let off = state.map_or(value == "Off", |state| state.as_str() == "Off");
            if off && inherited(b"FT").is_some_and(|kind| kind == "Btn") {
                return None;
            }
            let name = inherited(b"TU").or_else(|| inherited(b"T"));
            Some(name.map_or_else(|| value.clone(), |name| format!("{name}: {value}")))
        }
        _ => None,
    }
}

fn value(object: Object<'_>) -> Option<String> {
    match object {
        Object::String(text) => Some(text_string(text.as_bytes())),
        Object::Name(name) => Some(name.as_str().to_owned()),
        Object::Stream(text) => Some(text_string(&text.decoded_data().ok()?)),
        Object::Array(choices) => {
            let choices = choices.filter_iter::<object::String<'_>>();
            Some(choices.map(|it| text_string(it.as_bytes())).collect::<Vec<_>>().join(", "))
        }
        _ => None,
    }
}
