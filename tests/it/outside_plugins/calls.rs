//! What a call carries, and what becomes of one that goes wrong.

use serde_json::json;

use super::{SALE, flow, install, parse, run, shop};
use crate::support::assert_mentions;

#[test]
#[ignore = "needs Python with protobuf; .ci/run installs it"]
fn a_call_carries_inputs_expressions_scope_and_identity() {
    let body = "
inputs: {size: {type: int, default: 2}}
vars: {shop: north}
steps:
  - {id: first, value: 5}
  - id: echo
    vars: {local: 1}
    till.echo: {twice: '${inputs.size * 2}', when: '${local}', outputs: {request: '${response}'}}
outputs:
  request: {value: '${steps.echo.request}'}
";
    let project = shop(body);
    let request =
        parse(&run(&project, body, &["--as-namespace", "acme", "--as-claim", "role=clerk"]).outputs()["request"]);
    let int = |number: &str| json!({"literal": {"int64Value": number}});
    let inputs = &request["task"]["inputs"];
    assert_eq!((&request["task"]["name"], &inputs["twice"]), (&json!("echo"), &int("4")));
    assert_eq!(inputs["when"]["expr"]["expr"]["identExpr"]["name"], "local");
    assert_eq!(
        inputs["outputs"]["structure"]["map"]["entries"]["request"]["expr"]["expr"]["identExpr"]["name"],
        "response"
    );
    let who = json!({"subject": "local-user", "issuer": "flowstate:local", "namespace": "acme", "deployment": "local",
        "claims": {"role": "clerk"}});
    assert_eq!((&request["identity"], &request["namespace"]), (&who, &json!("acme")));
    let scope = json!({
        "outputs": {"stepValues": {"first": {"namedValues": {"value": int("5")}}}},
        "vars": {"local": int("1")},
        "ambientVars": {"shop": {"literal": {"stringValue": "north"}}},
        "inputs": {"size": int("2")},
        "profile": "2026.1",
        "identity": who,
        "local": true,
        "address": {"workflowId": "local", "runId": "local"},
        "trigger": {"kind": "manual"},
    });
    assert_eq!(request["scope"], scope);
}

#[test]
#[ignore = "needs Python with protobuf; .ci/run installs it"]
fn a_secret_reaches_its_input_and_nothing_else() {
    let project = shop(SALE);
    let echo = |inputs: &str, flags| {
        let ran =
            run(&project, &format!("steps: [{{id: it, retry: {{attempts: 1}}, till.echo: {{{inputs}}}}}]"), flags);
        assert!(!format!("{ran:?}").contains("drawer-pin-of"), "{ran:?}");
        ran
    };
    let pin = "\"${secret('drawer:pin')}\"";
    let sent = echo(&format!("token: {pin}"), &[]).exits(0);
    let request = parse(&sent.json()["outputs"]["steps"]["it"]["request"]);
    assert_eq!(request["task"]["inputs"]["token"], json!({"literal": {"stringValue": "[REDACTED]"}}));
    assert_mentions(&sent.stderr, &["is withheld"]);

    project.write("auth.yaml", "secrets: {allow: ['secret.name == \"other\"']}");
    let cases: [(_, &[&str], _, _); 5] = [
        (format!("token: {pin}, fail: true"), &[], "InvalidInput", "[REDACTED]"),
        (format!("other: {pin}"), &[], "InvalidInput", "only be the whole of token"),
        (format!("token: {pin}"), &["--auth-policy", "auth.yaml"], "PolicyDenied", "drawer:pin"),
        (format!("token: {}", pin.replace("pin", "gone")), &[], "PolicyDenied", "not_found: the drawer has no"),
        (format!("token: {}", pin.replace("pin", "later")), &[], "Upstream", "the drawer is stuck"),
    ];
    for (inputs, flags, kind, words) in cases {
        let error = echo(&inputs, flags).exits(1).json()["error"].take();
        assert_eq!(error["kind"], kind, "{error}");
        assert_mentions(error["message"].as_str().unwrap(), &[words]);
    }
    flow(&project, &["plugins", "--plugin-scheme", "safe"]).refuses(&["\"drawer\"", "--plugin-scheme"]);
    flow(&project, &["worker"]).refuses(&["--auth-policy"]);
    install(&project, "twin", "");
    flow(&project, &["plugins"]).refuses(&["\"twin\"", "as \"till\" does"]);
}

#[test]
#[ignore = "needs Python with protobuf; .ci/run installs it"]
fn a_plugin_that_misbehaves_fails_its_step_and_nothing_else() {
    let either = [
        ("crash", "(UpstreamUnknown): plugin \"till\" was called"),
        ("hang", "took effect is unknown: timed out"),
        ("huge", "(LimitExceeded)"),
        ("garble", "(UpstreamUnknown)"),
        ("reference", "(InvalidInput): plugin \"till\": its output \"it\""),
        ("doubt", "(UpstreamUnknown): plugin \"till\": unavailable: the card"),
    ];
    let streamed = [("progress", "took effect is unknown: timed out"), ("nothing", "(UpstreamUnknown)")];
    let project = shop(SALE);
    for (arguments, cases) in [("", either.to_vec()), ("stream", [&either[..], &streamed].concat())] {
        install(&project, "till", arguments);
        for (how, words) in cases {
            let timeout = if words.contains("timed out") { "1s" } else { "2m" };
            let body = format!(
                "steps:
  - {{id: bad, till.act: {{how: {how}}}, timeout: {timeout}, retry: {{attempts: 2, interval: 1ms}}, continue_on_error: true}}
  - {{id: next, till.act: {{}}, retry: {{attempts: 600, interval: 100ms, backoff: 1}}}}"
            );
            // A crash can also take the next call's connection with it, so that call waits for the restart.
            let body = if how == "crash" {
                body.replace("  - {id: next", "  - {id: rest, sleep: 1s}\n  - {id: next")
            } else {
                body
            };
            let steps = run(&project, &body, &[]).exits(0).json()["outputs"]["steps"].take();
            assert_mentions(steps["bad"]["error"].as_str().unwrap(), &[words]);
            let calls = if how == "crash" { 1 } else { 2 };
            assert_eq!(steps["next"]["calls"], calls, "{how}");
        }
        let busy =
            run(&project, "steps: [{id: it, till.act: {how: busy}, retry: {interval: 1h}}]", &[]).exits(0).json();
        assert_eq!(busy["outputs"]["steps"]["it"]["calls"], 2);
    }
    let noisy = run(&project, "steps: [{id: it, till.act: {how: chatter}}]", &[]).exits(0).stderr;
    assert_eq!((noisy.matches("ding").count(), noisy.matches("are dropped").count()), (4000, 2));
    assert!(!noisy.contains('\x1b'));
}

#[test]
#[ignore = "needs Python with protobuf; .ci/run installs it"]
fn many_calls_at_once_all_get_through() {
    let body = "
steps:
  - id: each
    for_each:
      items: ${lists.range(200)}
      max_parallel: 200
      steps: [{id: sale, retry: {attempts: 1}, till.sell: {item: fig, count: '${item}'}}]
outputs:
  last: {value: '${steps.each.results[199].sale.total}'}
";
    assert_eq!(run(&shop(body), body, &[]).outputs()["last"], 199 * 40);
}
