//! Conditions and responses to failure, and the words that state them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::signal::Ending;
use crate::{pattern, text};

/// The most rounds of any loop.
pub(super) const MAX_ROUNDS: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Failure {
    MissingInput,
    EmptyOutput,
    MalformedHandoff,
    FailedCheck,
    FailedReview,
    FailedAgent,
    OwnerRejection,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub retries: usize,
    pub then: Then,
    /// What an agent is told to say when this happens.
    pub marker: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Then {
    /// The workflow ends blocked.
    #[default]
    Stop,
    /// The workflow ends done.
    End,
    Continue,
    SkipTo(usize),
    Ask,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    Ended {
        step: usize,
        ending: Ending,
    },
    /// It exists, and is not empty.
    Filled {
        path: String,
    },
    Contains {
        path: String,
        text: String,
    },
    Not(Box<Condition>),
}

impl Failure {
    pub const ALL: [Self; 7] = [
        Self::MissingInput,
        Self::EmptyOutput,
        Self::MalformedHandoff,
        Self::FailedCheck,
        Self::FailedReview,
        Self::FailedAgent,
        Self::OwnerRejection,
    ];

    /// The failures that a scenario speaks of.
    pub(super) fn named_in(scenario: &str) -> Vec<Self> {
        let scenario = scenario.to_lowercase();
        let is_meant = |failure: &Self| {
            match failure {
                Self::MissingInput => pattern!(
                    r"\b(inputs?|sources?)\b.*",
                    r"(missing|not (found|readable|exist)|unreadable|absent)",
                    r"|\b(missing|no|unreadable) (inputs?|sources?|files?)\b",
                    r"|^file (is )?(missing|not found)"
                ),
                Self::EmptyOutput => pattern!(
                    r"\b(empty|zero|nothing)\b|\bno (\w+ )?(outputs?|results?|candidates|found)\b",
                    r"|\boutputs? (is )?missing|missing output"
                ),
                Self::MalformedHandoff => {
                    pattern!(r"malformed|invalid|schema|unparsable|\bfields?\b")
                }
                Self::FailedCheck => pattern!(r"\b(check|tests?)\b.*fail|fail\w* (check|test)"),
                Self::FailedReview => {
                    pattern!(r"\breview(er)?\b.*(fail|reject)|(fail|reject)\w* review")
                }
                Self::FailedAgent => {
                    pattern!(r"\b(fails?|failed|failure|errors?|blocked|crash\w*)\b")
                }
                Self::OwnerRejection => {
                    pattern!(r"\b(owner|human)\b.*(reject|declin)|^reject|all .*rejected")
                }
            }
            .is_match(&scenario)
        };
        let mut named: Vec<Self> = Self::ALL.into_iter().filter(is_meant).collect();
        // "Fails" alone means the agent, and otherwise whatever else is named.
        if named.len() > 1 && !scenario.contains("agent") {
            named.retain(|failure| *failure != Self::FailedAgent);
        }
        named
    }

    /// What the agent can put right gets one more try.
    pub(super) fn usual_response(self) -> Response {
        Response {
            retries: usize::from(matches!(self, Self::MalformedHandoff | Self::FailedCheck)),
            ..Response::default()
        }
    }
}

impl Response {
    /// `None` if the words name no response.
    pub(super) fn read(action: &str) -> Result<Option<Self>, String> {
        let marker = pattern!(r"(?i)(?:returns|reports|says) `([^`]+)`")
            .captures(action)
            .map(|found| found[1].to_owned());
        let lower = action.to_lowercase();
        let action = pattern!(
            r"\b(do not|don't|does not|never|no|without) ",
            r"(retr\w+|continu\w+|proceed\w*|stop\w*|skip\w*|ask\w*)"
        )
        .replace_all(&lower, "");
        let retries = pattern!(r"\b(retr(y|ies|ied)|respawn\w*|re-?runs?|tr(y|ies) again)\b")
            .is_match(&action)
            .then(|| count(&action).unwrap_or(1));
        if retries.is_some_and(|retries| retries > MAX_ROUNDS) {
            return Err(format!("there are at most {MAX_ROUNDS} retries"));
        }
        let jump = pattern!(
            r"\b(?:skip|go|goe|jump|continue|proceed|return)s? (?:on |ahead |back )?",
            r"(?:to|with|at) step (\d+)"
        )
        .captures(&action)
        .and_then(|found| found[1].parse().ok());
        let ends = pattern!(
            r"\b(terminate|end|finish|finishe|complete|exit|stop)s? (normally|gracefully|as done)"
        )
        .is_match(&action);
        let said = [
            jump.map(Then::SkipTo),
            ends.then_some(Then::End),
            (jump.is_none()
                && pattern!(r"\b(continues?|proceeds?|go(es)? on|skips? (it|this|the step)|skip$|ignores?)\b")
                    .is_match(&action))
            .then_some(Then::Continue),
            (!ends
                && pattern!(r"\b(stops?|halts?|aborts?|blocked|terminates?)\b").is_match(&action))
            .then_some(Then::Stop),
        ];
        let asks = pattern!(r"\b(asks?|escalates?( to)?) (the )?owner|^ask\b|then ask\b")
            .is_match(&action);
        let then = match said.into_iter().flatten().collect::<Vec<_>>()[..] {
            _ if asks => Then::Ask,
            [] if retries.is_none()
                && !pattern!(r"\b(notif\w+|tells?|reports? to|informs?) (the )?owner")
                    .is_match(&action) =>
            {
                return Ok(None);
            }
            [] => Then::Stop,
            // An agent that returns blocked may still be followed by a jump.
            [then] => then,
            [then, Then::Stop] if marker.is_some() => then,
            [one, other, ..] => {
                return Err(format!("it could mean \"{one}\" or \"{other}\": say one"));
            }
        };
        Ok(Some(Self { retries: retries.unwrap_or(0), then, marker }))
    }
}

/// The number in "twice" or "at most 3 rounds".
pub(super) fn count(words: &str) -> Option<usize> {
    const WORDS: [&str; 5] = ["one", "two", "three", "four", "five"];
    let found = pattern!(
        r"(?i)\b(once|twice)\b|\b(\d+|one|two|three|four|five) (?:more )?",
        r"(?:times?|rounds?|retries|attempts?)|(?:at most|up to|retry) (\d+)"
    )
    .captures(words)?;
    match found.iter().skip(1).flatten().next()?.as_str().to_lowercase().as_str() {
        "once" => Some(1),
        "twice" => Some(2),
        word => WORDS
            .iter()
            .position(|known| *known == word)
            .map(|at| at + 1)
            .or(Some(word.parse().unwrap_or(usize::MAX))),
    }
}

impl Condition {
    pub(super) fn read(words: &str) -> Result<Self, String> {
        let words = words.trim().trim_end_matches(['.', ',']);
        let negated =
            |condition: Self, not: bool| if not { Self::Not(condition.into()) } else { condition };
        if let Some(found) = pattern!(
            r"(?i)^step (\d+) (?:is|was|ends|ended|signals|returns) (not )?`?",
            r"(done|approved|blocked|rejected|needs[- ]review)`?$"
        )
        .captures(words)
        {
            let ending = match text::slug(&found[3]).as_str() {
                "done" | "approved" => Ending::Done,
                "needs-review" => Ending::NeedsReview,
                _ => Ending::Blocked,
            };
            return Ok(negated(
                Self::Ended { step: found[1].parse().unwrap_or(0), ending },
                found.get(2).is_some(),
            ));
        }
        if let Some(found) =
            pattern!(r#"(?i)^`?([^`]+?)`? (contains|does not contain) ["`'](.+)["`']$"#)
                .captures(words)
        {
            return Ok(negated(
                Self::Contains { path: found[1].to_owned(), text: found[3].to_owned() },
                found[2].len() > 8,
            ));
        }
        match pattern!(
            r"(?i)^`?([^`]+?)`? (?:(exists|is not empty)|does not exist|is empty|is missing)$"
        )
        .captures(words)
        {
            Some(found) => {
                Ok(negated(Self::Filled { path: found[1].to_owned() }, found.get(2).is_none()))
            }
            None => Err(format!(
                "\"{words}\" is not a condition: write `step 2 is done`, `a.md is empty` or `a.md \
                 contains \"text\"`"
            )),
        }
    }

    /// Its path comes first.
    pub(super) fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Ended { .. } => Vec::new(),
            Self::Filled { path } => vec![path],
            Self::Contains { path, text } => vec![path, text],
            Self::Not(condition) => condition.texts(),
        }
    }

    /// The step whose signal it looks at.
    pub fn step(&self) -> Option<usize> {
        match self {
            Self::Ended { step, .. } => Some(*step),
            Self::Not(condition) => condition.step(),
            _ => None,
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ended { step, ending } => write!(f, "step {step} is {ending}"),
            Self::Filled { path } => write!(f, "{path} has content"),
            Self::Contains { path, text } => write!(f, "{path} contains \"{text}\""),
            Self::Not(condition) => write!(f, "not ({condition})"),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::MissingInput => "missing input",
            Self::EmptyOutput => "empty output",
            Self::MalformedHandoff => "malformed handoff",
            Self::FailedCheck => "failed check",
            Self::FailedReview => "failed review",
            Self::FailedAgent => "failed agent",
            Self::OwnerRejection => "owner rejection",
        })
    }
}

impl fmt::Display for Then {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stop => f.write_str("stop"),
            Self::End => f.write_str("end normally"),
            Self::Continue => f.write_str("continue"),
            Self::SkipTo(step) => write!(f, "skip to step {step}"),
            Self::Ask => f.write_str("ask the owner"),
        }
    }
}

impl fmt::Display for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.retries {
            0 => self.then.fmt(f),
            retries => write!(f, "retry {}, then {}", text::count(retries, "time"), self.then),
        }
    }
}
