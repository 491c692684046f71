//! LaTeX as blocks. Commands are rewritten as text, with every line break kept.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

use super::{Block, Kind, closing, markdown};
use crate::pattern;

/// Starts a block. The next character says of which kind.
const BREAK: char = '\u{e000}';
const MAX_DEPTH: usize = 40;

static HIDDEN: LazyLock<Regex> = pattern!(
    r"(?s)\\(?:url|href)\{[^}]*\}|\\[%\\]|%[^\n]*|\\verb\|[^|\n]*\||\\verb![^!\n]*!|\\verb\+[^+\n]*\+|\\begin\{(?:[vV]erbatim|lstlisting|minted|comment|tikzpicture)\*?\}.*?\\end\{(?:[vV]erbatim|lstlisting|minted|comment|tikzpicture)\*?\}"
);
static COMMAND: LazyLock<Regex> = pattern!(r"(?s)^\\(?:([a-zA-Z]+)\*?|(.))");

pub(super) fn blocks(text: &str) -> Vec<Block> {
    let text = HIDDEN.replace_all(text, |hidden: &Captures| match &hidden[0] {
        kept if ["\\%", "\\\\", "\\url", "\\href"].iter().any(|k| kept.starts_with(k)) => {
            kept.into()
        }
        // Something stays, as a line with only a comment does not end a paragraph.
        hidden => format!("{{}}{}", breaks(hidden)),
    });
    let (preamble, body) = text.split_at(text.find("\\begin{document}").unwrap_or(0));
    let lines = body.split('\n').map(|line| if line.trim().is_empty() { "\\par" } else { line });
    let plain = plain(&Vec::from_iter(lines).join("\n"), 0);
    let (mut blocks, mut line) = (Vec::<Block>::new(), breaks(preamble).len() + 1);
    for part in format!("P{plain}").split(BREAK) {
        let (mark, text) = part.split_at_checked(1).unwrap_or(("P", part));
        let (kind, text) = match (mark, text.split_once(' ')) {
            ("Q", _) => (Kind::Quote, text),
            ("H", _) => (Kind::Heading, text),
            ("I", Some((label, entry))) => (Kind::Item(label.to_owned()), entry),
            _ => (Kind::Prose, text),
        };
        let blank = &text[..text.len() - text.trim_start().len()];
        if !text.trim().is_empty() {
            let text = text.trim().nfc().collect();
            blocks.push(Block { kind, text, line: line + breaks(blank).len() });
        }
        line += breaks(part).len();
    }
    blocks
}

fn breaks(text: &str) -> String {
    text.matches('\n').collect()
}

