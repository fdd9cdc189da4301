//! What each server offers, and as whom its tools act.

use std::io::{BufRead, BufReader};

use reqwest::Method;
use serde_json::{Value, json};

use super::client::{Client, ERAS, Era, outcome, reply};
use super::{GATED, SERVE, SERVER, Site};
use crate::support::assert_mentions;

const CARD: &str = "ui://flowstate/approval-card";
const TESTS: &str = "tests: [{name: a, signals: [{name: go}], expect: {ran: [review]}}]";

fn short_name(tool: &Value) -> &str {
    tool["name"].as_str().unwrap().trim_start_matches("flowstate_")
}

/// Arguments for any tool, from its schema. They name the `run`, and the schedule and the entity `key`.
fn arguments(tool: &Value, run: &Value, key: &str) -> Value {
    let takes = |name: &str| tool["inputSchema"]["properties"].get(name).is_some();
    let file = json!({"name": "gated.yaml", "source": GATED});
    match short_name(tool) {
        "validate" => return json!({"files": [file]}),
        "compile" => return json!({"file": file}),
        "save_workflow" => return json!({"source": GATED}),
        "debug" if takes("workflowId") => return json!({"workflowId": run, "commands": ["continue"]}),
        _ if takes("tests") && takes("commands") => {
            return json!({"workflow": GATED, "tests": TESTS, "commands": ["continue"]});
        }
        _ if takes("tests") => return json!({"workflow": GATED, "tests": TESTS}),
        _ => {}
    }
    let name = if takes("payload") { "go" } else { key };
    let all = [("workflowId", run.clone()), ("entityKey", key.into()), ("source", GATED.into()), ("name", name.into())];
    all.into_iter().filter(|(name, _)| takes(name)).collect()
}

#[test]
fn mcp_serve_offers_only_what_answers_in_its_own_process() {
    let site = Site::start(SERVE, &[]);
    for era in ERAS {
        let client = site.client(era, "a", "red");
        let tools = client.list("tools");
        assert_eq!(
            Vec::from_iter(tools.iter().map(short_name)),
            ["validate", "compile", "get_catalog", "test", "debug", "docs"]
        );
        assert!(!json!(tools).to_string().contains("workflowId"));
        for tool in &tools {
            client.call(short_name(tool), arguments(tool, &Value::Null, "")).unwrap();
        }
        for absent in ["run", "run_local"] {
            assert_eq!(reply(client.begin(absent, json!({"source": GATED})))["error"]["code"], -32602);
        }
        let offered = json!([tools, client.list("resources")]).to_string();
        assert!(
            offered.contains("flowstate://docs/dsl") && !offered.contains(CARD) && !offered.contains("flowstate_run")
        );
    }
}

#[test]
fn the_server_offers_every_rpc_and_the_card_but_no_local_runs() {
    let site = Site::start(SERVER, &[]);
    let client = site.client(Era::Stateless, "a", "red");
    let tools = client.list("tools");
    assert_eq!(tools.len(), flowstate_mcp::Rpc::all().count() + ["test", "debug", "docs"].len());
    assert!(!json!([tools, client.list("resources")]).to_string().contains("run_local"));
    let card = reply(client.request("resources/read", json!({"uri": CARD})).send().unwrap());
    assert_eq!(card["result"]["contents"][0]["mimeType"], "text/html;profile=mcp-app");
}

#[test]
fn signals_from_terminal_leaves_agents_no_way_to_answer() {
    let site = Site::start(&["server", "--mcp"], &["--signals-from", "terminal"]);
    let client = site.client(Era::Sessions, "a", "red");
    assert!(!client.list("tools").iter().any(|tool| short_name(tool).starts_with("signal")));
    let refused = reply(client.begin("signal", json!({"workflowId": client.start(GATED), "name": "go"})));
    assert_eq!(refused["error"]["code"], -32602);
}

/// All that an owner can see of their run and their schedule.
fn holdings(owner: &Client, run: &Value, key: &str) -> [Value; 3] {
    let of_run = |tool| owner.call(tool, json!({"workflowId": run})).unwrap();
    [of_run("get"), of_run("get_timeline"), owner.call("describe_schedule", json!({"name": key})).unwrap()]
}

