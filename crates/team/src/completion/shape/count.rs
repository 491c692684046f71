//! Counts a text, and tells its form.

use std::ops::RangeInclusive;

use crewbook_folder::{markdown, pattern};

use super::{Form, Unit};

impl Unit {
    /// The fewest and the most that a fair reader could count. `None` if code cannot tell.
    pub(super) fn count(self, text: &str) -> Option<RangeInclusive<usize>> {
        // These scripts put no spaces between words, or end sentences with marks of their own.
        let is_foreign =
            pattern!(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}।؟۔։።]");
        if matches!(self, Self::Word | Self::Sentence) && is_foreign.is_match(text) {
            return None;
        }
        let text = text.trim().replace('\r', "");
        let body = pattern!(r"(?m)^(?:#+ .*|```.*|\*\*.*\*\*|[-=]{3,})$").replace_all(&text, "");
        let filled = |text: &str| text.lines().filter(|line| !line.trim().is_empty()).count();
        let (fewest, most) = match self {
            Self::Bullet => (
                pattern!(r"(?m)^(?:[-*+•]|\d+[.)]) ").find_iter(&text).count(),
                pattern!(r"(?m)^[ \t]*(?:[-*+•]|\d+[.)]) ").find_iter(&text).count(),
            ),
            Self::Paragraph => {
                // A greeting or a signature is no paragraph.
                let blocks = || pattern!(r"\n\s*\n").split(&body).filter(|it| filled(it) > 0);
                let ends = pattern!(r#"(?m)[.!?]["”')]* *$"#);
                (
                    blocks().filter(|block| ends.is_match(block)).count(),
                    blocks().count().max(ends.find_iter(&body).count()),
                )
            }
            Self::Line => (filled(&body), text.lines().count()),
            Self::Sentence => (sure_sentences(&body), {
                let parts = pattern!(r#"[.!?…]["”’')\]*_]*\s+|\n\s*\n|\n[-*+•] "#).split(&body);
                parts.filter(|part| part.contains(char::is_alphanumeric)).count()
            }),
            Self::Word => (
                body.split_whitespace().filter(|word| word.contains(char::is_alphabetic)).count(),
                pattern!(r"[^\s/—–-]+|[/—–-]\s").find_iter(&text).count(),
            ),
        };
        Some(fewest..=most.max(fewest))
    }
}

/// Counts no full stop that could be that of an abbreviation or an ordinal, or is in a quotation.
fn sure_sentences(text: &str) -> usize {
    let text = pattern!(r#""[^"\n]*"|“[^”\n]*”"#).replace_all(text, "quoted");
    let short = pattern!(
        r"^(?:\w|\d{1,2}|\p{Lu}\p{Ll}{1,2}|Prof|Corp|Dept|Sept|vs|etc|al|cf|approx|bzw|ca|vgl)$"
    );
    let is_end = |end: &regex::Captures| {
        let next = end.get(0).map_or("", |whole| &text[whole.end()..]);
        next.starts_with(char::is_uppercase) && !short.is_match(&end[1])
    };
    1 + pattern!(r"(\w*)[.!?]\s+").captures_iter(&text).filter(is_end).count()
}

impl Form {
    pub(super) fn is_in(self, text: &str) -> bool {
        let data = markdown::unfenced(text).unwrap_or(text).trim();
        match self {
            Self::Table => {
                pattern!(r"(?mi)^[ \t:|-]*(?:-[ :]*\||\|[ :]*-)[ \t:|-]*\r?$|<table").is_match(text)
            }
            Self::Bullets => pattern!(r"(?m)^[ \t]*[-*+•] ").is_match(text),
            Self::Numbered => pattern!(r"(?m)^[ \t#*]*\d+[.)]").is_match(text),
            Self::Json => serde_json::from_str::<serde::de::IgnoredAny>(data).is_ok(),
            Self::Csv => {
                let header = data.lines().next().unwrap_or_default();
                let delimiter =
                    if header.contains(';') && !header.contains(',') { b';' } else { b',' };
                let mut rows =
                    csv::ReaderBuilder::new().delimiter(delimiter).from_reader(data.as_bytes());
                rows.byte_records().all(|row| row.is_ok())
            }
        }
    }
}
