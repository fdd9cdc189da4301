//! Audit lines, logs, metrics and traces.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use flowstate_testkit::issuer::Issuer;
use serde_json::{Value, json};

use super::GATED;
use crate::support::{Project, Server, assert_mentions, fetch, flowfile};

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
    server.call(&token, "Run", json!({"source": GATED}));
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
    ];
    assert_mentions(&metrics, &expected);
    assert!(!metrics.contains("chosen"), "{metrics}");
}

/// A server on loopback that answers 200, and passes on the head and the body of each request.
fn recorder() -> (String, mpsc::Receiver<(String, Vec<u8>)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (sender, requests) = mpsc::channel();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(stream);
            let head = Vec::from_iter((&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
            let head = head.join("\n").to_lowercase();
            let mut body = vec![0; header(&head, "content-length").map_or(0, |length| length.parse().unwrap())];
            reader.read_exact(&mut body).unwrap();
            sender.send((head, body)).unwrap();
            reader.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").unwrap();
        }
    });
    (url, requests)
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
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
