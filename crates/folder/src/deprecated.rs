//! Released names for what has moved or been renamed.

pub(crate) mod journal {
    #[deprecated = "use `Journal`"]
    pub type Ledger = crate::journal::Journal;

    #[deprecated = "use `LockedJournal`"]
    pub type Book<'a> = crate::journal::LockedJournal<'a>;
}

pub(crate) mod workflow {
    #[deprecated = "use `WorkflowFile`"]
    pub type Page = crate::workflow::WorkflowFile;
}
