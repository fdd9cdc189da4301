//! The virtual clock, scripted signals, and cases that would never end.

use std::time::Duration;

use flowstate_rehearse::testing::{Advance, Stories, TestOptions};

use crate::testing_support::{assert_verdicts, case, load, run_with, verdict, worded};

const GATE: &str = "
signals:
  go: {allow: [{claims: {team: ops}}], distinct_from_starter: true}
steps:
  - {id: nap, sleep: 1h}
  - id: gate
    wait_for_signal: {name: go, timeout: 2h, outputs: {at: '${string(now)}', n: '${payload.?n.orValue(0)}', who: '${sender.identity.subject}'}}
  - {id: after, wait_for_signal: {name: never, timeout: 30m, outputs: {at: '${string(now)}'}}}
";
const OPS: &str = "{issuer: idp, subject: pager, claims: {team: ops}}";
const ENDLESS: &str = "
steps:
  - id: outer
    loop:
      max_iterations: 100000
      until: 'false'
      steps: [{id: inner, continue_on_error: true, loop: {max_iterations: 100000, until: 'false', steps: [{id: a, value: 1}]}}]
";

#[test]
fn the_clock_jumps_to_the_next_deadline_or_signal() {
    let row = |signals: &[(&str, u8)], n: u8, gate: &str, after: &str| {
        let signals = Vec::from_iter(
            signals.iter().map(|(at, n)| format!("{{name: go, at: {at}, payload: {{n: {n}}}, sender: {OPS}}}")),
        );
        let claim = format!(
            "[steps.gate.n, steps.gate.at, steps.after.at] == [{n}, '2020-01-01T{gate}:00Z', '2020-01-01T{after}:00Z']"
        );
        format!("signals: [{}], expect: {{check: [\"{claim}\"]}}", signals.join(", "))
    };
    assert_verdicts(
        GATE,
        &[],
        &[
            (&row(&[], 0, "03:00", "03:30"), "pass"),
            (&row(&[("0", 1)], 1, "01:00", "01:30"), "pass"),
            (&row(&[("1h30m", 1)], 1, "01:30", "02:00"), "pass"),
            (&row(&[("3h", 1)], 1, "03:00", "03:30"), "pass"),
            (&row(&[("3h1s", 1), ("9d", 2)], 0, "03:00", "03:30"), "pass"),
            (&row(&[("150m", 1), ("2h", 2), ("2h", 3)], 2, "02:00", "02:30"), "pass"),
            ("signals: [{name: go, at: soon}]", "error: line 1, column 47: `at`: `soon` is no time after the start"),
            ("signals: [{name: go, at: -1s}]", "is no time after the start"),
        ],
    );
}

#[test]
fn signals_that_are_due_together_are_there_for_a_gate_that_cannot_wait() {
    let body = "steps: [{id: a, wait_for_signal: {name: go}}, {id: b, wait_for_signal: {name: more, timeout: '${seconds(0)}'}}]";
    assert_verdicts(
        body,
        &[],
        &[("signals: [{name: go, at: 1h}, {name: more, at: 1h}], expect: {check: ['!steps.b.timed_out']}", "pass")],
    );
}

#[test]
fn the_signal_policy_decides_and_a_denial_is_a_warning() {
    for (keys, who, warning) in [
        (format!("signals: [{{name: go, sender: {OPS}}}]"), "pager", ""),
        ("signals: [{name: go}]".to_owned(), "", "no `allow` rule matches the sender"),
        (format!("starter: {OPS}, signals: [{{name: go, sender: {OPS}}}]"), "", "`distinct_from_starter`"),
    ] {
        let result = case(GATE, &format!("{keys}, expect: {{check: [\"steps.gate.who == '{who}'\"]}}"));
        let warnings = worded(&result.warnings);
        assert_eq!(verdict(&result), "pass", "{keys}");
        assert!(warnings.contains(warning) && warnings.is_empty() == warning.is_empty(), "{keys}: {warnings}");
    }
}

#[test]
fn retries_spend_their_time_on_the_virtual_clock() {
    let body = "steps: [{id: a, retry: {attempts: 9, interval: 4m, max_interval: 1h}, log: {message: hi}}]";
    let suite = load(body, "tests: [{name: only, stubs: [{task: log, fails: {}}]}]", &[]).unwrap();
    let story = &run_with(&suite, &TestOptions { stories: Stories::All, ..TestOptions::default() }).stories[0];
    let last = story.last().unwrap();
    assert!(last.starts_with("+4m ") && last.contains("every attempt together exceeded 10m"), "{story:#?}");
}

#[test]
fn a_case_that_can_never_finish_says_what_it_waits_for() {
    let body = "signals: {go: {allow: [{namespace: ops}]}}\nsteps: [{id: each, for_each: {items: [1], steps: [{id: gate, wait_for_signal: {name: go}}]}}]";
    assert_verdicts(
        body,
        &[],
        &[
            (
                "expect: {failed: true}",
                r#"nothing pending can deliver it; step "each[0]/gate" waits for signal "go" with no timeout"#,
            ),
            (
                "signals: [{name: go, at: 1h}]",
                "no `allow` rule matches the sender (the sender is anonymous); script a signal",
            ),
        ],
    );
}

#[test]
fn a_runaway_workflow_gets_no_verdict_and_a_bounded_trace() {
    let suite = load(ENDLESS, "tests: [{name: only, expect: {failed: true}}]", &[]).unwrap();
    let results = run_with(&suite, &TestOptions { stories: Stories::All, ..TestOptions::default() });
    assert!(verdict(&results.report.cases[0]).starts_with("error: the run was stopped after 1000000 steps"));
    assert_eq!(results.stories[0].len(), 201);
    assert!(results.stories[0][100].ends_with("lines left out"));
}

#[test]
fn a_case_that_is_stopped_never_passes() {
    let suite = load(ENDLESS, "tests: [{name: a, expect: {failed: true}}, {name: b}]", &[]).unwrap();
    let cancelled = TestOptions::default();
    cancelled.cancel.cancel();
    let out_of_time = TestOptions { case_timeout: Some(Duration::from_millis(1)), ..TestOptions::default() };
    for (settings, words) in [(cancelled, "was cancelled"), (out_of_time, "still running after 1ms")] {
        let verdicts = Vec::from_iter(run_with(&suite, &settings).report.cases.iter().map(verdict));
        assert!(
            verdicts.len() == 2 && verdicts.iter().all(|it| it.contains(words) && it.contains("no verdict")),
            "{verdicts:?}"
        );
    }
    assert!(verdict(&suite.cases()[0].start().ok().unwrap().judge()).starts_with("error: "));
}

#[test]
fn a_clone_goes_on_by_itself_to_the_same_end() {
    let tests =
        format!("tests: [{{name: only, signals: [{{name: go, at: 2h, sender: {OPS}}}], expect: {{skipped: [gate]}}}}]");
    let mut run = load(GATE, &tests, &[]).unwrap().cases()[0].start().ok().unwrap();
    let mut clones = vec![run.clone()];
    while run.advance() != Advance::Ended {
        clones.push(run.clone());
    }
    for mut clone in clones {
        while clone.advance() != Advance::Ended {}
        assert_eq!((clone.judge(), clone.elapsed()), (run.judge(), Duration::from_mins(150)));
    }
}
