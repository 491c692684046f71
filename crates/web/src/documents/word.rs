//! The text of a Word file has Markdown's headings, tables and notes, but escapes nothing.

use crewbook_folder::pattern;

/// Makes each line a paragraph, and keeps its stars and its own list numbers as they are.
pub(super) fn as_markdown(text: &str) -> String {
    let (mut page, mut was_row, mut may_nest) = (String::new(), false, false);
    let is_page_number = |line: &str| pattern!(r"^\[(header|footer)\] \d+$").is_match(line);
    for line in text.lines().filter(|line| !is_page_number(line)) {
        let is_row = line.starts_with('|');
        if !line.starts_with(' ') && !line.is_empty() {
            may_nest = line.starts_with("- ") || line.starts_with("[^");
        }
        let line = if may_nest { line } else { line.trim_start() };
        // In a row, a backslash before a bar is already an escape.
        let line = pattern!(r"[\\*_`&]|^[>+=]").replace_all(line, r"\$0").replace(r"\\|", r"\|");
        // Else a comment of one word would be read as a link's definition, and not be shown.
        let line = pattern!(r"^(\[[^^][^\]]*\]):").replace(&line, r"$1\:");
        let line = pattern!(r"\{--(.*?)--\}").replace_all(&line, "<del>$1</del>");
        let line = pattern!(r"\{\+\+(.*?)\+\+\}").replace_all(&line, "<ins>$1</ins>");
        page += if is_row && was_row { "\n" } else { "\n\n" };
        page += &pattern!(r"^(\s*\d+)([.)])").replace(&line, r"$1\$2");
        was_row = is_row;
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::markdown;

    #[test]
    fn comments_and_tracked_changes_are_shown() {
        let shown = markdown::document(&as_markdown("{--900--}{++950++}\n[comment 1 by Ann]: Why"));
        let expected = "<p><del>900</del><ins>950</ins></p><p>[comment 1 by Ann]: Why</p>";
        assert!(shown.0.contains(expected), "{}", shown.0);
    }

    #[test]
    fn words_and_numbers_stay_as_word_has_them() {
        let text = "# Terms\n2*3*4 in C:\\*\n7. Pay[^1]\n    (a) soon\n| a \\| b |\n|---|\n| c<br>d |\n[^1]: Note";
        let shown = markdown::document(&as_markdown(text)).into_string();
        for part in
            ["<p>2*3*4 in C:\\*</p>", "<p>7. Pay<button", "<p>(a) soon", "<th>a | b</th>", "c<br>d"]
        {
            assert!(shown.contains(part), "{part} in {shown}");
        }
    }
}
