//! Random work on a few files, by a task and its child, with the owner's edits after it.

use std::fs;

use crewbook_folder::config::Config as Settings;
use crewbook_folder::journal::{Kind, Order};
use crewbook_folder::owner::Owner;
use crewbook_gate::PathResolver;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use super::*;
use crate::errand;

const FILES: [&str; 3] = ["a.txt", "b.txt", "dir/c.txt"];

/// Each file's one byte, or `None` where there is no file.
type Files = [Option<u8>; FILES.len()];

struct World {
    opened: OpenProject,
    /// The run's first task, and its child.
    tasks: [Id; 2],
    _folders: [TempDir; 2],
}

impl World {
    fn new(files: Files) -> Self {
        let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (project, home) = (Project::at(folders[0].path()).unwrap(), folders[1].path());
        let (resolver, owner) =
            (PathResolver::new(&project, home, &[]), Owner::open(home).unwrap());
        let opened = OpenProject::open(resolver, Settings::default(), owner).unwrap();
        let tasks = [Id::random(), Id::random()];
        let created = |id, parent| {
            let order = errand::bare_order(&project, Kind::Program, id, "a", "Work").unwrap();
            Fact::Created(Order { parent, ..order }).on(id)
        };
        let events = vec![created(tasks[0], None), created(tasks[1], Some(tasks[0]))];
        opened.with_journal(|journal| journal.commit(tasks[0], events)).unwrap();
        let world = Self { opened, tasks, _folders: folders };
        (0..).zip(files).for_each(|(file, content)| world.by_owner(file, content));
        world
    }

    fn change(&self, file: usize, content: Option<u8>) -> Change {
        let (project, path) = (self.opened.project(), FILES[file].to_owned().try_into().unwrap());
        match content {
            Some(byte) => Change::writing(project, path, &[byte]).unwrap(),
            None => Change::removing(project, path).unwrap(),
        }
    }

    fn by_owner(&self, file: usize, content: Option<u8>) {
        self.change(file, content).apply(self.opened.project()).unwrap();
    }

    fn work(&self, edits: &[(usize, usize, Option<u8>)]) {
        for &(task, file, content) in edits {
            let changes = vec![self.change(file, content)];
            let fact =
                Fact::Changed { step: String::new(), changes: changes.clone(), by_command: false };
            let (run, events) = (self.tasks[0], vec![fact.on(self.tasks[task])]);
            self.opened.with_journal(|journal| journal.commit_with(run, events, changes)).unwrap();
        }
    }

    fn files(&self) -> Files {
        FILES.map(|file| fs::read(self.opened.project().path(file)).ok().map(|bytes| bytes[0]))
    }

    fn stands_undone(&self) -> bool {
        self.opened.with_run(self.tasks[0], |run| Ok(standing(run))).unwrap().is_some()
    }
}

fn content() -> impl Strategy<Value = Option<u8>> + Clone {
    prop::option::weighted(0.75, b'a'..b'e')
}

fn edits() -> impl Strategy<Value = Vec<(usize, usize, Option<u8>)>> {
    prop::collection::vec((0..2_usize, 0..FILES.len(), content()), 1..7)
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(19), failure_persistence: None, ..Config::default() })]

    #[test]
    fn each_undo_of_an_undo_turns_the_work_over(start in prop::array::uniform3(content()), edits in edits()) {
        let world = World::new(start);
        world.work(&edits);
        let (end, mut last) = (world.files(), world.tasks[0]);
        for expected in [start, end, start] {
            let undone = undo(&world.opened, last, LaterEdits::Keep).unwrap();
            prop_assert_eq!((world.files(), undone.skipped.len()), (expected, 0));
            prop_assert_eq!(undone.id.is_some(), start != end);
            prop_assert_eq!(world.stands_undone(), expected != end);
            last = undone.id.unwrap_or(last);
        }
    }

    #[test]
    fn the_owners_later_edit_is_never_lost(
        start in prop::array::uniform3(content()),
        edits in edits(),
        file in 0..FILES.len(),
    ) {
        let world = World::new(start);
        world.work(&edits);
        let was_changed = world.files()[file] != start[file];
        world.by_owner(file, Some(b'!'));
        let mut kept = start;
        kept[file] = Some(b'!');

        let undone = undo(&world.opened, world.tasks[0], LaterEdits::Keep).unwrap();
        prop_assert_eq!((world.files(), undone.skipped.len()), (kept, usize::from(was_changed)));

        let forced = undo(&world.opened, world.tasks[0], LaterEdits::Overwrite).unwrap();
        prop_assert_eq!(world.files(), if was_changed { start } else { kept });
        if let Some(forced) = forced.id {
            undo(&world.opened, forced, LaterEdits::Keep).unwrap();
        }
        prop_assert_eq!(world.files(), kept);
    }
}
