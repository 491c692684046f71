//! Skills: `.claude/skills/NAME/SKILL.md`, with or without front matter.

use crate::front_matter::MarkdownFile;
use crate::roster::rule_files;
use crate::{Project, conflict, text};

#[derive(Debug, Clone)]
pub struct Skill {
    pub name: String,
    /// Where its other files are, relative to the project.
    pub folder: String,
    pub description: String,
    pub body: String,
    /// By `disable-model-invocation`. Only the owner starts it, as a workflow's step can.
    pub is_for_owner: bool,
}

/// Every skill that can be read, in order of folder.
pub fn load_all(project: &Project) -> Vec<Skill> {
    let files = rule_files(project, Project::SKILLS).into_iter();
    let files =
        files.filter(|file| file.file_name().is_some_and(|n| n.eq_ignore_ascii_case("SKILL.md")));
    let load = |file: std::path::PathBuf| {
        let whole = project.read_text(&file).ok()??;
        let text = conflict::undisputed(&whole);
        let folder = file.parent()?;
        let page = MarkdownFile::parse(&text).ok();
        let field = |key| page.as_ref()?.text(key).ok()?;
        let body = page.as_ref().map_or(text.trim(), |page| page.body);
        // A restriction that cannot be read still holds.
        let is_disputed = text != whole && whole.contains("disable-model-invocation");
        let is_for_owner = is_disputed
            || page.as_ref().is_some_and(|page| match page.text("disablemodelinvocation") {
                Ok(said) => said.is_some_and(|said| {
                    !["false", "no", "off", "0"].contains(&&*said.to_lowercase())
                }),
                Err(_) => true,
            });
        Some(Skill {
            name: field("name").unwrap_or(folder.file_name()?.to_string_lossy().into_owned()),
            folder: folder.to_string_lossy().into_owned(),
            description: field("description").unwrap_or_else(|| text::headline(body, 100)),
            body: body.to_owned(),
            is_for_owner,
        })
    };
    files.filter_map(load).collect()
}

/// The skill with this name or folder name. A leading slash makes no difference.
pub fn find<'a>(skills: &'a [Skill], name: &str) -> Option<&'a Skill> {
    let wanted = text::slug(name);
    skills.iter().find(|skill| {
        let folder = skill.folder.rsplit('/').next().unwrap_or_default();
        text::slug(&skill.name) == wanted || text::slug(folder) == wanted
    })
}
