//! Runs that grow, or that work for ever with no task, under each driver.

use super::{ONE_CASE, ONE_STEP, SPENDTHRIFT, assert_refused, capped, flow, large_flow, nested, numbered, valued};
use crate::support::{Lines, Project, Running, assert_mentions, flowfile};

/// Costs much of a budget in little time, and holds.
const COSTLY: &str = "size(lists.range(400000)) > 0";

#[test]
fn a_run_past_a_limit_fails_under_every_driver() {
    let looping = |init: &str, update: &str| {
        let keys = format!("as: s, init: {init}, update: \"${{{update}}}\", until: 'false'");
        flowfile(&format!("steps: [{{id: l, loop: {{{keys}, steps: [{{id: a, value: 1}}]}}}}]\n"))
    };
    let bound = format!("${{cel.bind(v0, 1, {}v60{}}}", numbered("cel.bind(v@, [v#, v#], ", 60), ")".repeat(61));
    let doubling = numbered("- {id: s@, value: '${[steps.s#.value, steps.s#.value]}'}\n", 60);
    let musts = numbered(&format!("  o#: {{value: 1, must: '{COSTLY}'}}\n"), 60);
    let cases: [(String, &[&str]); 9] = [
        (valued(&bound), &["too large", "33554432 bytes"]),
        (valued(&format!("${{{SPENDTHRIFT}}}")), &["cost limit exceeded"]),
        (
            flowfile(&format!("steps:\n- {{id: s0, value: [{}]}}\n{doubling}", "x".repeat(999))),
            &["268435456", "keep less", "`steps.s18.value`"],
        ),
        (looping("[1]", "[s, s]"), &["step \"l\"", "268435456"]),
        (looping("abc", "s + s"), &["step \"l\"", "limit"]),
        (looping("[1]", "[s]"), &["128 levels"]),
        (looping("0", "s + 1"), &["1000", "max_iterations"]),
        (nested(&[100_001], "{id: a, value: 1}"), &["100001", "100000"]),
        (flowfile(&format!("{ONE_STEP}outputs:\n{musts}")), &["10000000 units", "simplify"]),
    ];
    for (source, words) in cases {
        let project = Project::with(source);
        for line in ["run local w.yaml", "run w.yaml", "test t.yaml"] {
            assert_refused(large_flow(project.write("t.yaml", ONE_CASE), line), words);
        }
    }
}

#[test]
fn steps_under_way_count_for_the_memory_that_they_take() {
    let fan = |id: &str, steps: &str| {
        format!(
            "{{id: {id}, for_each: {{items: lists.range(1000), max_parallel: 1000, as: {id}_i, steps: [{steps}]}}}}"
        )
    };
    let sleep = "{id: z, sleep: 1h}";
    let flags = "{id: l, value: '${lists.range(100000).map(x, true)}'}";
    let results = "{id: c, for_each: {items: lists.range(1000), steps: [{id: v, value: lists.range(200)}]}}";
    let cases = [
        fan("a", &fan("b", sleep)),
        fan("a", &fan("b", "{id: t, log: {message: queued}}")),
        fan("a", &fan("b", &fan("c", &sleep.replace('z', &"z".repeat(128))))),
        format!("{flags}, {}", fan("a", &format!("{{id: v, value: steps.l.value + steps.l.value}}, {sleep}"))),
        fan("a", &fan("b", &format!("{results}, {sleep}, {{id: n, value: size(steps.c.results)}}"))),
    ];
    for steps in cases {
        let project = Project::with(flowfile(&format!("steps: [{steps}]\n")));
        for line in ["run local w.yaml", "run w.yaml"] {
            assert_refused(large_flow(&project, line), &["under way", "max_parallel"]);
        }
    }
}

#[test]
fn a_run_remembers_only_so_many_sensitive_values() {
    let project = Project::with(
        nested(&[1_000; 2], "{id: a, call: c.yaml, with: {key: 'KEY ${i0} of ${i1}'}}")
            .replace("KEY", &"k".repeat(1_000)),
    );
    project.write("c.yaml", flowfile(&format!("inputs: {{key: {{type: string, sensitive: true}}}}\n{ONE_STEP}")));
    assert_refused(large_flow(&project, "run local w.yaml"), &["536870912", "`sensitive` values"]);
}

#[test]
fn patterns_match_whether_or_not_there_is_room_to_keep_them() {
    let step = "- {id: s#, value: \"${'a#'.matches('^a#$')}\"}\n";
    let project = Project::with(flowfile(&format!("steps:\n{}", numbered(step, 1_000))));
    let answer = flow(&project, "run local w.yaml").exits(0).stdout;
    assert_eq!(answer.matches("true").count(), 1_000);
}

#[test]
fn a_case_that_works_for_ever_has_no_verdict() {
    let project = Project::with(nested(&[1_000; 4], "{id: a, value: 1}"));
    assert_refused(flow(project.write("t.yaml", ONE_CASE), "test t.yaml --timeout 200ms"), &["200ms", "no verdict"]);
}

#[test]
fn a_durable_run_that_works_for_ever_can_be_cancelled() {
    let must = format!("inputs: {{n: {{type: int, default: 1, must: '{COSTLY}'}}}}\n{ONE_STEP}");
    for step in ["{id: a, value: 1}", "{id: a, call: c.yaml}"] {
        let project = Project::with(nested(&[1_000; 4], step));
        project.write("c.yaml", flowfile(&must));
        let mut running = Running(capped(&project.command(&["run", "w.yaml"])).spawn().unwrap());
        let said = Lines::of(running.0.stderr.take().unwrap());
        let started = said.until("started ");
        flow(&project, &format!("cancel {}", started.split_whitespace().last().unwrap())).exits(0);
        assert_mentions(&said.rest(), &["cancelled"]);
        assert_eq!(running.0.wait().unwrap().code(), Some(1));
    }
}

#[test]
fn a_case_keeps_no_large_value_for_its_trace() {
    let project = Project::with(nested(&[200], "{id: a, value: lists.range(200000)}"));
    assert_mentions(&flow(project.write("t.yaml", ONE_CASE), "test t.yaml").exits(0).stdout, &["1 passed"]);
}