#[test]
fn no_tool_shows_or_changes_what_another_tenant_has() {
    let site = Site::start(SERVER, &[]);
    for era in ERAS {
        let red = site.client(era, "same-subject", "red");
        for (number, tool) in red.list("tools").iter().enumerate() {
            let name = short_name(tool);
            let key = format!("{era:?}-{number}-key").to_lowercase();
            let run = red.call("run", json!({"source": GATED, "entityKey": key, "wait": "50s"})).unwrap()["workflowId"]
                .take();
            red.call("save_workflow", json!({"source": GATED.replace("name: gated", &format!("name: {key}"))}))
                .unwrap();
            let before = holdings(&red, &run, &key);

            // In red's own session, where there is one: the tenant comes with each token.
            let blue = red.with_token(site.token("same-subject", &format!("blue-{key}"), |_| {}));
            let asked = arguments(tool, &run, &key);
            let answer = blue.call(name, asked.clone());
            if asked.get("workflowId").is_some() || asked.get("source").is_none() && asked.get("name").is_some() {
                let missing = blue.call(name, arguments(tool, &json!("missing"), "missing")).unwrap_err();
                assert!(missing.starts_with("not_found"), "{name}: {missing}");
                assert_eq!(
                    answer.unwrap_err().replace(run.as_str().unwrap(), "missing").replace(&key, "missing"),
                    missing
                );
            } else {
                let answer = answer.unwrap_or_else(|refusal| panic!("{name}: {refusal}"));
                assert!(!answer.to_string().contains(run.as_str().unwrap()), "{name}: {answer}");
                assert!(asked.get("source").is_some() || !answer.to_string().contains(&key), "{name}: {answer}");
            }
            assert_eq!(holdings(&red, &run, &key), before, "{name}");

            match red.call(name, asked) {
                Err(refusal) => {
                    let expected = [
                        ("create_schedule", "already_exists"),
                        ("delete_schedule", "failed_precondition"),
                        ("resume_run", "failed_precondition"),
                    ];
                    assert!(
                        expected.iter().any(|(tool, code)| name == *tool && refusal.starts_with(code)),
                        "{name}: {refusal}"
                    )
                }
                Ok(answer) => {
                    assert!(!name.starts_with("list") || answer.to_string().contains(&key), "{name}: {answer}")
                }
            }
        }
    }
}

#[test]
fn a_session_can_fetch_an_answer_whose_stream_was_lost() {
    let site = Site::start(SERVER, &[]);
    let client = site.client(Era::Sessions, "a", "red");
    let id = client.start(GATED);
    let waiting = client.begin("get", json!({"workflowId": id, "wait": "50s", "waitForEnd": true}));
    let last_event = BufReader::new(waiting).lines().find_map(|line| Some(line.ok()?.strip_prefix("id: ")?.to_owned()));
    client.call("signal", json!({"workflowId": id, "name": "go"})).unwrap();
    let resumed = client.bare(Method::GET).header("last-event-id", last_event.unwrap()).send().unwrap();
    assert_eq!(outcome(resumed).unwrap()["status"], "STATUS_COMPLETED");
}

#[test]
fn the_sender_of_an_answer_is_the_subject_of_its_token() {
    let policy = "signals: {go: {allow: [{claims: {role: approver}}], distinct_from_starter: true}}\nsteps:";
    let site = Site::start(SERVER, &[]);
    for era in ERAS {
        let with_role = |subject, role: &str| {
            Client::new(site.url(), site.token(subject, "red", |claims| claims["role"] = role.into()), era).open()
        };
        let author = with_role("author", "approver");
        let reviewer = with_role("reviewer", "approver");
        let id = author.start(&GATED.replacen("steps:", policy, 1));
        let answer = json!({"workflowId": id, "name": "go", "gate": "review"});
        // The reviewer's own session, after their token has lost the role.
        for refused in [author, reviewer.with_token(site.token("reviewer", "red", |_| {}))] {
            assert_mentions(&refused.call("signal", answer.clone()).unwrap_err(), &["permission_denied"]);
        }
        reviewer.call("signal", answer).unwrap();

        let run = reviewer.call("get", json!({"workflowId": id, "wait": "50s"})).unwrap();
        let sender = json!({"subject": "reviewer", "issuer": site.issuer.url, "namespace": "red", "deployment": ""});
        assert_eq!(run["runOutputs"], json!({"starter": "author", "sender": sender, "local": false}));
        let log = site.server.log.until(r#""action":"signal""#);
        assert_mentions(log.lines().last().unwrap(), &[&format!("{}#reviewer", site.issuer.url), id.as_str().unwrap()]);
        assert!(!log.contains(&reviewer.token));
    }
}

#[test]
fn null_arguments_are_no_arguments() {
    let site = Site::start(SERVER, &[]);
    for era in ERAS {
        assert_eq!(site.client(era, "clerk", "red").call("list", Value::Null).unwrap(), json!({}));
    }
}
