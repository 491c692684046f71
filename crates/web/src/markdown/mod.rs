//! What an agent wrote, with its structure shown. It can make no link, load nothing and add no tag.

mod highlights;

use crewbook_folder::Hash;
use crewbook_folder::text::{self, Mark, Span};
use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Alignment, CowStr, Event, Options, Parser, Tag};

pub(crate) use self::highlights::{Highlights, Link, Sought};

/// The only HTML that is not shown as text. Tables and Word files have no other way to say these.
const PLAIN_TAGS: [&str; 11] = [
    "<br>", "<br/>", "<br />", "<sub>", "</sub>", "<sup>", "</sup>", "<ins>", "</ins>", "<del>",
    "</del>",
];

/// A few lines, with their code and emphasis.
pub(crate) fn marked(words: &str) -> Markup {
    html! { @for each in text::marked(words) { (span(&each)) } }
}

pub(crate) fn span(span: &Span) -> Markup {
    html! {
        @match span.mark {
            Mark::Plain => (span.inner),
            Mark::Code => code { (span.inner) },
            Mark::Strong => strong { (span.inner) },
        }
    }
}

/// A message, whose lines stay apart. HTML in it is shown as text, and so is a link's address.
pub(crate) fn document(page: &str) -> Markup {
    render(page, "<br>", &Sought::Nothing)
}

/// As [`document`], for a file, whose paragraphs flow to the width of the screen.
pub(crate) fn file(page: &str, sought: &Sought) -> Markup {
    render(page, " ", sought)
}

fn render(page: &str, line_end: &str, sought: &Sought) -> Markup {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let events = Vec::from_iter(Parser::new_ext(page, options));
    let mut highlights = Highlights::new(events.iter().filter_map(words_of), sought);
    let (mut shown, mut writer) = (String::new(), Writer::new(page));
    for event in &events {
        let words = words_of(event).map(|words| highlights.next(words));
        shown += &match (event, words) {
            (Event::Code(_), Some(code)) => html! { code { (code) } }.into_string(),
            (_, Some(words)) => words.into_string(),
            (Event::InlineHtml(plain_tag), _) => plain_tag.to_string(),
            (Event::Start(tag), _) => writer.open(tag),
            (Event::End(_), _) => writer.closers.pop().unwrap_or_default(),
            (Event::FootnoteReference(label), _) => writer.reference(label),
            (Event::SoftBreak, _) => line_end.to_owned(),
            (Event::HardBreak, _) => "<br>".to_owned(),
            (Event::Rule, _) => "<hr>".to_owned(),
            _ => continue,
        };
    }
    html! { div.document { (PreEscaped(shown)) } }
}

fn words_of<'a>(event: &'a Event) -> Option<&'a str> {
    match event {
        Event::InlineHtml(tag) if PLAIN_TAGS.contains(&&**tag) => None,
        Event::Text(words) | Event::Code(words) | Event::Html(words) | Event::InlineHtml(words) => {
            Some(words)
        }
        _ => None,
    }
}

/// Writes the tags of one page.
struct Writer {
    /// Tells its notes from those of other pages on the same screen.
    key: Hash,
    closers: Vec<String>,
    /// The labels of its notes, in the order in which they were met.
    notes: Vec<String>,
    columns: Vec<Alignment>,
    /// How many cells the current table has had.
    cells: usize,
}

impl Writer {
    fn new(page: &str) -> Self {
        let (closers, notes, columns) = Default::default();
        Self { key: Hash::of(page), closers, notes, columns, cells: 0 }
    }

    fn open(&mut self, tag: &Tag) -> String {
        let (opener, closer) = match tag {
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                (String::new(), html! { " " span.dim { "(" (dest_url) ")" } }.into_string())
            }
            Tag::List(Some(start)) => (format!("<ol start=\"{start}\">"), "</ol>".to_owned()),
            Tag::Table(columns) => {
                (self.columns, self.cells) = (columns.clone(), 0);
                ("<div class=\"scrolls\" tabindex=\"0\"><table>".into(), "</table></div>".into())
            }
            Tag::TableHead => ("<thead><tr>".to_owned(), "</tr></thead>".to_owned()),
            Tag::TableCell => self.cell(),
            // It stands where it was written, and rises over the text when its number is pressed.
            Tag::FootnoteDefinition(label) => {
                let (number, id) = self.note(label);
                let opener =
                    format!("<div class=\"note\" id=\"{id}\" popover><b>{number}</b><div>");
                (opener, "</div></div>".to_owned())
            }
            _ => (format!("<{}>", element(tag)), format!("</{}>", element(tag))),
        };
        self.closers.push(closer);
        opener
    }

    fn cell(&mut self) -> (String, String) {
        let name = if self.cells < self.columns.len() { "th" } else { "td" };
        let class = match self.columns.get(self.cells % self.columns.len().max(1)) {
            Some(Alignment::Right) => " class=\"right\"",
            Some(Alignment::Center) => " class=\"centre\"",
            _ => "",
        };
        self.cells += 1;
        (format!("<{name}{class}>"), format!("</{name}>"))
    }

    fn reference(&mut self, label: &CowStr) -> String {
        let (number, id) = self.note(label);
        let reference = html! {
            button.anchor type="button" popovertarget=(id) aria-label={ "Note " (number) } { (number) }
        };
        reference.into_string()
    }

    /// Its number and its id.
    fn note(&mut self, label: &str) -> (usize, String) {
        let label = label.to_lowercase();
        let at = self.notes.iter().position(|known| *known == label).unwrap_or_else(|| {
            self.notes.push(label);
            self.notes.len() - 1
        });
        (at + 1, format!("note-{:.8}-{at}", self.key))
    }
}

fn element(tag: &Tag) -> &'static str {
    match tag {
        Tag::Paragraph => "p",
        Tag::Heading { level, .. } if (*level as u8) < 3 => "h4",
        Tag::Heading { .. } => "h5",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::MetadataBlock(_) => "pre",
        Tag::List(_) => "ul",
        Tag::Item => "li",
        Tag::TableRow => "tr",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => "span",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_has_structure_and_nothing_that_acts() {
        let page = "# Roof\n<script>x()</script>\n\n3. [see](javascript:x) ![a](//b/\"c) <i>`<`";
        assert_eq!(
            document(page).into_string(),
            "<div class=\"document\"><h4>Roof</h4><pre>&lt;script&gt;x()&lt;/script&gt;\n</pre><ol \
             start=\"3\"><li>see <span class=\"dim\">(javascript:x)</span> a <span \
             class=\"dim\">(//b/&quot;c)</span> &lt;i&gt;<code>&lt;</code></li></ol></div>"
        );
    }

    #[test]
    fn a_notes_label_and_a_tags_attributes_never_reach_the_markup() {
        let shown = document("A[^\"x] <sub id=y>\n\n[^\"x]: Note").into_string();
        assert!(shown.contains("Note 1") && shown.contains("&lt;sub id=y&gt;"), "{shown}");
        assert!(!shown.contains("\"x"), "{shown}");
    }
}
