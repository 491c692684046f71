//! BibTeX and BibLaTeX. Each entry is parsed alone, so that a bad one costs no other.

mod to_csl;

use std::collections::HashMap;

use biblatex::{Chunk, Chunks, Pair, RawBibliography, RawChunk, RawEntry, Spanned};

use crate::entry::{Located, tidy};

/// Abbreviations that are made of each other could otherwise fill the memory.
const MOST_ABBREVIATION_BYTES: usize = 4096;
/// Commands that only change how their text looks.
const LOOKS: &str = "emph textit textbf textsc textrm textsf texttt textsl textup textnormal \
    textsuperscript textsubscript mkbibemph mkbibitalic mkbibbold mkbibquote enquote url mbox \
    mathrm text em it bf sc rm tt relax protect null";

/// An entry's fields by their lower-case names, still in LaTeX.
type Fields = HashMap<String, String>;

struct Raw {
    key: String,
    kind: String,
    fields: Fields,
}

pub(crate) fn read(text: &str) -> Vec<Located> {
    let (mut abbreviations, mut raws) = (Fields::new(), Vec::new());
    for (line, block) in blocks(text) {
        let parsed = match RawBibliography::parse(&block) {
            Ok(parsed) => parsed,
            Err(error) => {
                let start = crewbook_folder::text::headline(&block, 60);
                let within = crewbook_folder::text::line_of(&block, Some(error.span)) - 1;
                let why = format!("{}. Check the braces and commas of {start}", error.kind);
                raws.push((line + within, Err(why)));
                continue;
            }
        };
        for pair in &parsed.abbreviations {
            let (name, value) = expanded(pair, &abbreviations);
            if value.len() <= MOST_ABBREVIATION_BYTES {
                abbreviations.insert(name, value);
            }
        }
        for Spanned { v: entry, .. } in parsed.entries {
            let fields = entry.fields.iter().map(|pair| expanded(pair, &abbreviations)).collect();
            let (key, kind) = (entry.key.v.to_owned(), entry.kind.v.to_lowercase());
            raws.push((line, Ok(Raw { key, kind, fields })));
        }
    }
    let sound = raws.iter().filter_map(|(_, raw)| raw.as_ref().ok());
    let by_key = HashMap::<_, _>::from_iter(sound.map(|raw| (raw.key.to_lowercase(), raw)));
    let entry = |raw: &Raw| {
        let parent = raw.fields.get("crossref").and_then(|key| by_key.get(&key.to_lowercase()));
        to_csl::entry(raw, parent.copied())
    };
    raws.iter().map(|(line, raw)| (*line, raw.as_ref().map(entry).map_err(String::clone))).collect()
}

fn expanded(pair: &Pair, abbreviations: &Fields) -> (String, String) {
    let parts = pair.value.v.iter().map(|part| match part.v {
        RawChunk::Normal(text) => text,
        RawChunk::Abbreviation(name) => {
            abbreviations.get(&name.to_lowercase()).map_or(name, |it| it)
        }
    });
    (pair.key.v.to_lowercase(), parts.collect())
}

/// Each entry and `@string` with its line. What stands between them is comment.
fn blocks(text: &str) -> Vec<(usize, String)> {
    let (mut blocks, mut rest, mut line) = (Vec::new(), text, 1);
    while let Some(at) = rest.find(['@', '%']) {
        line += rest[..at].matches('\n').count();
        rest = &rest[at..];
        let length = match opening(rest) {
            Some((kind, start, closer)) => {
                let (body, is_closed) = body(&rest[start..], closer);
                if !["comment", "preamble"].contains(&kind.to_lowercase().as_str()) {
                    let end = if is_closed { "}" } else { "" };
                    blocks.push((line, format!("@{kind}{{{}{end}", body.trim_end())));
                }
                start + body.len()
            }
            None if rest.starts_with('%') => rest.find('\n').unwrap_or(rest.len()),
            None => 1,
        };
        line += rest[..length].matches('\n').count();
        rest = &rest[length..];
    }
    blocks
}

/// The kind of the entry that starts here, where its body starts, and what will close it.
fn opening(text: &str) -> Option<(&str, usize, char)> {
    let named = text.strip_prefix('@')?;
    let (kind, after) = named.split_at(named.find(|it: char| !it.is_ascii_alphabetic())?);
    let after = after.trim_start();
    let closer = match after.chars().next().filter(|_| !kind.is_empty())? {
        '{' => '}',
        '(' => ')',
        _ => return None,
    };
    Some((kind, text.len() - after.len() + 1, closer))
}

/// An entry that is never closed ends where a line opens the next.
fn body(text: &str, closer: char) -> (&str, bool) {
    let (mut depth, mut is_escaped, mut is_quoted) = (0_usize, false, false);
    for (at, letter) in text.char_indices() {
        match letter {
            '\n' if opening(text[at + 1..].trim_start_matches([' ', '\t'])).is_some() => {
                return (&text[..at], false);
            }
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '"' if depth == 0 => is_quoted = !is_quoted,
            _ if letter == closer && depth == 0 && !is_quoted => return (&text[..at], true),
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    (text, false)
}

/// The text that a field's LaTeX stands for.
pub(crate) fn plain(latex: &str) -> String {
    tidy(&String::from_iter(chunks(latex).iter().map(|chunk| chunk.v.get())))
}

/// LaTeX that cannot be read is kept as it was typed.
fn chunks(latex: &str) -> Chunks {
    let mut pieces = latex.split('\\');
    let mut simpler = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.find(|it: char| !it.is_ascii_alphabetic()).unwrap_or(piece.len());
        if LOOKS.split(' ').any(|command| command == &piece[..end]) {
            simpler += piece[end..].trim_start();
        } else if let Some((_, rest)) =
            piece.strip_prefix("noopsort{").and_then(|it| it.split_once('}'))
        {
            simpler += rest;
        } else {
            simpler.extend(["\\", piece]);
        }
    }
    // The parser resolves LaTeX only in a whole bibliography.
    let name = || Spanned::zero("title");
    let value = Spanned::zero(vec![Spanned::zero(RawChunk::Normal(&simpler))]);
    let entry = RawEntry { key: name(), kind: name(), fields: vec![Pair::new(name(), value)] };
    let entries = vec![Spanned::zero(entry)];
    let raw = RawBibliography { preamble: String::new(), entries, abbreviations: Vec::new() };
    biblatex::Bibliography::from_raw(raw)
        .ok()
        .and_then(|all| all.into_iter().next()?.fields.remove("title"))
        .unwrap_or_else(|| vec![Spanned::zero(Chunk::Normal(simpler.replace(['{', '}'], "")))])
}
