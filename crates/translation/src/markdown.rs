//! Markdown as segments. Each is a run of inline text, and all between them stays byte for byte.

use std::ops::Range;

use crewbook_folder::pattern;
use pulldown_cmark::{BrokenLink, Event, LinkType, Options, Parser, Tag, TagEnd};

use crate::tagged::{self, Piece};

const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_HEADING_ATTRIBUTES)
    .union(Options::ENABLE_YAML_STYLE_METADATA_BLOCKS)
    .union(Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS)
    .union(Options::ENABLE_DEFINITION_LIST)
    .union(Options::ENABLE_MATH)
    .union(Options::ENABLE_GFM);

const HEADING: &str = "heading";
pub(crate) const CELL: &str = "table cell";
const HTML: &str = "HTML";

#[derive(Default)]
pub(crate) struct Run {
    pub(crate) range: Range<usize>,
    pub(crate) place: &'static str,
    pub(crate) pieces: Vec<Piece>,
    /// The Markdown that each tag stands for, and that of its end. Tag 1 comes first.
    pub(crate) tags: Vec<(String, String)>,
}

pub(crate) fn runs(page: &str) -> Vec<Run> {
    let mut events = Parser::new_ext(page, OPTIONS).into_offset_iter().peekable();
    let (mut runs, mut run, mut open, mut place) = (Vec::new(), Run::default(), Vec::new(), "");
    while let Some((event, mut range)) = events.next() {
        let (start, number) = (range.start, run.tags.len() + 1);
        let is_first = run.pieces.is_empty();
        let mut skip_to = |end| _ = events.find(|(event, _)| *event == Event::End(end));
        match event {
            Event::Text(words) => run.add_words(&words),
            Event::SoftBreak => run.add_words(" "),
            Event::Start(Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. }) => {
                skip_to(TagEnd::Link);
                run.add_lone(&page[range.clone()]);
            }
            Event::Code(_)
            | Event::InlineMath(_)
            | Event::DisplayMath(_)
            | Event::InlineHtml(_)
            | Event::FootnoteReference(_) => run.add_lone(&page[range.clone()]),
            Event::HardBreak => {
                // With the next line's indent, or its marks of a quotation.
                range.end += page[range.end..].len()
                    - page[range.end..].trim_start_matches([' ', '\t', '>']).len();
                run.add_lone(&page[range.clone()]);
            }
            Event::Start(tag) if let Some(mark) = opening(&tag, &page[start..]) => {
                range.end = start + mark.len();
                open.push((number, tag));
                run.pieces.push(Piece::Open(number));
                run.tags.push((mark.to_owned(), mark.to_owned()));
            }
            Event::End(_) if let Some((number, tag)) = open.pop() => {
                if let Tag::Link { link_type, id, .. } | Tag::Image { link_type, id, .. } = tag {
                    if link_type == LinkType::Collapsed && page[range.end..].starts_with("[]") {
                        range.end += 2;
                    }
                    let rest = page.get(run.range.end..range.end).unwrap_or_default();
                    run.tags[number - 1].1 = match link_type {
                        // Its words were its label, and are about to change.
                        LinkType::Shortcut | LinkType::Collapsed => format!("][{id}]"),
                        _ => rest[rest.find(']').unwrap_or(0)..].to_owned(),
                    };
                }
                run.pieces.push(Piece::Close(number));
            }
            block => {
                runs.push(Run { place, ..std::mem::take(&mut run) });
                place = match block {
                    Event::Start(Tag::Heading { .. }) => HEADING,
                    Event::Start(Tag::TableCell) => CELL,
                    _ => "",
                };
                match block {
                    Event::Start(tag @ (Tag::CodeBlock(_) | Tag::MetadataBlock(_))) => {
                        skip_to(tag.to_end())
                    }
                    Event::Start(Tag::HtmlBlock) => runs.extend(in_html(page, range)),
                    _ => {}
                }
                continue;
            }
        }
        if is_first {
            // The parser leaves out the backslash of an escape.
            run.range.start = start - usize::from(page[..start].ends_with('\\'));
        }
        run.range.end = range.end;
    }
    runs.retain(|run| !run.pieces.is_empty());
    runs
}

/// What an inline tag starts with.
fn opening<'a>(tag: &Tag, written: &'a str) -> Option<&'a str> {
    written.get(
        ..match tag {
            Tag::Emphasis | Tag::Link { .. } => 1,
            Tag::Strong | Tag::Image { .. } => 2,
            Tag::Strikethrough => 1 + usize::from(written.starts_with("~~")),
            _ => return None,
        },
    )
}

/// Each line of words between the tags of a block of HTML.
fn in_html(page: &str, block: Range<usize>) -> impl Iterator<Item = Run> {
    let parts = pattern!(
        r"(?is)<!--.*?(?:-->|$)|<(?:script|style|pre|code)\b.*?(?:</(?:script|style|pre|code)>|$)",
        r#"|<(?:"[^"]*"|[^>])*>?|(?<words>[^<>\s](?:[^<\r\n]*[^<\s])?)"#
    );
    let start = block.start;
    parts.captures_iter(&page[block]).filter_map(move |part| {
        let words = part.name("words")?;
        let is_prose = !pattern!(r"^(?:&#?\w+;|\W)*$").is_match(words.as_str());
        is_prose.then(|| Run {
            range: start + words.start()..start + words.end(),
            place: HTML,
            pieces: vec![Piece::Words(words.as_str().to_owned())],
            tags: Vec::new(),
        })
    })
}

impl Run {
    fn add_words(&mut self, words: &str) {
        match self.pieces.last_mut() {
            Some(Piece::Words(last)) => last.push_str(words),
            _ => self.pieces.push(Piece::Words(words.to_owned())),
        }
    }

