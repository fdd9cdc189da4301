//! What stops a run from growing without limit.

use flowstate_engine::{ErrorKind, MAX_STATE_BYTES, Status};
use serde_json::json;

use crate::harness::{Sim, map};

/// A loop that records `rounds` times 13 MB. A run may keep 20 of those.
fn hoard(id: &str, rounds: u32) -> String {
    format!(
        "{{id: {id}, loop: {{as: n, init: 1, update: '${{n + 1}}', until: n == {rounds}, steps: [{{id: b, value: inputs.text}}]}}}}"
    )
}

fn run_with_text(steps: &str, rest: &str) -> Sim {
    let body = format!("inputs: {{text: {{type: string}}}}\nsteps: [{steps}]\n{rest}");
    Sim::start_with(&body, &[], json!({"text": "x".repeat(13_000_000)}))
}

#[test]
fn results_that_nothing_reads_never_fail_a_run() {
    let one_large = run_with_text(&hoard("a", 100), "");
    assert_eq!((one_large.run.status(), one_large.steps()), (Status::Completed, json!({"a": {"state": 100}})));

    let many: Vec<_> = (0..8).map(|index| hoard(&format!("a{index}"), 4)).collect();
    assert_eq!(run_with_text(&many.join(", "), "").run.status(), Status::Completed);
}

#[test]
fn results_that_are_read_have_only_the_runs_bound() {
    let reader = "outputs: {count: {value: size(steps.a.results)}}";
    assert_eq!(run_with_text(&hoard("a", 15), reader).run.status(), Status::Completed);
    let over = run_with_text(&hoard("a", 25), reader);
    assert!(over.message().starts_with("step \"a\": the run's state grew to "), "{}", over.message());
}

#[test]
fn outgrowing_the_bound_is_not_tolerated_and_compensates() {
    let copies = (0..25).map(|index| format!("{{id: c{index}, continue_on_error: true, value: inputs.text}}"));
    let steps = format!("{{id: a, work: {{}}, undo: {{work: {{}}}}}}, {}", Vec::from_iter(copies).join(", "));
    let sim = run_with_text(&steps, "").finish();
    assert!(sim.message().ends_with("undid \"a\""), "{}", sim.message());
    assert!(sim.run.transcript().measure().bytes <= MAX_STATE_BYTES);
}

#[test]
fn values_cannot_grow_by_sharing_or_nesting() {
    for (update, complaint) in [("[n, n]", "over the limit of 268435456"), ("[n]", "128")] {
        let sim = Sim::start(&format!(
            "steps: [{{id: a, loop: {{as: n, init: 1, update: '${{{update}}}', until: 'false', steps: [{{id: b, value: 0}}]}}}}]"
        ));
        assert!(sim.message().contains(complaint), "{}", sim.message());
    }
}

#[test]
fn one_large_value_can_go_to_many_tasks_at_once() {
    let fan = |count| {
        let step = format!(
            "{{id: a, for_each: {{items: lists.range({count}), max_parallel: 1000, steps: [{{id: b, work: {{key: '${{inputs.text}}'}}}}]}}}}"
        );
        run_with_text(&step, "").finish()
    };
    assert_eq!(fan(30).run.status(), Status::Completed);
    assert!(fan(50).message().contains("lower `max_parallel`"));
}

/// A thousand iterations at once, each of which does `steps` and then waits for a task. `big` is 20,000 numbers.
fn fan_over(steps: &str) -> Sim {
    let body = format!("[{steps}, {{id: w, work: {{}}}}]");
    let fan = format!("{{id: a, for_each: {{items: lists.range(1000), max_parallel: 1000, steps: {body}}}}}");
    Sim::start(&format!("steps: [{{id: big, value: lists.range(20000)}}, {fan}]"))
}

#[test]
fn a_value_that_is_made_counts_for_its_memory_wherever_it_goes_and_a_shared_one_for_its_size() {
    let places = [
        "{id: v, value: '${#}'}",
        "{id: t, work: {key: '${#}'}}",
        "{id: t, vars: {v: '${#}'}, work: {key: 1}}",
        "{id: p, parallel: [{steps: [{id: v, value: '${#}'}]}, {steps: [{id: u, value: 1}]}]}",
        "{id: s, switch: {value: 1, cases: [{case: 1, steps: [{id: v, value: '${#}'}]}]}}",
        "{id: l, loop: {as: n, init: '${#}', update: '${n}', until: 'true', steps: [{id: v, value: 1}]}}",
        "{id: f, for_each: {items: [1], as: i, steps: [{id: v, value: '${#}'}]}}, {id: r, value: size(steps.f.results)}",
    ];
    for place in places {
        assert_eq!(fan_over(&place.replace('#', "steps.big.value")).run.status(), Status::Running, "{place}");
        let made = fan_over(&place.replace('#', "lists.range(20000)")).finish();
        assert!(made.message().contains("lower `max_parallel`"), "{place}");
    }
}

#[test]
fn a_result_of_small_values_counts_for_more_than_its_size() {
    let mut sim = fan_over("{id: t, work: {}}");
    let flags = map(json!({"flags": vec![true; 70_000]}));
    while let Some(first) = sim.in_flight.iter().find(|request| &*request.step == "t") {
        sim.answer(&first.address.to_string(), Ok(flags.clone()));
    }
    assert!(sim.finish().message().contains("lower `max_parallel`"));
}

#[test]
fn the_weight_of_results_that_nothing_reads_goes_with_them() {
    let unread = "{id: f, for_each: {items: [1], as: i, steps: [{id: v, value: lists.range(20000)}]}}";
    assert_eq!(fan_over(unread).finish().run.status(), Status::Completed);
}

#[test]
fn a_result_over_the_bound_fails_its_task() {
    let mut sim = Sim::start("steps: [{id: a, work: {}}]");
    sim.succeed("a", json!({"text": "x".repeat(MAX_STATE_BYTES as usize)}));
    assert_eq!(sim.run.verdict().unwrap().kind, Some(ErrorKind::LimitExceeded));
}

#[test]
fn items_and_unjoined_steps_are_counted() {
    let items = Sim::start("steps: [{id: a, for_each: {items: lists.range(100001), steps: [{id: b, work: {}}]}}]");
    assert!(items.message().contains("for_each resolved 100001 items, over the ceiling of 100000 items"));

    let launches = Vec::from_iter((0..101).map(|index| format!("{{id: a{index}, async: true, work: {{}}}}")));
    let sim = Sim::start(&format!("steps: [{}]", launches.join(", "))).finish();
    assert!(sim.message().starts_with("step \"a100\": 100 async steps are already waiting"), "{}", sim.message());
}
