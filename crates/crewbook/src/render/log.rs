use crewbook_app::LogPage;
use crewbook_folder::journal::Verification;
use crewbook_folder::{Project, text};

use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, Printout};

pub(crate) fn log(out: &mut Printout, log: &LogPage) {
    if log.events.is_empty() {
        out.line(PLAIN, "The journal is empty.");
    }
    if log.omitted > 0 {
        out.line(
            DIM,
            format_args!(
                "{} left out. --last N shows more.",
                text::count(log.omitted, "earlier event")
            ),
        );
    }
    let zone = jiff::tz::TimeZone::system();
    for line in &log.events {
        let Some((verb, detail)) = line.event.fact.in_words() else { continue };
        let at = line.at.to_zoned_datetime(zone.clone());
        out.put(DIM, format_args!("{} {}  ", at.strftime("%m-%d %H:%M:%S"), line.event.task));
        out.put(BOLD, format_args!("{:<12} ", line.actor()))
            .put(if verb == "refused" { BAD } else { PLAIN }, format_args!("{verb:<9} "));
        out.line(PLAIN, text::headline(&detail, 300));
    }
}

pub(crate) fn verification(out: &mut Printout, verification: &Verification) {
    match &verification.damage {
        None => {
            out.line(GOOD, format_args!("The journal is sound: {} entries.", verification.entries))
        }
        Some(damage) => out
            .line(
                BAD,
                format_args!(
                    "Entry {0} (line {0} of {1}) is damaged: {2}.",
                    damage.entry,
                    Project::JOURNAL,
                    damage.reason
                ),
            )
            .line(
                PLAIN,
                "Crewbook goes on without damaged entries. Restore the file from a backup to get \
                 them back.",
            ),
    };
}
