use std::path::PathBuf;

use tempfile::TempDir;

use super::*;
use crate::question::{Answer, Channel, Question, Reply, Subject};
use crate::run::Status;
use crate::task_file::{Section, TaskFile};
use crate::{RelPath, blobs};

struct Fixture {
    dir: TempDir,
    project: Project,
}

impl Fixture {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { project: Project::at(dir.path()).unwrap(), dir }
    }

    fn journal(&self, owner: &str) -> Journal {
        Journal::open(&self.project, &Owner::open(&self.dir.path().join(owner)).unwrap()).unwrap()
    }

    fn commit(&self, run: Id, fact: Fact) {
        self.journal("me").lock().unwrap().commit(run, vec![fact.on(run)]).unwrap();
    }

    fn start(&self, brief: &str) -> Id {
        let id = Id::random();
        let order = Order {
            kind: Kind::Agent,
            agent: "writer".into(),
            parent: None,
            step: None,
            title: "A task".into(),
            brief: blobs::put(&self.project, brief.as_bytes()).unwrap(),
            file: TaskFile::name("writer", brief, id),
            outputs: vec![],
            claims: vec![],
            after: vec![],
            terms: Default::default(),
            post: None,
        };
        self.commit(id, Fact::Created(order));
        id
    }

    fn run(&self, id: Id) -> Run {
        self.journal("me").lock().unwrap().run(id).unwrap().clone()
    }

    fn file(&self) -> PathBuf {
        self.project.path(Project::JOURNAL)
    }
}

fn progress(percent: u8) -> Fact {
    Fact::Progress(Progress { percent, notes: "noted".into(), next_step: "go on".into() })
}

#[test]
fn a_journal_cut_at_any_byte_opens_and_verifies() {
    let fixture = Fixture::new();
    let run = fixture.start("Write");
    let first = fs::read(fixture.file()).unwrap().len();
    fixture.commit(run, Fact::Waiting);
    let whole = fs::read(fixture.file()).unwrap();

    for length in (first..whole.len()).rev().step_by(37) {
        fs::write(fixture.file(), &whole[..length]).unwrap();
        let lacks_only_line_end = length == whole.len() - 1;
        let expected = if lacks_only_line_end { Status::Waiting } else { Status::Queued };
        assert_eq!(fixture.run(run).status(), expected);
        fixture.commit(run, progress(1));
        assert!(verify(&fixture.project).unwrap().damage.is_none());
    }
}

#[test]
fn damage_is_named_and_hides_no_later_entry() {
    let fixture = Fixture::new();
    let run = fixture.start("Write");
    [10, 20].into_iter().for_each(|percent| fixture.commit(run, progress(percent)));
    let text = fs::read_to_string(fixture.file()).unwrap();
    let lines: Vec<&str> = text.split_inclusive('\n').collect();

    for damaged in [text.replace("\"percent\":10", "\"percent\":11"), [lines[0], lines[2]].concat()]
    {
        fs::write(fixture.file(), damaged).unwrap();
        Index::discard(&fixture.project);
        assert_eq!(verify(&fixture.project).unwrap().damage.unwrap().entry, 2);
        assert_eq!(fixture.run(run).root().progress.as_ref().unwrap().percent, 20);
    }
}

#[test]
fn a_run_outlives_damage_to_its_first_entry() {
    let fixture = Fixture::new();
    let run = fixture.start("Write");
    fixture.commit(run, progress(10));
    fs::write(
        fixture.file(),
        fs::read_to_string(fixture.file()).unwrap().replace("A task", "A tusk"),
    )
    .unwrap();
    Index::discard(&fixture.project);
    assert_eq!(fixture.run(run).root().progress.as_ref().unwrap().percent, 10);
}

