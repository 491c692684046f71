//! Random journals, whose facts come in any order and from any hand.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;
use crate::limits::Limit;
use crate::note::{self, NoteKey};
use crate::pause::{LimitReached, Pause};
use crate::question::{Channel, Decision};
use crate::records::fact::{FORMAT, Terms};
use crate::signal::{Ending, Payload, Signal};
use crate::{Hash, RelPath};

const NOTE: NoteKey<u64> = NoteKey::new("note");

/// Few enough that facts meet on one task, and that some tasks are never created.
fn id(number: u8) -> Id {
    Id::derived(&(number % 5).to_string())
}

fn entry(seq: u64, events: Vec<Event>) -> Entry {
    let at = Timestamp::from_second(seq.cast_signed()).unwrap();
    Entry { format: FORMAT, seq, prev: None, at, run: id(0), events, writes: Vec::new() }
}

fn begun(own: bool) -> Run {
    Run::begin(&entry(1, vec![Fact::Created(Order::lost(id(0))).on(id(0))]), own)
}

fn fact(kind: u8, dice: u8) -> Fact {
    let version =
        |n: u8| (!n.is_multiple_of(3)).then(|| Version::File { blob: Hash::of([n % 4]), mode: 0 });
    let path = RelPath::trusted(["a", "b", ".git/hooks/pre-commit"][usize::from(dice % 3)]);
    let changes = vec![Change { path, before: version(dice / 3), after: version(dice / 9) }];
    let (step, model) = (format!("s{}", dice % 3), "openai:m".parse().unwrap());
    let subject = Subject::Question { text: String::new() };
    let question = Question { id: Id::derived(&step), step: step.clone(), subject };
    let spend = Spend { turns: 1, tokens: dice.into(), ..Spend::default() };
    match kind {
        0..4 => {
            let terms = Terms { auto: true, network: true, ..Terms::default() };
            Fact::Created(Order { parent: Some(id(dice)), terms, ..Order::lost(id(dice)) })
        }
        4 => Fact::Driven { options: Options { auto: true, ..Options::default() } },
        5 => Fact::Rested,
        6 => Fact::Started { model },
        7 => Fact::Waiting,
        8 => Fact::Paused { reason: String::new() },
        9 => Fact::Cancelled,
        10 => {
            let signal = Signal {
                signal: [Ending::Done, Ending::Blocked, Ending::NeedsReview][usize::from(dice % 3)],
                agent_id: String::new(),
                task_id: id(dice),
                parent_id: None,
                timestamp: Timestamp::UNIX_EPOCH,
                payload: Payload::default(),
            };
            Fact::Finished { signal, debrief: Some(Hash::of([dice])) }
        }
        11 => Fact::Accepted,
        12 => Fact::Reserved { most: spend, least: spend },
        13 => Fact::Spent { model, usage: Default::default(), spend },
        14 => Fact::Asked { question },
        15 => {
            let (reply, hash) = (Reply::Approved { always: true }, question.hash());
            let answer = Answer { reply, hash, channel: Channel::Command, edited: None };
            Fact::Answered { question: question.id, answer }
        }
        16 => Fact::Withdrawn { question: question.id },
        17 => Fact::Changed { step, changes, by_command: dice > 127 },
        18 => Fact::Undone { id: Id::derived("undo"), of: id(dice), changes },
        19 => Fact::Launched { step, command: String::new() },
        20 => Fact::Ran { step, ok: true, output: Hash::of([dice]) },
        21 => Fact::Checked { check: step, result: CheckResult::Passed },
        _ => NOTE.fact(&dice.into()),
    }
}

