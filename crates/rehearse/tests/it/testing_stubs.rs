//! Which stub answers an attempt, and with what.

use crate::testing_support::{assert_verdicts, case, flowfile, verdict, worded};

const FETCH: &str = "
vars: {unit: kg}
steps:
  - id: get
    vars: {lane: 4}
    retry: {attempts: 3}
    http: {url: 'https://scale.example.com/a', parse_json: true, outputs: {weight: '${response.json.weight}'}}
";

#[test]
fn the_first_stub_that_matches_answers() {
    assert_verdicts(
        FETCH,
        &[],
        &[
            ("stubs: [{task: http}], expect: {check: ['steps.get == {}']}", "pass"),
            (
                "stubs: [{step: get, returns: {n: 1}}, {task: http, returns: {n: 2}}], expect: {check: [steps.get.n == 1]}",
                "pass",
            ),
            (
                "stubs: [{task: http, returns: {n: 2}}, {step: get, returns: {n: 1}}], expect: {check: [steps.get.n == 2]}",
                "pass",
            ),
            (
                "stubs: [{task: http, where: 1 / 0 == 1}, {task: http, where: '3'}, {task: http, returns: {n: 3}}], expect: {check: [steps.get.n == 3]}",
                "pass",
            ),
            (
                "stubs: [{task: http, where: \"lane == 4 && vars.unit == 'kg' && inputs.parse_json && !has(inputs.outputs) && !has(inputs.method)\"}]",
                "pass",
            ),
            (
                "stubs: [{task: http, returns: {a: [{b: '${lane + size(inputs.url)}'}]}}], expect: {check: ['steps.get.a[0].b == 31']}",
                "pass",
            ),
            ("stubs: [{task: http, times: 2, fails: {message: busy}}, {task: http}]", "pass"),
            (
                "stubs: [{task: http, times: 3, fails: {message: busy}}, {task: http}]",
                r#"the run failed: step "get": task "http": busy"#,
            ),
            ("stubs: [{task: http, times: 1, fails: {kind: InvalidInput, message: nope}}, {task: http}]", ": nope"),
            ("stubs: [{task: log}]", "add `- task: http` to `stubs`"),
        ],
    );
}

#[test]
fn an_unanswered_call_fails_with_its_kind_and_says_why() {
    let tolerant =
        "steps: [{id: say, continue_on_error: true, log: {message: hi}}, {id: other, if: 'false', log: {message: ho}}]";
    for (stubs, error) in [
        ("[]", "(InvalidInput): the case has no stub"),
        (
            "[{task: log, where: 'false'}]",
            r#"(InvalidInput): no matching stub for inputs {message: "hi"}; the stub for task "log" has `where: false`, which was false"#,
        ),
        ("[{task: log, where: inputs.level == 'warn'}]", "(Expression): no matching stub"),
        ("[{task: log, where: '1'}]", "gave int and not bool"),
        ("[{step: other}]", "is for another step"),
        ("[{task: log, returns: {n: '${1 / 0}'}}]", "(Expression): the stub's `returns`: `1 / 0`"),
    ] {
        let shown =
            verdict(&case(tolerant, &format!("stubs: {stubs}, expect: {{check: [\"steps.say.error == ''\"]}}")));
        assert!(shown.replace("\\\"", "\"").contains(error), "{stubs}: {shown}");
    }
}

