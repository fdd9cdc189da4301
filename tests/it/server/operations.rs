//! Audit lines, logs, metrics and traces.

use std::collections::BTreeSet;

use flowstate_testkit::issuer::Issuer;
use serde_json::{Value, json};

use super::GATED;
use crate::support::telemetry::{TWO_ATTEMPTS, assert_one_trace, header, recorder, scrape};
use crate::support::{Echo, Project, Running, Server, assert_mentions, eventually, fetch, flowfile};

fn authenticated(flags: &[&str]) -> (Server, Issuer, Project) {
    let project = Project::new();
    let issuer = Issuer::start();
    project.write("auth.yaml", issuer.policy());
    (Server::start(&project, &[&["--auth-policy", "auth.yaml"], flags].concat()), issuer, project)
}

#[test]
fn each_change_disclosure_and_refusal_is_audited_with_who_and_without_secrets() {
    let (server, issuer, _project) = authenticated(&["--verbose"]);
    let clerk = issuer.token("clerk", "red");
    let controller = issuer.token("controller", "red");
    let outsider = issuer.token("outsider", "blue");
    let start = |request: Value| server.call(&clerk, "Run", request)["workflowId"].take();
    let inputs = json!({"pin": {"literal": {"stringValue": "pin-two"}}});
    let first = start(json!({"source": GATED, "reason": "month end", "inputs": inputs, "wait": "50s"}));
    let second = start(json!({"source": GATED}));
    let third = start(json!({"source": GATED, "entityKey": "e"}));
    let calls = [
        (&controller, "Get", json!({"workflowId": first})),
        (&controller, "Get", json!({"workflowId": first, "revealSensitive": true, "include": ["inputs"]})),
        (&outsider, "Signal", json!({"workflowId": first, "name": "go"})),
        (&controller, "Signal", json!({"workflowId": first, "name": "go", "gate": "gate"})),
        (&controller, "Cancel", json!({"workflowId": second})),
        (&controller, "Run", json!({"source": GATED, "entityKey": "e"})),
        (&controller, "Terminate", json!({"workflowId": third, "reason": "stuck"})),
        (&controller, "SignalWithStart", json!({"source": GATED, "entityKey": "e", "name": "go"})),
        (&clerk, "CreateSchedule", json!({"source": GATED})),
        (&clerk, "PauseSchedule", json!({"name": "gated", "note": "holiday"})),
        (&clerk, "DeleteSchedule", json!({"name": "gated"})),
        (&clerk, "Run", json!({"source": GATED, "inputs": {"pin": "pin-two"}})),
        (&format!("{clerk}A"), "List", json!({})),
    ];
    for (token, method, request) in calls {
        server.call(token, method, request);
    }
    server.rpc(&controller, "List", &json!({})).header("content-encoding", "gzip").send().unwrap();
    let log = server.stop();
    assert!(!log.contains("pin-two") && !clerk.split('.').any(|part| log.contains(part)), "{log}");

    let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let audited = Vec::from_iter(lines.filter(|line| line["target"] == "audit"));
    let expected = [
        ("start", "clerk", json!({"tenant": "red", "workflow": "gated", "workflow_id": first, "reason": "month end"})),
        ("start", "clerk", json!({"workflow_id": second})),
        ("start", "clerk", json!({"workflow_id": third})),
        ("reveal", "controller", json!({"workflow_id": first, "method": "Get"})),
        (
            "refusal",
            "outsider",
            json!({"tenant": "blue", "workflow_id": first, "method": "Signal", "reason": "not_found"}),
        ),
        ("signal", "controller", json!({"workflow_id": first, "signal": "go", "gate": "gate"})),
        ("cancel", "controller", json!({"workflow_id": second})),
        ("join", "controller", json!({"workflow_id": third})),
        ("terminate", "controller", json!({"workflow_id": third, "reason": "stuck"})),
        ("start", "controller", json!({"workflow_id": third})),
        ("signal", "controller", json!({"workflow_id": third, "signal": "go"})),
        ("create_schedule", "clerk", json!({"schedule": "gated"})),
        ("pause_schedule", "clerk", json!({"schedule": "gated", "reason": "holiday"})),
        ("delete_schedule", "clerk", json!({"schedule": "gated"})),
        ("refusal", "clerk", json!({"method": "Run", "reason": "invalid_argument"})),
        ("refusal", "", json!({"reason": "unauthenticated", "path": "/flowstate.v1.WorkflowService/List"})),
        ("refusal", "controller", json!({"reason": "framing"})),
    ];
    assert_eq!(audited.len(), expected.len(), "{log}");
    for (line, (action, subject, fields)) in audited.iter().zip(expected) {
        let principal = json!((!subject.is_empty()).then(|| format!("{}#{subject}", issuer.url)));
        assert_eq!((&line["action"], &line["principal"]), (&json!(action), &principal), "{line}");
        assert!(fields.as_object().unwrap().iter().all(|(name, value)| line[name] == *value), "{line} lacks {fields}");
    }
    assert_mentions(&audited[15].to_string(), &["\"peer\":\"127.0.0.1:", "signature"]);
}

