//! What a scripted agent says.

use crewbook_scripted::{ReceivedRequest, Reply, call, done};
use serde_json::json;

/// The reply for this turn, or `finish` after the last.
pub(crate) fn nth(request: &ReceivedRequest, replies: &[Reply]) -> Reply {
    replies.get(request.turn()).cloned().unwrap_or_else(|| done("Finished."))
}

pub(crate) fn read(path: &str) -> Reply {
    call("Read", json!({ "file_path": path }))
}

pub(crate) fn write(path: &str, content: &str) -> Reply {
    call("Write", json!({ "file_path": path, "content": content }))
}

/// One reply that reads a file and then replaces it.
pub(crate) fn rewrite(path: &str, content: &str) -> Reply {
    read(path).and("Write", json!({ "file_path": path, "content": content }))
}

pub(crate) fn bash(command: &str) -> Reply {
    call("Bash", json!({ "command": command }))
}

pub(crate) fn progress(percent: usize, next_step: &str) -> Reply {
    call("progress", json!({ "percent": percent, "notes": "noted", "next_step": next_step }))
}

/// One reply with a call for each agent, brief and outputs.
pub(crate) fn delegate(tasks: &[(&str, &str, &[&str])]) -> Reply {
    let add = |reply: Reply, (agent, brief, outputs): &(&str, &str, &[&str])| {
        reply.and("delegate", json!({ "agent": agent, "brief": brief, "outputs": outputs }))
    };
    tasks.iter().fold(crewbook_scripted::say(""), add)
}

/// A `finish` as done, with more fields.
pub(crate) fn claiming(mut fields: serde_json::Value) -> Reply {
    let debrief = json!({ "task": "t", "discovered": "d", "patterns": "p", "next_time": "n" });
    (fields["signal"], fields["debrief"]) = ("done".into(), debrief);
    fields.as_object_mut().unwrap().entry("summary").or_insert("Finished.".into());
    call("finish", fields)
}
