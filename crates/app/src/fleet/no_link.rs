//! Takes the link's place in a build without the `fleet` feature.

use std::future::{Ready, ready};

use crewbook_folder::config::Machines;
use crewbook_folder::{Error, Result};
use jiff::Timestamp;

use super::{Done, Errand, Member, News, Swept};
use crate::Machine;

pub(super) enum Link {}

impl Link {
    pub(super) fn connect(_: &Machines, _: &Machine) -> Ready<Result<Self>> {
        lacking()
    }

    pub(super) fn members(&self) -> Ready<Result<Vec<Member>>> {
        match *self {}
    }

    pub(super) fn run(&self, _: &Errand<'_>, _: &(impl Fn(News) + Sync)) -> Ready<Result<Done>> {
        match *self {}
    }

    pub(super) fn settle(&self) -> Ready<()> {
        match *self {}
    }
}

pub(super) fn is_outage(_: &Error) -> bool {
    false
}

pub(super) fn check_store(_: &Machines, _: &Machine) -> Ready<Result<()>> {
    lacking()
}

pub(super) fn sweep(_: &Machines, _: &Machine, _: Timestamp) -> Ready<Result<Swept>> {
    lacking()
}

pub(super) fn join(
    _: &Machines,
    _: &Machine,
    _: Option<&str>,
    _: usize,
    _: impl Fn(&str),
    _: impl Future<Output = ()>,
) -> Ready<Result<()>> {
    lacking()
}

fn lacking<T>() -> Ready<Result<T>> {
    ready(Err(Error::failed("this build of Crewbook cannot use other machines")
        .hint("Install a release archive, or build it with `--features fleet`.")))
}
