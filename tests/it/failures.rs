//! Named failures, lists of kinds, `total_timeout` and `step_defaults`.

use serde_json::{Value, json};

use crate::support::{Project, Ran, assert_mentions, flowfile};

const GET: &str = "http: {url: 'https://example.com/'}";

/// `flow test` on one case of the workflow `body`.
fn test(body: &str, case: &str) -> Ran {
    let project = Project::with(flowfile(body));
    project.write("w.test.yaml", format!("tests:\n  - {{name: one, workflow: w.yaml, {case}}}\n")).flow(&["test", "."])
}

/// Whether a step with these properties gets past `failures` of this kind.
fn survives(top: &str, properties: &str, failures: u32, kind: &str) -> bool {
    let stubs = format!(
        "stubs: [{{task: http, times: {failures}, fails: {{kind: {kind}, message: no}}}}, {{task: http, returns: {{}}}}]"
    );
    let ran = test(
        &format!("{top}\nsteps: [{{id: get, {properties} {GET}}}]"),
        &format!("{stubs}, expect: {{failed: false}}"),
    );
    assert!(ran.code == Some(0) || ran.stdout.contains("the run failed"), "{ran:#?}");
    ran.code == Some(0)
}

#[test]
fn a_callees_error_is_the_kind_of_the_run_and_undoes_what_came_before() {
    let project = Project::with(flowfile(
        "steps:\n  - {id: book, log: {message: booked}, undo: {log: {message: unbooked}}}\n  - {id: pay, call: pay.yaml}\n",
    ));
    project.write(
        "pay.yaml",
        flowfile("errors: {Declined: }\nsteps: [{id: stop, fail: {error: Declined, message: 'short by ${7 - 2}'}}]"),
    );
    for command in [&["run", "local"][..], &["run"]] {
        let ran = project.flow(&[command, &["w.yaml", "--raw", "-o", "json"]].concat()).exits(1);
        assert_mentions(&ran.stdout, &[r#""kind": "Declined""#, r#"task \"fail\" failed (Declined): short by 5"#]);
        assert_mentions(&ran.stderr, &["unbooked"]);
    }
    let case = |failed| {
        format!("tests: [{{name: one, workflow: w.yaml, stubs: [{{task: log}}], expect: {{failed: {failed}}}}}]")
    };
    let judged = |failed| project.write("w.test.yaml", case(failed)).flow(&["test", "."]);
    judged("{step: pay, error: Declined}").exits(0);
    assert_mentions(&judged("{step: stop}").exits(1).stdout, &["failed in \"pay\""]);
    assert_mentions(&judged("{error: Timeout}").exits(1).stdout, &["failed with Declined"]);
    assert_mentions(&judged("{error: Decline}").exits(1).stdout, &["neither built in nor declared", "Declined"]);
}

#[test]
fn a_tolerated_step_records_its_failure_where_a_workflow_could_read_it() {
    let body = "errors: {Gone: {}}
steps:
  - id: each
    for_each: {items: '${[1]}', steps: [{id: stop, continue_on_error: [Gone], fail: {error: Gone}}]}
  - {id: sum, continue_on_error: true, value: '${[1, \"a\"].sum()}'}
outputs: {got: {value: '${[steps.each.results[0].stop.failure, steps.sum.failure.kind]}'}}";
    let failure = json!({"kind": "Gone", "message": "task \"fail\" failed (Gone): Gone", "retryable": false});
    assert_eq!(Project::with(flowfile(body)).run(&[]).outputs(), json!({"got": [failure, "Expression"]}));

    let whole = |read: &str| {
        let body = format!(
            "steps: [{{id: a, continue_on_error: true, value: '${{[][0]}}'}}]\noutputs: {{got: {{value: \"${{{read}}}\"}}}}"
        );
        Project::with(flowfile(&body)).run(&[]).outputs()["got"].take()
    };
    assert_eq!(whole("steps.a.map(key, key)"), json!(["error"]));
    assert_eq!([whole("steps['a']['failure'].retryable"), whole("steps.?a.?failure.hasValue()")], [false, true]);
}

#[test]
fn a_message_that_is_no_text_or_too_long_fails_for_that_reason() {
    for (message, words) in [
        ("dyn(1)", "must be a string"),
        ("lists.range(5000).map(n, 'x').join()", "over the limit of 4096"),
        ("{'a': 'b'}.c", "no such key"),
    ] {
        let body = format!(
            "errors: {{Gone: }}\nsteps: [{{id: a, continue_on_error: [Gone], fail: {{error: Gone, message: \"${{{message}}}\"}}}}]"
        );
        assert_mentions(&Project::with(flowfile(&body)).run(&[]).exits(1).stderr, &["evaluating fail message", words]);
    }
}

#[test]
fn lists_of_kinds_narrow_what_is_retried_and_what_is_tolerated() {
    let cases = [
        ("", "RateLimited", true),
        ("", "Timeout", true),
        ("retry: {only: [Timeout]},", "Timeout", true),
        ("retry: {only: [Timeout]},", "Upstream", false),
        ("retry: {except: [Timeout]},", "Timeout", false),
        ("retry: {except: [Timeout]},", "Internal", true),
        ("retry: {except: [Timeout, Upstream, Internal, RateLimited]},", "Internal", false),
        ("continue_on_error: [InvalidInput],", "InvalidInput", true),
        ("continue_on_error: [InvalidInput],", "PolicyDenied", false),
    ];
    for (properties, kind, expected) in cases {
        assert_eq!(survives("", properties, 1, kind), expected, "{properties} {kind}");
    }
}

#[test]
fn a_total_timeout_bounds_delays_and_the_waits_that_a_server_asks_for() {
    let retry = "retry: {attempts: 99, interval: 10m, backoff: 1, max_interval: 10m},";
    assert!(survives("", &format!("total_timeout: 1h, {retry}"), 5, "Upstream"));
    assert!(!survives("", &format!("total_timeout: 1h, {retry}"), 6, "Upstream"));

    let stubs = "stubs: [{task: http, times: 1, response: {status_code: 429, headers: {Retry-After: '7200'}}}, {task: http, response: {}}]";
    test(&format!("steps: [{{id: get, {GET}}}]"), &format!("{stubs}, expect: {{failed: false}}")).exits(0);
    let expect = "expect: {failed: {error: Timeout}, error_contains: schedule-to-close timeout of 1h}";
    test(&format!("steps: [{{id: get, total_timeout: 1h, {GET}}}]"), &format!("{stubs}, {expect}")).exits(0);
}

#[test]
fn an_attempt_that_runs_out_of_time_is_a_timeout_unless_it_may_have_had_its_effect() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", silent.local_addr().unwrap());
    for (method, kind) in [("GET", "Timeout"), ("POST", "UpstreamUnknown")] {
        let body = format!("steps: [{{id: a, total_timeout: 2s, http: {{method: {method}, url: '{url}'}}}}]");
        let project = Project::with(flowfile(&body));
        let ran =
            project.configure("[profiles.terminal]\negress = 'public_and_loopback'").run(&["--raw", "-o", "json"]);
        assert_eq!(ran.exits(1).json()["error"]["kind"], kind);
    }
}

#[test]
fn defaults_reach_every_task_that_does_not_write_its_own() {
    let once = "step_defaults: {retry: {attempts: 1}}";
    assert!(!survives(once, "", 1, "Upstream"));
    assert!(survives(once, "retry: {interval: 5s},", 4, "Upstream"));
    assert!(survives(once, "retry: ,", 4, "Upstream"));

    let body = "step_defaults: {timeout: 5s, total_timeout: 1m}
steps:
  - {id: plain, value: 1}
  - {id: each, for_each: {items: '${[1]}', steps: [{id: say, timeout: 9s, log: {message: hi}}]}}";
    let compiled = Project::with(flowfile(body)).flow(&["compile", "w.yaml"]).exits(0).json();
    let policy = &compiled["steps"][1]["forEach"]["body"][0]["policy"];
    assert_eq!(
        [&compiled["steps"][0]["policy"], &policy["timeout"], &policy["totalTimeout"]],
        [&Value::Null, &json!("9s"), &json!("60s")]
    );
}

#[test]
fn validation_names_each_misuse() {
    let log = |properties: &str| format!("steps: [{{id: a, {properties}, log: {{message: hi}}}}]");
    let fail = |fail: &str| {
        format!("errors: {{Gone: }}\ninputs: {{pin: {{type: string, sensitive: true}}}}\nsteps: [{{id: a, {fail}}}]")
    };
    let reads = |test: &str| {
        log("continue_on_error: true") + &format!("\noutputs: {{o: {{value: \"${{steps.a.failure.kind {test}}}\"}}}}")
    };
    let cases = [
        (fail("fail: {error: Gon}"), "did you mean `Gone`"),
        (fail("fail: {error: Upstream}"), "add it to the file's `errors`"),
        (fail("fail: {error: Gone, message: '${1}'}"), "must be text"),
        (fail("fail: {error: Gone, message: 'is ${inputs.pin}'}"), "sensitive input `pin`"),
        (fail("fail: {error: Gone, message: \"${secret('env:A')}\"}"), "secret"),
        (fail("fail: {error: Gone}, total_timeout: 1s"), "belongs beside a task"),
        (format!("errors: {{gone: }}\n{}", log("if: true")), "start with a capital"),
        (format!("errors: {{Timeout: }}\n{}", log("if: true")), "built-in"),
        (log("continue_on_error: [Upstrem]"), "did you mean `Upstream`"),
        (log("continue_on_error: [Upstream, Upstream]"), "twice"),
        (log("continue_on_error: []"), "at least one"),
        (log("retry: {only: [InvalidInput]}"), "never retried"),
        (log("retry: {only: [Timeout], except: [Upstream]}"), "keep one"),
        (log("timeout: 2s, total_timeout: 1s"), "cannot be shorter"),
        (format!("step_defaults: {{total_timeout: 1s}}\n{}", log("timeout: 2s")), "cannot be shorter"),
        (reads("== 'Timout'"), "did you mean `Timeout`"),
        (reads("in ['Upstream', 'Timout']"), "did you mean `Timeout`"),
    ];
    for (body, words) in cases {
        let ran = Project::with(flowfile(&body)).flow(&["validate", "w.yaml"]).exits(1);
        assert_mentions(&(ran.stdout + &ran.stderr), &[words]);
    }
}

#[test]
fn folds_groups_and_encodings_survive_being_written_out_and_compiled() {
    let cases = [
        ("[1, 2.5, 3].sum()", json!(6.5)),
        ("[].sum()", json!(0)),
        ("string([duration('1m'), duration('2s')].sum())", json!("62s")),
        ("[0.5, 2.0].reduce(total, n, 0, total + n)", json!(2.5)),
        ("[5, 6].reduce(seen, n, [], seen + [size(seen) + n])", json!([5, 7])),
        ("['ab', 'c', 'de'].groupBy(s, string(size(s)))", json!({"1": ["c"], "2": ["ab", "de"]})),
        ("url.encode('a b/ü~&')", json!("a%20b%2F%C3%BC~%26")),
        ("['x'].map(url, url.encode(url + '?') + url.upperAscii())", json!(["x%3FX"])),
        (
            "digest.sha256('abc') == digest.sha256(b'abc') ? digest.sha256('abc').substring(0, 15) : ''",
            json!("sha256:ba7816bf"),
        ),
    ];
    // Inside a list, each expression is written out and parsed again.
    let fences = Vec::from_iter(cases.iter().map(|(source, _)| format!("${{{source}}}")));
    let body =
        format!("steps: [{{id: all, value: {}}}]\noutputs: {{all: {{value: '${{steps.all.value}}'}}}}", json!(fences));
    let project = Project::with(flowfile(&body).replace("v2026.3", "v2026.4"));
    assert_eq!(project.flow(&["run", "w.yaml"]).outputs()["all"], Value::from_iter(cases.map(|(_, value)| value)));
    for (source, words) in [
        ("dyn({'a': 1}).reduce(t, k, 0, t)", "reduce"),
        ("dyn({'a': 1}).sum()", "sum"),
        ("[1].reduce(t, t, 0, t)", "different"),
    ] {
        assert_mentions(&project.flow(&["eval", source]).exits(1).stderr, &[words]);
    }
}
