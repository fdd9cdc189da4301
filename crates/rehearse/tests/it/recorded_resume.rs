//! What a resumed run keeps, does again, and refuses.

use std::time::Duration;

use flowstate_engine::{
    Changes, ErrorKind, Event, Reason, Review, SideEffect, SnapshotError, Status, TaskError, Unreplayable, Unresumable,
};
use serde_json::json;

use crate::recorded_support::{Real, map, refused, tasks};

fn start(body: &str) -> Real {
    Real::of(body, "steps: [{id: inner, work: {}}]", &json!({}))
}

fn terminate(real: &mut Real) {
    real.send(Event::Terminate(String::new()));
}

/// The steps that are tried again only if the caller confirms it.
fn doubts(real: &Real) -> Vec<String> {
    let blockers = real.review().resume(&Changes::default(), &tasks(), real.now).unwrap().blockers;
    assert!(blockers.iter().all(|blocker| blocker.reason == Reason::UnknownOutcome));
    blockers.into_iter().map(|blocker| blocker.address.to_string()).collect()
}

#[test]
fn failed_iterations_go_again_no_wider_than_written_and_later_results_are_kept() {
    let mut real =
        start("steps: [{id: each, for_each: {items: [0, 1, 2, 3, 4], max_parallel: 2, steps: [{id: a, work: {}}]}}]");
    for index in 0..5 {
        real.answer(&format!("each[{index}]/a"), if index == 3 { Ok(map(&json!({}))) } else { refused() });
    }
    let mut resumed = real.resume().unwrap();
    assert_eq!(resumed.flying(), ["each[0]/a", "each[1]/a"]);
    while let Some(address) = resumed.flying().first() {
        resumed.succeed(address, &json!({}));
    }
    assert_eq!(resumed.started, ["each[0]/a", "each[1]/a", "each[2]/a", "each[4]/a"]);
    assert_eq!(resumed.run.status(), Status::Completed);
}

#[test]
fn a_sleep_keeps_its_deadline_and_a_gate_gets_its_whole_timeout_again() {
    let mut real = start(
        "steps: [{id: both, parallel: [{steps: [{id: nap, sleep: 10h}]}, {steps: [{id: ask, wait_for_signal: {name: go, timeout: 1h}}]}]}]",
    );
    let wakes = real.run.timer(&"both#0/nap".into()).unwrap().due;
    terminate(&mut real);
    real.pass(Duration::from_hours(8));
    let resumed = real.resume().unwrap();
    let due = Vec::from_iter(resumed.run.timers().map(|timer| timer.due));
    assert_eq!(due, [wakes, real.now.saturating_add(Duration::from_hours(1))]);
    real.pass(Duration::from_hours(8));
    assert_eq!(real.resume().unwrap().run.timers().count(), 1, "the sleep is over");
}

#[test]
fn a_consumed_signal_stays_consumed_and_a_queued_one_stays_queued() {
    let mut real = start(
        "steps: [{id: a, wait_for_signal: go}, {id: pay, work: {}}, {id: b, wait_for_signal: go}, {id: c, wait_for_signal: go}]",
    );
    (1..=2).for_each(|n| real.signal("go", &json!({"n": n}), None));
    real.answer("pay", refused());
    let mut resumed = real.resume().unwrap();
    resumed.succeed("pay", &json!({}));
    let taken = Vec::from_iter(
        resumed.review().answers().iter().map(|(gate, taken)| (gate.to_string(), taken.payload.clone())),
    );
    assert_eq!(taken, [("a".into(), map(&json!({"n": 1}))), ("b".into(), map(&json!({"n": 2})))]);
    assert!(resumed.run.has_open_gate("go"));
}

#[test]
fn a_gate_that_failed_on_its_payload_asks_again() {
    let mut real = start("steps: [{id: ask, wait_for_signal: {name: go, outputs: {ok: '${payload.ok}'}}}]");
    real.signal("go", &json!({"typo": true}), None);
    assert_eq!(real.run.status(), Status::Failed);
    assert!(real.resume().unwrap().run.has_open_gate("go"));
}

#[test]
fn a_tolerated_failure_is_a_result_and_the_run_id_that_steps_saw_stays() {
    let mut real = start(
        "steps: [{id: try, call: sub.yaml, continue_on_error: true}, {id: pay, work: {}}]\noutputs: {id: {value: run.run_id}}",
    );
    real.answer("try(sub)/inner", Err(TaskError::new(ErrorKind::UpstreamUnknown, "cut off")));
    real.answer("pay", refused());
    assert_eq!(doubts(&real), [""; 0]);
    let mut resumed = real.resume().unwrap();
    resumed.succeed("pay", &json!({}));
    assert_eq!((resumed.started, resumed.run.outputs()), (vec!["pay".into()], Some(&map(&json!({"id": "first"})))));
}

