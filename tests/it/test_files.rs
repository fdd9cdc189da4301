//! `flow test`, and test files under `flow validate`.

use std::fs;

use quick_xml::events::Event;
use serde_json::json;

use crate::support::{Agent, Project, as_saved, assert_mentions, flowfile};

const WORKFLOW: &str = "
inputs:
  size: {type: string, default: small}
steps:
  - {id: rest, sleep: 24h}
  - id: route
    switch:
      value: ${inputs.size}
      cases: [{case: small, steps: [{id: post, log: {message: posted}}]}]
      default: {steps: [{id: freight, value: 1}]}
";
const PASSING: &str =
    "defaults: {workflow: w.yaml}\ntests:\n  - {name: posts, stubs: [{task: log}], expect: {ran: [post]}}\n";
const FAILING: &str = "  - name: ships\n    stubs: [{task: log}]\n    expect: {ran: [freight]}\n";

fn project(tests: impl AsRef<[u8]>) -> Project {
    let project = Project::with(flowfile(WORKFLOW));
    project.write("w.test.yaml", tests);
    project
}

#[test]
fn a_flowfile_is_not_taken_for_its_tests() {
    let ran = Project::with(crate::support::DOUBLE).flow(&["test", "w.yaml"]).exits(1);
    assert_eq!(ran.stdout.matches("this is a Flowfile").count(), 1, "{ran:?}");
}

#[test]
fn text_shows_verdicts_a_failure_s_trace_and_coverage() {
    let ran = project(format!("{PASSING}{FAILING}")).flow(&["test", "w.test.yaml"]).exits(1);
    let expected = r#"PASS  w.test.yaml: posts
FAIL  w.test.yaml: ships
       expect.ran (step "freight"): step "freight" was expected to run, and is not in the run's record
         at w.test.yaml:6:20
       +0s       rest waits 24h
       +24h      rest -> {"timed_out": false}
       +24h      route takes case[0]
       +24h      route?0/post attempt 1: the stub at line 5 answered
       +24h      route?0/post completed
       +24h      route -> {"case": "small", "value": "small"}
w.test.yaml  3/4 steps reached, 1/2 switch arms taken; never ran: freight
       w.yaml:11:16: default was never taken (route:default)

1 failed · 1 file · 2 cases · 1 passed"#;
    assert_eq!((ran.stdout.rsplit_once(" · ").unwrap().0, ran.stderr.as_str()), (expected, ""));
}