#[test]
fn a_callers_text_cannot_forge_a_line_or_act_on_the_terminal() {
    let hostile = "a\nFORGED \u{1b}[2J\u{9b}\u{202e}\"";
    for format in ["text", "json"] {
        let (server, issuer, _project) = authenticated(&["--log-format", format]);
        let token = issuer.token(hostile, "red");
        let source = flowfile(
            "inputs: {text: {type: string}}\nsteps: [{id: say, log: {message: '${inputs.text}', fields: {text: '${inputs.text}'}}}]",
        );
        let inputs = json!({"text": {"literal": {"stringValue": hostile}}});
        server.call(&token, "Run", json!({"source": source, "inputs": inputs, "reason": hostile, "wait": "50s"}));
        server.call(&token, "Get", json!({"workflowId": hostile.repeat(10_000)}));
        let log = server.stop();
        assert_eq!(log.lines().filter(|line| line.contains("FORGED")).count(), 3, "{log}");
        assert!(log.is_ascii() && !log.contains('\u{1b}') && log.len() < 20_000, "{log}");
    }
}

#[test]
fn metrics_count_calls_under_labels_that_no_caller_chooses() {
    let (server, issuer, _project) = authenticated(&["--metrics-listen", "127.0.0.1:0"]);
    let url = server.logged("serving metrics")["url"].take();
    let token = issuer.token("chosen", "chosen");
    server.call(&token, "Run", json!({"source": GATED, "wait": "50s"}));
    for (token, method) in [(token.as_str(), "Get"), (&token, "Get"), (&token, "chosen"), ("chosen", "Get")] {
        server.call(token, method, json!({"workflowId": "chosen"}));
    }
    let metrics = server.http.get(url.as_str().unwrap()).send().unwrap().text().unwrap();
    let expected = [
        "flowstate_rpc_calls_total{method=\"Run\",code=\"ok\"} 1\n",
        "flowstate_rpc_calls_total{method=\"Get\",code=\"not_found\"} 2\n",
        "flowstate_rpc_duration_seconds_count{method=\"Get\"} 2\n",
        "flowstate_http_refusals_total{reason=\"path\"} 1\n",
        "flowstate_http_refusals_total{reason=\"unauthenticated\"} 1\n",
        "flowstate_audit_lines_total{action=\"start\"} 1\n",
        "flowstate_log_lines_dropped_total 0\n",
        "flowstate_runs_open 1\n",
        "flowstate_gates_open 1\n",
        "flowstate_runs_ended_total{status=\"failed\"} 0\n",
    ];
    assert_mentions(&metrics, &expected);
    assert!(!metrics.contains("chosen"), "{metrics}");
}

