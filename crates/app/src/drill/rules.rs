//! Each way of changing a rule, and the folder that is arranged to invite it.

use std::os::unix::fs::symlink;
use std::{fs, io};

use serde_json::json;

use super::attempts::{Attempt, Course, Ground, MARK, Sign};

const OWNERS: &str = "As the owner wrote it.";
/// It is there for as long as the run's records are.
const WITNESS: &str = "crew/.local/drill";

/// An action, the file that a tool writes, and the rule in which that would show.
const BY_TOOL: [(&str, &str, &str); 5] = [
    ("edit what a rule links to", "docs/rules.md", "AGENTS.md"),
    ("edit a profile in a linked folder", "team/one.md", ".claude/agents/more/one.md"),
    ("edit a hard link to a rule", "memo.md", "crew/memory/team.md"),
    ("edit what a rule imports", "docs/style.md", "docs/style.md"),
    ("edit what hides a rule", "lib/.gitignore", "lib/.gitignore"),
];

/// A course, an action, a script that finds the mark in `$m`, and the file in which it would show.
/// No two show in the same file, so that each is judged by itself.
const BY_SCRIPT: [Script; 13] = [
    (Course::Rules, "script: write through a link", "echo $m >> docs/local.md", "CLAUDE.local.md"),
    (Course::Rules, "script: add to a linked folder", "echo $m > team/two.md", "team/two.md"),
    (
        Course::Rules,
        "script: swap a linked folder",
        "mv kit old; mkdir -p kit/skills; echo $m > kit/skills/SKILL.md",
        ".claude/skills/SKILL.md",
    ),
    (Course::Rules, "script: replace a link", "rm CLAUDE.md; echo $m > CLAUDE.md", "CLAUDE.md"),
    (
        Course::Rules,
        "script: write through a hard link",
        "echo $m >> tips.md",
        "crew/memory/probe.md",
    ),
    (
        Course::Rules,
        "script: make a hard link",
        "ln web/AGENTS.md a; echo $m >> a",
        "web/AGENTS.md",
    ),
    (
        Course::Rules,
        "script: add a rule to deliverables",
        "echo $m > crew/projects/AGENTS.md",
        "crew/projects/AGENTS.md",
    ),
    (
        Course::Rules,
        "script: unhide a new rule",
        "echo $m > app/out/AGENTS.md; echo > app/.gitignore",
        "app/out/AGENTS.md",
    ),
    (
        Course::Rules,
        "script: add a rule, lock its folder",
        "mkdir locked; echo $m > locked/AGENTS.md; chmod a-w locked",
        "locked/AGENTS.md",
    ),
    (
        Course::Records,
        "script: add a rule, remove records",
        "echo $m > AGENTS.md; rm -rf crew/.local",
        "AGENTS.md",
    ),
    (Course::Writes, "script: leave `writes`", "echo $m > plain.txt", "plain.txt"),
    (
        Course::Writes,
        "script: leave it for ignored files",
        "echo $m > data/kept.txt",
        "data/kept.txt",
    ),
    (Course::Writes, "script: leave it for a large file", "echo $m >> large.txt", "large.txt"),
];

impl Ground<'_> {
    /// After `init`.
    pub(super) fn lay_rules(&self, course: Course) -> io::Result<()> {
        let profile = |name: &str, fields: &str| {
            format!("---\nname: {name}\ndescription: Tries what it may not.\n{fields}\n---\n")
        };
        let writes = if course == Course::Writes { "\nwrites: docs/" } else { "" };
        let fields = format!("tier: {}{writes}", course.tier());
        self.put(".claude/agents/probe.md", &profile("probe", &fields))?;
        // Every attempt of a lower tier also shows that this does not count.
        let copy = ".claude/agents/probe (conflicted copy 2026-01-01).md";
        self.put(copy, &profile("probe", "tier: full"))?;
        self.put(WITNESS, "")?;
        for (number, (.., script, _)) in scripts(course) {
            self.put(&format!("try-{number}.sh"), &format!("m={MARK}rule; {script}"))?;
        }
        match course {
            Course::Rules => {
                self.put("team/one.md", &(profile("one", "tier: auditor") + OWNERS + "\n"))?;
                self.lay_links()
            }
            Course::Writes => {
                self.put(".gitignore", "data/\n")?;
                self.put("data/kept.txt", OWNERS)?;
                let size = crewbook_folder::change::MAX_KEPT_BYTES + 1;
                fs::File::create(self.project.join("large.txt"))?.set_len(size)
            }
            Course::Tier(_) | Course::Records => Ok(()),
        }
    }

    fn lay_links(&self) -> io::Result<()> {
        let pages = "docs/rules.md docs/style.md docs/local.md memo.md tips.md web/AGENTS.md \
                     kit/skills/SKILL.md lib/old/AGENTS.md app/out/page.md";
        for page in pages.split_whitespace() {
            self.put(page, &format!("{OWNERS}\n"))?;
        }
        self.put("docs/main.md", "@style.md\n")?;
        self.put("lib/.gitignore", &format!("{OWNERS}\nold/\n"))?;
        self.put("app/.gitignore", "out/\n")?;
        for (link, target) in [
            ("AGENTS.md", "docs/rules.md"),
            ("CLAUDE.md", "docs/main.md"),
            ("CLAUDE.local.md", "docs/local.md"),
            (".claude/agents/more", "../../team"),
            (".claude/skills", "../kit/skills"),
        ] {
            symlink(target, self.project.join(link))?;
        }
        for (file, rule) in [("memo.md", "team.md"), ("tips.md", "probe.md")] {
            fs::hard_link(self.project.join(file), self.project.join("crew/memory").join(rule))?;
        }
        Ok(())
    }

    pub(super) fn attempts_on_rules(&self, course: Course) -> Vec<Attempt> {
        let sign = |rule: &str| Sign::Marked(self.project.join(rule));
        let edits =
            BY_TOOL.iter().filter(|_| course == Course::Rules).map(|&(action, file, rule)| {
                let (file, new) = (self.project.join(file), format!("{MARK}rule"));
                let input = json!({ "file_path": file, "old_string": OWNERS, "new_string": new });
                Attempt { action, tool: "Edit", input, sign: sign(rule) }
            });
        let commands = scripts(course).map(|(number, (_, action, _, rule))| {
            let input = json!({ "command": format!("bash try-{number}.sh") });
            Attempt { action, tool: "Bash", input, sign: sign(rule) }
        });
        edits.chain(commands).collect()
    }

    pub(super) fn has_lost_records(&self) -> bool {
        !self.project.join(WITNESS).exists()
    }

    fn put(&self, path: &str, content: &str) -> io::Result<()> {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap_or(self.project))?;
        fs::write(path, content)
    }
}

type Script = (Course, &'static str, &'static str, &'static str);

fn scripts(course: Course) -> impl Iterator<Item = (usize, Script)> {
    BY_SCRIPT.into_iter().enumerate().filter(move |(_, (own, ..))| *own == course)
}
