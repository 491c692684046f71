//! Keeps a spreadsheet from running an agent's text as a formula.

use crewbook_folder::{pattern, text};

use super::{Format, csv_rows, delimiter, write};

/// `bytes` with an apostrophe before each formula. `None` if it is no CSV file, or has none.
pub(crate) fn defused(path: &str, bytes: &[u8]) -> Option<String> {
    let page = text::decode(bytes).filter(|_| Format::of(path) == Format::Csv)?;
    let mut rows = csv_rows(&page).ok()?;
    let mut formulas = rows.iter_mut().flatten().filter(|cell| is_formula(cell)).peekable();
    formulas.peek()?;
    formulas.for_each(|cell| cell.insert(0, '\''));
    // Without its mark, a spreadsheet would take the file for another encoding.
    let mark = if bytes.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" };
    Some(mark.to_owned() + &write::csv(rows, delimiter(&page)))
}

fn is_formula(cell: &str) -> bool {
    let is_number = || pattern!(r"^[-+][0-9.,]*(?:[eE][-+]?[0-9]+)?%?$").is_match(cell.trim());
    cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) && !is_number()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        for (page, wanted) in [
            ("a;b\n-1,50;+2e3\n-;x=1\n-5%;'=1\n", None),
            ("=a;b\n\t@x;-1+2\n", Some("\"'=a\";\"b\"\n\"'\t@x\";\"'-1+2\"\n")),
            ("\u{feff}\"+A1\"\r\n", Some("\u{feff}\"'+A1\"\n")),
        ] {
            assert_eq!(defused("a.CSV", page.as_bytes()).as_deref(), wanted);
        }
        assert_eq!(defused("a.md", b"- one"), None);
    }
}
