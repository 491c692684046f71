//! What a style has rendered, as Markdown in which an entry's text stays text.

use hayagriva::citationberg::{FontStyle, FontWeight, VerticalAlign};
use hayagriva::{ElemChild, ElemMeta, Formatted, Formatting};

use crate::keys::Cite;

#[derive(Default)]
pub(crate) struct Markup {
    /// Escaped text, and how it looks.
    runs: Vec<(Look, String)>,
    /// The names that were left out of a citation.
    pub(crate) hidden_names: Option<String>,
    is_hiding: bool,
    /// Whether the punctuation that followed hidden names is still to come.
    is_after_hidden: bool,
    has_cite: bool,
}

#[derive(Default, Clone, Copy, PartialEq)]
struct Look {
    emphasis: &'static str,
    script: Option<&'static str>,
}

impl Look {
    fn of(formatting: Formatting) -> Self {
        let is_bold = formatting.font_weight == FontWeight::Bold;
        let stars =
            usize::from(formatting.font_style == FontStyle::Italic) + 2 * usize::from(is_bold);
        let script = match formatting.vertical_align {
            VerticalAlign::Sup => Some("sup"),
            VerticalAlign::Sub => Some("sub"),
            _ => None,
        };
        Self { emphasis: &"***"[..stars], script }
    }
}

impl Markup {
    /// `cites` give the author's own words around each work, and say whose names to leave out.
    pub(crate) fn of(children: &[ElemChild], cites: &[Cite]) -> Self {
        let mut markup = Self::default();
        markup.add(children, cites);
        markup
    }

    fn add(&mut self, children: &[ElemChild], cites: &[Cite]) {
        for child in children {
            match child {
                ElemChild::Text(text) => self.text(text),
                ElemChild::Markup(text) => self.push(Look::default(), &escaped(text)),
                ElemChild::Link { text, url } if url.starts_with("http") => {
                    let link = format!("[{}](<{}>)", escaped(&text.text), escaped(url));
                    self.push(Look::default(), &link);
                }
                ElemChild::Link { text, .. } => self.text(text),
                ElemChild::Transparent { .. } => {}
                ElemChild::Elem(elem) => match elem.meta {
                    Some(ElemMeta::Entry(at)) if at < cites.len() => {
                        self.cite(&elem.children.0, cites, at)
                    }
                    Some(ElemMeta::Names(_)) if self.is_hiding => {
                        (self.is_hiding, self.is_after_hidden) = (false, true);
                        self.hidden_names = Some(Self::of(&elem.children.0, &[]).finish());
                    }
                    _ => {
                        if elem.display.is_some() {
                            self.push(Look::default(), " ");
                        }
                        self.add(&elem.children.0, cites);
                    }
                },
            }
        }
    }

    fn cite(&mut self, children: &[ElemChild], cites: &[Cite], at: usize) {
        // A style may sort the works, and an opening "see" must stay in front.
        let opening =
            if std::mem::replace(&mut self.has_cite, true) { "" } else { cites[0].prefix };
        let own = if at == 0 { "" } else { cites[at].prefix };
        for prefix in [opening, own].into_iter().filter(|prefix| !prefix.is_empty()) {
            self.push(Look::default(), &format!("{prefix} "));
        }
        self.is_hiding = cites[at].hides_author;
        self.add(children, &[]);
        (self.is_hiding, self.is_after_hidden) = (false, false);
        self.push(Look::default(), cites[at].suffix);
    }

    fn text(&mut self, text: &Formatted) {
        let mut words = text.text.as_str();
        if self.is_after_hidden {
            words = words.trim_start_matches([',', ' ', '\u{a0}']);
            self.is_after_hidden = words.is_empty();
        }
        self.push(Look::of(text.formatting), &escaped(words));
    }

    fn push(&mut self, look: Look, text: &str) {
        match self.runs.last_mut() {
            _ if text.is_empty() => {}
            Some((last, run)) if *last == look => run.push_str(text),
            _ => self.runs.push((look, text.to_owned())),
        }
    }

    pub(crate) fn finish(self) -> String {
        let mut markdown = String::new();
        for (Look { emphasis, script }, run) in self.runs {
            let words = run.trim();
            if words.is_empty() {
                markdown += &run;
                continue;
            }
            markdown += &run[..run.len() - run.trim_start().len()];
            // Markdown takes a star for emphasis only where its neighbours allow it.
            let is_after_word = !emphasis.is_empty() && markdown.ends_with(char::is_alphanumeric);
            if is_after_word || markdown.ends_with('*') && !words.starts_with('\\') {
                markdown += "<!---->";
            }
            markdown += &match script {
                Some(tag) => format!("<{tag}>{emphasis}{words}{emphasis}</{tag}>"),
                None => format!("{emphasis}{words}{emphasis}"),
            };
            markdown += &run[run.trim_end().len()..];
        }
        markdown.trim().replace('\n', " ")
    }
}

pub(crate) fn escaped(text: &str) -> String {
    let escape = |letter: char| letter.is_ascii_punctuation().then_some('\\');
    text.chars().flat_map(|letter| escape(letter).into_iter().chain([letter])).collect()
}
