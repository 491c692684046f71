//! The pages that a citation gives.

use std::sync::LazyLock;

use regex::Regex;

use crate::{PageRange, pattern};

const WORD: &str = r"(?:\b(?:(?i:pages?|pp?|pgs?|págs?|pags?|página|str|stron[aiey]+|seiten?|blz|стр)\b\.?|(?:ss?|S|с|С)\.)[\s=]*)";
const RANGE: &str =
    r"([A-Z]?\d+|[ivxlc]+\b)(?:\s*(?:--|[-–—‑])\s*([A-Z]?\d+|[ivxlc]+\b))?(\s*ff?\b\.?)?";

static NAMED: LazyLock<Regex> =
    pattern!(&format!(r"{WORD}(?P<list>{RANGE}(?:\s*,\s*\d{{1,3}}\b(?:[-–]\d+)?)*)"));
/// At the end, after a comma, a colon, a title or a name.
static BARE: LazyLock<Regex> = pattern!(&format!(
    r#"(?:^|[,:]["”’]?\s*|["”’)]\s+|(?:\b\p{{Lu}}[\p{{L}}'’-]+|\bal\.)\s+)(?P<list>{RANGE}(?:\s*,\s*\d{{1,3}}\b(?:[-–]\d+)?)*)[\s.]*(?:,[\p{{L}}\s.'’]*)?$"#
));
static ONE: LazyLock<Regex> = pattern!(RANGE);
static OTHER_UNIT: LazyLock<Regex> =
    pattern!(r"(?i)^(?:chapter|section|table|figure|part|volume|appendix|theorem|lemma|line)\s");
static LEADING: LazyLock<Regex> = pattern!(&format!(r"^[\s,(]*(?:on\s+|at\s+)?{WORD}{RANGE}\)?"));
pub(super) static YEAR: LazyLock<Regex> = pattern!(r"\b(1[5-9]\d\d|20\d\d)[a-z]?\b");

/// Those after a page word.
pub(crate) fn named(text: &str) -> Vec<PageRange> {
    NAMED.captures(text).map(|found| ranges(&found["list"])).unwrap_or_default()
}

pub(super) fn without_named(text: &str) -> String {
    NAMED.replace_all(text, "").into_owned()
}

/// How much of the start of `text` gives a page.
pub(super) fn leading(text: &str) -> usize {
    LEADING.find(text).map_or(0, |found| found.end())
}

/// Also a bare number where MLA, Harvard and Chicago put the page.
pub(crate) fn any(text: &str) -> Vec<PageRange> {
    if NAMED.is_match(text) {
        return named(text);
    }
    let text = YEAR.find_iter(text).last().map_or(text, |year| &text[year.end()..]);
    let bare = BARE.captures(text.trim_start()).filter(|found| !OTHER_UNIT.is_match(&found[0]));
    bare.map(|found| ranges(&found["list"])).unwrap_or_default()
}

fn ranges(list: &str) -> Vec<PageRange> {
    let ranges = ONE.captures_iter(list).map(|found| {
        let following = found.get(3).zip(found[1].parse::<u16>().ok()).map(|(sign, first)| {
            (u32::from(first) + if sign.as_str().contains("ff") { 20 } else { 1 }).to_string()
        });
        PageRange::new(&found[1], found.get(2).map(|last| last.as_str()).or(following.as_deref()))
    });
    ranges.collect()
}
