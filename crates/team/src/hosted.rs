//! The tasks of subagents in the owner's own client. Crewbook does not drive them. It keeps their record.

use crewbook_folder::journal::{Fact, Kind, spool};
use crewbook_folder::profile::Profile;
use crewbook_folder::signal::{Debrief, Ending, Payload};
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Id, Result, blobs, text};
use crewbook_proof::{Claims, Dispute, Receipt};

use crate::assignment::MAX_NOTE_BYTES;
use crate::checks::Standing;
use crate::{MAX_BRIEF_BYTES, OpenProject, edits, errand, finished};

/// A subagent may have no MCP tools, so its reply is its report.
pub const HOW_TO_END: &str = "End your last reply with these lines:\n\
    Signal: done, blocked or needs-review\nDiscovered: …\nPatterns: …\nNext time: …";

/// As [`crate::checks::WAY_OUT`], for an agent that has no `finish`.
pub const WAY_OUT: &str = "If a test is wrong, or the request needs it changed, put the line \
                           \"Wrong test: NAME because REASON\" in your reply, and the owner decides. \
                           Never bend a test or the code just to make it pass.";
const NOT_GIVEN: &str = "not given";

/// Starts the record of a subagent's work.
pub fn begin(opened: &OpenProject, profile: &Profile, brief: &str, model: ModelSpec) -> Result<Id> {
    let (id, brief) = (Id::random(), &brief[..brief.floor_char_boundary(MAX_BRIEF_BYTES)]);
    let order = errand::bare_order(opened.project(), Kind::Subagent, id, &profile.name, brief)?;
    let events = [Fact::Created(order), Fact::Started { model }].map(|fact| fact.on(id));
    opened.with_journal(|journal| journal.commit(id, events.into())).map(|()| id)
}

/// Ends the record with the subagent's last reply, unless it has ended already.
pub fn end(opened: &OpenProject, task: Id, reply: &str) -> Result<()> {
    end_with(opened, task, reply, None)
}

/// As [`end`], and holds the reply's signal to the receipt of the subagent's work.
pub fn end_with(
    opened: &OpenProject,
    task: Id,
    reply: &str,
    receipt: Option<Receipt>,
) -> Result<()> {
    edits::close_abandoned(opened, task)?;
    opened.with_journal(|journal| {
        let run = journal.run(task)?;
        if run.root().status.is_over() {
            return Ok(());
        }
        let (said, summary, mut debrief) = report_in(&text::clip(reply, MAX_NOTE_BYTES));
        let standing = receipt.map(|receipt| Standing::of_work(said, receipt));
        let ending = standing.as_ref().map_or(said, |standing| standing.ending(said));
        debrief.task.clone_from(&run.root().order.title);
        if ending == Ending::Done {
            opened.remember_fix(run, run.root(), &summary, &debrief);
        }
        let mut payload = Payload {
            summary,
            artifacts: run
                .changes(&[task])
                .iter()
                .filter(|c| c.after.is_some())
                .map(|c| c.path.to_string())
                .collect(),
            ..Payload::default()
        };
        standing.iter().for_each(|standing| standing.add_to(&mut payload));
        let debrief =
            blobs::put(opened.project(), serde_json::json!(debrief).to_string().as_bytes())?;
        let facts = standing.iter().flat_map(|standing| standing.facts(run, task));
        let end = finished(run, run.root(), ending, payload, Some(debrief));
        let events = facts.map(|fact| fact.on(task)).chain([end]).collect();
        journal.commit(task, events)
    })
}

/// The client has left with the subagent still at work. `crewbook resume` can take the task up.
pub fn interrupt(opened: &OpenProject, task: Id) -> Result<()> {
    edits::close_abandoned(opened, task)?;
    opened.with_journal(|journal| {
        let reason = "The client's session ended before the agent did.".to_owned();
        if journal.run(task)?.is_in_client() {
            journal.commit(task, vec![Fact::Paused { reason }.on(task)])
        } else {
            Ok(())
        }
    })
}

