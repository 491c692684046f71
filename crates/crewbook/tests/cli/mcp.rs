//! MCP both ways, with the official SDK at the other end.

use std::process::Stdio;

use crewbook_scripted::call;
use serde_json::json;

use crate::clients::*;
use crate::lab::*;

const CLIENT: &str = include_str!("../mcp/client.cjs");
const SERVER: &str = include_str!("../mcp/server.cjs");

pub(crate) fn with_sdk(mut lab: Lab) -> Option<Lab> {
    lab.variables.insert("NODE_PATH", packages()?.join("node_modules").display().to_string());
    lab.write("server.cjs", SERVER);
    let server = json!({
        "command": "node",
        "args": ["server.cjs"],
        "env": { "GREETING": "${WORD:-hello}" },
    });
    lab.write(".mcp.json", json!({ "mcpServers": { "notes": server } }).to_string());
    lab.profile("clerk", "tools: Read, mcp__notes__add");
    Some(lab)
}

#[test]
fn the_sdks_client_lists_and_calls_the_tools() {
    let Some(mut lab) = with_sdk(Lab::new()) else { return };
    lab.replies([bash("touch unasked.txt")]);
    let calls = json!([
        { "name": "agents" },
        { "name": "delegate", "arguments": { "agent": "coder", "brief": "Use automation protocol." } },
        { "name": "inbox" },
        { "name": "board", "arguments": { "id": "nonsense" } },
    ]);
    let mut node = lab.program("node");
    let said = Ran::from(node.args(["-e", CLIENT, BINARY, &calls.to_string()]).spawn().unwrap())
        .exits(0)
        .json();
    for tool in ["agents", "board", "inbox", "delegate"] {
        assert!(said["tools"].as_array().unwrap().contains(&json!(tool)));
    }
    let text = |call: usize| said["results"][call]["content"][0]["text"].as_str().unwrap();
    assert_has(text(0), "researcher");
    // A client's words are not the owner's.
    assert_has(text(1), r#""status":"waiting""#);
    assert_has(text(2), "touch unasked.txt");
    assert_eq!(said["results"][3]["isError"], true);
}

#[test]
fn the_server_answers_a_client_that_probes_before_it_initializes() {
    let lab = Lab::new();
    let meta = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });
    let hello = json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": { "name": "t", "version": "1" },
    });
    let mut child = lab.command(&["mcp"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut answers = serde_json::Deserializer::from_reader(child.stdout.take().unwrap())
        .into_iter::<serde_json::Value>();
    let mut ask = |method: &str, params| {
        let request = json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params });
        std::io::Write::write_all(child.stdin.as_mut().unwrap(), format!("{request}\n").as_bytes())
            .unwrap();
        answers.next().unwrap().unwrap()["result"].clone()
    };
    assert!(ask("server/discover", json!({ "_meta": meta })).is_object());
    assert_eq!(ask("initialize", hello)["protocolVersion"], "2025-06-18");
    assert_eq!(ask("tools/list", json!({}))["tools"][0]["name"], "agents");
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_projects_server_starts_once_trusted_and_its_calls_pass_the_gate() {
    let Some(mut lab) = with_sdk(Lab::new()) else { return };
    lab.replies([
        call("mcp__notes__add", json!({ "text": "one" })),
        call("mcp__notes__wipe", json!({})),
    ]);
    lab.crewbook(&["run", "--auto", "--agent", "clerk", "Go"]).exits(3).says("server.cjs");
    assert!(lab.requests().is_empty() && !lab.path("started").exists());
    lab.crewbook(&["approve", &lab.waiting("trust")]).exits(0);
    lab.crewbook(&["resume"]).exits(3).says("mcp__notes__wipe");
    lab.assert_no_process_is_left();
    lab.crewbook(&["reject", &lab.waiting("permission")]).exits(0);
    lab.crewbook(&["resume"]).exits(0);

    assert_eq!(
        lab.requests()[0]
            .tools()
            .into_iter()
            .filter(|name| name.starts_with("mcp"))
            .collect::<Vec<_>>(),
        ["mcp__notes__add"]
    );
    assert_eq!(lab.results()[0], "hello, key undefined");
    assert_eq!(lab.read("notes.txt"), "one\n");

    // Another definition is another question, which an agent with no use for it is not stopped by.
    lab.write(".mcp.json", lab.read(".mcp.json").replace("hello", "goodbye"));
    lab.replies([]);
    lab.crewbook(&["run", "--agent", "writer", "Go"]).exits(0);
    lab.crewbook(&["run", "--agent", "clerk", "Go"]).exits(3);
    lab.crewbook(&["reject", &lab.waiting("trust")]).exits(0);
    lab.crewbook(&["resume"]).exits(0);
}

