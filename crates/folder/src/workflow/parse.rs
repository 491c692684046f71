//! From a page's sections to its steps. What could be read in two ways is an error.

use std::collections::{BTreeMap, BTreeSet};

use super::outline::{Line, Outline, Section, is_footer, label_of};
use super::prose::{self, Use};
use super::rules::{MAX_ROUNDS, count};
use super::{Condition, Failure, Output, Page, Repeat, Response, Review, Step, Team, Then};
use crate::{pattern, text};

const OPTIONS: [&str; 11] = [
    "role", "reads", "writes", "after", "parallel", "if", "repeat", "review", "fields", "check",
    "on-error",
];

pub(super) fn read(page: &mut Page, outline: &Outline, team: Team) {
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
    error_handling(page, outline);
}

fn automation(page: &mut Page, outline: &Outline) {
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

fn blocks<'a>(page: &mut Page, outline: &'a Outline) -> Vec<Block<'a>> {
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
            "there are no numbered steps under a heading such as \"Steps\"",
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

/// "Owner (human)" is the owner.
fn plain_role(cell: &str) -> String {
    text::slug(cell.split('(').next().unwrap_or(cell))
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

struct Reader<'a> {
    page: &'a mut Page,
    step: &'a mut Step,
    is_role: &'a dyn Fn(&str) -> bool,
    handoffs: &'a [Output],
}