/// The entries after a run's first, each with whether it is the owner's own.
fn entries() -> impl Strategy<Value = Vec<(Entry, bool)>> {
    let event = (0..23_u8, any::<u8>(), any::<u8>())
        .prop_map(|(kind, dice, task)| fact(kind, dice).on(id(task)));
    let transaction = (prop::collection::vec(event, 1..4), prop::bool::weighted(0.8));
    prop::collection::vec(transaction, 0..40).prop_map(|all| {
        (2..).zip(all).map(|(seq, (events, own))| (entry(seq, events), own)).collect()
    })
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_run_from_the_index_goes_on_as_one_that_was_never_stored(entries in entries()) {
        let (mut live, mut stored) = (begun(true), begun(true));
        for (entry, own) in &entries {
            live.apply(entry, *own);
            stored = serde_json::from_value(json!(stored)).unwrap();
            stored.apply(&serde_json::from_value(json!(entry)).unwrap(), *own);
        }
        prop_assert_eq!(format!("{live:?}"), format!("{stored:?}"));
    }

    #[test]
    fn tasks_form_one_tree_and_no_ending_or_spend_is_taken_back(entries in entries()) {
        let mut run = begun(true);
        for (entry, own) in &entries {
            let before = run.clone();
            run.apply(entry, *own);
            let reached = HashSet::<Id>::from_iter(run.subtree(run.id).iter().map(|(_, t)| t.id));
            prop_assert_eq!(reached.len(), run.tasks.len());
            prop_assert!(run.spend().tokens >= before.spend().tokens);
            for old in before.tasks.iter().filter(|task| task.status.is_over()) {
                let now = run.task(old.id).unwrap().status;
                let is_accepted = (old.status, now) == (Status::NeedsReview, Status::Done);
                prop_assert!(now == old.status || (is_accepted && *own));
            }
        }
    }

    #[test]
    fn a_strangers_entries_grant_nothing(entries in entries()) {
        let mut run = begun(false);
        entries.iter().for_each(|(entry, _)| run.apply(entry, false));
        prop_assert!(!run.own && !run.options.auto && run.checked.is_empty());
        prop_assert!(run.inquiries.iter().all(|asked| asked.answer.is_none()));
        for task in &run.tasks {
            prop_assert_eq!((&task.order.terms, task.note(&NOTE)), (&Terms::default(), None));
        }
        let mut changes = run.edits.iter().flat_map(|edit| &edit.changes);
        prop_assert!(changes.all(|change| change.path.protection().is_none()));
    }
}

#[test]
fn a_pause_keeps_its_limit_whatever_its_words_until_the_run_resumes() {
    let wanted: Limit = "dollars=0.5".parse().unwrap();
    let noted = Pause::from(Error::failed("any words").caused_by(LimitReached { wanted }));
    let released = Pause::new("Go on with `crewbook resume k3j2h4g5 --limit dollars=0.5`.");
    for (pause, own) in [(&noted, true), (&noted, false), (&released, true)] {
        let mut run = begun(own);
        run.apply(&entry(2, pause.events(run.id)), own);
        assert_eq!(run.root().wanted_limit(), Some(wanted));

        run.apply(&entry(3, vec![Fact::Driven { options: Options::default() }.on(run.id)]), true);
        run.apply(&entry(4, Pause::new("Interrupted.").events(run.id)), true);
        assert_eq!(run.root().wanted_limit(), None);
    }
}

#[test]
fn a_released_question_on_a_blocker_still_counts_for_its_task() {
    let title = format!("coder is blocked in task {}: Fix it", id(1));
    let subject = Subject::Decision(Decision { title, ..Decision::default() });
    let mut run = begun(true);
    let asked = Fact::Asked { question: Question::new("blocker:a1", subject) };
    run.apply(&entry(2, vec![asked.on(run.id)]), true);
    assert_eq!(run.root().note(&note::escalated(id(1))).as_deref(), Some("blocker:a1"));
}

#[test]
fn a_fact_names_each_blob_in_its_stored_form() {
    let nested = NoteKey::new("draft").fact(&json!({ "files": [["a", Hash::of("a")]] }));
    let facts = (0..23).flat_map(|kind| (0..27).map(move |dice| fact(kind, dice)));
    // An answer has the hash of its question too.
    for fact in facts.chain([nested]).filter(|fact| !matches!(fact, Fact::Answered { .. })) {
        let stored = json!(fact).to_string();
        let named: HashSet<Hash> = stored.split('"').filter_map(Hash::from_hex).collect();
        assert_eq!(HashSet::from_iter(fact.blobs()), named, "{stored}");
    }
}

#[test]
fn only_the_drivers_entries_keep_the_clock_running() {
    let (driven, started, asked, changed) = (4, 6, 14, 17);
    let mut run = begun(true);
    let mut seconds_after = |second, kind| {
        run.apply(&entry(second, vec![fact(kind, 0).on(id(0))]), true);
        run.active_ms / 1000
    };
    assert_eq!(seconds_after(10, driven), 0);
    assert_eq!(seconds_after(12, changed), 0);
    assert_eq!(seconds_after(15, started), 5);
    // The driver is killed. Hours later, another process settles what its command left.
    assert_eq!(seconds_after(9000, changed), 5);
    assert_eq!(seconds_after(9100, asked), 5);
    assert_eq!(seconds_after(9200, driven), 5);
    assert_eq!(seconds_after(9201, started), 6);
}
