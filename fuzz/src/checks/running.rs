//! What holds of any workflow that was accepted, from its first event to the test that is exported from its run.

use std::sync::Arc;

use flowstate_api::pb::input_declaration::Type;
use flowstate_api::{json, pb};
use flowstate_backend::Cadence;
use flowstate_cel::{Map, Timestamp, Value};
use flowstate_engine::{Changes, Event, Plan, Poll, Review, Run, TaskRequest};
use flowstate_flowfile::Files;
use flowstate_rehearse::testing::{Export, SUBMITTED, Submitted, Suite};
use flowstate_tasks::{EgressPolicy, Tasks};

use crate::drive::{data, drive, launch};
use crate::samples;

/// How many steps of work an export may take before it is given up.
const EXPORT_PATIENCE: u32 = 2000;

/// Runs `workflow` under one of a few series of events.
pub(super) fn check(workflow: &pb::Workflow, plan: Arc<Plan>, seed: usize) {
    check_schedule(&workflow.triggers.schedule);
    let Some(start) = launch(plan, &required_inputs(workflow)) else { return };
    let mut last = Vec::new();
    let journal = drive(start, seed as u64 % 16, |run| last = check_state(run));
    for entry in &*journal.entries {
        assert_eq!(Event::decode(&entry.event).expect("an event decodes").encode(), entry.event);
    }
    let review = Review::of(journal, || false).expect("nothing cancels it").expect("its journal replays");
    assert!(review.end().snapshot() == last, "the replay ended in another state");
    check_export(&review, workflow);
    if let Ok(resumed) = review.resume(&Changes::default(), &Tasks::new(EgressPolicy::deny_all()), review.end().now()) {
        drive(resumed.run, 0, |run| drop(check_state(run)));
    }
}

/// Checks that the run can be stored, and is not stuck. Gives its snapshot.
fn check_state(run: &Run) -> Vec<u8> {
    let snapshot = run.snapshot();
    let mut restored = Run::restore(run.plan().clone(), &snapshot).expect("its snapshot is restored");
    assert!(restored.snapshot() == snapshot, "restoring changed the run");
    for request in run.tasks_in_flight().take(2).map(|request| request.encode()) {
        assert_eq!(TaskRequest::decode(&request).expect("a request decodes").encode(), request);
    }
    let is_waiting = run.has_tasks_in_flight()
        || run.timers().next().is_some()
        || run.plan().awaited_signals().any(|name| run.has_open_gate(name));
    assert!(run.has_ended() || is_waiting || restored.poll() == Poll::Yield, "nothing can move the run");
    snapshot
}

fn check_export(review: &Review, workflow: &pb::Workflow) {
    let patience = std::cell::Cell::new(EXPORT_PATIENCE);
    let is_spent = || patience.replace(patience.get().saturating_sub(1)) == 0;
    let export = Export { review, workflow, run_id: "run", workflow_path: "workflow.yaml" };
    if let Some(Ok(exported)) = export.write(is_spent) {
        let source = Submitted::new("", Files::default());
        if let Err(refused) = Suite::load(SUBMITTED, exported.text.as_bytes(), source, &samples::catalog()) {
            panic!("the exported test is refused: {refused}\n{}", exported.text);
        }
    }
}

fn check_schedule(trigger: &pb::ScheduleTrigger) {
    let Ok(cadence) = Cadence::new(trigger) else { return };
    let mut last = Timestamp::from_unix_nanos(1_800_000_000_000_000_000).expect("it is in 2027");
    for time in cadence.times_after(last).take(3) {
        assert!(last < time && time <= cadence.due("fuzz", time), "{time} follows {last}: {}", json::to_json(trigger));
        last = time;
    }
}

fn required_inputs(workflow: &pb::Workflow) -> Map {
    let value = |input: &pb::InputDeclaration| match input.r#type.as_known() {
        Some(Type::TYPE_INT) => Value::Int(2),
        Some(Type::TYPE_FLOAT) => Value::Double(1.5),
        Some(Type::TYPE_BOOL) => Value::Bool(true),
        Some(Type::TYPE_STRUCT) => data().into(),
        Some(Type::TYPE_LIST) => vec![Value::Int(1), "b".into()].into(),
        _ => input.values.first().map_or("https://id.test#clerk", String::as_str).into(),
    };
    let required = workflow.declared_inputs.iter().filter(|input| input.required);
    required.map(|input| (input.name.as_str(), value(input))).collect()
}
