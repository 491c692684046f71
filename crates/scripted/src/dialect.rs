//! One script serves every runner. Its calls are put here as a model would make them for each client.

use serde_json::{Value, json};

use crate::{ReceivedRequest, Reply, google, http, say};

/// The reply to being told to end the turn, which does not count as one of the script's.
pub(crate) const WAITING: &str = "Waiting.";

/// What clients put before the names of the tools that Crewbook serves them.
const PREFIXES: [&str; 3] = ["mcp__crewbook__", "mcp_crew_", "crew_"];

pub(crate) fn answer(
    request: &ReceivedRequest,
    script: impl Fn(&ReceivedRequest) -> Reply,
) -> Reply {
    if let Some(reply) = google::side_call(request) {
        return reply;
    }
    let (claude, codex) = (request.is_from("claude"), request.is_from("codex"));
    if (claude || codex) && !request.is_model_call() {
        return http(404, "{}");
    }
    // These cannot be halted before their next model call.
    let goes_on = codex || request.tools().iter().any(|tool| tool.contains("crew_"));
    if request.news().lines().last().is_some_and(|last| last.contains("End your turn now"))
        && goes_on
    {
        return say(WAITING);
    }
    let mut reply = script(request);
    let offered = request.tools();
    for (name, _) in reply.calls.iter_mut().filter(|(name, _)| !offered.contains(&name.as_str())) {
        let mut served = PREFIXES.iter().map(|prefix| format!("{prefix}{name}"));
        if let Some(served) = served.find(|served| !codex && offered.contains(&served.as_str())) {
            *name = served;
        }
    }
    if codex && reply.calls.first().is_some_and(|(name, _)| !name.contains('.') && name != "exec") {
        let calls = reply.calls.iter().map(|(name, input)| in_javascript(name, input));
        let program =
            "// @exec: {\"yield_time_ms\": 600000}\n".to_owned() + &calls.collect::<String>();
        reply.calls = vec![("exec".to_owned(), program)];
    }
    reply
}

/// Codex's model calls its tools from a program.
fn in_javascript(name: &str, input: &str) -> String {
    let input: Value = serde_json::from_str(input).unwrap_or_default();
    let text = |field: &str| input[field].as_str().unwrap_or_default();
    let marked = |mark: char, field| {
        text(field).lines().map(|line| format!("{mark}{line}\n")).collect::<String>()
    };
    let patch = |how: &str, body: String| {
        json!(format!(
            "*** Begin Patch\n*** {how} File: {}\n{body}*** End Patch\n",
            text("file_path")
        ))
    };
    let (tool, input) = match name {
        "Bash" => {
            let call = json!({
                "cmd": input["command"],
                "workdir": input["workdir"],
                "yield_time_ms": 30_000,
            });
            ("exec_command".to_owned(), call)
        }
        "Write" => ("apply_patch".to_owned(), patch("Add", marked('+', "content"))),
        "Edit" => {
            let body = format!("@@\n{}{}", marked('-', "old_string"), marked('+', "new_string"));
            ("apply_patch".to_owned(), patch("Update", body))
        }
        _ if name.starts_with("mcp__") => (name.to_owned(), input),
        _ => (format!("mcp__crewbook__{name}"), input),
    };
    format!(
        "try {{ const r = await tools.{tool}({input}); text(r.content?.[0]?.text ?? r.output ?? \
         r); r.content?.filter(c => c.type == 'image').forEach(c => image(c)); }} catch (e) {{ text(`Error: ${{e}}`); }}\n"
    )
}
