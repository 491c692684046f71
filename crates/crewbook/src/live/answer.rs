//! A run's report in two parts, so that the answer does not wait for the call that picks lessons.

use crewbook_app::Report;
use crewbook_folder::run::Status;

use super::{Live, Screen};
use crate::output::{DIM, Printout};
use crate::render;

impl Live {
    /// JSON is one value, and the owner's reply to a question may change the answer. Those wait.
    pub(super) fn answer(&self, screen: &mut Screen, report: &Report) {
        if let Some(output) = self.output.filter(|output| !output.json)
            && report.status.is_over()
            && report.questions.is_empty()
        {
            output.show(report, |out, report| screen.answer(out, report));
        }
    }

    /// Prints as much of the report as has not been printed.
    pub(crate) fn conclude(&self, report: &Report) {
        let (Some(output), mut screen) = (self.output, self.screen()) else { return };
        output.show(report, |out, report| {
            screen.answer(out, report);
            if !screen.is_only_talk(report) || !report.proposals.is_empty() {
                render::closing(out, report);
            }
            if screen.speech.is_some() && !report.status.is_over() {
                out.line(DIM, "Here, /resume goes on, and /cancel gives it up.");
            }
        });
    }
}

impl Screen {
    fn answer(&mut self, out: &mut Printout, report: &Report) {
        if std::mem::replace(&mut self.has_answered, true) {
            return;
        }
        let was_said = self.speech.as_ref().is_some_and(|speech| speech.has_said(&report.summary));
        match (self.is_only_talk(report), was_said) {
            (true, true) => {}
            (true, false) => _ = out.prose(&report.summary),
            (false, true) => {
                let mut unsaid = report.clone();
                unsaid.tasks.iter_mut().take(1).for_each(|root| root.summary.clear());
                render::answer(out, &unsaid);
            }
            (false, false) => render::answer(out, report),
        }
    }

    fn is_only_talk(&self, report: &Report) -> bool {
        self.speech.is_some()
            && report.status == Status::Done
            && report.tasks.len() == 1
            && report.files.is_empty()
    }
}
