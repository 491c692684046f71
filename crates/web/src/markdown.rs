//! What an agent wrote, with its structure shown. It can make no link, load nothing and add no tag.

use crewbook_folder::text::{self, Mark, Span};
use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{Event, Options, Parser, Tag};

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

/// A whole page. HTML in it is shown as text, and so is a link's address.
pub(crate) fn document(page: &str) -> Markup {
    let escaped = |words: &str| html! { (words) }.into_string();
    let (mut shown, mut closers) = (String::new(), Vec::new());
    for event in Parser::new_ext(page, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
        shown += &match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                closers.push(html! { " " span.dim { "(" (dest_url) ")" } }.into_string());
                continue;
            }
            Event::Start(Tag::List(Some(start))) => {
                closers.push("</ol>".to_owned());
                format!("<ol start=\"{start}\">")
            }
            Event::Start(tag) => {
                closers.push(format!("</{}>", element(&tag)));
                format!("<{}>", element(&tag))
            }
            Event::End(_) => closers.pop().unwrap_or_default(),
            Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => escaped(&words),
            Event::Code(code) => html! { code { (code) } }.into_string(),
            Event::SoftBreak | Event::HardBreak => "<br>".to_owned(),
            Event::Rule => "<hr>".to_owned(),
            _ => continue,
        };
    }
    html! { div.document { (PreEscaped(shown)) } }
}

fn element(tag: &Tag) -> &'static str {
    match tag {
        Tag::Paragraph => "p",
        Tag::Heading { level, .. } if (*level as u8) < 3 => "h4",
        Tag::Heading { .. } => "h5",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) | Tag::HtmlBlock => "pre",
        Tag::List(_) => "ul",
        Tag::Item => "li",
        Tag::Table(_) => "table",
        Tag::TableHead => "thead",
        Tag::TableRow => "tr",
        Tag::TableCell => "td",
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
}
