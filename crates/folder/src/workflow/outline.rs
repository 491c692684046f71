//! A page's lines, sorted into its sections.

use crate::markdown::{self, Part};
use crate::{pattern, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Purpose,
    Trigger,
    Roles,
    Steps,
    Handoffs,
    Errors,
    Termination,
    References,
    Other,
}

#[derive(Debug)]
pub(super) struct Line {
    pub(super) number: usize,
    pub(super) section: Section,
    /// With straight quotes and plain spaces.
    pub(super) text: String,
    pub(super) in_code: bool,
}

#[derive(Debug, Default)]
pub(super) struct Outline {
    pub(super) title: String,
    /// Without blank lines, rules and the sections' headings.
    pub(super) lines: Vec<Line>,
    pub(super) headings: Vec<(Section, usize)>,
}

impl Section {
    fn headed(heading: &str) -> Self {
        let slug = text::slug(heading);
        let has = |starts: &[&str]| {
            slug.split('-').any(|word| starts.iter().any(|start| word.starts_with(start)))
        };
        let known: [(Self, &[&str]); 8] = [
            (Self::Errors, &["error", "failure"]),
            (Self::Handoffs, &["handoff", "hand"]),
            (Self::Termination, &["terminat"]),
            (Self::References, &["reference"]),
            (Self::Steps, &["step", "sequence", "procedure"]),
            (Self::Roles, &["role", "agents"]),
            (Self::Purpose, &["purpose"]),
            (Self::Trigger, &["trigger"]),
        ];
        known
            .into_iter()
            .find(|(_, starts)| has(starts))
            .map_or(Self::Other, |(section, _)| section)
    }
}

impl Outline {
    pub(super) fn of(page: &str) -> Self {
        let page = page.replace(['‘', '’'], "'").replace(['“', '”'], "\"").replace('\u{a0}', " ");
        let (mut outline, mut section, mut level) = (Self::default(), Section::Other, usize::MAX);
        let mut in_comment = false;
        for ((part, line), number) in markdown::parts(page.lines()).into_iter().zip(1..) {
            let (trimmed, in_code) = (line.trim(), part != Part::Prose);
            if !in_code && (in_comment || trimmed.starts_with("<!--")) {
                in_comment = !trimmed.contains("-->");
                continue;
            }
            let heading =
                pattern!(r"^(#{1,6})\s*(.+?)[\s#]*$").captures(trimmed).filter(|_| !in_code);
            match heading.as_ref().map(|found| (found[1].len(), &found[2])) {
                Some((1, title)) if outline.title.is_empty() && outline.headings.is_empty() => {
                    outline.title = title.to_owned()
                }
                Some((depth, heading))
                    if pattern!(r"(?i)^step \d").is_match(heading)
                        && (depth <= level || section == Section::Other) =>
                {
                    (section, level) = (Section::Steps, depth);
                    outline.lines.push(Line {
                        number,
                        section,
                        text: trimmed.to_owned(),
                        in_code: false,
                    });
                }
                Some((depth, heading)) if depth <= level || section == Section::Other => {
                    (section, level) = (Section::headed(heading), depth);
                    outline.headings.push((section, number));
                }
                _ if trimmed.chars().all(|c| matches!(c, '-' | '*' | '_')) => {}
                _ => outline.lines.push(Line {
                    number,
                    section,
                    text: line.trim_end().to_owned(),
                    in_code,
                }),
            }
        }
        if outline.within(Section::Steps).next().is_none() {
            outline.find_keyed_steps(&page);
        }
        outline
    }

    /// In a page whose headings are in another language, the steps are where the `Role:` lines are.
    fn find_keyed_steps(&mut self, page: &str) {
        let starts = Vec::from_iter([0].into_iter().chain(self.headings.iter().map(|(_, at)| *at)));
        let written = Vec::from_iter(page.lines());
        for (at, &start) in starts.iter().enumerate() {
            let end = starts.get(at + 1).copied().unwrap_or(usize::MAX);
            let [from, to] = [start, end].map(|at| self.lines.partition_point(|it| it.number < at));
            let lines = &mut self.lines[from..to];
            let is_role = |line: &Line| {
                !line.in_code && pattern!(r"(?i)^[\W\d_]*role[*_]*:").is_match(&line.text)
            };
            let Some(role) = lines.iter().position(is_role) else { continue };
            let is_list =
                lines[..=role].iter().any(|it| pattern!(r"^\d+[.)]\s").is_match(&it.text));
            let heading = start.checked_sub(1).and_then(|at| written.get(at)).and_then(|line| {
                pattern!(r"^\s*#+\s*(?:\p{L}+ ?)?(\d+)[.:)]?(.*)")
                    .captures(line)
                    .filter(|_| !is_list)
            });
            if is_list || heading.is_some() {
                lines.iter_mut().for_each(|line| line.section = Section::Steps);
            }
            if let Some(heading) = heading {
                let text = format!("## Step {} {}", &heading[1], &heading[2]);
                self.lines.insert(
                    from,
                    Line { number: start, section: Section::Steps, text, in_code: false },
                );
            }
        }
    }

    pub(super) fn within(&self, section: Section) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(move |line| line.section == section)
    }

    /// The line of the section's heading, or else the first.
    pub(super) fn line_of(&self, section: Section) -> usize {
        self.headings.iter().find(|(known, _)| *known == section).map_or(1, |(_, line)| *line)
    }

    /// The lines that start `**Label:**`, with what follows.
    pub(super) fn labelled<'a>(&'a self, label: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
        let prose = self.lines.iter().filter(|line| !line.in_code);
        prose.filter_map(move |line| {
            label_of(&line.text)
                .filter(|(found, _)| found == label)
                .map(|(_, value)| (line.number, value))
        })
    }

    /// A section's table, without its head: each row's line and cells.
    pub(super) fn rows(&self, section: Section) -> Vec<(usize, Vec<&str>)> {
        let rows = self
            .within(section)
            .filter(|line| line.text.contains('|') && !line.in_code && !is_footer(&line.text));
        let mut found: Vec<(usize, Vec<&str>)> = Vec::new();
        for line in rows {
            if line.text.chars().all(|c| "|-: \t".contains(c)) {
                found.pop();
            } else {
                found.push((
                    line.number,
                    line.text.trim().trim_matches('|').split('|').map(str::trim).collect(),
                ));
            }
        }
        found
    }
}

pub(super) fn is_footer(line: &str) -> bool {
    label_of(line).is_some_and(|(label, _)| label == "version")
}

/// Splits `- **On error:** retry` into `on-error` and `retry`.
pub(super) fn label_of(line: &str) -> Option<(String, &str)> {
    let (label, value) = line.split_once(':')?;
    let is_short = label.len() <= 50 && !label.contains(['`', '.', '|']);
    is_short.then(|| (text::slug(label), value.trim_start_matches(['*', '_']).trim()))
}
