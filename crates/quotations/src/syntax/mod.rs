//! The kinds of file that are searched for quotations. Each is reduced to the same [`Block`]s.

mod html;
mod latex;
mod markdown;
mod records;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// Also plain text, and the text of a Word file or a PDF.
    Markdown,
    Latex,
    Html,
    Yaml,
    Json,
    Csv,
    Tsv,
}

/// A paragraph with no markup but `[text](address)`, `[^note]` and `[@key]`. It keeps its line breaks.
#[derive(Debug, Clone)]
pub(crate) struct Block {
    pub(crate) kind: Kind,
    pub(crate) text: String,
    pub(crate) line: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Kind {
    Prose,
    Heading,
    Quote,
    /// Code in Markdown, but prose in a text file.
    Indented,
    /// An item of a numbered list, or a `\bibitem`, with its label.
    Item(String),
    Note(String),
    /// A table's row or a mapping, as names and values.
    Record(Vec<(String, String)>),
}

impl Syntax {
    pub fn of(file_name: &str) -> Option<Self> {
        Some(match &*file_name.rsplit_once('.')?.1.to_lowercase() {
            "md" | "markdown" | "qmd" | "rmd" | "txt" | "text" | "rst" => Self::Markdown,
            "docx" | "odt" | "pdf" => Self::Markdown,
            "tex" | "latex" | "ltx" => Self::Latex,
            "html" | "htm" | "xhtml" => Self::Html,
            "yaml" | "yml" => Self::Yaml,
            "json" | "jsonl" => Self::Json,
            "csv" => Self::Csv,
            "tsv" => Self::Tsv,
            _ => return None,
        })
    }

    /// A file that does not parse is read as prose, so that its quotations are not passed over.
    pub(crate) fn blocks(self, text: &str) -> Vec<Block> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        // Text that was copied from a PDF may have these, and YAML allows none.
        let text = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), " ");
        let blocks = match self {
            Self::Markdown => None,
            Self::Latex => Some(latex::blocks(&text)),
            Self::Html => html::blocks(&text),
            Self::Yaml => records::of_yaml(&text),
            Self::Json => records::of_json(&text),
            Self::Csv => records::of_table(&text, b",;\t"),
            Self::Tsv => records::of_table(&text, b"\t"),
        };
        let blocks = blocks.unwrap_or_else(|| markdown::blocks(&text));
        blocks.into_iter().enumerate().flat_map(|(at, block)| block.with_notes_apart(at)).collect()
    }
}

impl Block {
    pub(crate) fn line_at(&self, offset: usize) -> usize {
        self.line + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
    }

    /// Makes each `^[inline note]` a block of its own.
    fn with_notes_apart(mut self, number: usize) -> Vec<Self> {
        let (mut notes, mut from) = (Vec::new(), 0);
        while let Some(at) = self.text[from..].find("^[").map(|at| from + at) {
            let Some(end) = closing(&self.text, at + 1, (b'[', b']')) else { break };
            let label = format!("inline-{number}-{}", notes.len());
            let text = self.text[at + 2..end].to_owned();
            let mark = format!("[^{label}]{}", "\n".repeat(text.matches('\n').count()));
            notes.push(Self { kind: Kind::Note(label), text, line: self.line_at(at) });
            self.text.replace_range(at..=end, &mark);
            from = at + mark.len();
        }
        notes.insert(0, self);
        notes
    }
}

/// Where the bracket that opens at `start` closes, if it does so within a few pages.
pub(crate) fn closing(text: &str, start: usize, (open, close): (u8, u8)) -> Option<usize> {
    let mut depth = 0;
    let length = text.bytes().skip(start).take(8000).position(|byte| {
        depth += i32::from(byte == open) - i32::from(byte == close);
        depth <= 0
    });
    length.filter(|length| *length > 0).map(|length| start + length)
}

/// Gives lines to blocks whose parser keeps none, by finding their longest words in turn.
fn find_lines(blocks: &mut [Block], text: &str) {
    let (mut from, mut line) = (0, 1);
    for block in blocks {
        let first = match &block.kind {
            Kind::Record(fields) => fields.iter().map(|(_, value)| value).max_by_key(|v| v.len()),
            _ => Some(&block.text),
        };
        let runs = first.into_iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric()));
        let word = runs.take(6).max_by_key(|word| word.len()).unwrap_or_default();
        let near = &text[from..text.floor_char_boundary(from + 50_000)];
        if let Some(at) = near.find(word) {
            line += near[..at].matches('\n').count();
            from += at + word.len();
        }
        block.line = line;
    }
}
