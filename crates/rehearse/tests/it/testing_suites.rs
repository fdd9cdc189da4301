//! What a suite finds over all its cases: their order, coverage, and dependence on order.

use flowstate_rehearse::testing::TestOptions;

use crate::testing_support::{Folder, assert_all_pass, flowfile, load, report, run_with};

const ROUTES: &str = "inputs: {n: {type: int}}
steps:
  - id: route
    switch:
      value: ${inputs.n}
      cases:
        - {case: 1, steps: [{id: twice, value: 1}]}
        - {case: [2, 3], steps: [{id: twice, value: 2}]}
      default: {steps: [{id: rest, value: 3}]}
  - id: each
    for_each:
      items: [a]
      steps:
        - {id: pick, switch: {value: '${item}', cases: [{case: a, steps: []}]}}
        - {id: shy, if: 'false', value: 1}
  - id: both
    continue_on_error: true
    parallel: [{steps: [{id: lost, value: 1}]}, {steps: [{id: bad, value: 1 / 0}]}]
";

#[test]
fn coverage_counts_steps_and_arms_over_all_cases() {
    let tests = "
defaults: {workflow: w.yaml}
coverage:
  allow_unreached: {rest: rare, 'route:default': rare, each: wrong, gone: old}
tests: [{name: a, inputs: {n: 3}}, {name: b, inputs: {n: 3}}, {name: c, workflow: absent.yaml}]";
    let suite = Folder::new(&[("w.yaml", &flowfile(ROUTES))]).load(tests).unwrap();
    let report = run_with(&suite, &TestOptions::default()).report;
    assert_eq!(report.cases[2].error, "cannot read the workflow absent.yaml: it is not there");
    let [coverage] = report.coverage.as_slice() else { panic!("{report:?}") };
    assert_eq!((coverage.workflow.as_str(), coverage.steps_reached, coverage.steps_total), ("w.yaml", 3, 8));
    assert_eq!(coverage.reached, ["each", "pick", "route"]);
    assert_eq!(coverage.gaps, ["bad", "lost", "shy", "twice"]);
    assert_eq!(coverage.accepted, [("rest".into(), "rare".into())].into());
    assert_eq!(coverage.stale.len(), 2);
    assert!(
        coverage.stale[0].contains("\"each\", which a case reaches")
            && coverage.stale[1].contains("\"gone\", which is neither")
    );
    let arms = coverage
        .arms
        .iter()
        .map(|it| format!("{}:{} {} {} {} {}", it.line, it.column, it.arm, it.label, it.reached, it.reason));
    assert_eq!(
        Vec::from_iter(arms),
        [
            "9:18 route:case[0] case 1 false ",
            "10:19 route:case[1][0] case 2 false ",
            "10:22 route:case[1][1] case 3 true ",
            "11:16 route:default default false rare",
            "16:64 pick:case[0] case \"a\" true ",
        ]
    );
    let both = crate::testing_support::report(ROUTES, "tests: [{name: a, inputs: {n: 1}}, {name: b, inputs: {n: 2}}]");
    assert!(both.coverage[0].reached.contains(&"twice".into()) && both.coverage[0].arms[0].line == 0);
}

#[test]
fn cases_share_nothing_and_are_reported_in_written_order() {
    let body = "inputs: {n: {type: int}}\nsteps: [{id: spin, value: '${lists.range(inputs.n).map(x, x * 2)}'}, {id: say, log: {message: hi}}]";
    let rows = Vec::from_iter((0..60).map(|row| format!("{{name: r{row}, inputs: {{n: {}}}}}", (60 - row) * 50)));
    let report = report(body, &format!("defaults: {{stubs: [{{task: log, times: 1}}]}}\ntests: [{}]", rows.join(", ")));
    assert_all_pass(&report, 60);
    assert!(report.cases.iter().map(|case| case.name.clone()).eq((0..60).map(|row| format!("r{row}"))));
}

#[test]
fn seeds_find_a_case_that_depends_on_order_and_replay_it() {
    let body =
        "steps: [{id: both, parallel: [{steps: [{id: a, log: {message: a}}]}, {steps: [{id: b, log: {message: b}}]}]}]";
    let tests = "
tests:
  - {name: steady, stubs: [{task: log, returns: {said: '${inputs.message}', nan: '${0.0 / 0.0}'}}]}
  - {name: racy, stubs: [{task: log, times: 1, returns: {won: true}}, {task: log}], expect: {check: [steps.a.won]}}";
    let suite = load(body, tests, &[]).unwrap();
    let explore = |seeds| run_with(&suite, &TestOptions { seeds: Some(seeds), ..TestOptions::default() }).report;
    let found = explore(1..=50);
    assert_all_pass(&found, 2);
    let divergence = &found.schedules.divergence;
    assert_eq!((found.schedules.schedules, found.schedules.cases, divergence.case.as_str()), (50, 2, "racy"));
    assert_eq!(divergence.written_order, "a -> {\"won\": true}\nb -> {}");
    assert!(divergence.seeded.starts_with("expect.check[0]") && divergence.seeded.ends_with("b -> {\"won\": true}"));
    assert_eq!(explore(divergence.seed..=divergence.seed).schedules.divergence, *divergence);
    assert!(!report(body, tests).schedules.is_set());
}

#[test]
fn a_body_step_that_no_results_hold_may_be_excused_though_it_ran() {
    let workflow = flowfile(
        "steps:
  - id: each
    for_each:
      items: [a]
      steps: [{id: plain, value: 1}, {id: fork, parallel: [{steps: [{id: deep, value: 1}]}, {steps: [{id: too, value: 1}]}]}]
",
    );
    let tests = "coverage: {allow_unreached: {deep: nested, plain: wrong}}\ntests: [{name: a, workflow: w.yaml}]";
    let suite = Folder::new(&[("w.yaml", &workflow)]).load(tests).unwrap();
    let coverage = &run_with(&suite, &TestOptions::default()).report.coverage[0];
    assert_eq!(coverage.reached, ["deep", "each", "plain", "too"]);
    assert_eq!(coverage.stale, ["`allow_unreached` names \"plain\", which a case reaches; remove the entry"]);
}
