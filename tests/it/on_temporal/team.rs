//! Several servers and workers: what they share, what they tell, and what survives their deaths.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use flowstate_testkit::temporal::DevServer;
use serde_json::{Value, json};

use super::{UNVERSIONED, Worker, ended, server, worker};
use crate::support::telemetry::{TWO_ATTEMPTS, assert_one_trace, recorder, scrape};
use crate::support::{Lines, Project, Running, Server, Web, assert_mentions, eventually, fetch, flowfile};

#[test]
#[ignore = "needs Temporal; .ci/run starts it"]
fn with_two_servers_and_three_workers_killed_in_turn_a_key_admits_one_run_and_state_loses_no_write() {
    const RUNS: usize = 30;
    const KEYS: usize = 3;
    const WRITES_PER_RUN: usize = 10;
    let temporal = DevServer::start(None);
    let project = Project::new();
    let web = Web::serving("");
    let visit = |id: &str| format!("{{id: {id}, http: {{url: '{}/${{inputs.key}}/${{inputs.n}}'}}}}", web.url);
    // Nothing but the concurrency key keeps the read and the write together.
    let keyed = flowfile(&format!(
        "inputs: {{key: {{type: string}}, n: {{type: int}}}}
concurrency: {{key: '${{inputs.key}}', on_conflict: queue}}
steps:
  - {}
  - {{id: seen, state: {{get: '${{inputs.key}}', default: 0}}}}
  - {{id: keep, state: {{set: '${{inputs.key}}', value: '${{steps.seen.value + 1}}'}}}}
  - {}
outputs: {{count: {{value: steps.keep.value}}}}",
        visit("enter"),
        visit("leave")
    ));
    // These race for one key of `state`, so a write that is lost or repeated shows in the versions.
    let racing = flowfile(&format!(
        "steps: [{{id: each, for_each: {{items: lists.range({WRITES_PER_RUN}), steps: [{{id: put, state: {{set: shared, value: 1}}}}]}}}}]
outputs: {{versions: {{value: 'steps.each.results.map(r, r.put.version)'}}}}"
    ));
    let mut servers = [(); 2].map(|()| server(&project, &temporal));
    let mut workers = [(); 3].map(|()| Worker::spawn(&mut worker(&project, &temporal, &[])));
    let start = |url: &str, request: &Value| {
        let http = Server::client().tls_certs_only([]).build().unwrap();
        let answer = http.post(format!("{url}/flowstate.v1.WorkflowService/Run")).json(request).send().ok()?;
        Some(answer.json::<Value>().ok()?["workflowId"].take()).filter(Value::is_string)
    };
    let mut ids = Vec::new();
    for n in 0..RUNS {
        let inputs =
            json!({"key": {"literal": {"stringValue": format!("k{}", n % KEYS)}}, "n": {"literal": {"int64Value": n}}});
        let request = json!({"source": keyed, "inputs": inputs, "requestId": format!("keyed-{n}")});
        let url = servers[n % 2].url.clone();
        let answer = thread::scope(|scope| {
            let starting = scope.spawn(|| start(&url, &request));
            // A server dies somewhere in the middle of this request, and a worker in the middle of the earlier runs.
            thread::sleep(Duration::from_millis(10 + 2 * n as u64));
            match n % 6 {
                2 | 5 if n < 24 => {
                    servers[n % 2].process.0.kill().unwrap();
                    servers[n % 2] = server(&project, &temporal);
                }
                4 => {
                    workers[n / 6 % 3].process.0.kill().unwrap();
                    workers[n / 6 % 3] = Worker::spawn(&mut worker(&project, &temporal, &[]));
                }
                _ => {}
            }
            starting.join().unwrap()
        });
        let other = &servers[(n + 1) % 2].url;
        let keyed_id = answer.or_else(|| start(other, &request)).unwrap();
        ids.push((keyed_id, start(other, &json!({"source": racing})).unwrap()));
    }

    let mut counts = BTreeMap::<_, Vec<_>>::new();
    let mut versions = Vec::new();
    let output = |id: &Value, name: &str| {
        let run = flowstate_api::json::run_document(&flowstate_api::json::from_json(&ended(&servers[0], id)).unwrap());
        assert_eq!(run["status"], "STATUS_COMPLETED", "{run}");
        run["runOutputs"][name].clone()
    };
    for (n, (keyed, racing)) in ids.iter().enumerate() {
        counts.entry(n % KEYS).or_default().push(output(keyed, "count").as_u64().unwrap());
        versions.extend(output(racing, "versions").as_array().unwrap().iter().map(|it| it.as_u64().unwrap()));
    }
    versions.sort_unstable();
    assert_eq!(versions, Vec::from_iter(1..=(RUNS * WRITES_PER_RUN) as u64));
    for (key, mut counts) in counts {
        counts.sort_unstable();
        assert_eq!(counts, Vec::from_iter(1..=(RUNS / KEYS) as u64));
        let mut visits = web.connections();
        visits.retain(|line| line.contains(&format!("/k{key}/")));
        visits.dedup();
        assert_eq!(visits.len(), RUNS / KEYS, "a run came between the visits of another: {visits:?}");
    }
}