#[test]
fn directories_are_searched_and_paths_are_relative_to_the_test_file() {
    let project = project(PASSING);
    project.write("deep/b.test.yml", PASSING.replace("w.yaml", "../w.yaml")).write("deep/a.test.yaml", "tests: 3");
    project.write("named.txt", PASSING).write(".hidden/c.test.yaml", "tests: 3");
    let ran = project.flow(&["test", ".", "named.txt", "-o", "json"]).exits(1);
    let files = ran.json()["files"].take();
    let files = files
        .as_array()
        .unwrap()
        .iter()
        .map(|file| json!([file["file"], file["cases"][0]["passed"], file["coverage"][0]["workflow"]]));
    let expected = json!([
        ["./deep/a.test.yaml", null, null],
        ["./deep/b.test.yml", true, "w.yaml"],
        ["./w.test.yaml", true, "w.yaml"],
        ["named.txt", true, "w.yaml"]
    ]);
    assert_eq!((json!(Vec::from_iter(files)), ran.stderr.as_str()), (expected, "note: 1 refused file\n"));
    assert_eq!(project.flow(&["test", "deep", "-o", "jsonl"]).exits(1).stdout.lines().count(), 2);
    assert_mentions(
        &project.flow(&["test", "deep"]).exits(1).stdout,
        &["deep/a.test.yaml:1:8: `tests` must be a list"],
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let failure = |project: Project| {
        project.flow(&["test", ".", "-o", "json"]).exits(1).json()["files"][0]["cases"][1]["failures"].take()
    };
    let tests = format!("{PASSING}{FAILING}");
    for saved in as_saved(&tests) {
        assert_eq!(failure(project(saved)), failure(project(&tests)));
    }
}

#[test]
fn flags_choose_cases_and_promote_findings() {
    let warned = format!("{PASSING}  - {{name: freights, inputs: {{size: big}}}}\n");
    let excused = format!("{PASSING}coverage: {{allow_unreached: {{freight: rare, 'route:default': rare}}}}");
    let stale = format!("{warned}coverage: {{allow_unreached: {{freight: rare}}}}");
    for (tests, flags, code, words) in [
        (PASSING, &[][..], 0, "1 file · 1 case · 1 passed"),
        (PASSING, &["-v"], 0, "rest waits 24h"),
        (PASSING, &["--coverage-required"], 1, "2 coverage faults"),
        (&excused, &["--coverage-required"], 0, "allowed unreached: freight, route:default"),
        (&stale, &["--coverage-required"], 1, "which a case reaches"),
        (&warned, &["--coverage-required"], 0, "warning: expect: the case shows only"),
        (&warned, &["--fail-on-warning"], 1, "1 warning · "),
        (&format!("{PASSING}{FAILING}"), &["--run", "ost"], 0, "1 passed · 1 left out by --run"),
        (PASSING, &["--seeds", "3"], 0, "no case has concurrent work"),
        (PASSING, &["--timeout", "1ns"], 1, "no verdict"),
    ] {
        assert_mentions(&project(tests).flow(&[&["test", "."], flags].concat()).exits(code).stdout, &[words]);
    }
}

#[test]
fn what_cannot_be_done_is_refused() {
    let project = project(PASSING);
    project.write("empty/w.yaml", "").write("big.test.yaml", "#".repeat((8 << 20) + 1));
    for (arguments, words) in [
        (&["absent"][..], "cannot read absent"),
        (&["empty"], "found no test file"),
        (&[".", "--run", "("], "not a regular expression: unclosed group"),
        (&[".", "--run", "a", "--coverage-required"], "needs every case"),
        (&[".", "--seed0", "4"], "add --seeds"),
        (&[".", "--seed", "4", "--seeds", "2"], "replays one seed"),
        (&[".", "--seeds", "10001"], "at most 10000"),
        (&[".", "--seeds", "2", "--seed0", "18446744073709551615"], "lower --seed0"),
    ] {
        project.flow(&[&["test"], arguments].concat()).refuses(&[words]);
    }
    project.flow(&["test"]).exits(2);
    assert_mentions(&project.flow(&["test", "w.test.yaml", "--run", "nothing"]).exits(1).stderr, &["matches none"]);
    assert_mentions(
        &project.flow(&["test", "w.test.yaml", "--junit", "empty"]).exits(1).stderr,
        &["cannot write empty"],
    );
    assert_mentions(&project.flow(&["test", "big.test.yaml"]).exits(1).stdout, &["big.test.yaml: it is over 8 MiB"]);
    project.write("w.test.yaml", PASSING.replace("w.yaml", "empty"));
    assert_mentions(
        &project.flow(&["test", "w.test.yaml"]).exits(1).stdout,
        &["error: cannot read the workflow empty: it is not a regular file"],
    );
}

#[test]
fn a_divergence_comes_with_the_command_that_replays_it() {
    let project = Project::with(flowfile(
        "steps: [{id: p, parallel: [{steps: [{id: a, log: {message: a}}]}, {steps: [{id: b, log: {message: b}}]}]}]",
    ));
    project.write("w.test.yaml", "tests: [{name: it's (racy), workflow: w.yaml, stubs: [{task: log, times: 1, returns: {won: true}}, {task: log}]}]");
    let found = project.flow(&["test", "w.test.yaml", "--seeds", "40", "--seed0", "7"]).exits(1).stdout;
    let seed = found.split("--seed ").nth(1).unwrap().split(' ').next().unwrap();
    assert_mentions(&found, &["1 divergence", r"--run '^it'\''s \(racy\)$' -- w.test.yaml"]);
    let again = project.flow(&["test", "--seed", seed, "--run", r"^it's \(racy\)$", "--", "w.test.yaml"]).exits(1);
    assert_mentions(&again.stdout, &[&format!("under seed {seed}:")]);
}

#[test]
fn users_text_stays_text_on_the_terminal_and_in_junit() {
    let hostile = r#"  - {name: "<b a=\"1\">&\e[2J\uFFFF\nPASS", stubs: [{task: log, fails: {kind: InvalidInput, message: "]]></failure>\0\nPASS"}}]}"#;
    let project = project(format!("{PASSING}{hostile}\n  - {{name: lost, expect: {{ran: [nobody]}}}}"));
    project.write("x.test.yaml", "tests: []");
    let ran = project
        .flow_with(("CLICOLOR_FORCE", "1"), &["test", ".", "--coverage-required", "--junit", "out/junit.xml"])
        .exits(1);
    assert!(
        !ran.stdout.contains("\x1b[2J") && !ran.stdout.contains('\0') && !ran.stdout.contains("\nPASS"),
        "{}",
        ran.stdout
    );

    let xml = fs::read_to_string(project.path("out/junit.xml")).unwrap();
    assert!(!xml.contains(|c: char| c.is_control() && c != '\n' || c == '\u{ffff}'), "{xml}");
    let mut reader = quick_xml::Reader::from_str(&xml);
    let mut elements = Vec::new();
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => elements.push(tag.name().as_ref().to_owned()),
            Event::Eof => break,
            _ => {}
        }
    }
    let expected = "testsuites testsuite testcase testcase failure system-out testcase error testcase failure testsuite testcase error";
    assert_eq!(elements.join(" "), expected);
    assert_mentions(
        &xml,
        &[
            r#"tests="5" failures="2" errors="2""#,
            r#"name="&lt;b a=&quot;1&quot;&gt;&amp;\u{1b}[2J"#,
            "]]&gt;&lt;/failure&gt;",
        ],
    );
}