impl Reader<'_> {
    fn read(&mut self, first: &str, rest: &[&Line]) {
        let (mut sentences, mut options) = (vec![first], Vec::new());
        for line in rest {
            let usual_name = |label: String| match label.as_str() {
                "input" | "inputs" => "reads".to_owned(),
                "output" | "outputs" => "writes".to_owned(),
                _ => label,
            };
            match label_of(&line.text)
                .filter(|_| !line.in_code)
                .map(|(label, value)| (usual_name(label), value))
            {
                Some((label, value))
                    if OPTIONS.contains(&label.as_str())
                        || (label.starts_with("on-")
                            && !Failure::named_in(&label[3..].replace('-', " ")).is_empty()) =>
                {
                    options.push((line.number, label, value))
                }
                Some((label, _))
                    if label != "automation-protocol"
                        && let Some(meant) = OPTIONS.iter().find(|known| {
                            strsim::osa_distance(known, &label) == 1 && known.len() > 2
                        }) =>
                {
                    self.page.error(
                        line.number,
                        "handoffs",
                        format!("`{label}` is not an option: did you mean `{meant}`?"),
                    );
                }
                _ => sentences.push(line.text.trim()),
            }
        }
        let whole = sentences.join("\n");
        let titled = pattern!(r"(?s)^(?:\*\*|__)(.+?)(?:\*\*|__)[\s.:—–-]*(.*)")
            .captures(&whole)
            .map(|found| (found[1].to_owned(), found[2].to_owned()));
        let headed = whole
            .split_once('\n')
            .filter(|(title, _)| self.role_at_start(title).is_none())
            .map(|(title, text)| (title.to_owned(), text.to_owned()));
        (self.step.title, self.step.text) = match titled
            .filter(|(title, text)| {
                self.role_at_start(title).is_none() || self.role_at_start(text).is_some()
            })
            .or(headed.filter(|(_, text)| self.role_at_start(text).is_some()))
        {
            Some((title, text)) => (title.trim_end_matches(['.', ':']).to_owned(), text),
            None => (String::new(), whole.replace("**", "")),
        };
        self.step.skills = prose::skills(&self.step.text);

        // `fields` refers to the outputs, and the sentences only add to what the options name.
        options.sort_by_key(|(_, label, _)| label == "fields");
        let (others, fields) =
            options.split_at(options.partition_point(|(_, label, _)| label != "fields"));
        self.options(others);
        self.files();
        self.options(fields);
        if self.step.role.is_empty() {
            self.step.role = self.role().unwrap_or_else(|message| {
                self.page.error(
                    self.step.line,
                    "deliverables",
                    format!("step {} {message}", self.step.number),
                );
                String::new()
            });
        }
        if self.step.condition.is_none()
            && pattern!(r"(?i)\b(if|unless|when) step \d").is_match(&self.step.text)
        {
            self.page.error(
                self.step.line,
                "handoffs",
                format!(
                    "step {} has a condition in its sentence: put it on an `If:` line",
                    self.step.number
                ),
            );
        }
        self.step.gate =
            ["owner", "human", "project-owner"].contains(&plain_role(&self.step.role).as_str());
    }

    fn options(&mut self, options: &[(usize, String, &str)]) {
        for (at, (line, label, value)) in options.iter().enumerate() {
            let is_second = !["reads", "writes", "fields"].contains(&label.as_str())
                && options[..at].iter().any(|(_, known, _)| known == label);
            if let Err(message) = if is_second {
                Err(format!("`{label}` is given twice"))
            } else {
                self.option(label, value)
            } {
                self.page.error(*line, "handoffs", message);
            }
        }
    }

    fn option(&mut self, label: &str, value: &str) -> Result<(), String> {
        let numbers = |words: &str| -> Vec<usize> {
            pattern!(r"\d+")
                .find_iter(words)
                .map(|digits| digits.as_str().parse().unwrap_or(0))
                .collect()
        };
        let rounds = |usual: Option<usize>| {
            count(value).or(usual).filter(|rounds| (1..=MAX_ROUNDS).contains(rounds)).ok_or(
                format!("a loop needs a bound: add `at most N rounds`, with N up to {MAX_ROUNDS}"),
            )
        };
        let unbounded = pattern!(r"(?i)[,;]?\s*(at most|up to)\b[^,]*").replace(value, "");
        match label {
            "role" => self.step.role = value.trim_matches(['`', '.']).to_owned(),
            "reads" | "writes" => {
                let named: Vec<String> = prose::paths(value).collect();
                let bare = value
                    .split(',')
                    .map(|path| path.trim().trim_matches('`').to_owned())
                    .filter(|path| !path.is_empty() && !path.contains(' '));
                for path in if named.is_empty() { bare.collect() } else { named } {
                    self.add_file(&path, if label == "reads" { Use::Read } else { Use::Write });
                }
            }
            "after" => {
                self.step.after = numbers(value);
                if self.step.after.is_empty()
                    && !["none", "start", "nothing"].contains(&text::slug(value).as_str())
                {
                    return Err("write `After: step 1`, or `After: none`".to_owned());
                }
            }
            "parallel" => {
                let beside =
                    numbers(value).first().and_then(|number| self.page.workflow.step(*number));
                self.step.after.clone_from(
                    &beside
                        .ok_or("write `Parallel: with step N`, where N is an earlier step")?
                        .after,
                );
            }
            "if" => self.step.condition = Some(self.condition(value)?),
            "repeat" => {
                let (start, until) = unbounded
                    .split_once("until ")
                    .map_or((&*unbounded, None), |(start, until)| (start, Some(until)));
                let from = pattern!(r"(?i)steps? (\d+)")
                    .captures(start)
                    .map_or(self.step.number, |found| found[1].parse().unwrap_or(0));
                let until = until
                    .filter(|until| !["done", "approved"].contains(&text::slug(until).as_str()))
                    .map(|until| self.condition(until))
                    .transpose()?;
                self.step.repeat = Some(Repeat { from, until, rounds: rounds(None)? });
            }
            "review" => {
                let role = unbounded
                    .trim_start_matches("by ")
                    .trim_start_matches("the ")
                    .split(',')
                    .next()
                    .unwrap_or_default()
                    .trim_matches([' ', '.', '`'])
                    .to_owned();
                self.step.review = Some(Review { role, rounds: rounds(Some(2))? });
            }
            "fields" => {
                let (list, file) =
                    value.rsplit_once(" in `").map_or((value, None), |(list, file)| {
                        (list, Some(self.resolve(file.trim_end_matches(['`', '.']))))
                    });
                let mut meant = self
                    .step
                    .writes
                    .iter_mut()
                    .filter(|output| file.as_ref().is_none_or(|file| *file == output.path));
                match (meant.next(), meant.next()) {
                    (Some(output), None) => output.fields = prose::names(list),
                    _ => {
                        return Err(
                            "say which of the step's outputs has these: `Fields: a, b in `FILE``"
                                .to_owned(),
                        );
                    }
                }
            }
            "check" => {
                self.step.check = Some(
                    value
                        .strip_prefix('`')
                        .and_then(|rest| rest.rsplit_once('`'))
                        .map_or(value, |(command, _)| command)
                        .to_owned(),
                )
                .filter(|command| !command.is_empty())
            }
            _ => {
                let response = Response::read(value)?.ok_or("write `stop`, `continue`, `end normally`, `skip to step N` or `ask the owner`, after any `retry N times`")?;
                if matches!(response.then, Then::SkipTo(target) if target <= self.step.number) {
                    return Err(
                        "going back would be a loop with no bound: use `Repeat:`".to_owned()
                    );
                }
                match label {
                    "on-error" => Failure::ALL.into_iter().for_each(|failure| {
                        _ = self.step.responses.entry(failure).or_insert(response.clone())
                    }),
                    _ => self.step.responses.extend(
                        Failure::named_in(&label[3..].replace('-', " "))
                            .into_iter()
                            .map(|failure| (failure, response.clone())),
                    ),
                }
            }
        }
        Ok(())
    }

    fn condition(&mut self, words: &str) -> Result<Condition, String> {
        let mut condition = Condition::read(words)?;
        if let Some(path) = condition.texts().into_iter().next() {
            *path = self.resolve(path);
        }
        Ok(condition)
    }

    fn files(&mut self) {
        let declared: Vec<String> = self
            .step
            .reads
            .iter()
            .chain(self.step.writes.iter().map(|output| &output.path))
            .cloned()
            .collect();
        let named = prose::files(&self.step.text);
        for (path, usage) in &named {
            match usage {
                _ if declared.contains(&self.resolve(path)) => {}
                Some(Use::Leave) => {}
Some(usage) => self.add_file(path, *usage),
                None if named.iter().any(|(other, usage)| other == path && usage.is_some()) => {}
                None => self.page.error(self.step.line, "handoffs", format!("step {} does not say whether it reads or writes {path}: add a `Reads:` or `Writes:` line", self.step.number)),
            }
        }
    }

    fn add_file(&mut self, path: &str, usage: Use) {
        let path = self.resolve(path);
        if usage == Use::Read {
            self.step.reads.extend((!self.step.reads.contains(&path)).then_some(path));
        } else if self.step.writes.iter().all(|output| output.path != path) {
            let handoff = self
                .handoffs
                .iter()
                .find(|handoff| handoff.path == path)
                .cloned()
                .unwrap_or_default();
            self.step.writes.push(Output { path, appends: usage == Use::Append, ..handoff });
        }
    }

    /// A bare name means the handoff's file of that name.
    fn resolve(&mut self, path: &str) -> String {
        let path = path.trim_start_matches("./").trim_end_matches('/');
        let places: BTreeSet<&String> = self
            .handoffs
            .iter()
            .map(|handoff| &handoff.path)
            .filter(|full| {
                !path.contains('/') && full.rsplit('/').next() == Some(path) && full.contains('/')
            })
            .collect();
        if places.len() > 1 {
            self.page.error(
                self.step.line,
                "handoffs",
                format!("{path} could be any of {}: write its whole path", text::list(&places)),
            );
        }
        places.first().map_or(path, |full| full).to_owned()
    }

    fn role(&self) -> Result<String, String> {
        let text = &self.step.text;
        let actor = |line: &str| {
            let (role, rest) = self.role_at_start(
                &line[pattern!(r"^(?:[-*] |\d+[a-z]?[.)])?\s*").find(line)?.end()..],
            )?;
            pattern!(r"^ (?:\p{Ll}+s\b|approval|must|will)")
                .is_match(rest)
                .then(|| text::slug(role))
        };
        let actors: BTreeSet<String> = text.lines().filter_map(actor).collect();
        if actors.len() > 1 {
            return Err(format!("has lines for {}: give each a numbered step", text::list(actors)));
        }
        if let Some((role, rest)) = self.role_at_start(text) {
            let second = pattern!(r"^\s*(?:and|or|/|&|,)\s*")
                .find(rest)
                .and_then(|joint| self.role_at_start(&rest[joint.end()..]));
            return second.map_or(Ok(role.to_owned()), |(second, _)| {
                Err(format!("names both {role} and {second}: give each a step"))
            });
        }
        let named =
            pattern!(r"^(?:The )?(\[[A-Z0-9_]+\]|\p{Lu}[\w-]*(?: \p{Lu}[\w-]*)*) \p{Ll}+s\b")
                .captures(text);
        let in_title = self
            .step
            .title
            .split(['(', ')', '—', '–'])
            .map(str::trim)
            .find(|part| (self.is_role)(part));
        in_title.or(named.as_ref().map(|found| &found[1])).map(str::to_owned).ok_or_else(|| {
            "does not start with who does it: write \"Writer reads …\", or add a `Role:` line"
                .to_owned()
        })
    }

    /// The longest known role that the text starts with, and the rest.
    fn role_at_start<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        let text = text.trim_start_matches(['*', '`']);
        let text = ["The ", "the ", "THE "]
            .iter()
            .find_map(|article| text.strip_prefix(article))
            .unwrap_or(text)
            .trim_start_matches(['*', '`']);
        let ends: Vec<usize> =
            pattern!(r"[\w-]+").find_iter(text).take(6).map(|word| word.end()).collect();
        let (role, rest) = ends
            .into_iter()
            .rev()
            .map(|end| text.split_at(end))
            .find(|(role, _)| (self.is_role)(role) && !role.starts_with('['))?;
        Some((role, rest.trim_start_matches(['*', '`'])))
    }
}

