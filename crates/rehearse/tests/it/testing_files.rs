//! Reading a test file: what it inherits, and why it is refused.

use flowstate_rehearse::testing::TestOptions;

use crate::testing_support::{Folder, assert_all_pass, flowfile, load, report, run_with, verdict};

const ECHO: &str = "
inputs:
  a: {type: string, default: none}
  b: {type: string, default: none}
steps:
  - {id: say, continue_on_error: true, log: {message: hi}}
  - {id: gate, wait_for_signal: {name: go, timeout: 1m}}
outputs:
  seen: {value: \"${[inputs.a, inputs.b, steps.say.?by.orValue('nobody'), steps.gate.sender.identity.subject, trigger.kind].join(' ')}\"}
";

#[test]
fn cases_and_rows_inherit() {
    let tests = "
defaults:
  inputs: {a: da, b: db}
  stubs: [{task: log, returns: {by: defaults}}]
  sender: {issuer: idp, subject: usual}
tests:
  - {name: all, expect: {outputs: {seen: da db defaults  manual}}}
  - {name: input, inputs: {a: own}, signals: [{name: go}], expect: {outputs: {seen: own db defaults usual manual}}}
  - {name: opts out, signals: [{name: go, sender: {}}], expect: {outputs: {seen: da db defaults  manual}, check: ['!steps.gate.timed_out']}}
  - {name: trigger, trigger: {kind: schedule}, expect: {outputs: {seen: none none defaults  schedule}}}
  - {name: falls back, stubs: [{task: log, where: 'false'}], expect: {outputs: {seen: da db defaults  manual}}}
  - {name: replaces, stubs: [{task: log, times: 1, fails: {}}], expect: {outputs: {seen: da db nobody  manual}}}
  - name: table
    inputs: {a: entry}
    trigger: {kind: webhook}
    signals: [{name: go}]
    stubs: [{step: say, returns: {by: entry}}]
    expect: {skipped: [say], outputs: {seen: entry none entry usual webhook}}
    cases:
      - {name: plain, expect: {skipped: []}}
      - {name: own, inputs: {b: row}, stubs: [{task: log, returns: {by: row}}], expect: {skipped: [], outputs: {seen: entry row row usual webhook}}}
";
    let report = report(ECHO, tests);
    assert_all_pass(&report, 8);
    assert_eq!(report.cases[7].name, "table/own");
}

#[test]
fn checks_accumulate_with_the_defaults_first() {
    let tests = "defaults: {check: ['1 == 0']}\ntests: [{name: t, expect: {check: ['2 == 0']}, cases: [{name: r, expect: {check: ['3 == 0']}}]}]";
    let shown = verdict(&report(ECHO, tests).cases[0]);
    assert_eq!(
        shown,
        "expect.check[0]: `1 == 0` is false\nexpect.check[1]: `2 == 0` is false\nexpect.check[2]: `3 == 0` is false"
    );
}

#[test]
fn vars_and_shared_defaults_lie_under_the_file_s_own() {
    let shared = "vars: {x: shared, y: \"${vars.x + '!'}\"}\ndefaults: {workflow: w.yaml, inputs: {a: '${vars.y}', b: shared}, stubs: [{task: log}]}";
    let folder = Folder::new(&[("w.yaml", &flowfile(ECHO)), ("testdefaults.yaml", shared)]);
    let tests = "
vars:
  seen: \"${vars.y + ' file nobody ' + vars.who.subject + ' manual'}\"
  x: own
  who: {issuer: idp, subject: '${vars.x}'}
defaults: {inputs: {b: file}}
tests:
  - {name: a, signals: [{name: go, sender: '${vars.who}'}], expect: {outputs: {seen: '${vars.seen}'}, check: [\"vars.y == 'own!'\"]}}
  - {name: b, workflow: ./w.yaml, inputs: {b: '${vars.who.issuer}'}, expect: {check: [\"inputs.b == 'idp'\"]}}
  - {name: c, inputs: {b: '${not.a.var}'}, stubs: [{task: sql.query}], expect: {check: ['size(inputs.b) == 12']}}
";
    assert_all_pass(&run_with(&folder.load(tests).unwrap(), &TestOptions::default()).report, 3);
    assert_eq!(*folder.reads.lock().unwrap(), ["w.yaml"; 2], "once, and once more for the stubbed unknown task");

    let broken =
        Folder::new(&[("testdefaults.yaml", "tests: []")]).load("tests: [{name: a}]").err().unwrap().to_string();
    assert!(
        broken.starts_with("testdefaults.yaml:1:1: unknown key `tests`")
            && broken.contains("\n1:9: the case has no `workflow`"),
        "{broken}"
    );
}

#[test]
fn a_broken_file_is_refused_with_positions() {
    let one = |keys: &str| format!("tests:\n- {{name: a, {keys}}}");
    let many = |item: &str, count| format!("[{}]", vec![item; count].join(", "));
    let bomb = (1..12).fold("vars:\n  v0: &v0 [a]\n".to_owned(), |text, n| {
        text + &format!("  v{n}: &v{n} {}\n", many(&format!("*v{}", n - 1), 9))
    });
    let doubling = (1..40).fold("vars:\n  v0: [aaaa]\n".to_owned(), |text, n| {
        text + &format!("  v{n}: '${{[vars.v{0}, vars.v{0}]}}'\n", n - 1)
    });
    for (tests, refusal) in [
        ("tests: [".to_owned(), "1:"),
        ("- a".to_owned(), "1:1: a test file must be a mapping"),
        ("tests: []".to_owned(), "1:8: the file has no cases"),
        ("tests: [{}]".to_owned(), "1:9: a case has no `name`"),
        (one("expects: {}"), "2:13: unknown key `expects` in a case; did you mean `expect`?"),
        (one("expect: {failed: yes}"), "2:30: `failed` must be true or false"),
        (one("expect: {others: ran}"), "`others` must be `skipped`"),
        (one("expect: {check: ['1 +']}"), "2:30: `1 +` is not an expression"),
        (one("expect: {check: [{a.b ? 1: 2}]}"), "put it in quotes"),
        (one("expect: {refused: true}"), "`expect.refused` is about a webhook delivery"),
        (one("stubs: [{returns: {}}]"), "exactly one of `task`"),
        (one("stubs: [{task: a, step: b}]"), "exactly one of `task`"),
        (one("stubs: [{task: a, returns: {}, fails: {}}]"), "at most one of"),
        (one("stubs: [{task: a, times: 0}]"), "`times` must be from 1"),
        (one("stubs: [{task: log, response: {}}]"), "only for `http`"),
        (one("stubs: [{task: http, response: {status: 200}}]"), "unknown key `status`"),
        (one("secrets: {TOKEN: x}"), "2:23: `TOKEN` is not a secret reference"),
        (one("signals: [{at: 1s}]"), "a signal has no `name`"),
        (one("starter: {subject: a}"), "`subject` and `issuer` together"),
        (one("starter: {claims: {team: ''}}"), "a claim needs a name and a value"),
        (one("trigger: {kind: cron}"), "`kind` must be"),
        (one("trigger: {kind: manual, webhook: a}"), "exactly one of `kind`"),
        (one("trigger: {kind: manual, payload: a}"), "unknown key `payload`"),
        (one("trigger: {webhook: a}"), "has no `payload`"),
        (one("trigger: {webhook: a, payload: b}, inputs: {c: 1}"), "remove `inputs`"),
        (one("cases: []"), "`cases` is empty"),
        (one("cases: [{name: b, cases: [{name: c}]}]"), "a row cannot have `cases`"),
        (one("inputs: {a: '${vars.x}'}"), "2:25: the test file has no var `x`"),
        (format!("vars: {{a: '${{vars.b}}', b: '${{vars.a}}'}}\n{}", one("")), "1:11: var `a`: it is in a cycle"),
        (format!("vars: {{a: '${{inputs.b}}'}}\n{}", one("")), "may read only other vars"),
        (
            format!("vars: {{a: hush, b: '${{int(vars.a)}}'}}\n{}", one("secrets: {'env:A': '${vars.a}'}")),
            "the error is withheld",
        ),
        (
            format!("defaults: {{stubs: [{{task: a, returns: {{b: '${{1}}'}}}}]}}\n{}", one("")),
            "a default holds plain values",
        ),
        (format!("coverage: {{allow_unreached: {{a: ' '}}}}\n{}", one("")), "is blank"),
        (format!("tests: {}", many("{name: a}", 501)), "501 cases, over the limit of 500"),
        (one(&format!("cases: {}", many("{name: b}", 501))), "501 cases"),
        (one(&format!("signals: {}", many("{name: b}", 20_001))), "`signals` has 20001 entries"),
        (
            format!(
                "defaults: {{stubs: {}}}\n{}",
                many("{task: a}", 100),
                one(&format!("stubs: {}", many("{task: b}", 19_901)))
            ),
            "`stubs` has 20001 entries",
        ),
        (one(&format!("stubs: {}", many("3", 150))), "and 50 more problems"),
        (bomb + &one(""), "expands the file past 100000 values"),
        (doubling + &one(""), "it is over 1048576 bytes"),
        (
            format!(
                "vars: {{a: {}}}\n{}",
                "x".repeat(500_000),
                one(&format!("inputs: {{a: {}}}", many("'${vars.a}'", 9)))
            ),
            "add up to more than",
        ),
    ] {
        let shown = load(ECHO, &tests, &[]).err().unwrap_or_else(|| panic!("accepted: {tests}")).to_string();
        assert!(shown.contains(refusal), "wanted: {refusal}\n   got: {shown:.600}");
    }
}

#[test]
fn all_problems_are_reported_together_and_once() {
    let tests = "tests:\n- &a {name: a, stub: []}\n- *a\n- {name: b, expect: {rn: []}}";
    let positions =
        load(ECHO, tests, &[]).err().unwrap().diagnostics().into_iter().map(|found| (found.line, found.column));
    assert_eq!(Vec::from_iter(positions), [(2, 16), (4, 22)]);
}

#[test]
fn empty_values_and_bare_numbers_read_as_people_mean_them() {
    let tests = "tests:\n- name: 404\n  inputs:\n  stubs:\n  - task: log\n    returns:\n  starter: {issuer: idp, subject: 7}\n  expect:\n";
    let report = report(ECHO, tests);
    assert_all_pass(&report, 1);
    assert_eq!(report.cases[0].name, "404");
}