#[test]
fn a_response_goes_through_the_task() {
    assert_verdicts(
        FETCH,
        &[],
        &[
            (
                "stubs: [{step: get, response: {body: {weight: 7}}}], expect: {check: ['type(steps.get.weight) == double']}",
                "pass",
            ),
            (
                "stubs: [{step: get, response: {body: '{\"weight\": 2}'}}], expect: {check: [steps.get.weight == 2]}",
                "pass",
            ),
            ("stubs: [{step: get, response: {status_code: '${lane + 400}', body: {}}}]", "returned status 404"),
            (
                "stubs: [{step: get, times: 2, response: {status_code: 500}}, {step: get, response: {body: {weight: 1}}}]",
                "pass",
            ),
            ("stubs: [{step: get, response: {body: {}}}]", "no such key: weight"),
            ("stubs: [{step: get, response: {status_code: '${\"ok\"}'}}]", "`response.status_code` must be an int"),
        ],
    );
    let echo = "steps: [{id: get, http: {url: 'https://a.example.com', bearer: \"${secret('env:T')}\"}}]";
    let keys = "secrets: {'env:T': open-sesame}, stubs: [{task: http, response: {headers: {x-tag: [1, 2]}, body: '${inputs.bearer}'}}],
        expect: {check: [\"steps.get.body == '[REDACTED]' && steps.get.headers['X-Tag'] == '1, 2'\"]}";
    assert_verdicts(echo, &[], &[(keys, "pass"), ("stubs: [{task: http}]", "resolving reference env:T")]);
}

#[test]
fn only_a_task_stub_answers_an_undo_or_a_callee() {
    let saga = "steps: [{id: a, log: {message: do}, undo: {log: {message: undo}}}, {id: b, value: 1 / 0}]";
    assert_verdicts(
        saga,
        &[],
        &[
            ("stubs: [{task: log}], expect: {failed: true, compensated: [a]}", "pass"),
            ("stubs: [{step: a}], expect: {failed: true, compensated: [a]}", "does not answer an `undo`"),
        ],
    );
    let child = flowfile(
        "steps: [{id: a, log: {message: inner}, undo: {log: {message: undo}}}, {id: deep, log: {message: x}, undo: {log: {message: y}}}]",
    );
    let parent = "steps: [{id: a, log: {message: outer}}, {id: c, call: child.yaml}, {id: b, value: 1 / 0}]";
    assert_verdicts(
        parent,
        &[("child.yaml", &child)],
        &[
            ("stubs: [{task: log}], expect: {failed: true, compensated: [deep, a]}", "pass"),
            ("stubs: [{step: a}]", "no matching stub for inputs {message: \"inner\"}"),
            ("stubs: [{step: deep}]", "a callee's steps are stubbed by `task`"),
        ],
    );
}

#[test]
fn a_stub_makes_an_unknown_task_known() {
    assert_verdicts(
        "steps: [{id: q, sql.query: {text: select 1}}]",
        &[],
        &[
            (
                "stubs: [{task: sql.query, where: \"inputs.text == 'select 1'\", returns: {rows: 1}}], expect: {check: [steps.q.rows == 1]}",
                "pass",
            ),
            ("expect: {ran: [q]}", "add `- task: sql.query`"),
        ],
    );
}

#[test]
fn a_stub_that_cannot_work_is_a_case_error() {
    assert_verdicts(
        "steps: [{id: fetch, log: {message: hi}}, {id: sum, value: 1}]",
        &[],
        &[
            (
                "stubs: [{step: fetc}]",
                "error: line 1, column 30: the stub for step \"fetc\": the workflow has no step \"fetc\"; did you mean \"fetch\"?",
            ),
            (
                "stubs: [{step: sum}], expect: {failed: true}",
                "error: line 1, column 30: the stub for step \"sum\": it runs no task",
            ),
            ("stubs: [{task: log, where: '1 +'}]", "`where`: `1 +` is not an expression"),
            ("stubs: [{task: log, where: '${true}'}]", "remove the `${` and `}`"),
            ("stubs: [{task: log, returns: {a: 'n is ${1}'}}]", "mixes text with"),
            ("stubs: [{task: log, returns: {a: '${1} or ${2}'}}]", "mixes text with"),
            ("stubs: [{task: log, returns: {a: '${1 +}'}}]", "is not an expression"),
            ("stubs: [{step: fetch, response: {}}]", "only for `http` steps"),
        ],
    );
}

#[test]
fn warnings_do_not_fail_a_case() {
    let body = "steps: [{id: say, log: {message: hi}}]";
    for (keys, warning) in [
        ("stubs: [{task: log}], expect: {failed: false}", ""),
        (
            "stubs: [{task: log}, {task: http}], expect: {ran: []}",
            "stubs: the stub for task \"http\" never answered; correct it or remove it",
        ),
        (
            "stubs: [{task: http}], expect: {failed: true}",
            "stubs: no stub answered say, so that call failed; add one for it",
        ),
        (
            "stubs: [{task: log, fails: {kind: Upstrem}}], expect: {failed: true}",
            "stubs: the error kind \"Upstrem\" is unknown and never retried; did you mean \"Upstream\"?",
        ),
        (
            "stubs: [{task: log}], signals: [{name: go, at: 1h}], expect: {ran: []}",
            "signals: nothing waits for signal \"go\"; there are none",
        ),
        (
            "stubs: [{task: log}]",
            "expect: the case shows only that the run does not fail; add `outputs`, `ran` or `check` under `expect`",
        ),
    ] {
        let result = case(body, keys);
        assert_eq!((verdict(&result).as_str(), worded(&result.warnings).as_str()), ("pass", warning));
    }
}

#[test]
fn inputs_that_the_real_task_would_refuse_draw_one_warning() {
    let post = "{id: post, http: {url: 'https://scale.example.com/', method: POST, body: {n: '${item}'}}}";
    let result = case(
        &format!("steps: [{{id: each, for_each: {{items: [1, 2], steps: [{post}]}}}}]"),
        "stubs: [{task: http}], expect: {ran: [each]}",
    );
    let warning =
        "stubs: the real `http` would refuse the inputs of each[0]/post: field \"body\": expected a string, got a map";
    assert_eq!((verdict(&result).as_str(), worded(&result.warnings).as_str()), ("pass", warning));
}

#[test]
fn a_short_secret_does_not_rewrite_a_response() {
    let body = r#"steps: [{id: get, http: {url: 'https://example.com', bearer: "${secret('env:KEY')}"}}]
outputs: {body: {value: steps.get.body}}"#;
    for (secret, seen) in
        [("t", "the latest-release"), ("test", "the latest-release"), ("latest-release", "the [REDACTED]")]
    {
        let keys = format!(
            "secrets: {{'env:KEY': {secret}}}, stubs: [{{task: http, response: {{body: the latest-release}}}}], \
             expect: {{outputs: {{body: '{seen}'}}}}"
        );
        assert_verdicts(body, &[], &[(&keys, "pass")]);
    }
}
