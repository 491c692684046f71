//! A task's Markdown file. Its front matter is a view of the journal, and its prose is its own:
//! what the owner writes there stays, and is what the agent goes on from.
//! The file may be committed, so Crewbook writes no secret into it.

use jiff::ZonedDateTime;

use crate::change::Change;
use crate::files::redact::REDACTED;
use crate::records::fact::{Fact, Progress};
use crate::records::updates::Updates;
use crate::run::Task;
use crate::signal::Debrief;
use crate::{Id, Project, RelPath, Result, blobs, redact, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Brief,
    Progress,
    NextStep,
    Signal,
    Debrief,
}

impl Section {
    const ALL: [Self; 5] =
        [Self::Brief, Self::Progress, Self::NextStep, Self::Signal, Self::Debrief];

    fn heading(self) -> &'static str {
        match self {
            Self::Brief => "## Brief",
            Self::Progress => "## Progress",
            Self::NextStep => "## Next step",
            Self::Signal => "## Signal",
            Self::Debrief => "## Debrief",
        }
    }

    fn headed_by(line: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|section| section.heading().eq_ignore_ascii_case(line.trim_end()))
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct TaskFile {
    /// The title, and whatever else stands before the first section.
    preamble: String,
    sections: [String; Section::ALL.len()],
    /// The one field of the front matter that is the owner's.
    retain: bool,
}

/// What is in the place of a task's file.
enum OnDisk {
    Sound(TaskFile),
    Damaged,
    Gone,
}

impl TaskFile {
    const FOLDERS: [&str; 2] = ["crew/tasks", "crew/tasks/completed"];

    pub fn title(brief: &str) -> String {
        text::headline(&redact(&text::clip(brief.trim_start(), 2000)), 100)
    }

    /// `<date>_<agent>_<slug>_<id>.md`, by the owner's calendar.
    pub fn name(agent: &str, brief: &str, id: Id) -> String {
        let short = |words: &str| {
            let slug = text::slug(&text::headline(words, 60));
            slug[..slug.floor_char_boundary(40)].trim_end_matches('-').to_owned()
        };
        let date = ZonedDateTime::now().date();
        format!("{date}_{}_{}_{id}.md", short(agent), short(&Self::title(brief)))
    }

    /// Where the task's file belongs now.
    pub fn path(task: &Task) -> RelPath {
        Self::place(task, Self::FOLDERS[usize::from(task.status.is_over())])
    }

    fn places(task: &Task) -> [RelPath; 2] {
        Self::FOLDERS.map(|folder| Self::place(task, folder))
    }

    fn place(task: &Task, folder: &str) -> RelPath {
        let name = task.order.file.replace('/', "-");
        let name = if name.ends_with(".md") { name } else { format!("{}.md", task.id) };
        RelPath::trusted(folder).child(&name)
    }

    /// The file as it stands, or as the journal remembers it if it is gone or damaged. A section
    /// that the owner has not edited has its secrets back, as the agent may need them.
    pub fn load(project: &Project, task: &Task) -> Self {
        let mut file = match Self::read(project, task) {
            OnDisk::Sound(file) => file,
            OnDisk::Damaged | OnDisk::Gone => Self::from_journal(project, task),
        };
        file.restore(Section::Brief, || blobs::get_text(project, task.order.brief));
        file.restore(Section::NextStep, || Some(task.progress.as_ref()?.next_step.clone()));
        file
    }

    fn restore(&mut self, section: Section, original: impl FnOnce() -> Option<String>) {
        let written = self.section(section);
        if written.contains(REDACTED)
            && let Some(original) = original()
            && written.split_whitespace().eq(redact(&original).split_whitespace())
        {
            self.sections[section as usize] = original;
        }
    }

    fn read(project: &Project, task: &Task) -> OnDisk {
        let Some(path) = Self::places(task).into_iter().find(|path| project.path(path).exists())
        else {
            return OnDisk::Gone;
        };
        let plain = !project.path(&path).is_symlink();
        let text = project.read_text(&path).ok().flatten().filter(|_| plain);
        text.as_deref().and_then(Self::parse).map_or(OnDisk::Damaged, OnDisk::Sound)
    }

    pub fn section(&self, section: Section) -> &str {
        self.sections[section as usize].trim()
    }

    fn set(&mut self, section: Section, text: &str) {
        self.sections[section as usize] = redact(text).into_owned();
    }