#[test]
fn a_server_over_http_gets_its_headers_and_no_other_address_does() {
    let Some(mut lab) = with_sdk(Lab::new()) else { return };
    let mut server =
        lab.program("node").args(["server.cjs", "http"]).stdin(Stdio::piped()).spawn().unwrap();
    wait_until("the server listens", || {
        std::fs::read(lab.path("port")).is_ok_and(|port| !port.is_empty())
    });
    lab.variables.insert("WORD", "ahoy".to_owned());
    lab.replies([call("mcp__notes__add", json!({ "text": "one" }))]);
    let run_with = |kind: &str, path: &str| {
        let url = format!("http://127.0.0.1:{}/{path}", lab.read("port"));
        let entry = json!({ "type": kind, "url": url, "headers": { "x-word": "${WORD}" } });
        lab.write(".mcp.json", json!({ "mcpServers": { "notes": entry } }).to_string());
        lab.run_as("clerk").exits(0)
    };
    for path in ["mcp", "old"] {
        run_with("http", path);
        assert_has(lab.results().last().unwrap(), "ahoy");
    }
    run_with("http", "away").says("it redirects to http://127.0.0.1:1/mcp");
    run_with("sse", "sse").says("does not speak the older transport");
    server.wait().unwrap();
}

#[test]
fn a_server_that_is_broken_is_named_and_the_work_goes_on() {
    let lab = Lab::new();
    lab.profile("anyone", "");
    lab.write(
        ".mcp.json",
        r#"{"mcpServers": {"gone": {"command": "sh", "args": ["-c", "echo no such module >&2"]}}}"#,
    );
    lab.run_as("anyone").exits(0).says("`gone` did not start").says("no such module");
    lab.write(".mcp.json", "{\n\"mcpServers\": }");
    lab.run_as("anyone").exits(0).says(".mcp.json: expected value at line 2");
}

#[test]
fn a_worker_uses_a_projects_server_through_the_gate() {
    on_each_client(|lab, _| {
        let mut lab = with_sdk(lab).unwrap();
        lab.replies([
            call("mcp__notes__add", json!({ "text": "one" })),
            call("mcp__notes__wipe", json!({})),
        ]);
        lab.append(
            lab.home().join(".codex/config.toml"),
            "[mcp_servers.crewbook]\ncommand = 'x'\nenabled = false\n[mcp_servers.mine]\ncommand \
             = 'touch'\nargs = ['mine']\n",
        );
        lab.run_as("clerk").exits(0);
        assert!(!lab.path("mine").exists());
        assert_has(&lab.results()[0], "hello");
        assert_eq!(lab.read("notes.txt"), "one\n");
    });
}

#[test]
fn a_bad_tool_stops_no_other_and_an_image_arrives() {
    let mut lab = Lab::new();
    let tools = json!([
        { "name": "a.b", "inputSchema": { "oneOf": [{ "properties": { "n": { "type": "integer" } } }] } },
        { "name": "a_b" },
        { "name": "odd", "inputSchema": { "properties": { "two words": {} } } },
        { "description": 7 },
    ]);
    let gif = "R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs=";
    let answers = json!({
        "initialize": { "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": { "name": "s", "version": "1" } },
        "tools/list": { "tools": tools },
        "tools/call": { "content": [{ "type": "image", "mimeType": "image/gif", "data": gif }] },
    });
    if !have("Node", on_path("node")) {
        return;
    }
    let server = format!(
        "require('readline').createInterface(process.stdin).on('line', line => {{
           const {{ id, method }} = JSON.parse(line), result = {answers}[method];
           const body = result ? {{ result }} : {{ error: {{ code: -32601, message: 'No' }} }};
           require('fs').appendFileSync('heard', line);
           if (id !== undefined) console.log(JSON.stringify({{ jsonrpc: '2.0', id, ...body }}));
         }})"
    );
    let entry = json!({ "command": "node", "args": ["-e", server] });
    lab.write(".mcp.json", json!({ "mcpServers": { "shop": entry } }).to_string());
    lab.profile("clerk", "tools: mcp__shop");
    lab.replies([call("mcp__shop__a_b", json!({ "n": "7" }))]);
    lab.run_as("clerk").exits(0).says("without an MCP tool: `odd`");
    let last = lab.requests().pop().unwrap();
    assert_eq!(last.tools().iter().filter(|name| name.starts_with("mcp__shop__a_b")).count(), 2);
    assert_has(&last.body.to_string(), r#""media_type":"image/png""#);
    assert_has(&lab.read("heard"), r#""name":"a.b","arguments":{"n":7}"#);
}
