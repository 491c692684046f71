//! What Crewbook keeps of a worker's conversation. The client keeps the conversation itself.

use std::fs;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crewbook_folder::price::Usage;
use crewbook_folder::spec::ModelSpec;
use crewbook_folder::{Context, Id, Project, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::conversation::Conversation;
use crate::{Desk, Job, Toolbox};

pub(crate) struct SessionRecord {
    project: Project,
    task: Id,
    saved: Mutex<Saved>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    worker: ModelSpec,
    session: Option<String>,
    owed: Vec<Owed>,
    /// The step and the words of a plain reply that waits to be judged.
    conclusion: Option<(String, String)>,
    /// All that was charged for this session.
    charged: Usage,
    /// The size of the conversation at its last reply, in tokens.
    context: u64,
    /// The task, until the session that it has taken over has answered it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    next_task: Option<String>,
}

/// A call whose result the agent is not known to have seen.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Owed {
    pub(crate) step: String,
    pub(crate) tool: String,
    pub(crate) input: Value,
    pub(crate) result: Option<String>,
}

/// The client's id for the conversation of a task that ran on a worker.
pub fn session_of(project: &Project, task: Id) -> Option<String> {
    let file = fs::File::open(Conversation::path(project, task)).ok()?;
    serde_json::Deserializer::from_reader(std::io::BufReader::new(file))
        .into_iter::<Saved>()
        .next()?
        .ok()?
        .session
}

impl SessionRecord {
    /// It takes the place of the built-in loop's conversation, so neither goes on from a stale one.
    pub(crate) fn load(project: &Project, job: &Job) -> Self {
        let bytes = fs::read(Conversation::path(project, job.task)).unwrap_or_default();
        let saved =
            serde_json::from_slice::<Saved>(&bytes).ok().filter(|saved| saved.worker == job.model);
        let saved = saved.unwrap_or_else(|| Saved {
            worker: job.model.clone(),
            session: None,
            owed: Vec::new(),
            conclusion: None,
            charged: Usage::default(),
            context: 0,
            next_task: None,
        });
        Self { project: project.clone(), task: job.task, saved: Mutex::new(saved) }
    }

    /// Goes on with the session of the task's predecessor, if it has none yet and that one fits.
    pub(crate) async fn take_over(&self, toolbox: &Toolbox<'_, impl Desk>) -> Result<()> {
        let Some(task) = toolbox.predecessor()?.filter(|_| self.session().is_none()) else {
            return Ok(());
        };
        let (job, path) = (toolbox.job, Conversation::path(&self.project, task));
        let earlier = fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let fits = |saved: &Saved| saved.worker == job.model && job.can_take_over(saved.context);
        let Some(earlier) = earlier.filter(fits) else { return Ok(()) };
        let next_task = Some(toolbox.desk.next_task(job.room() / 8).await?);
        // It is gone if another task has taken it meanwhile.
        if fs::remove_file(path).is_err() {
            return Ok(());
        }
        self.change(|saved| {
            *saved = Saved { owed: Vec::new(), conclusion: None, next_task, ..earlier }
        })
    }

    /// The task, if the session is yet to hear of it.
    pub(crate) fn next_task(&self) -> Option<String> {
        self.saved().next_task.clone()
    }

    fn saved(&self) -> MutexGuard<'_, Saved> {
        self.saved.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, change: impl FnOnce(&mut Saved)) -> Result<()> {
        let mut saved = self.saved();
        change(&mut saved);
        let path = Conversation::path(&self.project, self.task);
        let json = serde_json::to_vec(&*saved).cannot("encode the conversation")?;
        self.project.replace(&path, &json).cannot("save the conversation")
    }

    /// It becomes an argument, so it must look like an id.
    pub(crate) fn session(&self) -> Option<String> {
        self.saved().session.clone().filter(|id| {
            id.starts_with(|c: char| c.is_ascii_alphanumeric())
                && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
        })
    }

    pub(crate) fn begin(&self, session: &str) -> Result<()> {
        self.change(|saved| {
            if saved.session.replace(session.to_owned()).is_none_or(|earlier| earlier != session) {
                (saved.charged, saved.context) = (Usage::default(), 0);
            }
        })
    }

    pub(crate) fn owed(&self) -> Vec<Owed> {
        self.saved().owed.clone()
    }

    pub(crate) fn owe(&self, step: &str, tool: &str, input: &Value) -> Result<()> {
        let owed = Owed {
            step: step.to_owned(),
            tool: tool.to_owned(),
            input: input.clone(),
            result: None,
        };
        self.change(|saved| saved.owed.push(owed))
    }

    pub(crate) fn answer(&self, step: &str, result: &str) -> Result<()> {
        self.change(|saved| {
            for owed in saved.owed.iter_mut().filter(|owed| owed.step == step) {
                owed.result = Some(result.to_owned());
            }
        })
    }

    /// The client has stored every result so far.
    pub(crate) fn delivered(&self) -> Result<()> {
        self.change(|saved| {
            saved.owed.retain(|owed| owed.result.is_none());
            saved.next_task = None;
        })
    }

    pub(crate) fn conclusion(&self) -> Option<(String, String)> {
        self.saved().conclusion.clone()
    }

    pub(crate) fn set_conclusion(&self, conclusion: Option<(&str, &str)>) -> Result<()> {
        self.change(|saved| {
            saved.conclusion = conclusion.map(|(step, said)| (step.into(), said.into()))
        })
    }

    pub(crate) fn context(&self) -> u64 {
        self.saved().context
    }

    pub(crate) fn charge(&self, usage: Usage) -> Result<()> {
        self.change(|saved| {
            saved.charged = saved.charged.zip(usage, u64::saturating_add);
            saved.context = usage.total();
        })
    }

    pub(crate) fn set_context(&self, tokens: u64) -> Result<()> {
        self.change(|saved| saved.context = tokens)
    }

    /// What `total` holds beyond the charges so far.
    pub(crate) fn uncharged(&self, total: Usage) -> Usage {
        total.zip(self.saved().charged, u64::saturating_sub)
    }
}
