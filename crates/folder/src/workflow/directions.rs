//! Sentences that direct the workflow itself, which no agent can obey. Each is carried out if it is
//! clear, and is otherwise a problem that gives the line to write.

use super::outline::{Line, Outline, Section};
use super::rules::count;
use super::step::Reader;
use super::{Condition, Step, Then, WorkflowFile};
use crate::{pattern, text};

/// Where a sentence sends the workflow.
enum Direction {
    Back(Option<usize>),
    Ahead(usize),
    Skip,
    Stop,
    Retry,
    Beside(usize),
    Wait,
    ForEach(String),
    /// It names a step in a language that is not read here.
    Unknown,
}

/// `here` is the number of the step that says it.
fn direction(sentence: &str, here: usize) -> Option<Direction> {
    let each = pattern!(
        r"(?i)\b(?:for (?:each|every)|one (?:task|agent) (?:for each|per))\b[^`]{0,40}",
        r"`([^`]*(?:\*[^`]*|/))`"
    );
    let unquoted = pattern!(r#"`[^`]*`|"[^"]*""#).replace_all(sentence, "…").to_lowercase();
    let said =
        pattern!(r"\b(?:not|don't|never|without|no)\b[^,;]{0,6}\b(?:go|re|sk|st|ab|wa|tr)[^,;]*")
            .replace_all(&unquoted, "");
    let number = |regex: &regex::Regex| regex.captures(&said)?.get(1)?.as_str().parse().ok();
    let jump = pattern!(
        r"\b(?:(?:go(?:es)?|returns?|loops?|jumps?|skips?|proceeds?|moves?|continues?)",
        r"(?: \w+){0,2} to|back to|(?:repeat|redo|re-?run|restart|retry|start (?:again|over))\w*",
        r"(?: from| at| with)?) steps? (\d+)"
    );
    let is_conditional = pattern!(r"\b(if|unless|when|otherwise|until|else)\b").is_match(&said);
    Some(match number(jump) {
        Some(step) if step <= here => Direction::Back(Some(step)),
        // The next step comes next anyway.
        Some(step) if step == here + 1 && !is_conditional => return None,
        Some(step) => Direction::Ahead(step),
        None if pattern!(
            r"\b(?:go(?:es)? back to|returns? to|repeats?|redo(?:es)?) the (?:previous|first|last) step",
            r"|\bsends? (?:it|them|the \w+) back\b|\b(?:repeats?|loops?)(?: this(?: step)?)? until\b"
        )
        .is_match(&said) =>
        {
            Direction::Back(None)
        }
        None if pattern!(r"\bskips? (?:steps? \d|(?:this|the next) step)").is_match(&said) => {
            Direction::Skip
        }
        None if pattern!(
            r"\b(?:stop|abort|end|halt|cancel)s? the (?:workflow|run)\b",
            r"|\b(?:if|otherwise)\b.*(?:,|then|otherwise) (?:stop|abort|halt)(?: here)?\W*$"
        )
        .is_match(&said) =>
        {
            Direction::Stop
        }
        None if pattern!(r"\b(?:retry|retries|try again) (?:once|twice|up to|at most|\w+ times)")
            .is_match(&said)
            && is_conditional =>
        {
            Direction::Retry
        }
        None if pattern!(r"\bwaits? for (?:the )?(?:owner|human)").is_match(&said) => Direction::Wait,
        None => {
            let beside =
                pattern!(r"\b(?:in parallel (?:with|to)|at the same time as|alongside) step (\d+)");
            let foreign = pattern!(
                r"\b(?:krok\w*|schritt\w*|[ée]tape|pass?o|etapa|stap|steg|шаг\w*|крок\w*) (\d+)"
            );
            let goes_back = pattern!(
                r"\b(?:wr[óo][ćc]|wraca|powr[óo]|powt[óa]rz|zurück|wiederhol|retourn|reven|répét",
                r"|vuelv|volv|volt[ae]|repit|torna|ripet|terug|верн|поверн|повтор)"
            );
            match (number(beside), number(foreign)) {
                (Some(step), _) => Direction::Beside(step),
                (_, Some(step)) if goes_back.is_match(&said) => Direction::Back(Some(step)),
                (_, Some(_)) => Direction::Unknown,
                _ => Direction::ForEach(each.captures(sentence)?[1].to_owned()),
            }
        }
    })
}

/// Each sentence, with the line that it starts on.
fn sentences<'a>(lines: impl IntoIterator<Item = (usize, &'a str)>) -> Vec<(usize, String)> {
    let (mut found, mut is_open): (Vec<(usize, String)>, _) = (Vec::new(), false);
    for (number, line) in lines {
        is_open &= !line.trim_start().starts_with(['-', '*', '|', '#']);
        for word in pattern!(r"(?:`[^`]*`|\S)+").find_iter(line).map(|word| word.as_str()) {
            let word = word.trim_start_matches("**").trim_end_matches("**");
            match found.last_mut().filter(|_| is_open) {
                Some((_, sentence)) => *sentence += &format!(" {word}"),
                None if ["-", "*"].contains(&word) => continue,
                None => found.push((number, word.to_owned())),
            }
            is_open = !word.ends_with(['.', '!', '?']);
        }
    }
    found
}

