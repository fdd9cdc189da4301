//! Compensation, cancelling and terminating.

use std::time::Duration;

use flowstate_cel::Timestamp;
use flowstate_engine::{Effect, ErrorKind, Event, Poll, SideEffect, Status, TaskError};
use serde_json::json;

use crate::harness::{Sim, file, key, plan_of};

const SAGA: &str = "
steps:
  - {id: first, work: {}, undo: {work: {key: '${steps.first.n}'}}}
  - id: both
    parallel:
      - steps: [{id: left, work: {}, undo: {work: {}}}]
      - steps: [{id: right, work: {}, undo: {work: {}}}, {id: nap, sleep: 1h}]
  - {id: last, work: {}, undo: {work: {}}}";

fn saga_in_both_branches() -> Sim {
    let mut sim = Sim::start(SAGA);
    sim.succeed("first", json!({"n": 7}));
    sim.succeed("both#1/right", json!({}));
    sim
}

#[test]
fn compensation_goes_in_reverse_written_order_and_past_failures() {
    let mut sim = saga_in_both_branches();
    sim.succeed("both#0/left", json!({}));
    sim.tick();
    sim.fail("last", ErrorKind::InvalidInput);
    sim.succeed("both#1/right@undo", json!({}));
    sim.fail("both#0/left@undo", ErrorKind::PolicyDenied);
    assert_eq!((key(&sim.in_flight[0]), sim.in_flight[0].is_undo), (json!(7), true));
    sim.send(Event::Cancel).unwrap();
    let sim = sim.finish();
    assert_eq!(
        sim.message(),
        "step \"last\": task \"work\": no luck; compensation ran in reverse order: undid \"right\", \
         could not undo \"left\": task \"work\" failed (PolicyDenied): no luck, undid \"first\""
    );
    assert_eq!((sim.run.status(), &sim.run.verdict().unwrap().kind), (Status::Failed, &Some(ErrorKind::InvalidInput)));
}

#[test]
fn cancel_waits_for_tasks_and_undoes_one_that_succeeded_anyway() {
    let mut sim = saga_in_both_branches();
    sim.send(Event::Cancel).unwrap();
    assert_eq!((sim.told_to_stop.as_slice(), sim.timers.next_due()), (&["both#0/left".to_owned()][..], None));
    assert_eq!(sim.flying(), ["both#0/left"]);
    let sim = sim.finish();
    assert_eq!(
        (sim.run.status(), sim.message()),
        (
            Status::Canceled,
            "STATUS_CANCELED; compensation ran in reverse order: undid \"right\", undid \"left\", undid \"first\""
        )
    );
    assert_eq!(sim.steps(), json!({"first": {"n": 7}, "left": {}, "right": {}}));
}

#[test]
fn cancel_is_neither_tolerated_nor_retried() {
    let mut sim = Sim::start("steps: [{id: a, continue_on_error: true, work: {}}, {id: b, work: {}}]");
    sim.send(Event::Cancel).unwrap();
    sim.fail("a", ErrorKind::Upstream);
    assert_eq!((sim.run.status(), sim.started.len(), sim.timers.next_due()), (Status::Canceled, 1, None));
}

#[test]
fn a_cancelled_run_compensates_for_two_minutes() {
    let mut sim = saga_in_both_branches();
    sim.send(Event::Cancel).unwrap();
    sim.succeed("both#0/left", json!({}));
    sim.spend(Duration::from_secs(90));
    // Downtime before the result is applied is not the attempt's.
    sim.pass(Duration::from_hours(5));
    sim.succeed("both#1/right@undo", json!({}));
    assert_eq!(sim.in_flight[0].timeout, Duration::from_secs(30));
    sim.spend(Duration::from_secs(30));
    sim.fail("both#0/left@undo", ErrorKind::Upstream);
    let unreached =
        "could not undo \"first\": not attempted: the compensation budget for a cancelled run was already spent";
    assert!(sim.message().ends_with(unreached), "{}", sim.message());
}

#[test]
fn terminate_ends_a_run_at_once() {
    let mut sim = saga_in_both_branches();
    sim.send(Event::Terminate("wrong order".into())).unwrap();
    assert_eq!((sim.run.status(), sim.message()), (Status::Terminated, "STATUS_TERMINATED: wrong order"));
    assert_eq!((sim.told_to_stop.len(), sim.started.len(), sim.timers.next_due()), (1, 3, None));
}

#[test]
fn the_musts_of_calls_count_as_work_and_make_a_run_yield() {
    let callee =
        "inputs: {n: {type: int, default: 1, must: size(lists.range(400000)) > 0}}\nsteps: [{id: a, value: 1}]";
    let first_poll = |calls: u32| {
        let body =
            format!("steps: [{{id: a, for_each: {{items: lists.range({calls}), steps: [{{id: b, call: c.yaml}}]}}}}]");
        let mut run = Sim::new(plan_of(&file("main", &body), &[("c.yaml".into(), file("c", callee))]), json!({})).run;
        run.apply(Timestamp::UNIX_EPOCH, Event::Started).unwrap();
        run.poll()
    };
    assert_eq!(first_poll(0), Poll::Effect(Effect::Finished));
    assert_eq!(first_poll(3), Poll::Yield);
}

#[test]
fn the_outcome_of_a_cancelled_run_names_each_write_that_was_cut_short() {
    let mut sim =
        Sim::start("steps: [{id: e, for_each: {items: [0, 1, 2], max_parallel: 3, steps: [{id: a, work: {}}]}}]");
    sim.send(Event::Cancel).unwrap();
    for (index, side_effect) in
        [SideEffect::NotApplied, SideEffect::Unknown, SideEffect::Applied].into_iter().enumerate()
    {
        let error = TaskError::new(ErrorKind::Upstream, "cancelled").with_side_effect(side_effect);
        sim.answer(&format!("e[{index}]/a"), Err(error));
    }
    assert_eq!(
        sim.message(),
        "STATUS_CANCELED; step \"e[1]/a\" was cut short, and whether it took effect is unknown; \
         step \"e[2]/a\" was cut short, after it had taken effect"
    );
}

#[test]
fn a_run_with_no_task_yields_and_can_be_timed_out() {
    let body = "
steps:
  - id: a
    loop: {until: 'false', max_iterations: 100000, steps: [{id: b, for_each: {items: lists.range(1000), steps: [{id: c, value: 1}]}}]}";
    let mut run = Sim::new(plan_of(&file("main", body), &[]), json!({})).run;
    let now = Timestamp::UNIX_EPOCH;
    run.apply(now, Event::Started).unwrap();
    assert_eq!((run.poll(), run.poll()), (Poll::Yield, Poll::Yield));
    run.apply(now, Event::TimeOut(Duration::from_secs(90))).unwrap();
    assert_eq!(
        (run.status(), run.verdict().unwrap().message.as_str()),
        (Status::TimedOut, "timed out: the run exceeded 1m30s")
    );
}

#[test]
fn a_run_that_outgrows_its_driver_fails_and_compensates() {
    let mut sim = Sim::start("steps: [{id: a, work: {}, undo: {work: {}}}, {id: b, sleep: 1h}]");
    sim.succeed("a", json!({}));
    sim.send(Event::decode(&Event::Outgrown("too large".into()).encode()).unwrap()).unwrap();
    let sim = sim.finish();
    assert_eq!(sim.message(), "too large; compensation ran in reverse order: undid \"a\"");
    let verdict = sim.run.verdict().unwrap();
    assert_eq!((verdict.status, &verdict.kind), (Status::Failed, &Some(flowstate_engine::ErrorKind::LimitExceeded)));
}
