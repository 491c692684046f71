//! The loop, with a desk that only takes notes and a model that follows a script.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Mutex;

use crewbook_folder::change::Change;
use crewbook_folder::journal::Reading;
use crewbook_folder::price::Usage;
use crewbook_folder::profile::Profile;
use crewbook_folder::{Id, Project, RelPath};
use crewbook_gate::sandbox::{Tether, Variables};
use crewbook_gate::{Action, Agent, Clearance, Outlook};
use crewbook_model::{OnText, Pending, Reply, Request, Traits};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::Opening;

#[derive(Default)]
struct Script {
    replies: Mutex<VecDeque<Reply>>,
    /// The last message of each request.
    heard: Mutex<Vec<String>>,
}

impl Model for Script {
    fn complete<'a>(&'a self, request: &'a Request<'a>, _: OnText<'a>) -> Pending<'a, Reply> {
        let last = match request.messages.last().unwrap() {
            Message::Results(results) => text::list(results.iter().map(|result| &result.text)),
            Message::User(said) => said.clone(),
            Message::Assistant(_) => panic!("a request ends with the model's own reply"),
        };
        self.heard.lock().unwrap().push(last);
        Box::pin(async { Ok(self.replies.lock().unwrap().pop_front().unwrap()) })
    }
}

/// `finish` ends the task. A question or a delegation waits until `is_answered`.
struct FakeDesk {
    agent: Agent,
    is_answered: Mutex<bool>,
    calls_allowed: Mutex<usize>,
    /// The step and the tool of each call.
    calls: Mutex<Vec<(String, Tool)>>,
    gave_up: Mutex<Option<String>>,
}

impl Desk for FakeDesk {
    fn agent(&self) -> &Agent {
        &self.agent
    }

    fn opening(&self, _: u64) -> Result<Opening> {
        Ok(Opening { system: "Rules".to_owned(), task: "Task".to_owned() })
    }

    fn amendment(&self) -> Result<Option<String>> {
        Ok(None)
    }

    fn outlook(&self) -> Result<Outlook> {
        Ok(Outlook::default())
    }

    async fn admit(&self, _: u64, output: RangeInclusive<u64>) -> Result<u64> {
        let mut left = self.calls_allowed.lock().unwrap();
        *left = left.checked_sub(1).ok_or_else(|| Error::failed("the budget is spent"))?;
        Ok(*output.end())
    }

    fn settle(&self, _: Option<Usage>) -> Result<()> {
        Ok(())
    }

    fn served_by(&self, _: &str) {}

    fn clear(&self, _: &str, _: &str, _: &str, action: &Action) -> Result<Clearance> {
        Ok(match action {
            Action::Use(Tool::Bash) => Clearance::Stopped(Outcome::Failed("No.".to_owned())),
            _ => Clearance::Allowed,
        })
    }

    fn readable(&self, _: Tool) -> impl Fn(&RelPath) -> bool + Send + 'static {
        |_: &RelPath| true
    }

    fn record(&self, _: &str, _: &str, _: bool, _: Option<Reading>) -> Result<()> {
        Ok(())
    }

    async fn write(
        &self,
        _: &str,
        _: Tool,
        _: &RelPath,
        change: impl FnOnce() -> Result<Change> + Send,
    ) -> Result<Outcome> {
        change().map(|_| Outcome::Done("Written.".to_owned()))
    }

    async fn lend(
        &self,
        _: &str,
        _: &[(Tool, RelPath)],
        edit: impl Future<Output = ()> + Send,
    ) -> Result<Option<Outcome>> {
        edit.await;
        Ok(None)
    }

    async fn once(
        &self,
        _: &str,
        _: &str,
        work: impl Future<Output = Outcome> + Send,
    ) -> Result<Outcome> {
        Ok(work.await)
    }

    async fn call(&self, step: &str, tool: Tool, _: &Value) -> Result<Outcome> {
        self.calls.lock().unwrap().push((step.to_owned(), tool));
        Ok(match tool {
            Tool::Finish => Outcome::Finished,
            Tool::AskOwner | Tool::Delegate if !*self.is_answered.lock().unwrap() => {
                Outcome::Waiting
            }
            _ => Outcome::Done(format!("{tool} is over")),
        })
    }

    async fn conclude(&self, _: &str, _: &str) -> Result<Option<Outcome>> {
        Ok(None)
    }

    fn give_up(&self, reason: &str) -> Result<()> {
        *self.gave_up.lock().unwrap() = Some(reason.to_owned());
        Ok(())
    }

    fn show(&self, _: &str) {}

    fn show_reply(&self, _: &str) {}
}

struct Rig {
    folder: TempDir,
    job: Job,
    desk: FakeDesk,
    model: Script,
}

impl Rig {
    fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            job: Job {
                task: Id::random(),
                model: "anthropic:test".parse().unwrap(),
                traits: Traits { context: 100_000, max_output: 1000, small: false, thinks: false },
                effort: None,
                tools: Tool::ALL.into(),
                search: None,
                servers: Vec::new(),
            },
            desk: FakeDesk {
                agent: Agent::from(&Profile::default()),
                is_answered: false.into(),
                calls_allowed: 100.into(),
                calls: Mutex::default(),
                gave_up: Mutex::default(),
            },
            model: Script {
                replies: Mutex::new(replies.into_iter().collect()),
                ..Script::default()
            },
        }
    }

    async fn run(&self) -> Result<Rest> {
        let resolver =
            PathResolver::new(&Project::at(self.folder.path())?, "/nowhere".as_ref(), &[]);
        let variables = Variables { all: [].into(), also_passed: Vec::new() };
        let tether = Tether { program: "crewbook".into(), variables };
        Stretch::new(Toolbox::new(&self.job, &resolver, &self.desk, &tether), &self.model)
            .run()
            .await
    }

    fn heard(&self) -> Vec<String> {
        self.model.heard.lock().unwrap().clone()
    }

    fn tools_called(&self) -> Vec<Tool> {
        self.desk.calls.lock().unwrap().iter().map(|(_, tool)| *tool).collect()
    }
}