#[test]
fn what_may_have_had_an_effect_is_in_doubt() {
    let body = "steps: [{id: each, for_each: {items: [0, 1, 2, 3], max_parallel: 4, steps: [{id: a, work: {}}]}}]";
    let mut real = start(body);
    real.answer("each[0]/a", Err(TaskError::new(ErrorKind::UpstreamUnknown, "cut off")));
    real.answer("each[1]/a", Err(TaskError::new(ErrorKind::LimitExceeded, "the answer is too large")));
    real.answer("each[2]/a", refused());
    terminate(&mut real);
    assert_eq!(doubts(&real), ["each[0]/a", "each[1]/a", "each[3]/a"]);

    let mut real = start(body);
    real.send(Event::Cancel);
    real.answer("each[0]/a", Err(TaskError::new(ErrorKind::UpstreamUnknown, "cancelled part way")));
    real.answer("each[1]/a", Err(TaskError::new(ErrorKind::Upstream, "cancelled")));
    real.succeed("each[2]/a", &json!({}));
    terminate(&mut real);
    assert_eq!(doubts(&real), ["each[0]/a", "each[3]/a"]);
    assert_eq!(real.resume().unwrap().flying(), ["each[0]/a", "each[1]/a", "each[3]/a"]);
}

#[test]
fn a_failure_is_in_doubt_by_its_side_effect_and_not_by_its_text() {
    for (side_effect, doubted) in [(SideEffect::NotApplied, 0), (SideEffect::Applied, 1), (SideEffect::Unknown, 1)] {
        let mut real = start("steps: [{id: a, http: {method: POST, url: 'https://example.com'}}]");
        let error = TaskError::new(ErrorKind::InvalidInput, "POST u returned status 201");
        real.answer("a", Err(error.with_side_effect(side_effect)));
        assert_eq!(doubts(&real).len(), doubted, "{side_effect:?}");
    }
}

#[test]
fn a_task_that_is_safe_to_repeat_is_in_doubt_only_if_it_says_so() {
    for (kind, doubted) in [(ErrorKind::LimitExceeded, 0), (ErrorKind::UpstreamUnknown, 1)] {
        let mut real = start("steps: [{id: a, http: {method: PUT, url: 'https://example.com'}}]");
        real.answer("a", Err(TaskError::new(kind, "cut off")));
        assert_eq!(doubts(&real).len(), doubted);
    }
}

#[test]
fn a_task_that_succeeded_on_a_later_attempt_is_not_in_doubt() {
    let mut real = start("steps: [{id: a, work: {}}, {id: b, work: {}}]");
    real.answer("a", Err(TaskError::new(ErrorKind::Upstream, "no answer").with_side_effect(SideEffect::Unknown)));
    real.tick();
    real.succeed("a", &json!({}));
    real.answer("b", refused());
    assert_eq!(doubts(&real), [""; 0]);
}

#[test]
fn an_undo_that_was_only_registered_is_still_owed_and_one_that_began_bars_a_resume() {
    let mut real = start("steps: [{id: book, work: {}, undo: {work: {}}}, {id: pay, work: {}}]");
    real.succeed("book", &json!({}));
    terminate(&mut real);
    let mut resumed = real.resume().unwrap();
    resumed.answer("pay", refused());
    assert_eq!(resumed.flying(), ["book@undo"]);
    terminate(&mut resumed);
    assert_eq!(resumed.resume().err(), Some(Unresumable::Compensated));
}

#[test]
fn other_runs_are_refused_with_the_reason() {
    let mut real = start("steps: [{id: a, work: {}}, {id: b, value: 10 / steps.a.n}]");
    assert_eq!(real.resume().err(), Some(Unresumable::Open));
    for (n, why) in [(0, Unresumable::Unmendable), (1, Unresumable::Completed)] {
        let mut real = real.clone();
        real.succeed("a", &json!({"n": n}));
        assert_eq!(real.resume().err(), Some(why));
    }
    real.send(Event::Cancel);
    real.answer("a", refused());
    assert_eq!(real.resume().err(), Some(Unresumable::Canceled));
}

#[test]
fn a_damaged_journal_is_refused_and_a_replay_can_be_cancelled() {
    let mut real = start("steps: [{id: a, work: {}}]");
    real.answer("a", refused());
    assert!(Review::of(real.journal(), || true).is_none());
    let mut journal = real.journal();
    std::sync::Arc::make_mut(&mut journal.entries)[1].event.clear();
    let fault = Review::of(journal, || false).unwrap().err();
    assert_eq!(fault, Some(Unreplayable::Unreadable(2, SnapshotError::Damaged)));
}

#[test]
fn what_was_known_to_be_sensitive_stays_withheld() {
    let steps = "steps:
  - {id: a, work: {}}
  - id: each
    for_each:
      items: [0, 1, 2]
      max_parallel: 2
      steps: [{id: b, if: item < 2, work: {}}, {id: c, if: item == 2, call: sub.yaml, with: {key: '${steps.a.key}'}}]";
    let mut real =
        Real::of(steps, "inputs: {key: {type: string, sensitive: true}}\nsteps: [{id: d, value: 1}]", &json!({}));
    real.succeed("a", &json!({"key": "hunter2"}));
    real.answer("each[0]/b", refused());
    real.answer("each[1]/b", refused());
    let resumed = real.resume().unwrap();
    assert_eq!(resumed.flying(), ["each[0]/b", "each[1]/b"]);
    assert_eq!(resumed.run.redactor().text("is hunter2"), "is [redacted: key]");
}
