//! Replaying a journal whose events now give other effects. A second workflow with the same steps stands for the upgrade.

use flowstate_engine::{Event, Journal, Replay, Run, Status};
use serde_json::json;

use crate::recorded_support::Real;

fn start(body: &str) -> Real {
    Real::of(body, "steps: [{id: inner, work: {}}]", &json!({}))
}

/// The run that `body` makes of the journal of `recorded`.
fn rebuilt(recorded: &Real, body: &str) -> Run {
    let mut replay = Replay::new(Journal { start: start(body).journal().start, ..recorded.journal() });
    replay.play().unwrap();
    assert!(replay.diverged_at().is_some());
    replay.into_run()
}

fn in_flight(run: &Run) -> Vec<String> {
    run.tasks_in_flight().map(|request| request.address.to_string()).collect()
}

#[test]
fn results_are_kept_when_the_inputs_of_their_tasks_differ() {
    let body = |key: &str| format!("steps: [{{id: a, work: {{key: '{key}'}}}}, {{id: b, work: {{}}}}]");
    let mut recorded = start(&body("${1}"));
    recorded.succeed("a", &json!({"n": 7}));
    let run = rebuilt(&recorded, &body("${2}"));
    assert_eq!(in_flight(&run), ["b"]);
    assert!(run.transcript().field("a").is_some());
}

#[test]
fn a_result_waits_until_the_run_comes_to_its_step() {
    let body = |width: u32| {
        format!(
            "steps: [{{id: each, for_each: {{items: [0, 1, 2, 3], max_parallel: {width}, steps: [{{id: a, work: {{}}}}]}}}}]"
        )
    };
    let mut recorded = start(&body(4));
    for index in [3, 1, 0] {
        recorded.succeed(&format!("each[{index}]/a"), &json!({}));
    }
    let mut run = rebuilt(&recorded, &body(1));
    assert_eq!(in_flight(&run), ["each[2]/a"]);

    let result = Ok(Default::default());
    let last = Event::TaskFinished { address: "each[2]/a".into(), attempt: 1, took: Default::default(), result };
    run.apply(run.now(), last).unwrap();
    flowstate_engine::Timers::default().drive(&mut run, |_, _| ());
    assert_eq!(run.status(), Status::Completed, "the last item's result was kept");
}

#[test]
fn a_timer_that_fired_has_fired_however_long_it_now_is() {
    let body = |length: &str| format!("steps: [{{id: nap, sleep: {length}}}, {{id: a, work: {{}}}}]");
    let mut recorded = start(&body("1s"));
    recorded.tick();
    assert_eq!(in_flight(&rebuilt(&recorded, &body("1h"))), ["a"]);
}

#[test]
fn a_run_that_now_yields_sooner_comes_to_the_task_that_was_in_flight() {
    let body = |size: u32| format!("steps: [{{id: v, value: 'size(lists.range({size}))'}}, {{id: a, work: {{}}}}]");
    assert_eq!(in_flight(&rebuilt(&start(&body(1)), &body(400_000))), ["a"]);
}

#[test]
fn a_run_that_began_to_compensate_goes_on_compensating() {
    let body = |value: &str| {
        format!(
            "steps: [{{id: a, work: {{}}, undo: {{work: {{}}}}}}, {{id: b, work: {{}}, undo: {{work: {{}}}}}}, {{id: v, value: {value}}}]"
        )
    };
    let mut recorded = start(&body("1 / 0"));
    for address in ["a", "b", "b@undo"] {
        recorded.succeed(address, &json!({}));
    }
    assert_eq!(in_flight(&rebuilt(&recorded, &body("1"))), ["a@undo"]);
}
