//! A plan for code: tasks, their order, their files and their checks.

use std::collections::HashMap;
use std::fmt;

use crewbook_folder::{Error, RelPath, Result, text, workflow};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

const MAX_TASKS: usize = 500;

/// Only [`Blueprint::parse`] makes one, so its ids are sound and each task stands after those that it needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Blueprint {
    pub(super) tasks: Vec<Item>,
}

/// One task of a plan.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Item {
    #[serde(deserialize_with = "word")]
    pub id: String,
    pub brief: String,
    #[serde(default, deserialize_with = "words")]
    pub after: Vec<String>,
    #[serde(default, deserialize_with = "words")]
    pub files: Vec<String>,
    #[serde(default, deserialize_with = "words")]
    pub check: Vec<String>,
}

fn plain<E: serde::de::Error>(value: Value) -> Result<String, E> {
    match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Number(number) => Ok(number.to_string()),
        other => Err(E::custom(format!("{} is not text", text::headline(&other.to_string(), 40)))),
    }
}

fn word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    plain(Value::deserialize(deserializer)?)
}

/// One, or a list of them.
fn words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let values = match Value::deserialize(deserializer)? {
        Value::Array(values) => values,
        one => vec![one],
    };
    values.into_iter().filter(|value| !value.is_null() && value != "").map(plain).collect()
}

impl Blueprint {
    /// What the inbox calls the decision on one.
    pub const LABEL: &str = "plan";

    pub fn parse(json: &str) -> Result<Self> {
        let invalid = |why: String| {
            Error::usage(format!("the plan is invalid: {why}")).hint(
                "A plan is {\"tasks\": [{\"id\", \"brief\", \"after\"?, \"files\"?, \"check\"?}]}.",
            )
        };
        let Self { tasks } = serde_json::from_str(json)
            .map_err(|error| invalid(format!("{error}{}", text::paste_note(json, error.line()))))?;
        let top: Value = serde_json::from_str(json).unwrap_or_default();
        if let Some(key) =
            ["after", "files", "check", "checks"].iter().find(|key| top.get(key).is_some())
        {
            return Err(invalid(format!("`{key}` belongs in a task")));
        }
        if !(1..=MAX_TASKS).contains(&tasks.len()) {
            return Err(invalid(format!("it needs 1 to {MAX_TASKS} tasks")));
        }
        let mut places = HashMap::new();
        for (at, Item { id, brief, files, .. }) in tasks.iter().enumerate() {
            let is_barred = |file: &&String| {
                !RelPath::try_from(file.trim_start_matches("./").trim_end_matches('/').to_owned())
                    .is_ok_and(|path| path.protection().is_none())
            };
            if id.is_empty() || id.len() > 100 || brief.trim().is_empty() {
                return Err(invalid(format!("task {} needs a short id and a brief", at + 1)));
            } else if places.insert(id, at).is_some() {
                return Err(invalid(format!("two tasks have the id `{id}`")));
            } else if let Some(file) = files.iter().find(is_barred) {
                return Err(invalid(format!("no agent may write {file}, which task `{id}` names")));
            }
        }
        let earlier = |task: &Item| {
            task.after
                .iter()
                .map(|id| {
                    places.get(id).copied().ok_or_else(|| {
                        invalid(format!("task `{}` comes after the unknown id `{id}`", task.id))
                    })
                })
                .collect()
        };
        let order = workflow::order(&tasks.iter().map(earlier).collect::<Result<Vec<_>>>()?);
        let order = order.map_err(|stuck| {
            invalid(format!(
                "it has a cycle, which holds up {}",
                text::list(stuck.iter().map(|at| &tasks[*at].id))
            ))
        })?;
        Ok(Self { tasks: order.into_iter().map(|at| tasks[at].clone()).collect() })
    }

    /// A task's wave is the one after the last that it needs.
    pub fn waves(&self) -> Vec<Vec<&Item>> {
        let (mut waves, mut wave_of) = (Vec::new(), HashMap::<_, usize>::new());
        for task in &self.tasks {
            let wave = task.after.iter().filter_map(|id| Some(wave_of.get(id)? + 1)).max();
            let wave = wave.unwrap_or(0);
            wave_of.insert(&task.id, wave);
            waves.resize_with(waves.len().max(wave + 1), Vec::new);
            waves[wave].push(task);
        }
        waves
    }
}

impl Item {
    /// What it waits for is no part of that.
    pub(super) fn is_same_work(&self, other: &Self) -> bool {
        (&self.id, &self.brief, &self.files, &self.check)
            == (&other.id, &other.brief, &other.files, &other.check)
    }

    pub(super) fn brief(&self) -> String {
        let part = |label: &str, items: &[String]| {
            if items.is_empty() {
                String::new()
            } else {
                format!("\n\n{label}:\n{}", items.join("\n"))
            }
        };
        format!(
            "{}{}{}",
            self.brief,
            part("Keep to these files", &self.files),
            part("Crewbook will run this on your work, and it must pass", &self.check)
        )
    }
}

/// By waves.
impl fmt::Display for Blueprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (wave, tasks) in (1..).zip(self.waves()) {
            writeln!(f, "Wave {wave}")?;
            for task in tasks {
                writeln!(f, "- {}: {}", task.id, task.brief.trim().replace('\n', "\n  "))?;
                for (label, items) in
                    [("after", &task.after), ("files", &task.files), ("check", &task.check)]
                        .into_iter()
                        .filter(|(_, items)| !items.is_empty())
                {
                    writeln!(f, "  {label}: {}", text::list(items))?;
                }
            }
        }
        Ok(())
    }
}