fn repeat_line(from: usize, closing: Option<&Step>) -> String {
    let report = closing.and_then(|step| step.writes.last()).map_or("report.md", |it| &it.path);
    match closing.filter(|step| step.gate) {
        Some(_) => format!("`Repeat: from step {from}, at most 3 rounds`"),
        None => format!(
            "``Repeat: from step {from} until `{report}` does not contain \"FAILS\", at most 3 \
             rounds``"
        ),
    }
}

fn not_carried_out(sentence: &str, form: &str) -> String {
    format!("\"{}\" would not be carried out: write {form}", text::headline(sentence, 100))
}

impl Reader<'_> {
    /// `lines` are the step's prose, and `keys` those of its other lines.
    pub(super) fn directions(&mut self, lines: &[(usize, &str)], keys: &[&str]) {
        let number = self.step.number;
        let has = |key: &str| keys.iter().any(|known| known.starts_with(key));
        for (line, sentence) in sentences(lines.iter().copied()) {
            let Some(direction) = direction(&sentence, number) else { continue };
            let form = match &direction {
                Direction::Back(None) if has("repeat") || has("review") => continue,
                Direction::Back(Some(from))
                    if self.step.repeat.as_ref().is_some_and(|it| it.from == *from)
                        || (!has("repeat") && self.repeats(&sentence, *from)) =>
                {
                    continue;
                }
                Direction::Back(from) => {
                    let before = self.page.workflow.steps.last().map_or(number, |it| it.number);
                    repeat_line(from.unwrap_or(before), Some(self.step))
                }
                Direction::Ahead(_) | Direction::Stop | Direction::Retry if has("on-") => continue,
                Direction::Ahead(step) => format!(
                    "`On error: skip to step {step}`, or an `If:` line under each step that \
                     depends on it"
                ),
                Direction::Skip if has("if") || has("on-") => continue,
                Direction::Skip => {
                    "a line such as ``If: `a.md` is not empty`` under the step to skip".to_owned()
                }
                Direction::Stop => {
                    "`On error: stop` and have the agent finish as blocked".to_owned()
                }
                Direction::Retry => {
                    format!("`On error: retry {} times, then stop`", count(&sentence).unwrap_or(1))
                }
                Direction::Beside(_) if has("parallel") || has("after") => continue,
                Direction::Beside(step) => match self.option("parallel", &step.to_string()) {
                    Ok(()) => continue,
                    Err(_) => format!("`Parallel: with step {number}` under step {step}"),
                },
                Direction::Wait if self.step.gate => continue,
                Direction::Wait => "a step of its own, such as \"Owner reviews `a.md`\"".to_owned(),
                Direction::ForEach(_) if has("for-each") => continue,
                Direction::ForEach(files) => {
                    let message = format!(
                        "one task would do all of {files}: for a task each, write ``For each: \
                         `{files}` ``"
                    );
                    self.page.warn(line, "handoffs", message);
                    continue;
                }
                Direction::Unknown => {
                    if !["if", "repeat", "after", "parallel", "on-"].into_iter().any(has) {
                        let message = "this seems to name a step, and only the agent will read it: \
                                       to change the order, write an `If:`, `Repeat:` or `After:` line";
                        self.page.warn(line, "handoffs", message);
                    }
                    continue;
                }
            };
            self.page.error(line, "handoffs", not_carried_out(&sentence, &form));
        }
    }

    /// Takes a sentence that has both a condition and a bound for its `Repeat:` line.
    fn repeats(&mut self, sentence: &str, from: usize) -> bool {
        let found =
            pattern!(r"(?i)^if (.+?),? (?:then )?(?:go back|return|repeat) ").captures(sentence);
        let again = found.and_then(|found| self.condition(&found[1]).ok());
        let Some((again, rounds)) = again.zip(count(sentence)) else { return false };
        // To go back twice is to do it three times.
        let rounds = rounds.saturating_add(usize::from(!sentence.contains("round")));
        let is_taken =
            self.option("repeat", &format!("from step {from}, at most {rounds} rounds")).is_ok();
        if let Some(repeat) = &mut self.step.repeat {
            repeat.until = Some(match again {
                Condition::Not(until) => *until,
                again => Condition::Not(again.into()),
            });
        }
        is_taken
    }
}

/// Outside the steps, a jump may only restate what a step's lines say.
pub(super) fn check_the_rest(page: &mut WorkflowFile, outline: &Outline) {
    let first = page.workflow.steps.first().map_or(0, |step| step.line);
    let is_outside =
        |line: &&Line| !line.in_code && (line.section != Section::Steps || line.number < first);
    let lines = outline.lines.iter().filter(is_outside);
    for (line, sentence) in sentences(lines.map(|line| (line.number, line.text.as_str()))) {
        let Some(Direction::Back(Some(target))) = direction(&sentence, usize::MAX - 1) else {
            continue;
        };
        let is_done = |step: &Step| {
            step.repeat.as_ref().is_some_and(|repeat| repeat.from == target)
                || (step.number == target && (step.review.is_some() || step.condition.is_some()))
                || step.responses.values().any(|response| {
                    response.then == Then::SkipTo(target)
                        || (step.number == target && response.retries > 0)
                })
        };
        let is_known = page.problems.iter().any(|problem| problem.line == line);
        if !is_known && !page.workflow.steps.iter().any(is_done) {
            let form = format!(
                "{} or `On error: skip to step {target}` under the step that decides",
                repeat_line(target, None)
            );
            page.error(line, "errors", not_carried_out(&sentence, &form));
        }
    }
}