#[test]
fn validate_checks_test_files_too() {
    let project = project(PASSING);
    assert_eq!(project.flow(&["validate", "."]).exits(0).stdout, "./w.test.yaml: ok\n./w.yaml: ok\n");
    project.write("testdefaults.yaml", "edition: v2026.3\nvars: {a: 1}");
    project.flow(&["validate", "."]).exits(0);
    project.write("w.test.yaml", PASSING.replace("expect", "expects"));
    let ran = project.flow(&["validate", "w.test.yaml"]).exits(1);
    assert_eq!(ran.stdout, "w.test.yaml:3:41: unknown key `expects` in a case; did you mean `expect`?\n");
    let diagnostic = &project.flow(&["validate", ".", "-o", "json"]).exits(1).json()["files"][0]["diagnostics"][0];
    assert_eq!(json!([diagnostic["line"], diagnostic["column"], diagnostic["code"]]), json!([3, 41, "general"]));
}

#[test]
fn the_mcp_server_ends_a_slow_test_call_at_its_flag_s_limit() {
    let project = Project::new();
    let mut agent = Agent::connect(&mut project.command(&["mcp", "--test-timeout", "50ms"]));
    let slow = "steps: [{id: a, loop: {until: 'false', max_iterations: 100000, steps: [{id: b, value: 'lists.range(9000).all(n, n >= 0)'}]}}]";
    let arguments = json!({"workflow": flowfile(slow), "tests": "tests: [{name: a}]"});
    let answer = agent.call("flowstate_test", arguments);
    assert!(answer.is_error);
    assert_mentions(&answer.text, &["no verdict", "50ms"]);
}

#[test]
fn a_signal_waits_for_its_time_however_many_gates_are_open() {
    let steps = "
steps:
  - id: all
    parallel:
      - steps: [{id: many, for_each: {items: lists.range(70), max_parallel: 70, steps: [{id: other, wait_for_signal: {name: other, timeout: 1h}}]}}]
      - steps: [{id: first, wait_for_signal: {name: go}}, {id: hasty, wait_for_signal: {name: late, timeout: \"${duration('0s')}\"}}]
      - steps: [{id: patient, wait_for_signal: {name: late, timeout: 1h}}]
outputs: {missed: {value: steps.hasty.timed_out}}
";
    let signals = "[{name: go, at: 1s}, {name: late, at: 1s}, {name: late, at: 1s}]";
    let case =
        format!("tests: [{{name: a, workflow: w.yaml, signals: {signals}, expect: {{outputs: {{missed: true}}}}}}]");
    let ran = Project::with(flowfile(steps)).write("t.yaml", case).flow(&["test", "t.yaml"]).exits(0);
    assert_mentions(&ran.stdout, &["1 passed"]);
}

#[test]
fn a_long_trace_marks_its_gap_and_gives_the_size_of_a_large_value() {
    let gate = "{id: each, for_each: {items: lists.range(150), steps: [{id: gate, wait_for_signal: {name: go}}]}}";
    let project = Project::with(flowfile(&format!("steps: [{{id: large, value: lists.range(9000)}}, {gate}]\n")));
    let signals = String::from_iter((1..=150).map(|second| format!("{{name: go, at: {second}s}},")));
    project.write(
        "t.yaml",
        format!("tests: [{{name: a, workflow: w.yaml, signals: [{signals}], expect: {{failed: true}}}}]"),
    );
    let shown = project.flow(&["test", "t.yaml"]).exits(1).stdout;
    let (before, after) = shown.split_once("lines left out").unwrap();
    let events = |text: &str| text.lines().filter(|line| line.trim_start().starts_with('+')).count();
    assert_eq!((events(before), events(after)), (100, 100));
    assert_mentions(before, &["large -> {\"value\": \"[omitted: "]);
}
