//! The stored form of a run.

use flowstate_engine::{Input, Run, SecretRef, SnapshotError, TaskRequest};
use serde_json::json;

use crate::harness::Sim;

#[test]
fn a_shared_value_is_stored_once() {
    let body = "
inputs: {text: {type: string}}
steps:
  - {id: copy, value: inputs.text + ''}
  - {id: a, for_each: {items: lists.range(50), max_parallel: 50, steps: [{id: b, work: {key: '${[item, inputs.text]}'}}]}}";
    let sim = Sim::start_with(body, &[], json!({"text": "x".repeat(100_000)}));
    let size = sim.run.snapshot().len();
    assert!((100_000..110_000).contains(&size), "{size}");
}

#[test]
fn a_clone_does_not_move_with_its_original() {
    let sim = Sim::start("steps: [{id: a, work: {}}, {id: b, sleep: 1h}]");
    let (clone, before) = (sim.run.clone(), sim.run.snapshot());
    assert!(sim.finish().run.has_ended());
    assert_eq!(clone.snapshot(), before);
}

#[test]
fn a_snapshot_that_does_not_fit_is_refused() {
    let run = Sim::start("steps: [{id: a, sleep: 1h}]").run;
    let (plan, bytes) = (run.plan(), run.snapshot());
    let other = Sim::start("steps: [{id: b, sleep: 1h}]").run;
    assert_eq!(Run::restore(other.plan().clone(), &bytes).unwrap_err(), SnapshotError::OtherWorkflow);

    let mut newer = bytes.clone();
    newer[4] = 200;
    assert_eq!(Run::restore(plan.clone(), &newer).unwrap_err(), SnapshotError::Newer(200));

    for length in 0..bytes.len() {
        assert_eq!(Run::restore(plan.clone(), &bytes[..length]).unwrap_err(), SnapshotError::Damaged);
    }
}

#[test]
fn a_task_request_survives_as_bytes() {
    let mut sim = Sim::start(
        "vars: {want: 200}
steps:
  - id: a
    http:
      url: https://example.test/
      headers: {Authorization: '${secret(\"env:KEY\")}', Accept: text/plain}
      outputs: {ok: '${response.status_code == vars.want}'}",
    );
    let request = sim.take("a");
    let bytes = request.encode();
    assert_eq!(TaskRequest::decode(&bytes), Ok(request));
    assert_eq!(TaskRequest::decode(&bytes[..bytes.len() - 1]), Err(SnapshotError::Damaged));
}

#[test]
fn a_task_request_that_nests_without_end_is_refused() {
    let mut request = Sim::start("steps: [{id: a, work: {}}]").take("a");
    let innermost = Input::Secret(SecretRef { scheme: "env".into(), name: "KEY".into() });
    request.inputs.insert("key".into(), innermost);
    let bytes = request.encode();
    let at = bytes.windows(3).position(|window| window == b"key").unwrap() + 3;
    // A list of one item, and a map of one entry with an empty key.
    for level in [&[3, 1][..], &[4, 1, 0]] {
        let nested = |depth| [&bytes[..at], &level.repeat(depth), &bytes[at..]].concat();
        let decode = || [500, 1_000_000].map(|depth| TaskRequest::decode(&nested(depth)).map(drop));
        let outcomes = std::thread::scope(|scope| {
            let reader = std::thread::Builder::new().stack_size(flowstate_api::STACK_BYTES);
            reader.spawn_scoped(scope, decode).unwrap().join().unwrap()
        });
        assert_eq!(outcomes, [Ok(()), Err(SnapshotError::Damaged)]);
    }
}
