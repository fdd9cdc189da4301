//! Kills real processes at seeded moments, while two share a store and call an endpoint that counts.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Agent, LOOPBACK_POLICY, Project, flowfile};

/// What a run calls, in the only order allowed. The PUTs are safe to repeat, and the POSTs are not.
const CALLS: [(&str, &str); 5] =
    [("POST", "reserve"), ("PUT", "label"), ("POST", "charge"), ("PUT", "unlabel"), ("POST", "release")];

fn saga(url: &str) -> String {
    let [reserve, label, charge, unlabel, release] =
        CALLS.map(|(method, name)| format!("http: {{method: {method}, url: '{url}/${{inputs.key}}/{name}'}}"));
    flowfile(&format!(
        "
inputs: {{key: {{type: int}}}}
steps:
  - {{id: reserve, {reserve}, undo: {{{release}}}}}
  - {{id: label, retry: {{attempts: 99, interval: 1ms, backoff: 1}}, {label}, undo: {{{unlabel}}}}}
  - {{id: gate, wait_for_signal: go}}
  - {{id: charge, {charge}}}
  - {{id: odd_keys_fail, value: 1 / (1 - inputs.key % 2)}}
"
    ))
}

/// For each key, the index in [`CALLS`] of each request, in the order of their arrival.
type Hits = Arc<Mutex<BTreeMap<u64, Vec<usize>>>>;

fn endpoint(mut rng: Rng) -> (String, Hits) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let hits = Hits::default();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let counted = hits.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            let head = Vec::from_iter(
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
            );
            let Some((key, name)) = head.first().and_then(|line| line.split(' ').nth(1)?[1..].split_once('/')) else {
                continue;
            };
            let call = CALLS.iter().position(|(_, known)| *known == name).unwrap();
            counted.lock().unwrap().entry(key.parse().unwrap()).or_default().push(call);
            let delay = Duration::from_millis(rng.u64(0..25));
            thread::spawn(move || {
                thread::sleep(delay);
                let _caller_was_killed = stream.write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
            });
        }
    });
    (url, hits)
}

fn id(key: u64) -> String {
    format!("flowstate-entity-_{key}")
}

/// The keys whose start and whose signal some process has acknowledged.
#[derive(Default)]
struct Acknowledged {
    runs: BTreeSet<u64>,
    signals: BTreeSet<u64>,
}

impl Acknowledged {
    fn note(&mut self, reply: &Value) {
        let (what, key) = reply["id"].as_str().unwrap().split_once(' ').unwrap();
        if reply["result"]["isError"] == false {
            if what == "run" { &mut self.runs } else { &mut self.signals }.insert(key.parse().unwrap());
        }
    }
}

