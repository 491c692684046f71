//! Rules for any page.

use crewbook_folder::finding::Severity;
use crewbook_folder::{pattern, text};

use crate::Sheet;

const MAX_DEPTH: usize = 3;

pub(crate) fn nesting(sheet: &mut Sheet) {
    let mut indents: Vec<usize> = Vec::new();
    let too_deep = text::prose(sheet.text).find(|(_, line)| {
        let item = line.trim_start();
        let indent = line[..line.len() - item.len()].replace('\t', "    ").len();
        let marker = item.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_item = if marker.len() < item.len() {
            marker.starts_with(". ") || marker.starts_with(") ")
        } else {
            ["- ", "* ", "+ "].iter().any(|bullet| item.starts_with(bullet))
        };
        if is_item || (indent == 0 && !item.is_empty()) {
            indents.retain(|outer| outer + 1 < indent);
            indents.extend(is_item.then_some(indent));
        }
        indents.len() > MAX_DEPTH
    });
    let mut rule = sheet.rule("kiss-nesting", "Flatten it.");
    too_deep.into_iter().for_each(|(line, _)| {
        rule(Severity::Amber, line, format!("a list is nested more than {MAX_DEPTH} levels deep"))
    });
}

pub(crate) fn quotes(sheet: &mut Sheet) {
    let body = crewbook_folder::front_matter::field_and_body(sheet.text, "").1;
    let first = sheet.text.trim_end().lines().count().saturating_sub(body.lines().count());
    let is_straight = |line: &str| {
        pattern!(r"`[^`]*`|<[^>]*>|\]\([^)]*\)|\S+://\S+")
            .replace_all(line, "")
            .contains(['"', '\''])
    };
    let lines: Vec<usize> = text::prose(body)
        .filter(|(_, line)| is_straight(line))
        .map(|(number, _)| first + number)
        .collect();
    let mut rule = sheet.rule("straight-quotes", "Use curly quotes in prose.");
    lines.first().into_iter().for_each(|line| {
        rule(Severity::Green, *line, format!("lines with straight quotes: {}", lines.len()))
    });
}
