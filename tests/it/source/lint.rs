//! `flow lint`.

use serde_json::json;

use super::{HEAD, flow};
use crate::support::{Project, assert_mentions};

fn rules(keys: &str) -> Vec<String> {
    let report = flow(&Project::with(format!("{HEAD}{keys}\n")), "lint w.yaml -o json").exits(0).json();
    assert_eq!(report["skipped"], json!([]), "{keys}");
    report["totals"]["byRule"].as_object().unwrap().keys().cloned().collect()
}

#[test]
fn each_rule_fires_on_its_fault_and_not_on_the_remedy() {
    let n = "inputs: {n: {type: int, default: 1}}\nsteps:";
    let say = |id: &str, condition: &str| format!("{{id: {id}, if: '{condition}', log: {{message: a}}}}");
    let three = |a: &str, b: &str, c: &str| format!("{n} [{}, {}, {}]", say("a", a), say("b", b), say("c", c));
    let write =
        "steps: [{id: a, http: {url: 'https://a.example', method: POST}@}, {id: b, http: {url: 'https://b.example'}}]";
    let list = "steps: [{id: a, http: {url: 'https://a.example', parse_json: true@}}, {id: b, value: 'steps.a.json.map(x, x.id)'}]";
    let hook = "triggers: [{webhook: w, verify: {hmac_sha256: \"${secret('env:K')}\"}, idempotency_key: \"event.headers['@']\"}]\nsteps: [{id: a, value: 1}]";
    let gate = "steps: [{id: a, wait_for_signal: {name: go@}}]";
    let unused = "steps: [{id: a, value: 1}, {id: b, log: {message: '@'}}]";
    let nested = format!("{n} [{{id: a, value: 'inputs.n > 1 ? 1 : @'}}]");
    let either = |pattern: &str, bad: &str, good: &str| (pattern.replace('@', bad), pattern.replace('@', good));
    let cases = [
        ("R5/nested-conditional", either(&nested, "inputs.n < 0 ? 2 : 3", "2")),
        (
            "R5/repeated-expression",
            either(&three("inputs.n * 2 > 1", "inputs.n * 2 > 2", "@ > 3"), "inputs.n * 2", "inputs.n"),
        ),
        ("R5/equality-dispatch", either(&three("inputs.n == 1", "2 == inputs.n", "inputs.n @ 3"), "==", ">")),
        ("R10/signature-header-key", either(hook, "x-signature", "x-delivery")),
        ("write-without-undo", either(write, "", ", undo: {http: {url: 'https://a.example', method: DELETE}}")),
        ("gate-without-timeout", either(gate, "", ", timeout: 1h")),
        ("response-kept-whole", either(list, "", ", outputs: {json: '${response.json.items}'}")),
        ("unused-input", either(&format!("{n} [{{id: a, value: @}}]"), "1", "inputs.n")),
        ("unused-step", either(unused, "a", "a ${steps.a.value}")),
    ];
    for (rule, (bad, good)) in cases {
        assert_eq!(rules(&bad), [rule], "{bad}");
        assert_eq!(rules(&good), [""; 0], "{good}");
    }
}

#[test]
fn only_strict_fails_and_only_for_a_finding_or_a_named_file() {
    let project = Project::with(format!("{HEAD}steps:\n- id: a\n  wait_for_signal: go\n"));
    project.write("more/broken.yaml", format!("{HEAD}steps: 1\n"));
    assert_mentions(
        &flow(&project, "lint .").exits(0).stdout,
        &["./w.yaml:4:7: step `a`: this waits", "(gate-without-timeout)", "1 finding in 1 file"],
    );
    for (paths, code) in [("w.yaml", 1), ("more", 0), ("more/broken.yaml", 1)] {
        flow(&project, &format!("lint --strict {paths}")).exits(code);
    }
}
