//! Gates, the queue of signals, and who may send one.

use std::time::Duration;

use flowstate_engine::{Disclosure, Identity, Origin, Rejection, Run, Status};
use serde_json::json;

use crate::harness::{Sim, file, map, plan_of, signal};

fn person(subject: &str, team: &str) -> Identity {
    let claims = [("team".to_owned(), team.to_owned())].into();
    Identity { subject: subject.into(), issuer: "flowstate:local".into(), claims, ..Identity::default() }
}

#[test]
fn each_wait_takes_one_signal_oldest_first() {
    let mut sim = Sim::start(
        "steps:
          - {id: nap, sleep: 1m}
          - {id: a, wait_for_signal: {name: go, timeout: '${seconds(0)}', outputs: {n: '${payload.n}'}}}
          - {id: b, wait_for_signal: {name: go, outputs: {n: '${payload.n}'}}}
          - {id: c, wait_for_signal: {name: go, timeout: 1h}}",
    );
    for n in [1, 2] {
        sim.send(signal("go", json!({"n": n}), Identity::default())).unwrap();
    }
    sim.tick();
    assert_eq!(sim.tick(), Duration::from_hours(1));
    let steps = sim.steps();
    assert_eq!((&steps["a"], &steps["b"]), (&json!({"n": 1}), &json!({"n": 2})));
    let nobody = json!({"subject": "", "issuer": "", "namespace": "", "deployment": ""});
    let sender = json!({"identity": nobody, "accepted_at": "", "local": true});
    assert_eq!(steps["c"], json!({"timed_out": true, "payload": {}, "sender": sender}));
}

#[test]
fn an_open_gate_is_reported_and_its_timer_withdrawn() {
    let mut sim = Sim::start(
        "steps:
          - id: each
            for_each:
              items: lists.range(11)
              max_parallel: 11
              steps: [{id: ask, wait_for_signal: {name: go, timeout: 1h, prompt: 'Ship ${item}?'}}]",
    );
    for _ in 0..2 {
        sim.send(signal("go", json!({}), Identity::default())).unwrap();
    }
    let gates = sim.run.pending_waits(Disclosure::Redacted);
    let first = (gates[0].address.as_str(), gates[0].prompt.as_str(), gates[0].path.join("/"));
    assert_eq!((gates.len(), first), (9, ("each[2]/ask", "Ship 2?", "each".to_owned())));
    assert_eq!(sim.run.timers().count(), 9);
}

#[test]
fn the_policy_decides_who_may_send() {
    let body = "
inputs: {owner: {type: string, default: 'flowstate:local#owner'}}
signals:
  go: {allow: [{claims: {team: ops}}, {subject: '${inputs.owner}'}], distinct_from_starter: true}
steps: [{id: a, wait_for_signal: go}]";
    let cases = [
        (person("colleague", "ops"), true),
        (person("owner", "sales"), true),
        (person("colleague", "sales"), false),
        (person("local-user", "ops"), false),
        (Identity::default(), false),
    ];
    for (sender, admitted) in cases {
        let mut sim = Sim::start(body);
        let answer = sim.send(signal("go", json!({}), sender.clone()));
        assert_eq!(matches!(answer, Err(Rejection::Denied { .. })), !admitted, "{sender:?}");
        assert_eq!(sim.run.status() == Status::Completed, admitted, "{sender:?}");
    }

    let plan = plan_of(&file("main", body), &[]);
    let refusal = Run::new(plan, &map(json!({"owner": "nobody"})), Origin::local(Identity::local())).unwrap_err();
    assert!(refusal.0.contains("issuer#subject"), "{refusal}");
}

#[test]
fn a_signal_that_could_not_be_kept_is_refused() {
    let callee = ("inner", "steps: [{id: a, wait_for_signal: approved}]");
    let mut sim = Sim::start_with("steps: [{id: nap, sleep: 1h}, {id: b, call: inner.yaml}]", &[callee], json!({}));
    let unknown = sim.send(signal("aproved", json!({}), Identity::default())).unwrap_err();
    assert!(unknown.to_string().ends_with("did you mean \"approved\"?"), "{unknown}");

    let large = || signal("approved", json!({"text": "x".repeat(600_000)}), Identity::default());
    assert_eq!(sim.send(large()), Ok(()));
    assert!(matches!(sim.send(large()), Err(Rejection::TooMuch { .. })));
    let accepted = (0..2000).take_while(|_| sim.send(signal("approved", json!({}), Identity::default())).is_ok());
    assert_eq!(accepted.count(), 1023);
}
