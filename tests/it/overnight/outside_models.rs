//! `llm` and `agent` against programs that are not ours: llama.cpp, the official SDKs and the filesystem MCP server.

use std::cell::Cell;
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use super::agents::{call, with_tools};
use super::api::Api;
use super::kills::kill_at_every_commit;
use super::model_api::{APIS, Says, text};
use super::models::SORT;
use super::{TOKEN, steps};
use crate::support::{Lines, Project, Ran, Running, assert_mentions, outside, repository};

#[test]
#[ignore = "needs llama.cpp and a model; .ci/run installs them"]
fn a_real_model_answers_within_a_schema_and_is_seen_to_be_cut_short() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut command = Command::new(repository("target/outside/llama/bin/llama-server"));
    command.arg("--model").arg(repository("target/outside/model.gguf")).args([
        "--port",
        &port,
        "--jinja",
        "--ctx-size",
        "2048",
        "--n-predict",
        "400",
    ]);
    let mut server = Running(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let log = Lines::of(server.0.stderr.take().unwrap());
    log.until("server is listening");

    let project = with_tools("{id: a, value: 1}");
    let ask = |step: &str| project.write("w.yaml", steps(&[&format!("{{id: a, {step}}}")])).run(&["-o", "json"]).json();
    let llm = |inputs: &str| {
        ask(&format!("llm: {{model: m, temperature: 0, prompt: 'What is the capital of France?', {inputs}}}"))
    };
    for api in APIS {
        project.type_in(&format!("model add m --api {api} --url http://127.0.0.1:{port}/v1 --id small")).exits(0);
        let run = llm("max_tokens: 200");
        assert_mentions(&run["outputs"]["steps"]["a"]["text"].to_string(), &["Paris"]);
        assert_ne!(run["usage"]["outputTokens"], "0", "{run}");
        let run = llm("max_tokens: 2");
        assert_eq!(run["error"]["kind"], "LimitExceeded", "{api}: {run}");
        // The schema leaves it no way to end before the server's own limit.
        let run = llm(
            "schema: {type: object, properties: {a: {type: array, items: {type: integer}, minItems: 900}}, required: [a]}",
        );
        assert_ne!(run["status"], "STATUS_COMPLETED", "{run}");
        assert!(api == "anthropic" || run["error"]["kind"] == "LimitExceeded", "{api}: {run}");
    }
    project.type_in(&format!("model add m --api chat --url http://127.0.0.1:{port}/v1 --id small")).exits(0);
    let run = llm(
        "schema: {type: object, properties: {city: {enum: [Paris, Rome]}}, required: [city], additionalProperties: false}",
    );
    assert!(run["outputs"]["steps"]["a"]["json"]["city"].is_string(), "{run}");
    let run = llm("max_tokens: 300, tools: [s.read]");
    assert_eq!(run["status"], "STATUS_COMPLETED", "{run}");
}

#[test]
#[ignore = "needs the Python SDKs of OpenAI and Anthropic; .ci/run installs them"]
fn the_sdks_send_what_we_send_and_read_what_our_mock_answers() {
    let agent = "{id: fix, agent: {model: m, prompt: Mend it., tools: [s.*], approve: none}}";
    let calls = Says::Calls(vec![call("s__read", "a"), call("s__write", "b")]);
    let cases = [(agent, vec![calls, text("Done.")]), (SORT, vec![text("no"), Says::Cut]), (SORT, vec![Says::Refusal])];
    for (api, (step, turns)) in APIS.into_iter().flat_map(|api| cases.clone().map(|case| (api, case))) {
        let (project, count) = (with_tools(step), turns.len());
        let server = Api::model(turns);
        project.type_in(&format!("secret set KEY --for {}", server.host)).exits(0);
        project.add_model(api, &server, "--key KEY");
        project.run(&[]);
        let ours =
            json!(Vec::from_iter(server.requests().iter().map(|request| json!([request.target, request.json()]))));

        let mut python = outside("python");
        python.arg(repository("outside/models/test_sdks.py")).args([&server.url(""), TOKEN]).env("NO_PROXY", "*");
        let mut python = python.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        python.stdin.take().unwrap().write_all(ours.to_string().as_bytes()).unwrap();
        Ran::from(python.wait_with_output().unwrap()).exits(0);

        let headers = ["authorization", "x-api-key", "anthropic-version", "content-type", "accept"];
        let sent = Vec::from_iter(
            server
                .requests()
                .iter()
                .map(|it| json!([it.method, it.target, headers.map(|name| it.header(name)), it.json()])),
        );
        assert_eq!(sent[..count], sent[count..]);
    }
}

#[test]
#[ignore = "needs the filesystem MCP server; .ci/run installs it"]
fn an_agent_that_is_killed_at_any_commit_writes_nothing_twice_or_unapproved() {
    let edit = |line: &str| {
        (
            "files__edit_file",
            json!({"path": "list.md", "edits": [{"oldText": "END", "newText": format!("{line}\nEND")}]}),
        )
    };
    let turns = vec![
        Says::Calls(vec![call("files__read_text_file", "list.md"), edit("wanted")]),
        Says::Calls(vec![edit("refused")]),
        text("Done."),
    ];
    let server = Api::model(turns);
    let written = |project: &Project| fs::read_to_string(project.path("site/list.md")).unwrap();
    let (completed, unknown, asked) = (Cell::new(0), Cell::new(0), Cell::new(0));
    kill_at_every_commit(
        || {
            let project = Project::with(steps(&["{id: fix, agent: {model: m, prompt: Mend it., tools: [files.*]}}"]));
            project.write("site/list.md", "END").add_model("chat", &server, "");
            let program = repository("outside/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
            let entry =
                json!({"command": repository("target/outside/env/bin/node"), "args": [program, project.path("site")]});
            project
                .write("servers.json", json!({"mcpServers": {"files": entry}}).to_string())
                .type_in("tools import servers.json")
                .exits(0);
            project
        },
        |project, id| {
            let run = project.ended(id);
            let count = if run["status"] == "STATUS_COMPLETED" { &completed } else { &unknown };
            count.set(count.get() + 1);
            assert!(run["status"] == "STATUS_COMPLETED" || run["error"]["kind"] == "UpstreamUnknown", "{run}");
            assert_eq!(written(project), "wanted\nEND", "{run}");
            // Only a turn whose answer was lost in the kill is asked for again.
            assert!(server.requests().len() - asked.replace(server.requests().len()) <= 4);
        },
        |project, run| {
            let Some(gate) = run["progress"]["pendingWaits"].get(0) else { return };
            let is_wanted = gate["prompt"].to_string().contains("wanted");
            let marker = project.path(if is_wanted { "approved" } else { "rejected" });
            assert!(marker.exists() || !is_wanted || written(project) == "END");
            let payload = json!({"approved": is_wanted}).to_string();
            let (id, address) = (run["workflowId"].as_str().unwrap(), gate["address"].as_str().unwrap());
            fs::write(marker, "").unwrap();
            // It is refused if it has been sent before.
            project.flow(&["signal", id, "approve_tool", "--gate", address, "--data", &payload]);
        },
    );
    assert!(completed.get() >= 7 && unknown.get() >= 1, "{completed:?} {unknown:?}");
}
