//! What holds of every session, over generated workflows and random scripts.

use std::collections::BTreeSet;

use fastrand::Rng;
use flowstate_api::pb;
use flowstate_rehearse::debug::Tone;
use flowstate_rehearse::testing::{Suite, TestOptions};
use flowstate_testkit::{SIGNAL, TASK};

use crate::debug_support::{debug_suite, suite_with};

/// A generated workflow, under stubs whose answers depend on the order of the calls. Its checks put the whole
/// outcome in the report.
fn generated(seed: u64, rng: &mut Rng) -> Suite {
    let workflow = flowstate_testkit::workflow(seed);
    let failures = rng.u32(1..5);
    let minutes = rng.u32(0..200);
    let expect =
        if rng.bool() { "{check: ['steps == {}', 'run.error == \"?\"'], outputs: {}}" } else { "{failed: false}" };
    let tests = format!(
        "tests:
  - name: only
    stubs:
      - {{task: {TASK}, times: 2, returns: {{early: '${{inputs.key}}'}}}}
      - {{task: {TASK}, times: {failures}, fails: {{message: busy}}}}
      - {{task: {TASK}, returns: {{late: '${{inputs.key}}', more: 1}}}}
    signals: [{{name: {SIGNAL}, at: {minutes}m, payload: {{n: 1}}}}]
    expect: {expect}"
    );
    suite_with(&workflow.source, workflow.files.into_iter().collect(), &tests)
}

fn random_command(rng: &mut Rng) -> String {
    const PLAIN: [&str; 18] = [
        "step",
        "step",
        "step",
        "",
        "next",
        "finish",
        "continue",
        "back",
        "back",
        "scope",
        "info",
        "bt",
        "breakpoints",
        "p steps",
        "p 1 / 0",
        "complete p steps.",
        "# remark",
        "nonsense",
    ];
    let id = format!("s{}", rng.u32(1..12));
    match rng.u32(0..12) {
        0 => format!("break {id}"),
        1 => format!("break {id} if 6 / (size(steps) % 3) > 3"),
        2 => format!("until {id}"),
        3 => format!("delete {id}"),
        _ => rng.choice(PLAIN).unwrap().to_owned(),
    }
}

fn timeless(mut report: pb::TestReport) -> pb::TestReport {
    report.cases[0].duration = Default::default();
    report
}

#[test]
fn a_script_never_changes_the_report() {
    let mut verdicts = BTreeSet::new();
    let mut obeyed = BTreeSet::new();
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let suite = generated(seed, &mut rng);
        let undebugged = timeless(suite.run(&TestOptions::default(), |_| ()).report);
        assert_eq!(undebugged.cases[0].error, "", "seed {seed}");
        verdicts.insert(undebugged.cases[0].passed);
        for _ in 0..3 {
            let commands: Vec<_> = (0..rng.usize(0..40)).map(|_| random_command(&mut rng)).collect();
            let debugged = debug_suite(&suite, &commands);
            assert_eq!(debug_suite(&suite, &debugged.script).stops(), debugged.stops(), "seed {seed}: {commands:?}");
            obeyed.extend(debugged.script.iter().map(|command| command.split(' ').next().unwrap().to_owned()));
            assert_eq!(timeless(debugged.report), undebugged, "seed {seed}: {commands:?}");
        }
    }
    assert_eq!((verdicts.len(), obeyed.len()), (2, 15), "the sample is too narrow: {obeyed:?}");
}

#[test]
fn back_returns_to_what_was_seen_before() {
    let mut compared = 0;
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let suite = generated(seed, &mut rng);
        let stepped = debug_suite(&suite, &["step"; 30]);
        let boundaries = stepped.in_tone(Tone::Break).iter().filter(|line| line.starts_with("break at")).count();
        if boundaries < 2 {
            continue;
        }
        let ahead = rng.usize(1..boundaries);
        let behind = rng.usize(1..=ahead);
        let look = |moves: Vec<&str>| {
            let replies =
                debug_suite(&suite, &[&moves[..], &["backtrace", "scope", "p steps", "continue"]].concat()).replies();
            replies[moves.len()..].to_vec()
        };
        let returned = look([vec!["step"; ahead], vec!["back"; behind]].concat());
        assert_eq!(returned, look(vec!["step"; ahead - behind]), "seed {seed}");
        compared += 1;
    }
    assert!(compared > 100, "{compared}");
}
