//! The owner's words during a run: whom they concern, and how an agent knows them to be the owner's.

use crewbook_folder::journal::Kind;
use crewbook_folder::note::{self, NoteKey};
use crewbook_folder::remark::Remark;
use crewbook_folder::run::{Run, Task};
use crewbook_folder::{Error, Id, Result, text};
use crewbook_gate::Outcome;

use crate::assignment::MAX_NOTE_BYTES;
use crate::{Assignment, OpenProject};

/// The number of the last remark that the task's agent has been given.
const HEARD: NoteKey<u64> = NoteKey::new("heard");

const UNHEARD: &str = "Not finished: the owner has said more, which follows. Act on it, and then \
                       finish again.";

/// Journals what the owner says to a task or a run. Gives the agents at work whom it concerns.
pub fn tell(opened: &OpenProject, id: Id, words: &str) -> Result<Vec<String>> {
    let words = words.trim().to_owned();
    if words.is_empty() {
        return Err(Error::usage("there is nothing to tell")
            .hint(format!("Put your words after the id: crewbook tell {id} \"…\"")));
    } else if words.len() > MAX_NOTE_BYTES {
        return Err(Error::usage(format!("that is over {MAX_NOTE_BYTES} bytes"))
            .hint("Put long text in a file, and tell the agent its name."));
    }
    opened.project().require_writable()?;
    opened.with_journal(|journal| {
        let number = journal.seq() + 1;
        let run = journal.run_of(id)?;
        let told = listener(run, id)?;
        let is_listening = |task: &&Task| {
            task.order.kind == Kind::Agent && !task.status.is_over() && concerns(run, told, task)
        };
        let listeners = run.tasks.iter().filter(is_listening);
        let listeners = listeners.map(|task| task.order.agent.clone()).collect();
        let remark = note::remark(number).fact(&Remark { number, words });
        let run = run.id;
        journal.commit(run, vec![remark.on(id)]).map(|()| listeners)
    })
}

fn listener(run: &Run, id: Id) -> Result<&Task> {
    if run.inquiries.iter().any(|asked| asked.question.id == id) {
        return Err(Error::usage(format!("{id} is an item in the inbox, and not a task")).hint(
            format!("Use `crewbook answer {id} …`, or `crewbook tell {} …` for its run.", run.id),
        ));
    }
    let task = run.task(id)?;
    let tell_the_run = format!("`crewbook tell {} …` reaches the rest of its run.", run.id);
    if run.status().is_over() {
        Err(Error::failed(format!("run {} has ended, so nobody would hear it", run.id))
            .hint(format!("Follow it up with `crewbook run --continue {} \"…\"`.", run.id)))
    } else if run.is_in_client() {
        Err(Error::failed(format!("a subagent in your own client is working on task {id}"))
            .hint("Say it in that client."))
    } else if task.status.is_over() {
        Err(Error::failed(format!("task {id} is already {}", task.status)).hint(tell_the_run))
    } else if matches!(task.order.kind, Kind::Check | Kind::Program) {
        Err(Error::failed(format!("no agent works on task {id}")).hint(tell_the_run))
    } else {
        Ok(task)
    }
}

/// Whether what is said to `told` is for `task` too. Whoever takes, judges or repairs the work must
/// know it, or they would hold the work to a brief that the owner has overruled.
fn concerns(run: &Run, told: &Task, task: &Task) -> bool {
    let is_in_plan = |id| run.task(id).is_ok_and(|parent| parent.order.kind == Kind::Plan);
    let follows = || {
        task.order.parent == told.order.parent
            && task.order.parent.is_some_and(is_in_plan)
            && task.span.0 > told.span.0
            && (task.order.terms.read_only || task.order.terms.tree == told.order.terms.tree)
    };
    is_within(run, task, told) || is_within(run, told, task) || follows()
}

fn is_within(run: &Run, task: &Task, outer: &Task) -> bool {
    run.lineage(task.id).any(|id| id == outer.id)
}

/// The remarks that concern `task`, oldest first, each with the task that it was said to.
fn remarks_for<'a>(run: &'a Run, task: &Task) -> Vec<(&'a Task, Remark)> {
    let all = run.tasks.iter().flat_map(|told| told.remarks().map(move |remark| (told, remark)));
    let mut remarks = Vec::from_iter(all.filter(|(told, _)| concerns(run, told, task)));
    remarks.sort_by_key(|(_, remark)| remark.number);
    remarks
}

fn last_heard(task: &Task) -> u64 {
    task.note(&HEARD).unwrap_or(0)
}

/// What an agent gets in place of its task's end, while the owner has said something that it has not heard.
pub(crate) fn unheard(run: &Run, task: &Task) -> Option<Outcome> {
    let (_, latest) = remarks_for(run, task).pop()?;
    (latest.number > last_heard(task)).then(|| Outcome::Done(UNHEARD.to_owned()))
}

/// The bare words that concern `task`, for a small model, whose every request repeats its brief.
pub(crate) fn plainly(run: &Run, task: &Task) -> String {
    let direct = remarks_for(run, task).into_iter().filter(|(told, _)| is_within(run, task, told));
    direct.map(|(_, remark)| format!("\n{}", remark.words)).collect()
}

impl Assignment {
    /// The tag around the owner's words. It is a secret that only this agent is told, and stays the
    /// same from task to task, so that its briefing can be cached.
    pub fn owner_tag(&self) -> String {
        format!("owner-{:.8}", self.opened().owner.seal(format!("words to {}", self.agent.name)))
    }

    /// Text from anyone else, without the tag. The agent may itself have let that slip into a file.
    pub fn without_owner_tag(&self, text: &str) -> String {
        text.replace(&self.owner_tag(), "not-the-owner")
    }

    /// The number of the last remark that the agent has had, and all that concern it, as it is to read them.
    pub fn remarks(&self) -> Result<(u64, Vec<Remark>)> {
        self.with_run(|run| {
            let task = run.task(self.task)?;
            let present = |(told, Remark { number, words }): (&Task, Remark)| {
                let (tag, Task { order, .. }) = (self.owner_tag(), told);
                let to = if is_within(run, task, told) {
                    "Where it differs from your brief, this stands".to_owned()
                } else {
                    let title = self.without_owner_tag(&text::headline(&order.title, 80));
                    format!(
                        "It was said to the {} on {title:?}, and overrules that brief",
                        order.agent
                    )
                };
                let words = format!("<{tag} n=\"{number}\">\n{words}\n</{tag}>\n{to}.");
                Remark { number, words }
            };
            Ok((last_heard(task), remarks_for(run, task).into_iter().map(present).collect()))
        })
    }

    pub fn has_heard(&self, number: u64) -> Result<()> {
        self.record(HEARD.fact(&number))
    }
}
