//! HTML as blocks. html2text writes it as Markdown, once the tags that it would drop are spelled out.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Block, find_lines, markdown};
use crate::pattern;

static CODE: LazyLock<Regex> = pattern!(r"(?is)<pre\b.*?</pre>|<code\b[^>]*>(.*?)</code>");
static NOTE_MARK: LazyLock<Regex> = pattern!(
    r##"(?is)(?:<sup\b[^>]*>\s*)?<a\b[^>]*\bhref=["']#([\w:.-]+)["'][^>]*>\s*(?:<sup>)?\[?\d+\]?(?:</sup>)?\s*</a>(?:\s*</sup>)?"##
);
static TAG: LazyLock<Regex> = pattern!(r#"<(/?)([a-zA-Z]+)\b((?:[^<>"']|"[^"]*"|'[^']*')*)>"#);
static ATTRIBUTE: LazyLock<Regex> = pattern!(r#"(?i)(?:^|\s)(cite|href|id)=["']([^"'<>]*)["']"#);

pub(super) fn blocks(html: &str) -> Option<Vec<Block>> {
    let page = CODE.replace_all(html, |code: &Captures| {
        let code = code.get(1).map_or("", |code| code.as_str());
        markdown::inert(&TAG.replace_all(code, "").replace("&quot;", ""))
    });
    let notes = Vec::from_iter(NOTE_MARK.captures_iter(&page).map(|mark| mark[1].to_owned()));
    let page = spell_out(&NOTE_MARK.replace_all(&page, "[^$1]"), &notes);
    let config = html2text::config::plain_no_decorate().raw_mode(true).allow_width_overflow();
    let text = config.string_from_read(page.as_bytes(), 100_000).ok()?;
    let mut blocks = markdown::blocks_without_html(&text);
    find_lines(&mut blocks, html);
    Some(blocks)
}

fn spell_out(page: &str, notes: &[String]) -> String {
    // What to write where each open link or quotation ends.
    let mut ends: Vec<String> = Vec::new();
    let (mut rows, mut cells, mut is_in_table, mut is_in_note) = (0, 0, false, false);
    let spelled = TAG.replace_all(page, |tag: &Captures| {
        let attribute = |name: &str| {
            let mut all = ATTRIBUTE.captures_iter(&tag[3]);
            all.find(|found| found[1].eq_ignore_ascii_case(name)).map(|f| f[2].replace(' ', "%20"))
        };
        let cited = || attribute("cite").map(|source| format!(" ({source})")).unwrap_or_default();
        let (start, end) = match (tag[1].is_empty(), &*tag[2].to_lowercase()) {
            (true, "q") => ("“", format!("”{}", cited())),
            (true, "blockquote") => ("<blockquote>", format!("{}</blockquote>", cited())),
            (true, "a") => match attribute("href").filter(|href| !href.starts_with('#')) {
                Some(href) => ("[", format!("]({href})")),
                None => ("", String::new()),
            },
            (false, "q" | "blockquote" | "a") => return ends.pop().unwrap_or_default(),
            (_, "cite") => return inline(&tag[0]).to_owned(),
            (true, "figcaption") => return "<p>— ".to_owned(),
            (false, "figcaption") => return "</p>".to_owned(),
            (opens, "table") => {
                (rows, is_in_table) = (0, opens);
                return if opens { "<p>" } else { "</p>" }.to_owned();
            }
            (true, "tr") => {
                rows += 1;
                let rule = format!("<br>|{}", "-|".repeat(std::mem::take(&mut cells)));
                return format!("{}<br>", if rows == 2 { &rule } else { "" });
            }
            (true, "td" | "th") => {
                cells += 1;
                return "| ".to_owned();
            }
            (_, "tr" | "td" | "th" | "p" | "br" | "div") if is_in_table => return " ".to_owned(),
            (true, "p") if is_in_note => return String::new(),
            (true, "li" | "p" | "aside" | "div") => {
                let note = attribute("id").filter(|id| notes.contains(id));
                is_in_note = note.is_some();
                return note.map_or(tag[0].to_owned(), |id| format!("{}[^{id}]: ", &tag[0]));
            }
            (false, _) => {
                is_in_note = false;
                return tag[0].to_owned();
            }
            _ => return tag[0].to_owned(),
        };
        ends.push(end);
        start.to_owned()
    });
    spelled.into_owned()
}

/// What a tag within a line stands for.
pub(super) fn inline(tag: &str) -> &'static str {
    match &*tag.trim_start_matches('<').split([' ', '>']).next().unwrap_or("").to_lowercase() {
        "q" => "“",
        "/q" => "”",
        "cite" => " (",
        "/cite" => ")",
        "br" | "br/" => " ",
        _ => "",
    }
}
