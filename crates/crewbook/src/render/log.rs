use crewbook_app::LogPage;
use crewbook_folder::journal::Verification;
use crewbook_folder::{Project, text};

use crate::output::{BAD, BOLD, DIM, GOOD, PLAIN, Page};

pub(crate) fn log(page: &mut Page, log: &LogPage) {
    if log.events.is_empty() {
        page.line(PLAIN, "The journal is empty.");
    }
    if log.omitted > 0 {
        page.line(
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
        page.put(DIM, format_args!("{} {}  ", at.strftime("%m-%d %H:%M:%S"), line.event.task));
        page.put(BOLD, format_args!("{:<12} ", line.actor()))
            .put(if verb == "refused" { BAD } else { PLAIN }, format_args!("{verb:<9} "));
        page.line(PLAIN, text::headline(&detail, 300));
    }
}

pub(crate) fn verification(page: &mut Page, verification: &Verification) {
    match &verification.damage {
        None => {
            page.line(GOOD, format_args!("The journal is sound: {} entries.", verification.entries))
        }
        Some(damage) => page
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