/// Kills a process `kills` times, finishes every run, checks it, and says how many attempts were lost.
fn survive(kills: u64, seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let (url, hits) = endpoint(rng.fork());
    let project = Project::new();
    let source = saga(&url);
    project.write("egress.yaml", LOOPBACK_POLICY);
    let start = || Agent::connect(&mut project.command(&["mcp", "--egress-policy", "egress.yaml"]));
    let mut agents = vec![start(), start()];
    let mut acknowledged = Acknowledged::default();
    let mut keys = 0..;
    for _ in 0..kills {
        rng.shuffle(&mut agents);
        let unsignalled = Vec::from_iter(
            acknowledged.runs.iter().rev().filter(|key| !acknowledged.signals.contains(key)).take(4).copied(),
        );
        let runs = keys
            .by_ref()
            .take(3)
            .map(|key| ("run", key, json!({"source": source, "entityKey": key.to_string(), "inputs": {"key": key}})));
        let signals = unsignalled.into_iter().map(|key| ("signal", key, json!({"workflowId": id(key), "name": "go"})));
        let mut asked = [0, 0];
        for (what, key, arguments) in runs.chain(signals) {
            let which = rng.usize(0..2);
            let params = json!({"name": format!("flowstate_{what}"), "arguments": arguments});
            agents[which].send(
                &json!({"jsonrpc": "2.0", "id": format!("{what} {key}"), "method": "tools/call", "params": params})
                    .to_string(),
            );
            asked[which] += 1;
        }
        thread::sleep(Duration::from_micros(rng.u64(0..120_000)));
        agents.remove(1).kill().iter().for_each(|reply| acknowledged.note(reply));
        (0..asked[0]).for_each(|_| acknowledged.note(&agents[0].receive()));
        agents.push(start());
    }

    let agent = &mut agents[0];
    let mut lost = 0;
    for key in 0..keys.start {
        let context = format!("seed {seed}, run {key}");
        if agent.call("flowstate_get", json!({"workflowId": id(key)})).text.starts_with("not_found") {
            assert!(
                !acknowledged.runs.contains(&key) && !hits.lock().unwrap().contains_key(&key),
                "{context} was lost"
            );
            continue;
        }
        if !acknowledged.signals.contains(&key) {
            agent.call("flowstate_signal", json!({"workflowId": id(key), "name": "go"}));
        }
        let run = agent.call("flowstate_get", json!({"workflowId": id(key), "wait": 50, "waitForEnd": true})).json();
        let timeline = agent.call("flowstate_get_timeline", json!({"workflowId": id(key)})).json();
        let calls = hits.lock().unwrap().get(&key).cloned().unwrap_or_default();
        lost += check(&run, timeline["entries"].as_array().unwrap(), &calls, key, &context);
    }
    assert!(!acknowledged.runs.is_empty() && !acknowledged.signals.is_empty());
    lost
}

/// Holds what the endpoint saw of one run against what the store recorded, and says how many attempts were lost.
fn check(run: &Value, timeline: &[Value], calls: &[usize], key: u64, context: &str) -> usize {
    assert!(calls.is_sorted(), "{context}: calls out of order, or a recorded one again: {calls:?}");
    let addresses = ["reserve", "label", "charge", "label@undo", "reserve@undo"];
    let count = |address: &str, kind: &str| {
        timeline.iter().filter(|entry| entry["address"] == address && entry["kind"] == kind).count()
    };
    let mut all_lost = 0;
    for (index, ((method, _), address)) in CALLS.into_iter().zip(addresses).enumerate() {
        let sent = calls.iter().filter(|&&call| call == index).count();
        let completed = count(address, "KIND_STEP_COMPLETED");
        let lost = count(address, "KIND_STEP_FAILED");
        assert!(
            completed <= 1 && (completed..=completed + lost).contains(&sent),
            "{context}: {address} was sent {sent} times"
        );
        assert!(method == "PUT" || sent <= 1, "{context}: the POST of {address} was sent twice");
        all_lost += lost;
    }
    let was_in_doubt = count("reserve", "KIND_STEP_FAILED") + count("charge", "KIND_STEP_FAILED") > 0;
    let expected = match key % 2 {
        _ if was_in_doubt => json!(["STATUS_FAILED", "UpstreamUnknown"]),
        0 => json!(["STATUS_COMPLETED", null]),
        _ => json!(["STATUS_FAILED", "Expression"]),
    };
    assert_eq!(json!([run["status"], run["error"]["kind"]]), expected, "{context}: {run}");
    for step in ["reserve", "label"] {
        let is_owed = run["status"] == "STATUS_FAILED" && count(step, "KIND_STEP_COMPLETED") == 1;
        assert_eq!(
            count(&format!("{step}@undo"), "KIND_STEP_SCHEDULED"),
            usize::from(is_owed),
            "{context}: the undo of {step}"
        );
    }
    all_lost
}

#[test]
fn fifteen_kills_lose_and_repeat_nothing() {
    survive(15, 1);
}

#[test]
#[ignore = "takes half a minute"]
fn two_hundred_kills_lose_and_repeat_nothing() {
    let lost = survive(200, 2);
    println!("{lost} attempts were in flight at a kill");
    assert_ne!(lost, 0, "no kill interrupted a task, so the test showed little");
}