    /// Adds the writes that bring the file up to date with `facts`, which `task` already reflects.
    pub(crate) fn update(
        project: &Project,
        task: &Task,
        facts: &[&Fact],
        updates: &mut Updates,
    ) -> Result<()> {
        let [open, _] = Self::places(task);
        let file = match Self::read(project, task) {
            OnDisk::Sound(mut file) => {
                for fact in facts {
                    if let Fact::Progress(progress) = fact {
                        file.add_progress(progress);
                    }
                }
                file.add_ending(project, task);
                if !task.status.is_over() && project.path(&open).is_file() {
                    return updates.rewrite(project, open, file.render(task));
                }
                file
            }
            OnDisk::Damaged => {
                let damaged = Change::removing(project, open.clone())?;
                let name = format!("{}.{}", open.name(), Id::random());
                let path = RelPath::trusted("crew/.local/backups").child(&name);
                updates.writes.push(Change { path, before: None, after: damaged.before });
                Self::from_journal(project, task)
            }
            OnDisk::Gone => Self::from_journal(project, task),
        };
        updates.writes.push(Change::writing(
            project,
            Self::path(task),
            file.render(task).as_bytes(),
        )?);
        if task.status.is_over() {
            updates.writes.push(Change::removing(project, open)?);
        }
        Ok(())
    }

    fn from_journal(project: &Project, task: &Task) -> Self {
        let mut file = Self { preamble: format!("# {}", task.order.title), ..Self::default() };
        let brief = blobs::get_text(project, task.order.brief);
        file.set(Section::Brief, brief.as_ref().unwrap_or(&task.order.title));
        task.progress.iter().for_each(|progress| file.add_progress(progress));
        file.add_ending(project, task);
        file
    }

    fn add_progress(&mut self, progress: &Progress) {
        let notes = redact(progress.notes.trim()).replace('\n', "\n  ");
        let earlier = self.section(Section::Progress);
        self.sections[Section::Progress as usize] =
            format!("{earlier}\n- {}%: {notes}", progress.percent);
        self.set(Section::NextStep, &progress.next_step);
    }

    fn add_ending(&mut self, project: &Project, task: &Task) {
        if let Some(Ok(signal)) = task.signal.as_ref().map(serde_json::to_string_pretty) {
            self.set(Section::Signal, &format!("```json\n{signal}\n```"));
        }
        let debrief = task.debrief.and_then(|hash| blobs::get(project, hash));
        if let Some(Ok(debrief)) = debrief.map(|json| serde_json::from_slice::<Debrief>(&json)) {
            let fields = debrief.fields().map(|(name, text)| format!("- {name}: {text}"));
            self.set(Section::Debrief, &fields.join("\n"));
        }
    }

    /// `None` if it has merge markers, or has lost its brief.
    fn parse(text: &str) -> Option<Self> {
        if text.lines().any(is_merge_marker) {
            return None;
        }
        let body = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
        let (mut file, mut current) =
            (Self { retain: crate::front_matter::is_retained(text), ..Self::default() }, None);
        for line in body.map_or(text, |(_, body)| body).lines() {
            if let Some(section) = Section::headed_by(line) {
                current = Some(section as usize);
                continue;
            }
            let text = current.map_or(&mut file.preamble, |at| &mut file.sections[at]);
            text.push_str(line.strip_prefix('\\').filter(|l| needs_escape(l)).unwrap_or(line));
            text.push('\n');
        }
        (!file.section(Section::Brief).is_empty()).then_some(file)
    }

    fn render(&self, task: &Task) -> String {
        let json = |value: serde_json::Value| value.to_string();
        let mut page = format!(
            "---\nid: \"{}\"\nagent: {}\nstatus: {}\nparent: {}\ncreated: {:.0}\noutputs: \
             {}\n{}---\n{}\n",
            task.id,
            json(task.order.agent.as_str().into()),
            task.status,
            json(serde_json::json!(task.order.parent)),
            task.created,
            json(serde_json::json!(task.order.outputs)),
            if self.retain { "retain: true\n" } else { "" },
            self.preamble.trim(),
        );
        for section in Section::ALL {
            let text = self.section(section);
            if text.is_empty() && matches!(section, Section::Signal | Section::Debrief) {
                continue;
            }
            page.extend(["\n", section.heading(), if text.is_empty() { "\n" } else { "\n\n" }]);
            for line in text.lines() {
                page.extend([if needs_escape(line) { "\\" } else { "" }, line, "\n"]);
            }
        }
        page
    }
}

fn is_merge_marker(line: &str) -> bool {
    line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>")
}

/// Whether an agent's line would otherwise pass for the file's own structure.
fn needs_escape(line: &str) -> bool {
    let line = line.trim_start_matches('\\');
    is_merge_marker(line) || Section::headed_by(line).is_some()
}
