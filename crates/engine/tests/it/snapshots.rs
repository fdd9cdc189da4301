//! The stored form of a run.

use flowstate_engine::{
    Delivery, Event, Identity, Input, Run, SecretRef, Sender, SideEffect, SnapshotError, TaskRequest, format1,
};
use serde_json::json;

use crate::harness::{Sim, map};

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
    let clone = sim.run.clone();
    let before = sim.run.snapshot();
    assert!(sim.finish().run.has_ended());
    assert_eq!(clone.snapshot(), before);
}

#[test]
fn a_snapshot_that_does_not_fit_is_refused() {
    let run = Sim::start("steps: [{id: a, sleep: 1h}]").run;
    let plan = run.plan();
    let bytes = run.snapshot();
    let other = Sim::start("steps: [{id: b, sleep: 1h}]").run;
    assert_eq!(Run::restore(other.plan().clone(), &bytes).unwrap_err(), SnapshotError::OtherWorkflow);

    let mut newer = bytes.clone();
    newer[4] = 200;
    assert_eq!(Run::restore(plan.clone(), &newer).unwrap_err(), SnapshotError::Newer);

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
    let end = bytes.windows(3).position(|window| window == b"KEY").unwrap() + 3;
    // A list of one item, and a map of one entry with an empty key. Each level ends in a zero.
    for level in [&[3, 1, 1][..], &[4, 1, 1, 0]] {
        let nested =
            |depth| [&bytes[..at], &level.repeat(depth), &bytes[at..end], &vec![0; depth], &bytes[end..]].concat();
        let decode = || [500, 1_000_000].map(|depth| TaskRequest::decode(&nested(depth)).map(drop));
        let outcomes = std::thread::scope(|scope| {
            let reader = std::thread::Builder::new().stack_size(flowstate_api::STACK_BYTES);
            reader.spawn_scoped(scope, decode).unwrap().join().unwrap()
        });
        assert_eq!(outcomes, [Ok(()), Err(SnapshotError::Damaged)]);
    }
}

#[test]
fn a_missing_field_reads_as_empty_and_an_unknown_one_is_refused() {
    // The version, an empty table of values, the variant, its fields, and the zero that ends them.
    assert_eq!(Event::Terminate("x".into()).encode(), [3, 0, 9, 1, 1, b'x', 0]);
    assert_eq!(Event::decode(&[3, 0, 9, 0]), Ok(Event::Terminate(String::new())));
    for later in [&[3, 0, 9, 1, 1, b'x', 2, 1, 0][..], &[3, 0, 99, 0], &[4, 0, 9, 0]] {
        assert_eq!(Event::decode(later), Err(SnapshotError::Newer));
    }
    assert_eq!(Event::decode(&[3, 0, 4, 0]), Err(SnapshotError::Damaged), "a timer's address is required");
}

#[test]
fn a_failure_of_format_1_gets_its_side_effect_from_what_http_wrote() {
    let cases = [
        ("POST u returned status 404: it returned status 200 (status 200)", SideEffect::NotApplied),
        ("POST u: response body is not valid json: x (status 400): returned status 200", SideEffect::NotApplied),
        ("POST u: response body is not valid json: x (status 201): returned status 400", SideEffect::Applied),
        ("POST u returned status 504", SideEffect::Unknown),
        ("denied by egress policy: u (redirect: too many)", SideEffect::Applied),
        ("denied by egress policy: u (port: 25)", SideEffect::NotApplied),
    ];
    for (cause, side_effect) in cases {
        // A table that holds the address "a"; then `TaskFinished`, the address, the attempt, the time taken and `Err`.
        let start = [1, 5, 1, b'a', 2, 0, 1, 0, 1];
        let old = [&start[..], b"\x0cInvalidInput", &[cause.len() as u8], cause.as_bytes(), &[0]].concat();
        let event = Event::decode(&format1::upgrade_event(&old).unwrap()).unwrap();
        let Event::TaskFinished { result: Err(error), .. } = event else { panic!("{event:?}") };
        assert_eq!((error.cause.as_str(), error.side_effect), (cause, side_effect));
    }
}

#[test]
fn a_signal_for_a_worker_of_format_1_reads_back_whole() {
    let identity = Identity { claims: [("role".into(), "finance".into())].into(), ..Identity::local() };
    let delivery = Delivery::new("go", map(json!({"n": [1]})), Sender::local(identity));
    let old = format1::accepted_signal(&delivery, Some("ask".into()));
    let read = Event::decode(&format1::upgrade_event(&old).unwrap());
    assert_eq!(read, Ok(Event::Accepted { delivery, gate: Some("ask".into()) }));
}