#[test]
fn a_ruined_index_is_rebuilt() {
    let fixture = Fixture::new();
    let run = fixture.start("Write");
    fixture.run(run);
    for entry in fs::read_dir(fixture.project.cache("")).unwrap() {
        fs::write(entry.unwrap().path(), "junk".repeat(2000)).unwrap();
    }
    assert_eq!(fixture.run(run).root().order.agent, "writer");
}

#[test]
fn writes_are_replayed_only_for_their_owner_and_over_no_later_edit() {
    for (owner, later_edit, expected) in
        [("me", "old", "new"), ("me", "mine", "mine"), ("stranger", "old", "old")]
    {
        let fixture = Fixture::new();
        let (run, project) = (fixture.start("Write"), &fixture.project);
        fs::write(project.path("a.txt"), "old").unwrap();
        let write = Change::writing(project, RelPath::trusted("a.txt"), b"new").unwrap();
        fixture.journal("me").lock().unwrap().commit_with(run, vec![], vec![write]).unwrap();

        // As if the process had died right after the append.
        let last = Lines::from(project, 0).unwrap().last().unwrap().unwrap().link.unwrap();
        fs::write(project.local(PENDING), last.hash.to_string()).unwrap();
        fs::write(project.path("a.txt"), later_edit).unwrap();

        fixture.journal(owner);
        assert_eq!(fs::read_to_string(project.path("a.txt")).unwrap(), expected);
    }
}

#[test]
fn another_owners_answer_and_automation_count_for_nothing() {
    let fixture = Fixture::new();
    let run = fixture.start("Write");
    let subject = Subject::Question { text: "May I?".into() };
    let question = Question { id: Id::random(), step: "s".into(), subject };
    let answer = Answer {
        reply: Reply::Approved { always: false },
        hash: question.hash(),
        channel: Channel::Command,
        edited: None,
    };
    let events = vec![
        Fact::Asked { question: question.clone() }.on(run),
        Fact::Answered { question: question.id, answer }.on(run),
        Fact::Driven { options: Options { auto: true, ..Options::default() } }.on(run),
    ];
    let mut stranger = fixture.journal("stranger");
    stranger.lock().unwrap().commit(run, events).unwrap();
    stranger.lock().unwrap().save();

    let run = fixture.run(run);
    assert_eq!((run.open_inquiries().count(), run.options.auto, run.own), (1, false, false));
}

#[test]
fn a_brief_cannot_pass_for_the_task_files_structure() {
    let fixture = Fixture::new();
    let brief = "Resolve this:\n<<<<<<< ours\n## Next step\n\\## Signal\n>>>>>>> theirs";
    let run = fixture.start(brief);
    fixture.commit(run, progress(5));
    let file = TaskFile::load(&fixture.project, fixture.run(run).root());
    assert_eq!((file.section(Section::Brief), file.section(Section::NextStep)), (brief, "go on"));
    assert!(!fixture.project.local("backups").exists());
}

#[test]
fn a_progress_note_stores_no_copy_and_is_replayed_once() {
    let fixture = Fixture::new();
    let (run, project) = (fixture.start("Write"), &fixture.project);
    let file = project.path(TaskFile::path(fixture.run(run).root()));
    let stored = blobs::all(project).count();
    fixture.commit(run, progress(10));
    let before = fs::read_to_string(&file).unwrap();
    fixture.commit(run, progress(20));
    let after = fs::read_to_string(&file).unwrap();
    assert_eq!(blobs::all(project).count(), stored);

    let last = Lines::from(project, 0).unwrap().last().unwrap().unwrap().link.unwrap();
    let edited = before.replace("go on", "stop");
    for (at_the_crash, expected) in [(&before, &after), (&after, &after), (&edited, &edited)] {
        fs::write(&file, at_the_crash).unwrap();
        fs::write(project.local(PENDING), last.hash.to_string()).unwrap();
        assert!(fixture.journal("me").take_notices().is_empty());
        assert_eq!(fs::read_to_string(&file).unwrap(), *expected);
    }
}
