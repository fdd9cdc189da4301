//! The flags of `flow test` that choose cases, watch files, and look for weak tests.

use crate::support::{Lines, Project, Running, assert_mentions, flowfile};

fn project(cases: &str) -> Project {
    let project = Project::with(flowfile(
        "inputs: {n: {type: int, default: 4}}
steps:
  - {id: share, value: '${12 / inputs.n}'}
  - {id: large, if: '${inputs.n > 5}', log: {message: large}}",
    ));
    project.write("w.test.yaml", tests(cases));
    project
}

fn tests(cases: &str) -> String {
    format!("defaults: {{workflow: w.yaml, stubs: [{{task: log}}]}}\ntests: [{cases}]")
}

const PASSES: &str = "{name: passes, expect: {failed: false}}";
const FAILS: &str = "{name: breaks, expect: {failed: true}}";

#[test]
fn list_runs_nothing_and_fail_fast_stops_at_the_first_failure() {
    let project = project(&format!("{FAILS}, {PASSES}"));
    assert_mentions(&project.flow(&["test", "--list", "."]).exits(0).stdout, &["w.test.yaml", "breaks", "passes"]);
    let report = project.flow(&["test", "--fail-fast", "-o", "json", "."]).exits(1).json();
    assert_eq!(report["files"][0]["skipped"][0]["name"], "passes");
    project.flow(&["test", "--list", "--fail-fast", "."]).exits(2);
}

#[test]
fn a_mutant_survives_until_a_case_notices_it() {
    let project = project(PASSES);
    assert_mentions(
        &project.flow(&["test", "--mutate", "."]).exits(1).stdout,
        &["if-drop@large.if", "if-negate@large.if"],
    );
    project.flow(&["test", "--mutant", "if-drop@large.if", "."]).exits(1);
    project.write("w.test.yaml", tests("{name: small, expect: {skipped: [large]}}"));
    project.flow(&["test", "--mutate", "."]).exits(0);
}

#[test]
fn fuzzing_finds_the_input_that_fails_an_expression() {
    let report = project(PASSES).flow(&["test", "--fuzz", "30", "-o", "json", "."]).exits(1).json();
    let finding = &report["files"][0]["fuzz"]["findings"][0];
    assert_eq!(finding["inputs"]["n"], "0", "{report}");
    assert_mentions(finding["message"].as_str().unwrap(), &["zero"]);
}

#[test]
fn seeds_draw_faults_and_print_the_ones_that_break_an_invariant() {
    let case = "{name: quiet, inputs: {n: 6}, faults: [{task: log, fails: {kind: InvalidInput}}], invariants: ['!run.failed'], expect: {failed: false}}";
    let project = project(case);
    project.flow(&["test", "."]).exits(0);
    assert_mentions(&project.flow(&["test", "--seeds", "20", "."]).exits(1).stdout, &["!run.failed", "on: [1]"]);
}

#[test]
fn watch_runs_again_after_an_edit() {
    let project = project(PASSES);
    let mut watching = Running(project.command(&["test", "--watch", "-o", "jsonl", "."]).spawn().unwrap());
    let lines = Lines::of(watching.0.stdout.take().unwrap());
    lines.until("passes");
    project.write("w.test.yaml", tests(FAILS));
    lines.until("breaks");
}
