//! The owner's step. Crewbook writes its files from what the owner decides.

use crewbook_folder::picks::{self, Choice, Pick};
use crewbook_folder::question::{Decision, Reply};
use crewbook_folder::workflow::{Failure, Output, Step};
use crewbook_folder::{blobs, text};
use serde_json::Value;

use super::{Outcome, Pass, label, listing};
use crate::rounds::{Fault, Judged, Round};
use crate::stage::Pending;

/// How much of a document the question itself shows.
const SHOWN: usize = 20_000;

pub(super) fn takes_rejected(output: &Output) -> bool {
    let name = output.path.rsplit('/').next().unwrap_or_default().to_lowercase();
    name.contains("reject") || name.contains("declined")
}

impl Pass<'_> {
    pub(super) fn gate(&self, step: &Step, round: Round) -> Pending<Judged<String>> {
        let name = round.step("gate");
        if let Some(judged) = self.stage.noted(&name)? {
            return Ok(judged);
        }
        let source = self.workflow.subjects_of(step).first().map_or("", |path| path.as_str());
        let (content, text) = (self.bytes_of(source), self.text_of(source));
        let entries =
            listing::entries(source, &text).filter(|_| !step.writes.is_empty()).unwrap_or_default();
        let mut decision = self.decision(step, &entries);
        if let Some(content) = content.as_ref().filter(|_| entries.is_empty()) {
            decision.draft = Some((source.to_owned(), blobs::put(self.stage.project(), content)?));
            decision.text += &format!("\n\n{source}:\n{}", text::clip(&text, SHOWN));
        }
        let around = listing::frame(source, &text).concat();
        if !entries.is_empty()
            && around.lines().any(|line| !line.is_empty() && !line.starts_with('#'))
        {
            let around = text::clip(around.trim(), SHOWN);
            decision.text += &format!("\n\nBeside its list, {source} says:\n{around}");
        }
        let answer = self.stage.ask(&name, decision.clone())?;
        let edited = answer.edited.and_then(|hash| blobs::get(self.stage.project(), hash));
        if answer.edited.is_some() && edited.is_none() {
            return Err(crewbook_folder::Error::failed("your edit is gone from crew/.local")
                .hint("Start the workflow anew.")
                .into());
        }
        let refusal = match answer.reply {
            Reply::Approved { .. } => None,
            Reply::Rejected { reason } | Reply::Text(reason) => Some(reason),
        };

        let (mut writes, mut said) = (Vec::new(), "approved".to_owned());
        let mut is_rejected = refusal.is_some();
        if entries.is_empty() {
            let document = edited.clone().or(content).unwrap_or_else(|| b"Approved.\n".to_vec());
            for output in &step.writes {
                let reasons: Vec<Value> =
                    refusal.iter().map(|why| listing::with_reason(source.into(), why)).collect();
                match takes_rejected(output) {
                    true => writes.push(
                        self.output(output, listing::render(&output.path, &reasons).as_bytes())?,
                    ),
                    false if !is_rejected => writes.push(self.output(output, &document)?),
                    false => {}
                }
            }
            writes.extend(
                edited
                    .filter(|_| step.writes.iter().all(takes_rejected))
                    .map(|edited| self.writing(source, &edited))
                    .transpose()?,
            );
        } else {
            let picks = match edited {
                Some(checklist) => {
                    picks::read(&decision.items, &text::decode(&checklist).unwrap_or_default())?
                }
                None => {
                    let choice = refusal.clone().map_or(Choice::Approved, Choice::Rejected);
                    let pick = |item: &String| Pick { text: item.clone(), choice: choice.clone() };
                    decision.items.iter().map(pick).collect()
                }
            };
            let (mut approved, mut rejected) = (Vec::new(), Vec::new());
            for (entry, Pick { text: line, choice }) in entries.iter().zip(picks) {
                let entry = listing::edited(entry, &line);
                match choice {
                    Choice::Approved => approved.push(entry),
                    Choice::Rejected(why) => rejected.push(listing::with_reason(entry, &why)),
                }
            }
            (is_rejected, said) =
                (approved.is_empty(), format!("approved {} of {}", approved.len(), entries.len()));
            for output in &step.writes {
                let path = &output.path;
                let is_alike = path.rsplit('.').next() == source.rsplit('.').next();
                let bytes = match (takes_rejected(output), is_alike) {
                    (true, _) => listing::render(path, &rejected).into_bytes(),
                    (false, true) if approved == entries => content.clone().unwrap_or_default(),
                    (false, true) => listing::render_like(path, &text, &approved).into_bytes(),
                    (false, false) => listing::render(path, &approved).into_bytes(),
                };
                writes.push(self.output(output, &bytes)?);
            }
        }
        let why = refusal
            .filter(|why| !why.is_empty())
            .unwrap_or_else(|| "no reason was given".to_owned());
        let judged =
            if is_rejected { Err(Fault::new(Failure::OwnerRejection, why)) } else { Ok(said) };
        self.stage.note(&name, &judged, writes)?;
        Ok(judged)
    }

    fn decision(&self, step: &Step, entries: &[Value]) -> Decision {
        let mut text = step.text.clone();
        if step.reads.len() > 1 {
            text += &format!("\n\nThe files: {}", text::list(&step.reads));
        }
        for number in step.after.iter().filter(|_| step.reads.is_empty()) {
            if let Some(Outcome::Done(said)) = self.outcome(*number) {
                text += &format!("\n\nThe result of step {number}: {said}");
            }
        }
        let title = format!("{} of {}", label(step), self.workflow.name);
        Decision {
            label: "gate".to_owned(),
            title,
            text,
            items: entries.iter().map(listing::line).collect(),
            draft: None,
        }
    }

    fn output(
        &self,
        output: &Output,
        bytes: &[u8],
    ) -> crewbook_folder::Result<crewbook_folder::change::Change> {
        let defused = listing::defused(&output.path, bytes);
        let bytes = defused.as_ref().map_or(bytes, String::as_bytes);
        let kept =
            self.bytes_of(&output.path).filter(|kept| output.appends && kept.trim_ascii() != b"[]");
        match kept {
            Some(kept) if bytes.trim_ascii() == b"[]" => self.writing(&output.path, &kept),
            Some(kept) => {
                let lists = text::decode(&kept).zip(text::decode(bytes));
                let joined = lists.and_then(|(old, new)| listing::joined(&output.path, &old, &new));
                let pasted = || [&kept, &b"\n"[..], bytes].concat();
                self.writing(&output.path, &joined.map_or_else(pasted, String::into_bytes))
            }
            None => self.writing(&output.path, bytes),
        }
    }
}