#[test]
#[ignore = "needs Temporal; .ci/run starts it"]
fn of_two_servers_one_sends_a_gates_notification_and_its_link_answers_the_gate() {
    let temporal = DevServer::start(None);
    let project = Project::new();
    let (receiver, messages) = recorder();
    project.flow(&["notify", "add", "webhook", &receiver, "--on", "gate.opened,run.completed"]).exits(0);
    let servers = [(); 2].map(|()| server(&project, &temporal));
    temporal.insist(&["workflow", "describe", "--workflow-id", "flowstate-record/outbox"]);
    let _worker = Worker::spawn(&mut worker(&project, &temporal, &[]));
    let source = flowfile("steps: [{id: ask, wait_for_signal: {name: go, prompt: Ship it?}}]");
    let id = servers[0].call("", "Run", json!({"source": source}))["workflowId"].take();
    let next = || serde_json::from_slice::<Value>(&messages.recv_timeout(Duration::from_mins(1)).unwrap().1).unwrap();

    let asked = next();
    let event = &asked["data"]["events"][0];
    assert_eq!((&asked["type"], &event["text"]), (&json!("gate.opened"), &json!("Ship it?")));
    let (_, link) = event["url"].as_str().unwrap().split_once('#').unwrap();
    let approved = json!({"namedValues": {"approved": {"literal": {"boolValue": true}}}});
    let answer = servers[1].http.post(format!("{}/gate/api/flowstate.v1.GateService/AnswerGate", servers[1].url));
    let answer = answer.json(&json!({"link": link, "payload": approved})).send().unwrap();
    assert_eq!(answer.status(), 200, "{:?}", answer.text());
    assert_eq!(ended(&servers[0], &id)["status"], "STATUS_COMPLETED");
    assert_eq!(next()["type"], "run.completed");
}

#[test]
#[ignore = "needs Temporal; .ci/run starts it"]
fn a_worker_follows_its_configuration_and_a_run_that_it_denied_is_resumed() {
    let temporal = DevServer::start(None);
    let project = Project::new();
    let web = Web::serving("");
    let worker = Worker::spawn(&mut project.command(&["worker", "--temporal-address", &temporal.address, UNVERSIONED]));
    let server = server(&project, &temporal);
    let id = server.call("", "Run", json!({"source": fetch(&web.url)}))["workflowId"].take();
    assert_eq!(ended(&server, &id)["error"]["kind"], "PolicyDenied");
    project.flow(&["allow", web.url.trim_start_matches("http://"), "--profile", "server"]).exits(0);
    worker.stderr.until("the permissions were edited");
    project.flow(&["resume", id.as_str().unwrap(), "--address", &server.url]).exits(0);
    assert_eq!(web.connections().len(), 1);
}

#[test]
#[ignore = "needs Temporal; .ci/run starts it"]
fn a_firing_is_audited_counted_and_traced_across_two_workers() {
    let temporal = DevServer::start(None);
    let project = Project::new();
    let (collector, exports) = recorder();
    let metrics = ["--metrics-listen", "127.0.0.1:0"];
    let traced_worker = || {
        let process = worker(&project, &temporal, &metrics).env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector).spawn();
        let mut process = Running(process.unwrap());
        let stderr = Lines::of(process.0.stderr.take().unwrap());
        (stderr.until("serving metrics"), Worker { process, stderr })
    };
    let server = Server::start(
        &project,
        &[&["--insecure-no-auth", "--temporal-address", &temporal.address], &metrics[..]].concat(),
    );
    let server_said = server.log.until("serving metrics");
    let (_, first) = traced_worker();
    let source = format!("{TWO_ATTEMPTS}\ntriggers: {{schedule: {{cron: '@yearly'}}}}");
    server.call("", "SaveWorkflow", json!({"source": source}));
    assert_eq!(server.logged(r#""action":"intent""#)["method"], "save_workflow");
    assert_eq!(server.logged(r#""action":"save_workflow""#)["workflow"], "traced");
    let run = server.call("", "TriggerSchedule", json!({"name": "traced", "wait": "50s"}))["run"].take();
    eventually(|| scrape(&server_said).contains("flowstate_gates_open 1\n"));
    assert_mentions(&first.stop(), &[r#"action="fire""#, run["runId"].as_str().unwrap()]);

    let (said, second) = traced_worker();
    server.call("", "Signal", json!({"workflowId": run["workflowId"], "name": "go"}));
    ended(&server, &run["workflowId"]);
    assert_mentions(&scrape(&said), &["runs_ended_total{status=\"failed\"} 1\n", "queue_wait_seconds_count 1\n"]);
    second.stop();
    assert_one_trace(&exports, &["after", "before"]);
}
