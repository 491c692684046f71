use crewbook_app::sessions::Imported;
use crewbook_app::sweep::{Class, Stale};
use crewbook_folder::text;
use crewbook_memory::search::{Hit, Kind};
use crewbook_memory::sessions::{Message, Session};

use crate::output::{BOLD, DIM, PLAIN, Printout, WARN};

const MAX_SESSIONS: usize = 30;

pub(crate) fn hits(out: &mut Printout, hits: &[Hit]) {
    if hits.is_empty() {
        out.line(PLAIN, "Nothing was found.");
    }
    for hit in hits {
        let name = if hit.kind == Kind::Sessions {
            format!("conversation {}", hit.id)
        } else {
            hit.source.clone()
        };
        out.put(BOLD, name)
            .line(DIM, format_args!(" · {} · {}", hit.place, hit.date))
            .put(PLAIN, "  ");
        let mut shown = 0;
        for word in &hit.highlights {
            out.put(PLAIN, &hit.snippet[shown..word.start])
                .put(WARN.bold(), &hit.snippet[word.clone()]);
            shown = word.end;
        }
        out.line(PLAIN, &hit.snippet[shown..]);
    }
}

pub(crate) fn sessions(out: &mut Printout, sessions: &[Session]) {
    let earlier = sessions.len().saturating_sub(MAX_SESSIONS);
    if sessions.is_empty() {
        out.line(
            PLAIN,
            "There is no such conversation yet. `crewbook sessions import` finds this project's \
             history.",
        );
    } else if earlier > 0 {
        out.line(
            DIM,
            format_args!(
                "{} left out. --json lists all.",
                text::count(earlier, "earlier conversation")
            ),
        );
    }
    for Session { id, digest, .. } in &sessions[earlier..] {
        let day = digest
            .started
            .unwrap_or_default()
            .to_zoned_datetime(jiff::tz::TimeZone::system())
            .date();
        out.put(DIM, format_args!("{id}  {day}  {:<9}", digest.client))
            .line(PLAIN, text::clip(&digest.title, 70));
    }
}

pub(crate) fn session(out: &mut Printout, session: &Session, messages: &[Message]) {
    out.line(DIM, &session.page).put(PLAIN, session.render());
    for message in messages {
        out.end().line(BOLD, &message.role).line(PLAIN, &message.text);
    }
}

pub(crate) fn imported(out: &mut Printout, imported: &Imported) {
    let Imported { files, sessions, messages, .. } = *imported;
    out.line(
        PLAIN,
        match (files, messages) {
            (0, _) => "No transcript was found. You can name files or folders.".to_owned(),
            (_, 0) => format!("Nothing is new in {}.", text::count(files, "file")),
            _ => format!(
                "Kept {} from {}. `crewbook search WORDS` finds them.",
                text::count(messages, "new message"),
                text::count(sessions, "conversation")
            ),
        },
    );
}

pub(crate) fn stale(out: &mut Printout, stale: &[Stale]) {
    for files in stale.chunk_by(|a, b| a.class == b.class) {
        let class = files[0].class;
        let heading = match class {
            Class::CompletedTask => "Files of completed tasks",
            Class::AbandonedTask => "Files of abandoned tasks, whose runs are cancelled",
            Class::Auxiliary => "Auxiliary files",
            Class::Manifest => "Manifests",
            Class::Backup => "Backups",
            Class::Snapshot => "Snapshots, without which older runs cannot be undone",
            Class::Transcript => "The clients' own transcripts, which they can then not resume",
        };
        let megabytes = files.iter().map(|file| file.bytes).sum::<u64>() as f64 / 1e6;
        out.put(BOLD, heading).line(
            DIM,
            format_args!(
                " · over {} days old · {}, {megabytes:.1} MB",
                class.days(),
                text::count(files.len(), "file")
            ),
        );
        // A snapshot's name is only a hash.
        for file in files.iter().filter(|_| class != Class::Snapshot) {
            out.line(PLAIN, format_args!("  {}", file.path.display()));
        }
    }
}
