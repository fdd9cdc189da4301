//! Batches, quorums, and gates that declare their payload.

use flowstate_engine::{Delivery, Disclosure, Event, Identity, Run, Sender, Status};
use serde_json::{Value, json};

use crate::harness::{Sim, map, signal};

const VOTE: &str = "steps:
  - {id: vote, wait_for_signals: {name: go, timeout: 1h, quorum: {approve: 2, exclude: [author]}}}";
const READ: &str = "\n  - {id: seen, value: '${[steps.vote.decision, size(steps.vote.approvals), steps.vote.count]}'}";

/// Sends a signal, and puts the run through a snapshot.
fn send(sim: &mut Sim, subject: &str, payload: Value) {
    sim.send(signal("go", payload, Identity { subject: subject.into(), ..Identity::local() })).unwrap();
    sim.run = Run::restore(sim.run.plan().clone(), &sim.run.snapshot()).unwrap();
}

fn voted(body: &str, ballots: &[(&str, bool)]) -> Sim {
    let mut sim = Sim::start(body);
    ballots.iter().for_each(|(subject, approved)| send(&mut sim, subject, json!({"approved": approved})));
    sim
}

#[test]
fn a_vote_counts_each_sender_once_and_never_one_who_is_excluded() {
    let mut sim = voted(&format!("{VOTE}{READ}"), &[("first", true), ("first", true), ("author", true)]);
    let gate = sim.run.pending_waits(Disclosure::Redacted).remove(0);
    assert_eq!((gate.approvals, gate.approvals_needed), (1, 2));
    send(&mut sim, "second", json!({"approved": true}));
    assert_eq!(sim.steps()["seen"]["value"], json!(["approved", 2, 4]));
}

#[test]
fn a_lost_vote_fails_the_run_unless_its_decision_is_read() {
    let vetoed = [("first", true), ("author", false)];
    for (ballots, decision, kind) in [(&vetoed[..], "vetoed", "Rejected"), (&vetoed[..1], "timed_out", "Unanswered")] {
        let read = voted(&format!("{VOTE}{READ}"), ballots).finish();
        assert_eq!(read.steps()["seen"]["value"], json!([decision, 1, ballots.len()]));
        let unread = voted(&format!("{VOTE}\n  - {{id: ship, work: {{}}}}"), ballots).finish();
        assert_eq!(
            (unread.run.verdict().unwrap().kind.as_ref().unwrap().to_string(), unread.started.len()),
            (kind.into(), 0)
        );
    }
}

#[test]
fn a_batch_takes_what_is_queued_up_to_its_bound_and_drops_a_redelivery() {
    let mut sim = Sim::start(
        "steps:
  - {id: busy, work: {}}
  - {id: a, wait_for_signals: {name: go, max_batch: 2, outputs: {n: '${deliveries.map(d, d.payload.n)}'}}}
  - {id: b, wait_for_signals: {name: go, outputs: {n: '${deliveries.map(d, d.payload.n)}'}}}",
    );
    for n in [1, 2, 1, 3] {
        let delivery = Delivery::new("go", map(json!({"n": n})), Sender::local(Identity::local()));
        let _repeat = sim.send(Event::Signal(Delivery { id: n.to_string(), ..delivery }));
    }
    let steps = sim.finish().steps();
    assert_eq!([&steps["a"]["n"], &steps["b"]["n"]], [&json!([1, 2]), &json!([3])]);
}

#[test]
fn an_answer_that_does_not_fit_is_refused_and_the_gate_stays_open() {
    let mut sim = Sim::start(
        "steps:
  - id: ask
    wait_for_signal:
      name: go
      prompt: How many?
      payload: {seats: {type: int, required: true, must: this > 0}, by: {type: duration, default: 1h}}",
    );
    for (payload, words) in
        [(json!({"seats": 0}), "this > 0"), (json!({}), "seats"), (json!({"seats": 1, "seat": 1}), "no field")]
    {
        let refusal = sim.send(signal("go", payload, Identity::local())).unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
    send(&mut sim, "first", json!({"seats": 2.0, "approved": true}));
    assert_eq!(sim.run.status(), Status::Completed);
    assert_eq!(sim.steps()["ask"]["payload"], json!({"seats": 2, "by": "3600s", "approved": true}));
}

#[test]
fn a_prompt_has_room_for_16_kib_and_says_when_it_is_cut() {
    let prompt = |bytes: usize| {
        let sim =
            Sim::start(&format!("steps: [{{id: a, wait_for_signal: {{name: go, prompt: {}}}}}]", "x".repeat(bytes)));
        sim.run.pending_waits(Disclosure::Redacted).remove(0).prompt
    };
    assert_eq!(prompt(16 << 10), "x".repeat(16 << 10));
    assert!(prompt(20_000).contains("[cut:"));
}