#[test]
fn traces_are_sent_only_when_asked_for_and_join_the_callers() {
    let trace = "0123456789abcdef0123456789abcdef";
    let parent = "fedcba9876543210";
    for is_on in [true, false] {
        let project = Project::new();
        let (collector, exports) = recorder();
        let (site, visits) = recorder();
        let variables = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", collector.as_str()),
            ("OTEL_EXPORTER_OTLP_HEADERS", "x-team=red"),
            ("OTEL_SERVICE_NAME", "orders-flow"),
            ("OTEL_SDK_DISABLED", if is_on { "false" } else { "true" }),
            ("FLOWSTATE_ALLOW_LOOPBACK_EGRESS", "true"),
            ("NO_PROXY", "127.0.0.1"),
        ];
        let server = Server::spawn(Server::command(&project, &["dev"]).envs(variables));
        let run = server.rpc("", "Run", &json!({"source": fetch(&site), "wait": "50s"}));
        let run: Value = run.header("traceparent", format!("00-{trace}-{parent}-01")).send().unwrap().json().unwrap();
        server.stop();

        let ((visit, _), (heads, bodies)): (_, (Vec<_>, Vec<_>)) =
            (visits.try_recv().unwrap(), exports.try_iter().unzip());
        assert_eq!((header(&visit, "traceparent").is_some(), !heads.is_empty()), (is_on, is_on));
        let Some(onward) = header(&visit, "traceparent") else { continue };
        assert_mentions(&heads[0], &["post /v1/traces ", "x-team: red", "application/x-protobuf"]);
        let spans = bodies.concat();
        let texts =
            ["orders-flow", "flowstate.v1.WorkflowService/Run", "flowstate.step", run["runId"].as_str().unwrap()];
        assert_mentions(&String::from_utf8_lossy(&spans), &texts);
        assert_mentions(&hex::encode(spans), &[trace, parent, &onward[3..35], &onward[36..52]]);
    }
}

#[test]
fn a_run_has_one_trace_across_two_servers_and_a_resume() {
    let project = Project::new();
    let (collector, exports) = recorder();
    let start = || {
        Server::spawn(Server::command(&project, &["--insecure-no-auth"]).env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector))
    };
    let first = start();
    let run = first.call("", "Run", json!({"source": TWO_ATTEMPTS, "wait": "50s"}));
    first.stop();
    let second = start();
    second.call("", "Signal", json!({"workflowId": run["workflowId"], "name": "go"}));
    second.call("", "Get", json!({"workflowId": run["workflowId"], "wait": "50s", "waitForEnd": true}));
    let mended = TWO_ATTEMPTS.replace("1 /", "1 +");
    second.call("", "ResumeRun", json!({"workflowId": run["workflowId"], "source": mended, "wait": "50s"}));
    second.stop();
    assert_one_trace(&exports, &["after", "before", "run traced"]);
}

#[test]
fn the_service_and_a_worker_count_the_runs_that_they_execute() {
    for command in [&["up", "--foreground", "--listen", "127.0.0.1:0"][..], &["worker"]] {
        let project = Project::with(TWO_ATTEMPTS);
        let process = project.command(&[command, &["--metrics-listen", "127.0.0.1:0"]].concat()).spawn();
        let mut process = crate::support::Running(process.unwrap());
        let log = crate::support::Lines::of(process.0.stderr.take().unwrap());
        let said = log.until("serving metrics");
        let id = project.flow(&["run", "w.yaml", "--detach", "-o", "json"]).exits(0).json()["workflowId"].take();
        eventually(|| scrape(&said).contains("flowstate_gates_open 1\n"));
        project.flow(&["signal", id.as_str().unwrap(), "go"]).exits(0);
        eventually(|| scrape(&said).contains("flowstate_runs_ended_total{status=\"failed\"} 1\n"));
        let counts = ["runs_open 0\n", "attempts_total{outcome=\"succeeded\"} 2\n", "queue_wait_seconds_count 2\n"];
        assert_mentions(&scrape(&said), &counts);
    }
}

