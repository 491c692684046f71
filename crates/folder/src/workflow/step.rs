//! One step's sentences and option lines.

use std::collections::BTreeSet;

use super::outline::{Line, label_of};
use super::prose::{self, Use};
use super::rules::{MAX_ROUNDS, count};
use super::{Condition, Each, Failure, Output, Repeat, Response, Review, Step, Then, WorkflowFile};
use crate::{pattern, text};

const OPTIONS: [&str; 13] = [
    "role", "reads", "writes", "after", "parallel", "if", "repeat", "review", "fields", "check",
    "on-error", "for-each", "appends",
];

pub(super) struct Reader<'a> {
    pub(super) page: &'a mut WorkflowFile,
    pub(super) step: &'a mut Step,
    pub(super) is_role: &'a dyn Fn(&str) -> bool,
    pub(super) handoffs: &'a [Output],
}

impl Reader<'_> {
    pub(super) fn read(&mut self, first: &str, rest: &[&Line]) {
        let (mut sentences, mut options) = (vec![first], Vec::new());
        if let Some(("role", role)) = label_of(first).as_ref().map(|(key, it)| (key.as_str(), *it))
        {
            sentences.clear();
            options.push((self.step.line, "role".to_owned(), role));
        }
        let mut spoken = vec![(self.step.line, first)];
        for line in rest {
            let usual_name = |label: String, value: &str| match label.as_str() {
                "for-each-file" | "for-every" if Each::read(value).is_some() => {
                    "for-each".to_owned()
                }
                "for-each-row" if Each::read(value).is_some() => "for-each".to_owned(),
                "appends-to" => "appends".to_owned(),
                "input" | "inputs" => "reads".to_owned(),
                "output" | "outputs" => "writes".to_owned(),
                "only-if" | "run-if" => "if".to_owned(),
                "reviewed-by" | "review-by" => "review".to_owned(),
                "depends-on" | "waits-for" => "after".to_owned(),
                _ => label,
            };
            match label_of(&line.text)
                .filter(|_| !line.in_code)
                .map(|(label, value)| (usual_name(label, value), value))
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
                        && let Some(meant) = OPTIONS
                            .iter()
                            .find(|known| text::is_typo(&label, known) && known.len() > 2) =>
                {
                    self.page.error(
                        line.number,
                        "handoffs",
                        format!("`{label}` is not an option: did you mean `{meant}`?"),
                    );
                }
                _ => {
                    sentences.push(line.text.trim());
                    spoken.extend((!line.in_code).then_some((line.number, line.text.as_str())));
                }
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
        let each = others.iter().find(|(_, label, _)| label == "for-each");
        let each = each.and_then(|(_, _, value)| Each::read(value)).map(|each| match each {
            Each::File(files) => Each::File(self.resolve(&files)),
            Each::Row(list) => Each::Row(self.resolve(&list)),
        });
        if matches!(each, Some(Each::File(_))) {
            self.add_file("[FILE]", Use::Read);
        }
        self.files(each.as_ref());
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
            && pattern!(r"(?i)\b(if|unless|when|condition)\W+step \d").is_match(&self.step.text)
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
        if let Some(found) =
            pattern!(r"(\[[A-Z]+(?:[ -][A-Z]+)+\])(?:[^(]|$)").captures(&self.step.text)
            && !found[1].contains("YY")
        {
            let message = format!(
                "{} is no value: write {} for one, or use round brackets for text",
                &found[1],
                found[1].replace([' ', '-'], "_")
            );
            self.page.error(self.step.line, "handoffs", message);
        }
        self.step.gate =
            ["owner", "human", "project-owner"].contains(&plain_role(&self.step.role).as_str());
        let keys = Vec::from_iter(options.iter().map(|(_, label, _)| label.as_str()));
        self.directions(&spoken, &keys);
        for (_, _, files) in options.iter().filter(|(_, label, _)| label == "appends") {
            self.step.text += &format!("\nAppend to {files}");
        }
        each.inspect(|each| self.step.set_each(each));
    }

    fn options(&mut self, options: &[(usize, String, &str)]) {
        for (at, (line, label, value)) in options.iter().enumerate() {
            let is_second = !["reads", "writes", "appends", "fields"].contains(&label.as_str())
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

    pub(super) fn option(&mut self, label: &str, value: &str) -> Result<(), String> {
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
            "for-each" => _ = Each::read(value).ok_or(Each::FORMS)?,
            "reads" | "writes" | "appends" => {
                let mut named: Vec<String> = prose::paths(value).collect();
                let values = pattern!(r"`(\[[A-Z0-9_]+\])`").captures_iter(value);
                named.extend(values.map(|found| found[1].to_owned()));
                let usage = match label {
                    "reads" => Use::Read,
                    "writes" => Use::Write,
                    _ => Use::Append,
                };
                let bare = value
                    .split(',')
                    .map(|path| path.trim().trim_matches('`').to_owned())
                    .filter(|path| !path.is_empty() && !path.contains(' '));
                for path in if named.is_empty() { bare.collect() } else { named } {
                    self.add_file(&path, usage);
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
                        return Err("say which of the step's outputs has these: `Fields: a, b in \
                                    `FILE``"
                            .to_owned());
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
                let response = Response::read(value)?.ok_or(
                    "write `stop`, `continue`, `end normally`, `skip to step N` or `ask the \
                     owner`, after any `retry N times`",
                )?;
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

    pub(super) fn condition(&mut self, words: &str) -> Result<Condition, String> {
        let mut condition = Condition::read(words)?;
        if let Some(path) = condition.texts().into_iter().next() {
            *path = self.resolve(path);
        }
        Ok(condition)
    }

    fn files(&mut self, each: Option<&Each>) {
        let declared: Vec<String> = self
            .step
            .reads
            .iter()
            .chain(self.step.writes.iter().map(|output| &output.path))
            .cloned()
            .collect();
        let named = prose::files(&self.step.text);
        for (path, usage) in &named {
            let full = self.resolve(path);
            let is_declared = |known: &String| {
                *known == full || known.strip_suffix(&full).is_some_and(|rest| rest.ends_with('/'))
            };
            let is_source = |each: &Each| each.source() == full || full == "[FILE_NAME]";
            let mut earlier = self.page.workflow.steps.iter().flat_map(|step| &step.writes);
            let is_made = earlier.any(|output| output.path == full);
            let usage = match usage {
                Some(Use::Unsure)
                    if is_made || pattern!(r"^\[(SOURCE|INPUT|FILE\])").is_match(path) =>
                {
                    Some(Use::Read)
                }
                Some(Use::Unsure) => None,
                usage => *usage,
            };
            match usage {
                // The item is an input without a word, and the step may edit it too.
                Some(usage @ (Use::Write | Use::Append)) if each.is_some() && full == "[FILE]" => {
                    self.add_file(path, usage)
                }
                _ if declared.iter().any(is_declared) || each.is_some_and(is_source) => {}
                Some(Use::Leave) => {}
                Some(usage) => self.add_file(path, usage),
                None if named.iter().any(|(other, usage)| {
                    other == path && usage.is_some_and(|usage| usage != Use::Unsure)
                }) => {}
                None => self.page.error(
                    self.step.line,
                    "handoffs",
                    format!(
                        "step {} does not say whether it reads or writes {path}: add \
                         ``Reads: `{path}` `` or ``Writes: `{path}` ``",
                        self.step.number
                    ),
                ),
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

/// "Owner (human)" is the owner.
pub(super) fn plain_role(cell: &str) -> String {
    text::slug(cell.split('(').next().unwrap_or(cell))
}
