//! The names of steps. A step is what a task does once, however often it is restarted.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::ops::Deref;

pub(crate) const CHECK: &str = "check:";
const BLOCKER: &str = "blocker:";
const ITEM: &str = "/item:";
const PART: char = '/';

/// A step's name. Journals store it as text, so the forms that are built and read here are fixed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step<'a>(Cow<'a, str>);

impl<'a> Step<'a> {
    /// A tool call's step, a plan's, or one from the journal.
    pub fn named(name: &'a str) -> Self {
        Self(name.into())
    }

    /// Of whatever a check does or asks, which is not the agent's doing.
    pub fn of_check(name: impl Display) -> Self {
        Self(format!("{CHECK}{name}").into())
    }

    pub fn is_check(&self) -> bool {
        self.starts_with(CHECK)
    }

    /// Of the question with which this `finish` takes a blocker to the owner.
    pub fn blocker(&self) -> Step<'static> {
        Step(format!("{BLOCKER}{self}").into())
    }

    pub fn is_blocker(&self) -> bool {
        self.starts_with(BLOCKER)
    }

    /// Of something that Crewbook adds to this step, such as another attempt or a review.
    pub fn part(&self, name: impl Display) -> Step<'static> {
        Step(format!("{self}{PART}{name}").into())
    }

    /// Of this step's work on one of its files or rows.
    pub fn item(&self, number: usize) -> Step<'static> {
        Step(format!("{self}{ITEM}{number}").into())
    }

    pub fn is_for_an_item(&self) -> bool {
        self.contains(ITEM)
    }

    pub fn is_part(&self) -> bool {
        self.contains(PART)
    }

    /// At any depth.
    pub fn is_part_of(&self, whole: &str) -> bool {
        self.strip_prefix(whole).is_some_and(|rest| rest.starts_with(PART))
    }

    /// Of this step's command, when it runs again with more access.
    pub fn rerun(&self) -> Step<'static> {
        Step(format!("{self}.again").into())
    }

    /// Of what happens to the files of this step's edit next, as when a formatter follows it.
    pub fn aftermath(&self) -> Step<'static> {
        Step(format!("{self}.after").into())
    }
}

impl Deref for Step<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl From<Step<'_>> for String {
    fn from(step: Step) -> Self {
        step.0.into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_forms_stay() {
        let call = Step::named("a1");
        let built =
            [Step::of_check("unit"), call.blocker(), call.part(2), call.rerun(), call.aftermath()];
        assert!(built[0].is_check() && built[1].is_blocker() && built[2].is_part_of("a1"));
        assert!(!call.is_part() && !built[2].is_part_of("a"));
        let stored = ["check:unit", "blocker:a1", "a1/2", "a1.again", "a1.after"];
        assert_eq!(built.map(String::from), stored);
    }
}