#[test]
fn a_firing_that_nothing_executed_in_time_is_counted() {
    let project = Project::new();
    let source = flowfile("triggers: {schedule: {every: 1s, catchup_window: 1m}}\nsteps: [{id: a, value: 1}]");
    let first = Server::start(&project, &["--insecure-no-auth"]);
    assert_eq!(first.call("", "CreateSchedule", json!({"source": source}))["code"], Value::Null);
    first.stop();
    let store = rusqlite::Connection::open(project.store()).unwrap();
    store.execute("UPDATE schedules SET next_at = next_at - 120000000000, wake_at = 0", []).unwrap();
    let second = Server::start(&project, &["--insecure-no-auth", "--metrics-listen", "127.0.0.1:0"]);
    let said = second.log.until("serving metrics");
    eventually(|| !scrape(&said).contains("flowstate_firings_missed_total 0\n"));
    assert_mentions(&scrape(&said), &["flowstate_firings_missed_total ", "flowstate_firings_skipped_total "]);
}

#[test]
fn a_kill_loses_no_audit_line_even_if_the_log_was_not_being_read() {
    const RUNS: usize = 400;
    let project = Project::new();
    // Nothing reads this one's stderr, so its pipe fills and the later lines stay in the process.
    let mut first = crate::support::Running(Server::command(&project, &["--insecure-no-auth"]).spawn().unwrap());
    let url = crate::support::Lines::of(first.0.stdout.take().unwrap()).next().unwrap();
    let http = Server::client().tls_certs_only([]).build().unwrap();
    let start = |_| {
        let request = http.post(format!("{url}/flowstate.v1.WorkflowService/Run")).json(&json!({"source": GATED}));
        request.send().unwrap().json::<Value>().unwrap()["runId"].as_str().unwrap().to_owned()
    };
    let mut unaudited = BTreeSet::from_iter((0..RUNS).map(start));
    first.0.kill().unwrap();
    let mut strike = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap_or_default();
        unaudited.retain(|id| line["action"] != "start" || line["run_id"] != *id);
        unaudited.len()
    };
    let written = crate::support::Lines::of(first.0.stderr.take().unwrap()).rest();
    let lost = written.lines().map(&mut strike).min().unwrap();
    assert!(lost > 0, "the log had every line before the kill");
    let second = Server::start(&project, &["--insecure-no-auth"]);
    while strike(&second.log.next().unwrap()) > 0 {}
}

#[test]
fn firings_and_grants_are_audited_even_those_from_while_the_server_was_down() {
    let project = Project::new();
    let first = Server::start(&project, &["--insecure-no-auth"]);
    first.call("", "CreateSchedule", json!({"source": GATED}));
    let run = first.call("", "TriggerSchedule", json!({"name": "gated", "wait": "50s"}))["run"].take();
    let fired = first.logged(r#""action":"fire""#);
    assert_eq!((&fired["schedule"], &fired["run_id"]), (&json!("gated"), &run["runId"]));
    project.flow(&["allow", "api.example.com", "--profile", "agent"]).exits(0);
    assert_mentions(first.logged(r#""action":"grant""#)["detail"].as_str().unwrap(), &["api.example.com", "agent"]);
    first.stop();

    project.flow(&["revoke", "api.example.com", "--profile", "agent"]).exits(0);
    let echo = Echo::start();
    project.write("w.yaml", fetch(&format!("{}/200", echo.url)));
    let id =
        project.flow(&["run", "w.yaml", "--profile", "agent", "--detach", "-o", "json"]).exits(0).json()["workflowId"]
            .take();
    let _worker = Running(project.command(&["worker", "--profile", "agent"]).spawn().unwrap());
    let id_text = id.as_str().unwrap();
    eventually(|| project.flow(&["get", id_text, "-o", "json"]).stdout.contains("pendingPermissions"));
    project.flow(&["allow", "--run", id_text]).exits(0);
    let second = Server::start(&project, &["--insecure-no-auth"]);
    assert_eq!(second.logged(r#""action":"grant""#)["workflow_id"], id);
    assert_mentions(&second.logged(r#""action":"revoke""#).to_string(), &["api.example.com"]);
}
