//! A program against the public Rust items of version 0.1.0. It passes by compiling.
//!
//! `tests/released/items` lists each crate's items, as that version's source declared them, and is
//! never to be brought up to date. What is renamed, retyped or moved keeps its old form in its
//! crate's `deprecated.rs`. A generic item is held at one choice of types, and `_` is any type.

#![allow(deprecated, dead_code, unused_imports, clippy::all, reason = "it is only compiled")]

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crewbook_app as app;
use crewbook_audit as audit;
use crewbook_codemap as codemap;
use crewbook_folder as folder;
use crewbook_gate as gate;
use crewbook_hosts as hosts;
#[cfg(feature = "local")]
use crewbook_local as local;
use crewbook_memory as memory;
use crewbook_model as model;
use crewbook_plans as plans;
use crewbook_runner as runner;
use crewbook_scripted as scripted;
use crewbook_team as team;
use crewbook_web as web;
use jiff::Timestamp;
use serde_json::Value;

fn any<T>() -> T {
    unreachable!()
}

/// Uses each item as a caller would.
macro_rules! items {
    ($($($kind:ident)+ [$($name:tt)+] $(. $field:tt)? $(($($input:ty),*))? $({ $($parts:tt)* })? $(-> $output:ty)?;)*) => {
        $(const _: () = {
            async fn caller() {
                item!($($kind)+ [$($name)+] $(. $field)? $(($($input),*))? $({ $($parts)* })? $(-> $output)?);
            }
        };)*
    };
}

macro_rules! item {
    (use [$($name:tt)+]) => {
        use $($name)+ as _;
    };
    (const [$name:path] -> $output:ty) => {
        let _: &$output = &$name;
    };
    (fn [$name:path]($($input:ty),*) -> $output:ty) => {
        let _: $output = $name($(any::<$input>()),*);
    };
    (async fn [$name:path]($($input:ty),*) -> $output:ty) => {
        let _: $output = $name($(any::<$input>()),*).await;
    };
    (field [$owner:ty].$field:tt -> $output:ty) => {
        let _: &$output = &any::<&$owner>().$field;
    };
    (variant [$($name:tt)+] { $($field:ident: $input:ty),* }) => {
        let _ = $($name)+ { $($field: any::<$input>()),* };
    };
    (trait [$name:path] { $($method:ident),* }) => {
        fn methods<T: $name>() {
            $(let _ = T::$method;)*
        }
    };
}

include!("../released/items/app.rs");
include!("../released/items/audit.rs");
include!("../released/items/codemap.rs");
include!("../released/items/folder.rs");
include!("../released/items/gate.rs");
include!("../released/items/hosts.rs");
#[cfg(feature = "local")]
include!("../released/items/local.rs");
include!("../released/items/memory.rs");
include!("../released/items/model.rs");
include!("../released/items/plans.rs");
include!("../released/items/runner.rs");
include!("../released/items/scripted.rs");
include!("../released/items/team.rs");
include!("../released/items/web.rs");

fn extension_methods() {
    let _: folder::Result<()> = folder::Context::cannot(any::<std::io::Result<()>>(), "");
    fn in_db(result: impl folder::db::InDb<()>) -> folder::Result<()> {
        result.in_db("")
    }
}

/// Others implement this trait, so it may gain only methods that have a default.
mod desk {
    use crewbook_folder::change::Change;
    use crewbook_folder::journal::Reading;
    use crewbook_folder::price::Usage;
    use crewbook_folder::{RelPath, Result};
    use crewbook_gate::{Action, Agent, Outcome, Outlook, Tool};
    use crewbook_runner::{Desk, Opening};
    use serde_json::Value;

    use super::any;

    pub(super) struct Own;

    impl Desk for Own {
        fn agent(&self) -> &Agent {
            any()
        }
        fn opening(&self, _: u64) -> Result<Opening> {
            any()
        }
        fn amendment(&self) -> Result<Option<String>> {
            any()
        }
        fn outlook(&self) -> Result<Outlook> {
            any()
        }
        async fn admit(&self, _: u64, _: std::ops::RangeInclusive<u64>) -> Result<u64> {
            any()
        }
        fn settle(&self, _: Option<Usage>) -> Result<()> {
            any()
        }
        fn served_by(&self, _: &str) {
            any()
        }
        fn forbids(&self, _: &str, _: &str, _: &str, _: &Action) -> Result<Option<Outcome>> {
            any()
        }
        fn readable(&self, _: Tool) -> impl Fn(&RelPath) -> bool + Send + 'static {
            |_| true
        }
        fn record(&self, _: &str, _: &str, _: bool, _: Option<Reading>) -> Result<()> {
            any()
        }
        async fn write(
            &self,
            _: &str,
            _: Tool,
            _: &RelPath,
            _: impl FnOnce() -> Result<Change> + Send,
        ) -> Result<Outcome> {
            any()
        }
        async fn lend(
            &self,
            _: &str,
            _: &[(Tool, RelPath)],
            _: impl Future<Output = ()> + Send,
        ) -> Result<Option<Outcome>> {
            any()
        }
        async fn once(
            &self,
            _: &str,
            _: &str,
            _: impl Future<Output = Outcome> + Send,
        ) -> Result<Outcome> {
            any()
        }
        async fn call(&self, _: &str, _: Tool, _: &Value) -> Result<Outcome> {
            any()
        }
        async fn conclude(&self, _: &str, _: &str) -> Result<Option<Outcome>> {
            any()
        }
        fn give_up(&self, _: &str) -> Result<()> {
            any()
        }
        fn show(&self, _: &str) {
            any()
        }
        fn show_reply(&self, _: &str) {
            any()
        }
    }
}
