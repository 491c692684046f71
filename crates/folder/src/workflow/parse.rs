//! From a page's sections to its steps. What could be read in two ways is an error.

use std::collections::BTreeSet;

use super::outline::{Line, Outline, Section, is_footer, label_of};
use super::step::{Reader, plain_role};
use super::{Output, Step, Team, WorkflowFile, directions, each, failures, prose};
use crate::{pattern, text};

pub(super) fn read(page: &mut WorkflowFile, outline: &Outline, team: Team) {
    let header = |label, section| {
        let labelled = outline.labelled(label).next().map(|(_, value)| value);
        labelled
            .or(outline.within(section).next().map(|line| line.text.trim()))
            .unwrap_or_default()
            .trim_matches('"')
            .to_owned()
    };
    page.workflow.title.clone_from(&outline.title);
    page.workflow.purpose = header("purpose", Section::Purpose);
    page.workflow.trigger = header("trigger", Section::Trigger);
    automation(page, outline);

    let listed = outline
        .rows(Section::Roles)
        .into_iter()
        .filter_map(|(_, cells)| Some(plain_role(cells.first()?)));
    let listed: BTreeSet<String> = listed.chain(["owner".to_owned()]).collect();
    let is_role =
        |name: &str| listed.contains(&text::slug(name)) || team.roster.get(name).is_some();
    let handoffs = handoffs(outline);
    // The steps that nothing comes after yet. A step with no word on it joins them all.
    let mut ends: Vec<usize> = Vec::new();
    for (number, first, rest) in blocks(page, outline) {
        let mut step = Step { number, line: first.0, after: ends.clone(), ..Step::default() };
        let mut reader = Reader { page, step: &mut step, is_role: &is_role, handoffs: &handoffs };
        reader.read(first.1, &rest);
        ends.retain(|end| !step.after.contains(end));
        ends.push(number);
        page.workflow.steps.push(step);
    }
    failures::read(page, outline);
    directions::check_the_rest(page, outline);
    each::gather(page);
    each::check(page);
}

fn automation(page: &mut WorkflowFile, outline: &Outline) {
    let mut said = BTreeSet::new();
    for (line, value) in outline.labelled("automation-protocol") {
        match text::slug(value).split('-').next() {
            Some("active" | "yes" | "on" | "applies") => _ = said.insert(true),
            Some("inactive" | "no" | "off" | "not" | "n") => _ = said.insert(false),
            _ => page.error(
                line,
                "gates",
                "the automation protocol is either `active` or `inactive`",
            ),
        }
        if said.len() > 1 {
            page.error(
                line,
                "gates",
                "the automation protocol is said to be both active and inactive",
            );
        }
    }
    page.workflow.automation = said.contains(&true);
}

/// A step's number, its first line with what follows the number, and the lines below it.
type Block<'a> = (usize, (usize, &'a str), Vec<&'a Line>);

fn blocks<'a>(page: &mut WorkflowFile, outline: &'a Outline) -> Vec<Block<'a>> {
    let (mut blocks, mut margin): (Vec<Block>, _) = (Vec::new(), None);
    for line in outline.within(Section::Steps).filter(|line| !is_footer(&line.text)) {
        let start = pattern!(
            r"(?i)^(\s*#*)\s*(?:\**step\s+(\d{1,6})\b[.:)]?\**|(\d{1,6})[.)]\s)[\s—–:-]*(.*)"
        )
        .captures(&line.text);
        // A numbered list inside a step is indented, or has no heading where the steps have one.
        let start = start.filter(|found| {
            let (first, this) = (
                *margin.get_or_insert(found.get(1).map_or("", |margin| margin.as_str())),
                &found[1],
            );
            !line.in_code
                && first.contains('#') == this.contains('#')
                && this.len() <= first.len() + 1
        });
        match start {
            Some(found) => {
                let number =
                    found.get(2).or(found.get(3)).and_then(|digits| digits.as_str().parse().ok());
                blocks.push((
                    number.unwrap_or(0),
                    (line.number, found.get(4).map_or("", |rest| rest.as_str())),
                    Vec::new(),
                ));
            }
            None => blocks.last_mut().into_iter().for_each(|block| block.2.push(line)),
        }
    }
    // Markdown numbers a list of ones by itself.
    if blocks.iter().all(|block| block.0 == 1) {
        (1..).zip(&mut blocks).for_each(|(number, block)| block.0 = number);
    }
    if blocks.is_empty() {
        page.error(
            outline.line_of(Section::Steps),
            "deliverables",
            "there are no numbered steps under a heading such as \"Steps\": under any other \
             heading, give each step a `Role:` line",
        );
    }
    let mut last = None;
    blocks.retain(|(number, (line, _), _)| {
        let rises = last < Some(*number);
        if !rises {
            page.error(
                *line,
                "deliverables",
                format!("step {number} is out of order, or its number is used twice"),
            );
        }
        last = last.max(Some(*number));
        rises
    });
    blocks
}

/// Each file that a handoff names, with what it says of it.
fn handoffs(outline: &Outline) -> Vec<Output> {
    let mut entries: Vec<String> = Vec::new();
    for line in outline.within(Section::Handoffs).filter(|line| !is_footer(&line.text)) {
        let is_detail = line.text.starts_with([' ', '\t'])
            || label_of(&line.text).is_some_and(|(label, _)| {
                ["file", "schema", "format", "fields"].contains(&label.as_str())
            });
        match entries.last_mut().filter(|_| is_detail) {
            Some(entry) => {
                *entry += &format!("; {}", line.text.trim_start_matches([' ', '\t', '-', '*']))
            }
            None => entries.push(line.text.trim_start_matches(['-', ' ']).replace("**", "")),
        }
    }
    let outputs = |entry: &String| {
        let paths: Vec<String> = prose::paths(entry).collect();
        let fields = if paths.len() == 1 { prose::fields(entry) } else { Vec::new() };
        let format = entry.replace(":;", ":");
        paths.into_iter().map(move |path| Output {
            path,
            appends: false,
            fields: fields.clone(),
            format: format.clone(),
        })
    };
    entries.iter().flat_map(outputs).collect()
}