    fn add_lone(&mut self, written: &str) {
        self.tags.push((written.to_owned(), String::new()));
        self.pieces.push(Piece::Lone(self.tags.len()));
    }

    /// The Markdown for `text`, which has this run's tags. `None` if it would be formatted otherwise.
    pub(crate) fn fill(&self, text: &str) -> Option<String> {
        let text = text.replace('\n', " ");
        if self.place == HTML {
            return Some(tagged::plain(&text).replace('<', "&lt;"));
        }
        // Emphasis cannot start or end with a space.
        let text = pattern!(r"((?:<[0-9]+>)+)(\s+)").replace_all(&text, "$2$1");
        let text = pattern!(r"(\s+)((?:</[0-9]+>)+)").replace_all(&text, "$2$1");
        let pieces = tagged::pieces(text.trim());
        let wanted = self.shape(&self.write(&self.pieces, escaped));
        // As few escapes as will do, so that a template's `{{ a_b }}` stays as it is.
        let tries =
            [self.write(&pieces, |words, _| words.to_owned()), self.write(&pieces, escaped)];
        tries.into_iter().find(|written| self.shape(written) == wanted)
    }

    fn write(&self, pieces: &[Piece], escape: fn(&str, bool) -> String) -> String {
        let tag = |number: usize| self.tags.get(number.wrapping_sub(1));
        let mut written = String::new();
        for piece in pieces {
            match piece {
                Piece::Words(words) => {
                    let words = escape(words, written.is_empty() || written.ends_with('\n'));
                    written += &if self.place == CELL { words.replace('|', r"\|") } else { words };
                }
                Piece::Open(number) | Piece::Lone(number) => {
                    written.extend(tag(*number).map(|(start, _)| start.as_str()))
                }
                Piece::Close(number) => written.extend(tag(*number).map(|(_, end)| end.as_str())),
            }
        }
        written
    }

    /// What a parser finds in it besides words, in no order.
    fn shape(&self, written: &str) -> Vec<String> {
        // Within a heading or a cell, "1." starts no list.
        let written = format!("{}{written}", if self.place.is_empty() { "" } else { "a " });
        let defined = |link: BrokenLink| {
            let is_known = self.tags.iter().any(|(start, end)| {
                [start, end].iter().any(|it| it.ends_with(&format!("[{}]", &*link.reference)))
            });
            is_known.then(|| ("".into(), "".into()))
        };
        let events = Parser::new_with_broken_link_callback(&written, OPTIONS, Some(defined));
        let mut shape = Vec::from_iter(events.filter_map(|event| match event {
            Event::Text(_) | Event::SoftBreak | Event::Start(_) => None,
            other => Some(format!("{other:?}")),
        }));
        shape.sort();
        shape
    }
}

fn escaped(words: &str, starts_line: bool) -> String {
    let words = pattern!(r"[\\`*_\[\]<>~$&#]").replace_all(words, r"\$0");
    let list = pattern!(r"^([0-9]*)([-+.)=])");
    if starts_line { list.replace(&words, r"$1\$2").into() } else { words.into() }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use crate::{Document, Format};

    fn open(page: &str) -> Document {
        Document::open(Format::Markdown, page.into()).unwrap()
    }

    fn translated(page: &str, translate: impl Fn(&str) -> String) -> String {
        let document = open(page);
        let texts = document.segments.iter().map(|it| (it.id, translate(&it.text))).collect();
        String::from_utf8(document.with(&texts).unwrap()).unwrap()
    }

    #[test]
    fn only_the_words_change() {
        let page = "---\ntitle: cat\n---\n# A cat {#cat}\n\nOne **big *cat*** `cat`[^cat] $cat$ \
            <b>CAT</b>\n\n```cat\ncat\n```\n\n    cat\n\n- [x] [A cat](cat.md \"cat\") <https://cat.example>\n  \
            - ![A cat](cat.png) [A cat][cat] {{ a_b }}\n\n> [!NOTE]\n> A cat  \n> ~~A cat~~\n\n\
            | A cat | 1 |\n|---|--:|\n| A cat \\| b | \\*A cat\\* |\n\n<div class=\"cat\">\n A cat <!-- cat -->\n\
            </div>\n\n[^cat]: A cat.\n\n[cat]: cat.html\n";
        let wanted = page.replace("A cat", "A kot").replace("*cat*", "*kot*");
        assert_eq!(translated(page, |text| text.replace("cat", "kot")), wanted);
        let [page, wanted] = [page, &wanted].map(|page| page.replace('\n', "\r\n"));
        assert_eq!(translated(&page, |text| text.replace("cat", "kot")), wanted);
    }

    #[test]
    fn a_link_that_was_its_own_label_keeps_its_address() {
        let page = "> A [cat] or\n> [cat][].\n\n[cat]: a.html\n";
        assert_eq!(open(page).segments[0].text, "A <1>cat</1> or <2>cat</2>.");
        let wanted = "> A [kot][cat] or [kot][cat].\n\n[cat]: a.html\n";
        assert_eq!(translated(page, |text| text.replace("cat", "kot")), wanted);
    }

    #[test]
    fn a_translation_adds_no_formatting_and_loses_none() {
        for (page, target, wanted) in [
            ("On May 3", "3. maja", r"3\. maja"),
            ("Words", "[a](b) &lt;script>", r"\[a\](b) \<script\>"),
            ("*Big* cat", "<1>Duży </1>kot", "*Duży* kot"),
            ("# Step 1", "1. krok", "# 1. krok"),
        ] {
            assert_eq!(translated(page, |_| target.to_owned()), wanted);
        }
        let misfits = open("A _cat_").misfits(&BTreeMap::from([(0, "ko<1>t</1>".to_owned())]));
        assert!(misfits[&0].contains("Markdown"));
    }
}
