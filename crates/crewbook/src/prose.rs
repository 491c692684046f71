//! A model's words in a terminal: wrapped between words, with its headings and emphasis shown.

use anstyle::{AnsiColor, Style};
use crewbook_folder::markdown::{self, Part};
use crewbook_folder::pattern;
use crewbook_folder::text::{self, Mark};
use unicode_width::UnicodeWidthStr;

use crate::output::{BOLD, PLAIN, Printout};

const CODE: Style = AnsiColor::Cyan.on_default();
/// More of a word than this is not held back. Some scripts have no spaces.
const LONGEST_WORD: usize = 20;

/// Of the terminal that results go to. `None` for a pipe or a file, which gets text as it is.
pub(crate) fn width() -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(std::io::stdout()).ok()?;
    Some(size.ws_col.into()).filter(|columns| *columns > LONGEST_WORD)
}

/// With no line break at its end. Code and tables stay as they are, so that they can be copied.
pub(crate) fn lay_out(words: &str, width: Option<usize>) -> Printout {
    let mut out = Printout::default();
    let Some(width) = width else {
        out.put(PLAIN, words);
        return out;
    };
    let words = text::harmless(words);
    for (at, (part, line)) in markdown::parts(words.split('\n')).into_iter().enumerate() {
        if at > 0 {
            out.end();
        }
        if part != Part::Prose || line.trim_start().starts_with('|') {
            out.put(PLAIN, line);
        } else {
            paragraph(&mut out, line, width);
        }
    }
    out
}

/// How much of a reply that is still arriving can be shown, since what follows will not move it.
pub(crate) fn settled(so_far: &str) -> usize {
    let start = so_far.rfind('\n').map_or(0, |at| at + 1);
    let mut end = start;
    for span in text::marked(&so_far[start..]) {
        let opens = pattern!(r"`|\B\*\*(?:[^*\s/]|$)|\*$|^#+$").find(span.whole);
        match opens.filter(|_| span.mark == Mark::Plain) {
            Some(opening) => return end + opening.start(),
            None => end += span.whole.len(),
        }
    }
    let word = so_far.rsplit(char::is_whitespace).next().unwrap_or_default();
    let may_grow = word.ends_with(char::is_alphanumeric) && word.chars().count() < LONGEST_WORD;
    so_far.len() - if may_grow { word.len() } else { 0 }
}

fn paragraph(out: &mut Printout, line: &str, width: usize) {
    let heading = pattern!(r"^#{1,6} +").find(line);
    let body = &line[heading.map_or(0, |hashes| hashes.end())..];
    let bullet = pattern!(r"^ *(?:(?:[-*+]|\d+[.)]) +)?").find(body);
    let indent = bullet.map_or(0, |bullet| bullet.len()).min(width / 2);

    let mut pieces: Vec<(Style, &str)> = Vec::new();
    for span in text::marked(body) {
        let style = if span.mark == Mark::Strong || heading.is_some() { BOLD } else { PLAIN };
        match span.mark {
            // Its backticks stay, for a terminal without colour.
            Mark::Code => pieces.push((CODE, span.whole)),
            _ => pieces.extend(span.inner.split_inclusive(' ').map(|word| (style, word))),
        }
    }
    let (mut column, mut gap) = (0, 0);
    for word in pieces.split_inclusive(|(_, piece)| piece.ends_with(' ')) {
        let length: usize = word.iter().map(|(_, piece)| piece.trim_end_matches(' ').width()).sum();
        if length > 0 {
            if column > indent && column + gap + length > width {
                out.end();
                (column, gap) = (0, indent);
            }
            out.put(PLAIN, " ".repeat(gap));
            for (style, piece) in word {
                out.put(*style, piece.trim_end_matches(' '));
            }
            (column, gap) = (column + gap + length, 0);
        }
        gap += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str = "## The roof\nIt was **repaired in May**, as `cat notes.txt` shows.\n- \
                         Fines end with the new year, 2**3 of them\n```\nf(**a, **b) # a line that \
                         is too long\n```\n| a table that is wider than the page |";

    fn shown(out: &Printout) -> String {
        anstream::adapter::strip_str(out.as_str()).to_string()
    }

    #[test]
    fn prose_wraps_and_code_does_not() {
        assert_eq!(
            shown(&lay_out(REPLY, Some(30))),
            "The roof\nIt was repaired in May, as\n`cat notes.txt` shows.\n- Fines end with the \
             new year,\n  2**3 of them\n```\nf(**a, **b) # a line that is too long\n```\n| a table \
             that is wider than the page |"
        );
        assert_eq!(shown(&lay_out(REPLY, None)), REPLY);
    }

    #[test]
    fn what_is_settled_does_not_move() {
        let whole = shown(&lay_out(REPLY, Some(30)));
        for end in 0..=REPLY.len() {
            let start = shown(&lay_out(&REPLY[..settled(&REPLY[..end])], Some(30)));
            assert!(whole.starts_with(&start), "{start}");
        }
        assert_eq!(settled("I will ask the writer."), 22);
    }
}