fn calls(tools: &[Tool]) -> Reply {
    let call = |tool: &Tool| {
        Block::Call(Call {
            id: Id::random().into(),
            name: tool.name().to_owned(),
            input: json!({}),
        })
    };
    Reply { blocks: tools.iter().map(call).collect(), ..Reply::default() }
}

fn says(words: &str) -> Reply {
    Reply { blocks: vec![Block::Text(words.to_owned())], ..Reply::default() }
}

fn cut_off() -> Reply {
    Reply { stop: Stop::Length, ..calls(&[Tool::Progress]) }
}

#[tokio::test]
async fn a_call_that_waited_is_made_again_under_its_step_with_no_model_call() {
    let rig = Rig::new([calls(&[Tool::Progress, Tool::AskOwner]), calls(&[Tool::Finish])]);
    assert_eq!(rig.run().await.unwrap(), Rest::Waiting);
    *rig.desk.is_answered.lock().unwrap() = true;
    assert_eq!(rig.run().await.unwrap(), Rest::Finished);

    assert_eq!(rig.tools_called(), [Tool::Progress, Tool::AskOwner, Tool::AskOwner, Tool::Finish]);
    let steps = rig.desk.calls.lock().unwrap();
    assert_eq!(steps[1].0, steps[2].0);
    assert_eq!(rig.heard(), ["Task", "progress is over, ask_owner is over"]);
}

#[tokio::test]
async fn delegations_wait_side_by_side_and_what_follows_keeps_its_place() {
    let rig = Rig::new([calls(&[Tool::Delegate, Tool::Delegate, Tool::Progress])]);
    assert_eq!(rig.run().await.unwrap(), Rest::Waiting);
    assert_eq!(rig.tools_called(), [Tool::Delegate, Tool::Delegate]);
}

#[tokio::test]
async fn finish_does_not_follow_a_refusal_in_the_same_reply() {
    let rig = Rig::new([calls(&[Tool::Bash, Tool::Finish]), calls(&[Tool::Finish])]);
    assert_eq!(rig.run().await.unwrap(), Rest::Finished);
    assert_eq!(rig.tools_called(), [Tool::Finish]);
    assert_eq!(rig.heard()[1], "No., Not run: read the results of your other calls, then finish.");
}

#[tokio::test]
async fn a_spent_budget_pauses_before_the_call_and_loses_nothing() {
    let rig = Rig::new([calls(&[Tool::Progress]), calls(&[Tool::Finish])]);
    *rig.desk.calls_allowed.lock().unwrap() = 1;
    assert_eq!(rig.run().await.unwrap_err().message, "the budget is spent");
    *rig.desk.calls_allowed.lock().unwrap() = 1;
    assert_eq!(rig.run().await.unwrap(), Rest::Finished);
    assert_eq!(rig.tools_called(), [Tool::Progress, Tool::Finish]);
}

#[tokio::test]
async fn the_calls_of_a_reply_that_was_cut_off_are_not_made() {
    let rig = Rig::new([cut_off(), cut_off(), says("Hm."), calls(&[Tool::Finish])]);
    assert_eq!(rig.run().await.unwrap(), Rest::Finished);
    assert_eq!(rig.tools_called(), [Tool::Finish]);

    let rig = Rig::new([cut_off(), cut_off(), cut_off()]);
    let error = rig.run().await.unwrap_err();
    assert_eq!(error.message, "3 replies in a row were cut off at 1000 tokens");
}

#[tokio::test]
async fn an_agent_that_only_talks_is_blocked_whatever_it_says() {
    let rig = Rig::new([says("One."), says("[cut off]"), says("Three.")]);
    assert_eq!(rig.run().await.unwrap(), Rest::Finished);
    let idle = Stuck::Idle { last_words: "Three.".to_owned() };
    assert_eq!(*rig.desk.gave_up.lock().unwrap(), Some(idle.to_string()));
}

#[tokio::test]
async fn a_call_written_as_text_is_pointed_out_and_from_then_on_made() {
    let progress =
        "Like so:\n```json\n{\n  \"name\": \"progress\", \"arguments\": {}\n}\n```\nDone!";
    let rig = Rig::new([
        says(r#"{"name": "Ann", "arguments": {}} and {"name": "finish"}"#),
        says(progress),
        says(progress),
        says(r#"<tool_call>{"name": "finish", "parameters": {}}"#),
    ]);
    assert_eq!(rig.run().await.unwrap(), Rest::Finished);
    assert_eq!(rig.heard(), ["Task", REMINDER, NOT_MADE, "progress is over"]);
    assert_eq!(rig.tools_called(), [Tool::Progress, Tool::Finish]);
}

#[tokio::test]
async fn an_agent_that_repeats_itself_is_warned_and_then_blocked() {
    let rig = Rig::new(std::iter::repeat_with(|| calls(&[Tool::Progress])).take(5));
    assert_eq!(rig.run().await.unwrap(), Rest::Finished);
    assert_eq!(rig.heard()[3], REPEATING);
    assert!(rig.desk.gave_up.lock().unwrap().is_some());
}