/// Splits a reply into its signal, its summary and the lines that [`HOW_TO_END`] asks for.
fn report_in(reply: &str) -> (Ending, String, Debrief) {
    const LABELS: [&str; 4] = ["signal", "discovered", "patterns", "next-time"];
    let labelled = |line: &str| {
        let (label, value) = line.split_once(':')?;
        Some((
            LABELS.iter().position(|known| *known == text::slug(label))?,
            value.trim_matches([' ', '*', '_']).to_owned(),
        ))
    };
    let lines: Vec<&str> = reply.trim_end().lines().collect();
    let signal = lines
        .iter()
        .rposition(|line| labelled(line).is_some_and(|(label, _)| label == 0))
        .unwrap_or(lines.len());
    let start = signal
        - lines[..signal]
            .iter()
            .rev()
            .take_while(|line| line.trim().is_empty() || labelled(line).is_some())
            .count();
    let (mut fields, mut current) = (LABELS.map(|_| String::new()), 0);
    for line in &lines[start..] {
        let value;
        (current, value) = labelled(line).unwrap_or((current, (*line).to_owned()));
        fields[current].extend([" ", &value]);
    }
    let [signal, discovered, patterns, next_time] = fields.map(|said| {
        if said.trim().is_empty() { NOT_GIVEN.to_owned() } else { text::headline(&said, 2000) }
    });
    let debrief = Debrief { task: String::new(), discovered, patterns, next_time };
    let summary = lines[..start].join("\n");
    match text::slug(&signal) {
        _ if lines.is_empty() => {
            (Ending::Blocked, "The agent stopped with no report.".to_owned(), debrief)
        }
        signal if signal.starts_with("blocked") => (Ending::Blocked, summary, debrief),
        signal if is_done(&signal) => (Ending::Done, summary, debrief),
        // Also a signal that is missing, or cannot be read.
        _ => (Ending::NeedsReview, summary, debrief),
    }
}

/// "Done", perhaps with more words, but not the list of signals said back.
fn is_done(slug: &str) -> bool {
    let mut words = slug.split('-');
    words.next() == Some("done") && words.all(|word| !["blocked", "review"].contains(&word))
}

pub fn says_done(reply: &str) -> bool {
    report_in(&text::clip(reply, MAX_NOTE_BYTES)).0 == Ending::Done
}

/// The lines of a reply that [`WAY_OUT`] asks for.
pub fn claims_in(reply: &str) -> Claims {
    let dispute = |line: &str| {
        let (label, rest) = line.split_once(':')?;
        let (test, reason) = rest.split_once(" because ").unwrap_or((rest, rest));
        let test = test.trim_matches([' ', '*', '`', ',']).to_owned();
        (text::slug(label) == "wrong-test")
            .then(|| Dispute { test, reason: reason.trim().to_owned() })
    };
    Claims { wrong_tests: reply.lines().filter_map(dispute).collect(), ..Claims::default() }
}

/// Journals what hooks have left in the spool.
pub fn take_in(opened: &OpenProject) -> Result<()> {
    spool::drain(opened.project(), &opened.owner, |notes| {
        opened.with_journal(|journal| {
            for notes in notes.chunk_by(|a, b| a.task == b.task) {
                let spool::Note { task, agent, .. } = &notes[0];
                // An agent that has no task, such as a main thread, gets one to hold its refusals.
                if journal.run(*task).is_err() {
                    let summary = format!("`crewbook log {task}` lists what the gate objected to.");
                    errand::record_as(
                        opened.project(),
                        journal,
                        *task,
                        agent,
                        "A session in your own client",
                        &summary,
                    )?;
                }
                journal.commit(
                    *task,
                    notes.iter().map(|note| note.fact.clone().on(*task)).collect(),
                )?;
            }
            Ok(())
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_lines_are_the_report() {
        let (ending, summary, debrief) = report_in(
            "Patterns: three.\nFound it.\n\n- **Signal:** Needs review\n- **Next time:**\n  - ask\n",
        );
        assert_eq!(
            (ending, summary.as_str()),
            (Ending::NeedsReview, "Patterns: three.\nFound it.")
        );
        assert_eq!([debrief.patterns, debrief.next_time], ["not given", "- ask"]);
        assert_eq!(report_in(" ").0, Ending::Blocked);
    }

    #[test]
    fn a_signal_that_cannot_be_read_is_not_done() {
        for signal in ["failed", "not done", "done, blocked or needs-review", ""] {
            assert!(!says_done(&format!("It is over.\nSignal: {signal}")), "{signal}");
        }
        assert!(!says_done("It is over.") && says_done("Fixed.\n**Signal:** Done."));
    }
}
