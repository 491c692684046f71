//! Fits text to the columns of the terminal that progress goes to.

use crewbook_folder::text;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// A terminal that claims fewer columns has not been given a size.
const NARROWEST: usize = 30;

/// What is left of a line after `indent`. A pipe has no limit, so that its lines can be searched.
pub(super) fn room(indent: usize) -> usize {
    let size = rustix::termios::tcgetwinsize(std::io::stderr());
    let columns = size.ok().map(|size| usize::from(size.ws_col)).filter(|it| *it >= NARROWEST);
    columns.map_or(usize::MAX, |columns| columns.saturating_sub(indent).max(NARROWEST / 3))
}

/// One line, with an ellipsis if it is cut.
pub(super) fn clip(line: &str, room: usize) -> String {
    let line = measurable(line).replace('\n', " ");
    if line.width() <= room {
        return line;
    }
    format!("{}…", &line[..fitting(&line, room.saturating_sub(1))])
}

/// Breaks between words where it can, and leaves out empty lines.
pub(crate) fn wrap(words: &str, room: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for mut rest in measurable(words).lines().map(str::trim_end) {
        while !rest.is_empty() {
            let full = fitting(rest, room).max(rest.ceil_char_boundary(1));
            let ends_word = rest[full..].chars().next().is_none_or(|next| next == ' ');
            let gap = rest[..full].rfind(' ').filter(|gap| !ends_word && *gap > full / 2);
            let (line, after) = rest.split_at(gap.unwrap_or(full));
            lines.push(line.trim_end().to_owned());
            rest = after.trim_start();
        }
    }
    lines
}

fn measurable(words: &str) -> String {
    text::harmless(words).replace('\t', "    ")
}

/// How many bytes of `line` fit.
fn fitting(line: &str, room: usize) -> usize {
    let mut used = 0;
    let over = line.char_indices().find(|(_, c)| {
        used += c.width().unwrap_or(0);
        used > room
    });
    over.map_or(line.len(), |(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_tabs_and_long_words_fit() {
        assert_eq!(clip("\t屋根の修理", 9), "    屋根…");
        assert_eq!(
            wrap("one two three\n\nabcdefghijk", 8),
            ["one two", "three", "abcdefgh", "ijk"]
        );
        assert_eq!(wrap("屋根の修理", 5), ["屋根", "の修", "理"]);
    }
}