/// A row holds for every step, or for the one that it names. A step's own line wins.
fn error_handling(page: &mut Page, outline: &Outline) {
    let head = outline
        .within(Section::Errors)
        .find(|line| line.text.contains('|'))
        .map_or("", |line| line.text.trim().trim_matches('|'));
    let action = head
        .split('|')
        .position(|cell| pattern!(r"(?i)action|response").is_match(cell))
        .unwrap_or(1)
        .max(1);
    let mut rows: Vec<(usize, &str, &str)> = outline
        .rows(Section::Errors)
        .into_iter()
        .filter_map(|(line, cells)| Some((line, *cells.get(action - 1)?, *cells.get(action)?)))
        .collect();
    let listed = outline
        .within(Section::Errors)
        .filter(|line| line.text.trim_start().starts_with(['-', '*']) && !line.text.contains('|'));
    rows.extend(listed.filter_map(|line| {
        line.text.split_once([':', '→']).map(|(scenario, action)| {
            (line.number, scenario.trim_matches(['-', '*', ' ']), action.trim_matches(['*', ' ']))
        })
    }));

    let mut responses: BTreeMap<(Option<usize>, Failure), (usize, Response)> = BTreeMap::new();
    for (line, scenario, action) in rows {
        page.workflow.advice.push(format!("{scenario}: {action}"));
        let only = pattern!(r"(?i)\bstep (\d+)")
            .captures(scenario)
            .and_then(|found| found[1].parse().ok());
        for failure in Failure::named_in(scenario) {
            match Response::read(action) {
                Err(message) => page.error(line, "errors", message),
                Ok(None) => page.warn(line, "errors", format!("this names no response that Crewbook can carry out, so on {failure} it will {}", failure.usual_response())),
                Ok(Some(response)) => match responses.insert((only, failure), (line, response.clone())) {
                    Some((other, known)) if (known.retries, known.then) != (response.retries, response.then) => {
                        page.error(line, "errors", format!("line {other} gives another response to {failure}: name the step that each is for"));
                    }
                    _ => {}
                },
            }
        }
    }
    for ((only, failure), (line, response)) in responses.into_iter().rev() {
        let goes_back =
            |step: &Step| matches!(response.then, Then::SkipTo(target) if target <= step.number);
        let concerns = |step: &Step| {
            only.is_none_or(|only| only == step.number)
                && step.gate == (failure == Failure::OwnerRejection)
                || (failure == Failure::MissingInput && only.is_none())
        };
        let mut steps = page.workflow.steps.iter().filter(|step| concerns(step)).peekable();
        if steps.peek().is_some() && steps.all(goes_back) {
            page.error(
                line,
                "errors",
                "going back would be a loop with no bound: use a `Repeat:` line under the step",
            );
        }
        for step in page.workflow.steps.iter_mut().filter(|step| concerns(step) && !goes_back(step))
        {
            step.responses.entry(failure).or_insert(response.clone());
        }
    }
}
