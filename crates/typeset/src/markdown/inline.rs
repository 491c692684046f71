//! What stands inside a paragraph: text, emphasis, links, note marks and pictures.

use std::mem::take;
use std::ops::Range;

use pulldown_cmark::{LinkType, Tag};

use super::Builder;
use super::text::{self, Part};
use crate::document::{Inline, Link, Role, Script, Span, Style, plain};
use crate::picture::Picture;
use crate::{Error, Pictures, Remark};

impl Builder<'_> {
    pub(super) fn start_inline(&mut self, tag: Tag, at: Range<usize>) {
        let (style, link, mut closing) = (self.style, self.link.clone(), String::new());
        let typed = self.source.get(at).unwrap_or_default();
        match tag {
            Tag::Emphasis => self.style.italic = true,
            Tag::Strong => self.style.bold = true,
            Tag::Strikethrough if typed.starts_with("~~") => self.style.struck = true,
            Tag::Strikethrough if typed.get(1..).and_then(|it| text::script(it, '~')).is_some() => {
                self.style.script = Some(Script::Sub);
            }
            Tag::Strikethrough => {
                self.push_text("~");
                closing.push('~');
            }
            Tag::Link { link_type: LinkType::Email, dest_url, .. } => {
                self.link = text::link(&format!("mailto:{dest_url}"));
            }
            Tag::Link { dest_url, link_type, .. } => {
                self.link = text::link(&dest_url);
                let is_shown = dest_url.is_empty()
                    || link_type == LinkType::Autolink
                    || typed.matches(&*dest_url).count() > 1;
                if self.link.is_none() && !is_shown {
                    closing = format!(" ({dest_url})");
                }
            }
            Tag::Image { dest_url, .. } => {
                self.descriptions.push(self.spans.len());
                closing = dest_url.into_string();
            }
            _ => {}
        }
        self.outer.push((style, link, closing));
    }

    pub(super) fn text(&mut self, text: &str, at: Range<usize>) {
        let (before, after) = (self.source.get(..at.start), self.source.get(at.end..));
        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        let is_whole_line = before.chars().next_back().is_none_or(|it| it == '\n')
            && after.chars().next().is_none_or(|it| it == '\n');
        let fence = if self.in_references { ":::" } else { "::: references" };
        if is_whole_line && text == fence && self.outer.is_empty() {
            self.pending.truncate(self.pending.trim_end().len());
            self.flush();
            self.end_paragraph();
            (self.in_references, self.role) = (!self.in_references, Some(Role::Body));
            return;
        }
        if before.ends_with('\\') {
            self.escaped.push(self.pending.len());
        }
        self.pending.push_str(text);
    }

    pub(super) fn flush(&mut self) {
        let (pending, escaped) = (take(&mut self.pending), take(&mut self.escaped));
        let text = if self.spans.is_empty() { pending.trim_start() } else { &pending };
        let trimmed = pending.len() - text.len();
        let escaped = Vec::from_iter(escaped.iter().filter_map(|at| at.checked_sub(trimmed)));
        for part in text::parts(text, &escaped) {
            match part {
                Part::Script(script, text) => {
                    self.push_styled(text, Style { script: Some(script), ..self.style });
                }
                Part::Address(address) if self.link.is_none() => {
                    self.link = text::link(address);
                    self.push_text(address);
                    self.link = None;
                }
                Part::Plain(text) | Part::Address(text) => self.push_text(text),
            }
        }
    }

    pub(super) fn html(&mut self, html: &str) {
        let comment = html.strip_prefix("<!--").and_then(|rest| rest.split_once("-->"));
        match html.to_lowercase().as_str() {
            "<sup>" => self.style.script = Some(Script::Super),
            "<sub>" => self.style.script = Some(Script::Sub),
            "</sup>" | "</sub>" => self.style.script = None,
            "<br>" | "<br/>" | "<br />" => self.push_text("\n"),
            _ if let Some((_, rest)) = comment => self.push_text(rest),
            _ => {
                self.remark(Remark::HtmlShownAsText);
                self.push_text(html);
            }
        }
    }

    pub(super) fn note_mark(&mut self, label: &str) {
        let (key, next) = (label.to_lowercase(), self.note_numbers.len());
        if let Some(index) = self.note_numbers.get(&key) {
            let style = Style { script: Some(Script::Super), ..Style::default() };
            self.push_styled(&(index + 1).to_string(), style);
        } else if self.open_notes.is_empty() && self.descriptions.is_empty() {
            self.note_numbers.insert(key, next);
            // Or two marks would read as one number.
            if self.spans.last().is_some_and(|span| matches!(span.inline, Inline::Note(_))) {
                self.push_styled(",", Style { script: Some(Script::Super), ..Style::default() });
            }
            self.spans.push(Span { inline: Inline::Note(next), ..Span::plain("") });
        } else {
            self.push_text(&format!("[^{label}]"));
        }
    }

    pub(super) fn picture(&mut self, target: &str) {
        let start = self.descriptions.pop().unwrap_or_default().min(self.spans.len());
        let mut described = self.spans.split_off(start);
        let description = plain(&described);
        if let Some(link @ Link::Web(_)) = text::link(target) {
            self.remark(Remark::PicturesNotFetched);
            if description.is_empty() {
                described = vec![Span::plain(text::printable(target))];
            }
            let link = self.link.clone().or(Some(link));
            self.spans.extend(described.into_iter().map(|it| Span { link: link.clone(), ..it }));
            return;
        }
        let next = self.known_pictures.len();
        let index = *self.known_pictures.entry(text::decoded(target)).or_insert(next);
        let inline = Inline::Picture { index, description };
        self.spans.push(Span { inline, style: self.style, link: self.link.clone() });
    }

    /// Loads the picture that the last event named, if it is new.
    pub(super) fn load_pictures(&mut self, pictures: Pictures) -> Result<(), Error> {
        let loaded = self.document.pictures.len();
        if loaded < self.known_pictures.len()
            && let Some((path, _)) = self.known_pictures.iter().find(|(_, index)| **index == loaded)
        {
            let picture = pictures(path).and_then(|bytes| Picture::decode(&bytes));
            let failed = |why| Error::Picture { path: path.chars().take(200).collect(), why };
            self.document.pictures.push(picture.map_err(failed)?);
        }
        Ok(())
    }
}