fn plain(mut rest: &str, depth: usize) -> String {
    const SIGNS: [(&str, &str); 12] = [
        ("``", "“"),
        ("''", "”"),
        ("\"`", "„"),
        ("\"'", "“"),
        (",,", "„"),
        ("`", "‘"),
        ("---", "—"),
        ("--", "–"),
        ("~", " "),
        ("{", ""),
        ("}", ""),
        ("$", ""),
    ];
    let mut text = String::new();
    // What ends the open quote environment.
    let mut quote_end: Option<String> = None;
    while let Some(next) = rest.chars().next() {
        if let Some(found) = (next == '\\').then(|| COMMAND.captures(rest)).flatten() {
            let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
            let mut call = Call { rest: &rest[found[0].len()..], depth };
            let written = call.write(name, &mut quote_end);
            let lost = breaks(&rest[..rest.len() - call.rest.len()]);
            text.push_str(&written);
            text.push_str(lost.get(breaks(&written).len()..).unwrap_or(""));
            rest = call.rest;
        } else if let Some((sign, meaning)) = SIGNS.iter().find(|(sign, _)| rest.starts_with(sign))
        {
            text.push_str(meaning);
            rest = &rest[sign.len()..];
        } else {
            text.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    text
}

/// What follows a command's name.
struct Call<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Call<'a> {
    fn group(&mut self, brackets: (u8, u8)) -> Option<&'a str> {
        let rest = self.rest.trim_start_matches(' ');
        let end = closing(rest, 0, brackets)?;
        self.rest = &rest[end + 1..];
        Some(&rest[1..end])
    }

    fn raw(&mut self) -> &'a str {
        self.group((b'{', b'}')).unwrap_or("")
    }

    fn plain(&self, text: &str) -> String {
        if self.depth < MAX_DEPTH { plain(text, self.depth + 1) } else { text.to_owned() }
    }

    fn argument(&mut self) -> String {
        let raw = self.raw();
        self.plain(raw).replace(&format!("{BREAK}P"), " ")
    }

    fn options(&mut self) -> Vec<String> {
        let options = Vec::from_iter(std::iter::from_fn(|| self.group((b'[', b']'))));
        options.into_iter().map(|option| self.plain(option)).collect()
    }

    /// `[see][3]{a,b}` as `[@{a}, 3; @{b}, 3]`.
    fn citation(&mut self) -> String {
        let pages = self.options().pop().map(|pages| format!(", {pages}")).unwrap_or_default();
        let keys = self.raw().split(',').map(str::trim).filter(|key| !key.is_empty());
        let keys = keys.filter(|key| !key.starts_with(['#', '\\']));
        format!("[{}]", Vec::from_iter(keys.map(|key| format!("@{{{key}}}{pages}"))).join("; "))
    }

    fn write(&mut self, name: &str, quote_end: &mut Option<String>) -> String {
        if let Some(accent) = accent(name) {
            let mut letters = self.argument();
            if letters.is_empty() {
                let mut rest = self.rest.trim_start_matches([' ', '\\']).chars();
                letters.extend(rest.next());
                self.rest = rest.as_str();
            }
            return format!("{letters}{accent}");
        }
        match name {
            "par" if quote_end.is_some() => String::new(),
            "par" => format!("{BREAK}P"),
            "item" if quote_end.is_none() => format!("{BREAK}P"),
            "begin" | "end" => self.environment(name == "begin", quote_end),
            "chapter" | "section" | "subsection" | "subsubsection" | "paragraph" => {
                self.options();
                format!("{BREAK}H{}{BREAK}P", self.argument())
            }
            "bibitem" => {
                self.options();
                format!("{BREAK}I{} ", self.raw())
            }
            "enquote" | "say" | "textquote" | "blockquote" | "foreignquote" => {
                if name == "foreignquote" {
                    self.raw();
                }
                let cited = self.options().first().map(|cited| format!(" ({cited})"));
                format!("“{}”{}", self.argument(), cited.unwrap_or_default())
            }
            "textcquote" | "blockcquote" => {
                let citation = self.citation();
                self.options();
                format!("“{}” {citation}", self.argument())
            }
            "footnote" => {
                self.options();
                format!("^[{}]", self.argument())
            }
            "url" => self.raw().replace('\\', ""),
            "href" => {
                let address = self.raw().replace('\\', "");
                format!("[{}]({address})", self.argument())
            }
            "texttt" | "lstinline" => markdown::inert(&self.argument()),
            "label" | "index" | "ref" | "eqref" | "cref" | "autoref" | "input" | "include"
            | "includegraphics" | "bibliography" | "bibliographystyle" | "nocite" | "vspace"
            | "hspace" | "textcolor" | "citestyle" | "setcitestyle" => {
                self.options();
                self.raw();
                String::new()
            }
            "textelp" | "textins" => match self.argument() {
                inserted if inserted.is_empty() => "…".to_owned(),
                inserted => format!("[{inserted}]"),
            },
            _ if name.to_lowercase().contains("cite") => {
                let mut citations = self.citation();
                while name.ends_with("cites") && self.rest.starts_with(['[', '{']) {
                    let before = self.rest.len();
                    citations.push_str(&self.citation());
                    if self.rest.len() == before {
                        break;
                    }
                }
                citations
            }
            _ => {
                let symbol = symbol(name);
                if symbol.starts_with(char::is_alphabetic) {
                    self.rest = self.rest.trim_start_matches(' ');
                }
                symbol.to_owned()
            }
        }
    }

    fn environment(&mut self, begins: bool, quote_end: &mut Option<String>) -> String {
        let name = self.raw();
        let is_quote = name.contains("quot");
        match (begins, is_quote) {
            (true, true) => {
                *quote_end = Some(match name {
                    "displaycquote" => self.citation(),
                    "displayquote" => self.options().iter().map(|c| format!("({c})")).collect(),
                    _ => String::new(),
                });
                format!("{BREAK}Q")
            }
            (false, true) => format!(" {}{BREAK}P", quote_end.take().unwrap_or_default()),
            (true, _) if name == "thebibliography" => format!("{BREAK}HReferences{BREAK}P"),
            _ if quote_end.is_some() => String::new(),
            _ => format!("{BREAK}P"),
        }
    }
}

fn accent(name: &str) -> Option<char> {
    let names = ["`", "'", "^", "~", "=", "u", ".", "\"", "r", "H", "v", "c", "k"];
    let marks = "\u{300}\u{301}\u{302}\u{303}\u{304}\u{306}\u{307}\u{308}\u{30a}\u{30b}\u{30c}\u{327}\u{328}";
    marks.chars().nth(names.iter().position(|known| *known == name)?)
}

fn symbol(name: &str) -> &str {
    include_str!("../../assets/latex-symbols.txt")
        .split_whitespace()
        .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        .unwrap_or(match name {
            "%" | "&" | "$" | "#" | "_" => name,
            "\\" | " " | "," | ";" | "\n" | "newline" | "quad" | "newblock" => " ",
            _ => "",
        })
}
