//! Random runs, in which agents delegate, ask, pause, crash and finish in any order.

use crewbook_folder::journal::{Entry, Event, Fact, Kind, Options, Order};
use crewbook_folder::limits::{LimitKind, Limits};
use crewbook_folder::price::{Price, Spend, Usage};
use crewbook_folder::question::{Answer, Channel, Question, Reply, Subject};
use crewbook_folder::signal::{Ending, Payload, Signal};
use crewbook_folder::{FORMAT, Hash};
use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::budget::{self, Admission, ModelCall};

const PATHS: [&[&str]; 7] = [&[], &[""], &["a"], &["b"], &["a", "b"], &["dir"], &["DIR/c"]];
const PRICE: Price = Price { input: 3.0, output: 15.0, cache_read: None, cache_write: None };

struct World {
    run: Run,
    parallel: usize,
    limits: Limits,
}

fn entry(run: Id, events: Vec<Event>) -> Entry {
    Entry {
        format: FORMAT,
        seq: 1,
        prev: None,
        at: Timestamp::UNIX_EPOCH,
        run,
        events,
        writes: vec![],
    }
}

fn created(parent: Option<Id>, claims: &[&str], after: Vec<Id>) -> Fact {
    Fact::Created(Order {
        kind: Kind::Agent,
        agent: "a".into(),
        parent,
        step: None,
        title: String::new(),
        brief: Hash::of(""),
        file: String::new(),
        outputs: vec![],
        claims: claims.iter().map(|&path| path.to_owned().try_into().unwrap()).collect(),
        after,
        terms: Default::default(),
        post: None,
    })
}

impl World {
    fn new(parallel: usize) -> Self {
        let id = Id::random();
        let run = Run::begin(&entry(id, vec![created(None, &[], vec![]).on(id)]), true);
        let limits = ["turns=25", "tokens=30000", "dollars=0.2", "spawns=12", "depth=3"];
        Self { run, parallel, limits: limits.iter().map(|limit| limit.parse().unwrap()).collect() }
    }

    fn happen(&mut self, task: Id, fact: Fact) {
        self.run.apply(&entry(self.run.id, vec![fact.on(task)]), true);
    }

    fn end(&mut self, task: Id, signal: Ending) {
        let (timestamp, payload) = (Timestamp::UNIX_EPOCH, Payload::default());
        let signal = Signal {
            signal,
            agent_id: "a".into(),
            task_id: task,
            parent_id: None,
            timestamp,
            payload,
        };
        self.happen(task, Fact::Finished { signal, debrief: None });
    }

    fn running(&self) -> Vec<&Task> {
        self.run.tasks.iter().filter(|task| task.status == Status::Running).collect()
    }

    fn schedule(&mut self) {
        while let moves @ [_, ..] =
            next(&self.run, &super::Config { parallel: self.parallel, ..Default::default() })
                .as_slice()
        {
            for step in moves {
                match *step {
                    Move::Start(task) => {
                        self.happen(task, Fact::Started { model: "openai:m".parse().unwrap() })
                    }
                    Move::Block { task, .. } => self.end(task, Ending::Blocked),
                }
            }
        }
    }

    /// What the owner does: answer everything, and resume.
    fn resume(&mut self) {
        for asked in self.run.open_inquiries().cloned().collect::<Vec<_>>() {
            let answer = Answer {
                reply: Reply::Text("ok".into()),
                hash: asked.question.hash(),
                channel: Channel::Command,
                edited: None,
            };
            self.happen(asked.task, Fact::Answered { question: asked.question.id, answer });
        }
        self.happen(self.run.id, Fact::Driven { options: Options::default() });
    }

    fn act(&mut self, task: Id, action: u8, dice: usize) {
        if let Some((most, _)) = self.run.task(task).unwrap().reserved {
            let usage = Usage {
                input: 1000,
                output: dice as u64 % (most.tokens - 999),
                ..Usage::default()
            };
            let spend = Spend::of(&usage, Some(&PRICE));
            return self
                .happen(task, Fact::Spent { model: "openai:m".parse().unwrap(), usage, spend });
        }
        match action {
            0..=3 if budget::refuses_child(&self.run, &self.limits, task).is_none() => {
                let after = self.run.children(task).nth(dice % 4).map(|sibling| sibling.id);
                self.happen(
                    Id::random(),
                    created(Some(task), PATHS[dice % PATHS.len()], after.into_iter().collect()),
                );
            }
            4..=7 => {
                let call = ModelCall { prompt: 1000, output: 256..=2000, price: Some(PRICE) };
                if let Admission::Granted { most, least, .. } =
                    budget::admit(&self.run, &self.limits, &call, Timestamp::UNIX_EPOCH)
                {
                    self.happen(task, Fact::Reserved { most, least });
                }
            }
            8 => {
                let subject = Subject::Question { text: String::new() };
                self.happen(task, Fact::Asked { question: Question::new("", subject) });
                self.happen(task, Fact::Waiting);
            }
            9 => self.happen(task, Fact::Paused { reason: String::new() }),
            _ if self.run.children(task).any(|child| !child.status.is_over()) => {
                self.happen(task, Fact::Waiting)
            }
            10 if task != self.run.id => self.end(task, Ending::Blocked),
            _ if task != self.run.id => self.end(task, Ending::Done),
            _ => {}
        }
    }

    fn check(&self) {
        let (running, spend) = (self.running(), self.run.spend());
        assert!(running.len() <= self.parallel);
        for (at, task) in running.iter().enumerate() {
            let others: Vec<&RelPath> =
                running[..at].iter().flat_map(|other| &other.order.claims).collect();
            assert!(
                !task
                    .order
                    .claims
                    .iter()
                    .any(|path| others.iter().any(|other| other.overlaps(path)))
            );
            assert!(
                task.order
                    .after
                    .iter()
                    .all(|id| self.run.task(*id).unwrap().status == Status::Done)
            );
        }
        let depth = self.run.tasks.iter().map(|task| self.run.depth(task.id)).max().unwrap();
        for (kind, used) in [
            (LimitKind::Turns, spend.turns as f64),
            (LimitKind::Tokens, spend.tokens as f64),
            (LimitKind::Dollars, spend.dollars().unwrap()),
            (LimitKind::Spawns, self.run.tasks.len() as f64 - 1.0),
            (LimitKind::Depth, depth as f64),
        ] {
            assert!(used <= self.limits.get(kind), "{kind}: {used}");
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_deadlock_no_limit_exceeded_and_no_two_writers_on_a_path(
        parallel in 1..6_usize,
        steps in prop::collection::vec((0..13_u8, 0..10_000_usize), 0..200),
    ) {
        let mut world = World::new(parallel);
        for (action, dice) in steps {
            world.schedule();
            world.check();
            let running: Vec<Id> = world.running().iter().map(|task| task.id).collect();
            match running.get(dice / 7 % running.len().max(1)) {
                Some(task) if action < 12 => world.act(*task, action, dice),
                _ => world.resume(),
            }
        }

        // From any state, agents that finish and an owner who answers bring the run to its end.
        world.resume();
        while world.run.is_open() {
            world.schedule();
            world.check();
            let task = world.running().first().expect("deadlock").id;
            world.end(task, Ending::Done);
        }
        prop_assert!(world.run.tasks.iter().all(|task| task.status.is_over()));
    }
}
