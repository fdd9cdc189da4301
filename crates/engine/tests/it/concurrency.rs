//! Work that overlaps: `for_each`, `parallel` and `async`.

use flowstate_cel::{Map, Timestamp};
use flowstate_engine::{Effect, ErrorKind, Event, MAX_IN_FLIGHT, Poll, Status, TraceKind};
use serde_json::json;

use crate::harness::{Sim, file, key, plan_of};

#[test]
fn for_each_keeps_its_width_and_reports_the_lowest_failure() {
    let mut sim =
        Sim::start("steps: [{id: a, for_each: {items: [0, 1, 2, 3], max_parallel: 2, steps: [{id: b, work: {}}]}}]");
    assert_eq!(sim.flying(), ["a[0]/b", "a[1]/b"]);
    sim.fail("a[1]/b", ErrorKind::InvalidInput);
    assert_eq!(sim.flying(), ["a[0]/b", "a[2]/b"]);
    sim.fail("a[0]/b", ErrorKind::PolicyDenied);
    let sim = sim.finish();
    assert_eq!(sim.started.len(), 4);
    assert_eq!(sim.message(), "step \"a\": iteration 0: step \"b\": task \"work\": no luck");
}

#[test]
fn tasks_past_the_limit_wait_their_turn() {
    let mut sim = Sim::start(
        "steps: [{id: a, for_each: {items: lists.range(300), max_parallel: 300, steps: [{id: b, work: {}}]}}]",
    );
    assert_eq!(sim.in_flight.len(), MAX_IN_FLIGHT as usize);
    sim.succeed("a[7]/b", json!({}));
    assert_eq!(sim.flying().last().unwrap(), "a[256]/b");
    assert_eq!(sim.finish().started.len(), 300);
}

#[test]
fn a_failed_parallel_shows_none_of_its_branches() {
    let mut sim = Sim::start(
        "steps:
          - id: a
            continue_on_error: true
            parallel: [{steps: [{id: left, work: {}}]}, {steps: [{id: right, work: {}}]}]",
    );
    sim.fail("a#0/left", ErrorKind::InvalidInput);
    assert_eq!((sim.flying(), sim.told_to_stop.len()), (vec!["a#1/right".to_owned()], 0));
    assert_eq!(sim.finish().steps(), json!({"a": {"error": "task \"work\" failed (InvalidInput): no luck"}}));
}

#[test]
fn an_async_step_is_joined_where_it_is_mentioned() {
    let mut sim = Sim::start(
        "steps:
          - {id: slow, async: true, work: {}, undo: {work: {key: '${size(steps)}'}}}
          - {id: free, work: {}}
          - {id: user, if: 'false', value: steps.slow.n}
          - {id: last, work: {}}",
    );
    assert_eq!(sim.flying(), ["slow", "free"]);
    sim.succeed("free", json!({}));
    assert_eq!(sim.flying(), ["slow"], "a skipped step still joins what it mentions");
    sim.succeed("slow", json!({"n": 1}));
    sim.fail("last", ErrorKind::InvalidInput);
    assert_eq!(key(&sim.in_flight[0]), 1, "its undo sees the steps of its launch, and itself");
}

#[test]
fn a_failing_list_awaits_its_async_steps_and_undoes_them() {
    let mut sim = Sim::start("steps: [{id: slow, async: true, work: {}, undo: {work: {}}}, {id: bad, value: 1 / 0}]");
    assert_eq!(sim.run.status(), Status::Running);
    sim.succeed("slow", json!({}));
    let sim = sim.finish();
    assert_eq!(sim.started, ["slow", "slow@undo"]);
    assert_eq!(sim.steps().get("slow"), None);
}

#[test]
fn async_failures_surface_in_launch_order() {
    let mut sim =
        Sim::start("steps: [{id: a, async: true, work: {}}, {id: b, async: true, work: {}}, {id: c, value: 1}]");
    sim.fail("b", ErrorKind::InvalidInput);
    sim.fail("a", ErrorKind::InvalidInput);
    assert_eq!(sim.message(), "step \"a\": task \"work\": no luck");
    assert_eq!(sim.steps()["c"], json!({"value": 1}));
}

#[test]
fn steps_that_share_an_id_have_addresses_of_their_own() {
    let sim = Sim::start(
        "steps: [{id: a, loop: {until: 'true', steps: [{id: b, async: true, work: {}}, {id: b, async: true, work: {}}]}}]",
    );
    assert_eq!(sim.flying(), ["a[0]/b", "a[0]/b~2"]);
    assert_eq!(sim.finish().run.status(), Status::Completed);
}

#[test]
fn answering_tasks_at_once_gives_written_order() {
    let body = "
steps:
  - {id: a, async: true, work: {}}
  - id: b
    parallel:
      - steps: [{id: c, work: {}}, {id: d, value: 1}]
      - steps: [{id: e, for_each: {items: [1, 2, 3], max_parallel: 2, steps: [{id: f, work: {}}, {id: g, work: {}}]}}]";
    let mut run = Sim::new(plan_of(&file("main", body), &[]), json!({})).run;
    let now = Timestamp::UNIX_EPOCH;
    run.trace();
    run.apply(now, Event::Started).unwrap();
    let mut entered = Vec::new();
    while !run.has_ended() {
        match run.poll() {
            Poll::Trace(trace) if trace.kind == TraceKind::Entering => {
                assert_eq!(run.backtrace(&trace.address).last().unwrap().step, trace.step);
                entered.push(trace.address.to_string());
            }
            Poll::Effect(Effect::StartTask(task)) => {
                let finished = Event::TaskFinished {
                    address: task.address,
                    attempt: 1,
                    took: Default::default(),
                    result: Ok(Map::default()),
                };
                run.apply(now, finished).unwrap();
            }
            _ => {}
        }
    }
    let expected = "a b b#0/c b#0/d b#1/e b#1/e[0]/f b#1/e[0]/g b#1/e[1]/f b#1/e[1]/g b#1/e[2]/f b#1/e[2]/g";
    assert_eq!(entered.join(" "), expected);
}
