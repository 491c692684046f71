//! Released names for what has moved or been renamed.

pub(crate) mod journal {
    #[deprecated = "use `Journal`"]
    pub type Ledger = crate::journal::Journal;

    #[deprecated = "use `LockedJournal`"]
    pub type Book<'a> = crate::journal::LockedJournal<'a>;
}

pub(crate) mod text {
    #[deprecated = "use `markdown::parts`"]
    pub fn is_fence(line: &str) -> bool {
        line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~")
    }
}

pub(crate) mod workflow {
    #[deprecated = "use `WorkflowFile`"]
    pub type Page = crate::workflow::WorkflowFile;
}

impl crate::run::Edit {
    #[deprecated = "use `Step::of_check` and `Step::is_check`"]
    pub const CHECK: &str = crate::step::CHECK;
}

impl crate::question::Decision {
    /// `picks` has each item's text, and why it is rejected if it is.
    #[deprecated = "use `picks::checklist`"]
    pub fn checklist<'a>(picks: impl IntoIterator<Item = (&'a str, Option<&'a str>)>) -> String {
        use crate::picks::Pick;
        crate::picks::checklist(picks.into_iter().map(|(text, why)| {
            why.map_or_else(|| Pick::approved(text), |why| Pick::rejected(text, why))
        }))
    }

    #[deprecated = "use `picks::read`"]
    pub fn picks(&self, checklist: &str) -> crate::Result<Vec<(String, Option<String>)>> {
        use crate::picks::{Choice, Pick};
        let as_pair = |Pick { text, choice }| match choice {
            Choice::Approved => (text, None),
            Choice::Rejected(why) => (text, Some(why)),
        };
        Ok(crate::picks::read(&self.items, checklist)?.into_iter().map(as_pair).collect())
    }
}
