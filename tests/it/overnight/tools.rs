//! `flow tools`: MCP servers that appear with no restart, and signing in to one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::api::{Reply, Request};
use super::{Api, steps};
use crate::support::{Lines, Project, Ran, Running, Server, assert_mentions, eventually, repository};

fn result_of(method: &str) -> Value {
    match method {
        "initialize" => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "mock", "version": "1"}})
        }
        "tools/list" => json!({"tools": [{"name": "get", "inputSchema": {"type": "object"}}]}),
        _ => json!({"content": [{"type": "text", "text": "done"}]}),
    }
}

/// A project in whose folder the scripted server has the one tool `get`.
fn with_script() -> (Project, String) {
    let project = Project::new();
    for (file, method) in [("initialize", "initialize"), ("list", "tools/list"), ("get", "tools/call")] {
        project.write(&format!("{file}.json"), format!(r#""result":{}"#, result_of(method)));
    }
    project.write("discover.json", r#""error":{"code":-32601,"message":"unknown"}"#);
    (project, repository("tests/it/support/mcp-server.sh").display().to_string())
}

#[test]
fn a_new_servers_tools_appear_with_no_restart_and_a_run_waits_while_it_is_gone() {
    let (project, script) = with_script();
    let source = steps(&["{id: gate, wait_for_signal: {name: go}}", "{id: get, s.get: {}}"]);
    let mut agent = project.agent();
    let mut needs =
        || agent.must("validate", json!({"files": [{"name": "w.yaml", "source": source}]}))["needs"][0].clone();
    assert_eq!(needs()["command"], "flow tools add s -- COMMAND");
    project.type_in("tools add s -- no-such-program").refuses(&["not added"]);
    assert_mentions(
        &project.flow(&["tools", "add", "s", "--", "sh", &script]).exits(0).stdout,
        &["added s with 1 tool"],
    );
    while !needs().is_null() {}

    let id = project.write("w.yaml", &source).type_in("run w.yaml --detach").exits(0).stdout.trim().to_owned();
    project.type_in("tools remove s").exits(0);
    let _service = project.service();
    project.type_in(&format!("signal {id} go")).exits(0);
    assert_eq!(project.request_of(&id)["kind"], "tool");
    project.flow(&["tools", "add", "s", "--", "sh", &script]).exits(0);
    assert_eq!(project.ended(&id)["status"], "STATUS_COMPLETED");
}

#[test]
fn an_import_takes_each_usable_server_as_it_is_now_and_never_flow_itself() {
    let (project, script) = with_script();
    let servers = json!({"mcpServers": {
        "s": {"command": "sh", "args": ["${SCRIPT}"]},
        "flowstate": {"command": "/bin/flow", "args": ["mcp", "--db", "x"]},
        "broken": {},
    }});
    let ran = project
        .write("host.json", servers.to_string())
        .flow_with(("SCRIPT", &script), &["tools", "import", "host.json"])
        .exits(0);
    assert_eq!(ran.stdout, "added s for agent and terminal\n");
    assert_mentions(&ran.stderr, &["broken was left out"]);
    std::fs::remove_file(project.path("host.json")).unwrap();
    assert_mentions(&project.type_in("task run s.get").exits(0).stdout, &["done"]);
}

/// An MCP server that is its own OAuth server. Only the token of the current `generation` works.
fn guarded(request: &Request, generation: &AtomicU32) -> Reply {
    let origin = format!("http://{}", request.header("host"));
    let reply = |value: Value| (200, "Content-Type: application/json\r\n".into(), value.to_string());
    let token = format!("access-{}", generation.load(Ordering::SeqCst));
    let url = reqwest::Url::parse(&format!("{origin}{}", request.target)).unwrap();
    let query = |name| url.query_pairs().find(|(it, _)| it == name).unwrap().1.into_owned();
    match url.path() {
        path if path == "/resource" || path.starts_with("/.well-known/oauth-protected-resource") => {
            reply(json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}))
        }
        "/.well-known/oauth-authorization-server" => reply(json!({
            "issuer": origin,
            "authorization_endpoint": format!("{origin}/authorize"),
            "token_endpoint": format!("{origin}/token"),
            "registration_endpoint": format!("{origin}/register"),
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        })),
        "/register" => reply(
            json!({"client_id": "client", "redirect_uris": serde_json::from_str::<Value>(&request.body).unwrap()["redirect_uris"]}),
        ),
        "/authorize" => {
            (302, format!("Location: {}?code=code&state={}\r\n", query("redirect_uri"), query("state")), String::new())
        }
        "/token" => reply(
            json!({"access_token": token, "token_type": "Bearer", "refresh_token": "refresh", "expires_in": 3600}),
        ),
        "/mcp" if request.header("authorization") != format!("Bearer {token}") => {
            (401, format!("WWW-Authenticate: Bearer resource_metadata=\"{origin}/resource\"\r\n"), String::new())
        }
        "/mcp" if request.method == "POST" => {
            let message: Value = serde_json::from_str(&request.body).unwrap();
            match message["method"].as_str().unwrap() {
                _ if message["id"].is_null() => (202, String::new(), String::new()),
                "server/discover" => reply(
                    json!({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "unknown"}}),
                ),
                method => reply(json!({"jsonrpc": "2.0", "id": message["id"], "result": result_of(method)})),
            }
        }
        _ => (404, String::new(), String::new()),
    }
}

#[test]
fn a_server_that_asks_for_oauth_is_signed_in_to_once_and_its_token_is_renewed() {
    let (project, generation) = (Project::new(), Arc::new(AtomicU32::new(1)));
    let shared = generation.clone();
    let api = Api::answering(move |request| guarded(request, &shared));
    let mut adding = Running(project.command(&["tools", "add", "s", &api.url("/mcp")]).spawn().unwrap());
    let said = Lines::of(adding.0.stderr.take().unwrap());
    let address = said.until("/authorize").lines().last().unwrap().to_owned();
    assert_mentions(&address, &["code_challenge_method=S256", "resource="]);
    let browser = Server::client().tls_certs_only([]).build().unwrap();
    assert_mentions(&browser.get(address).send().unwrap().text().unwrap(), &["signed in"]);
    assert!(adding.0.wait().unwrap().success(), "{}", said.rest());

    project.write("w.yaml", steps(&["{id: get, s.get: {}}"])).type_in("run w.yaml").exits(0);
    generation.store(2, Ordering::SeqCst);
    project.type_in("run w.yaml").exits(0);
    let grants =
        Vec::from_iter(api.requests().into_iter().filter(|request| request.target == "/token").map(|it| it.body));
    assert!(
        grants.len() == 2 && grants[0].contains("code_verifier") && grants[1].contains("refresh_token"),
        "{grants:?}"
    );
    assert!(!String::from_utf8_lossy(&project.stored_bytes()).contains("access-"));

    project.type_in("tools remove s").exits(0);
    let files = || walkdir::WalkDir::new(project.path(".home")).into_iter().map(Result::unwrap);
    eventually(|| files().all(|file| !std::fs::read_to_string(file.path()).unwrap_or_default().contains("access-")));
}

#[test]
fn a_server_keeps_the_path_of_the_shell_that_added_it() {
    let project = super::agents::with_tools("{id: a, s.read: {path: a}}");
    let mut desktop_host = project.command(&["run", "local", "w.yaml"]);
    Ran::from(desktop_host.env("PATH", "/nowhere").output().unwrap()).exits(0);
}
