//! The `Workflow` that a sound file compiles to.

use flowstate_api::{expr, json::to_sparse_json};
use flowstate_engine::Catalog;
use flowstate_flowfile::{NoCalls, SwitchOutline, compile, outline};
use flowstate_yaml::Position;
use serde_json::{Value, json};

use crate::fixture::{HEADER, compiled};

pub(crate) const EVERYTHING: &str = r#"edition: v2026.3
name: restock
description: Costs $${5}
labels: {aisle: "7"}
plugins: {shop: v1.0.0}
inputs:
  sku: {type: string, required: true, sensitive: true, min_len: 0, must: this != 'x'}
  rate: {type: float, default: 2}
vars: {limit: 3}
signals:
  go:
    distinct_from_starter: true
    allow: [{subject: "idp#kim"}, {subject: "${inputs.sku}", claims: {team: till}}]
triggers:
  - webhook: sold
    verify: {stripe: "${secret('env:A:B')}"}
    idempotency_key: event.id
    with: {sku: "${event.sku}"}
  - schedule: {cron: "@daily", overlap: Allow_All, calendars: {hour: [1, {start: 2, end: 8, step: 3}]}}
  - manual: {allowed_principals: kim}
steps:
  - id: ask
    if: run.local
    timeout: 1.5d
    retry: {attempts: 2, interval: 250ms}
    async: true
    http:
      url: https://shop.example/
      outputs: {text: "${response.body}", fixed: 1}
    undo: {shop.order: }
  - {id: note, retry: , log: {message: hi}}
  - {id: nap, continue_on_error: false, sleep: 2m}
  - {id: doze, continue_on_error: true, sleep: "${hours(1)}"}
  - {id: until, wait_until: now}
  - id: gate
    wait_for_signal: {name: go, timeout: 1h, prompt: Go?}
  - id: each
    vars: {n: 1}
    for_each: {items: [], as: row, max_parallel: 2, steps: [{id: a, value: row}]}
  - id: grow
    loop: {as: n, init: 0, update: "${n + 1}", until: n > 2, steps: [{id: a, value: n}]}
  - id: fork
    parallel: [{steps: [{id: b, value: 1}]}]
  - id: route
    switch: {value: steps.b.value, cases: [{case: [1, two], steps: []}], default: {steps: []}}
outputs:
  text: {value: steps.ask.text}
"#;

/// Protojson, with each expression as `"cel: source"`.
fn readable(json: Value) -> Value {
    match json {
        Value::Object(mut fields) => match fields.remove("expr") {
            Some(parsed) => {
                let ast = expr::from_pb(&flowstate_api::json::from_json(&parsed).unwrap()).unwrap();
                format!("cel: {ast}").into()
            }
            None => fields.into_iter().map(|(name, field)| (name, readable(field))).collect(),
        },
        Value::Array(items) => items.into_iter().map(readable).collect(),
        scalar => scalar,
    }
}

fn int(number: i64) -> Value {
    json!({"literal": {"int64Value": number.to_string()}})
}

fn text(text: &str) -> Value {
    json!({"literal": {"stringValue": text}})
}

#[test]
fn every_key_fills_its_field() {
    let workflow = compiled(EVERYTHING, &[]).unwrap();
    let mut json = readable(to_sparse_json(&workflow));
    let steps = json.as_object_mut().unwrap().remove("steps").unwrap();
    let header = json!({
        "name": "restock", "description": "Costs ${5}", "profile": "2026.1", "labels": {"aisle": "7"},
        "pluginRequirements": [{"name": "shop", "minimumVersion": "v1.0.0"}],
        "declaredInputs": [
            {"name": "sku", "type": "TYPE_STRING", "required": true, "sensitive": true, "minLen": "0", "must": "this != 'x'"},
            {"name": "rate", "type": "TYPE_FLOAT", "default": {"literal": {"doubleValue": 2}}},
        ],
        "vars": {"limit": int(3)},
        "declaredOutputs": [{"name": "text", "value": "cel: steps.ask.text"}],
        "signals": {"go": {"distinctFromStarter": true, "allow": [
            {"subject": "idp#kim"}, {"subjectFrom": "cel: inputs.sku", "claims": {"team": "till"}},
        ]}},
        "triggers": {
            "webhooks": [{
                "name": "sold", "verify": {"stripe": {"secretRef": {"scheme": "env", "name": "A:B"}}},
                "idempotencyKey": "cel: event.id", "arguments": {"sku": "cel: event.sku"},
            }],
            "schedule": {
                "cron": ["@daily"], "overlap": "OVERLAP_ALLOW_ALL",
                "calendars": [{"hour": [{"start": 1}, {"start": 2, "end": 8, "step": 3}]}],
            },
            "manual": {"allowedPrincipals": ["kim"]},
        },
    });
    assert_eq!(json, header);
    let shape = json!({"structure": {"map": {"entries": {"text": "cel: response.body", "fixed": int(1)}}}});
    let expected = json!([
        {
            "id": "ask", "condition": "cel: run.local", "async": true, "undo": {"task": {"name": "shop.order"}},
            "policy": {"timeout": "129600s", "retry": {"maxAttempts": 2, "initialInterval": "0.250s"}},
            "task": {"name": "http", "inputs": {"url": text("https://shop.example/"), "outputs": shape}},
        },
        {"id": "note", "policy": {"retry": {}}, "task": {"name": "log", "inputs": {"message": text("hi")}}},
        {"id": "nap", "wait": {"duration": "120s"}},
        {"id": "doze", "policy": {"continueOnError": true}, "wait": {"durationExpr": "cel: hours(1)"}},
        {"id": "until", "wait": {"until": "cel: now"}},
        {"id": "gate", "wait": {"signal": {"name": "go", "prompt": text("Go?")}, "timeout": "3600s"}},
        {"id": "each", "vars": {"n": int(1)}, "forEach": {
            "items": {"literal": {"listValue": {}}}, "iterator": "row", "maxParallel": 2,
            "body": [{"id": "a", "value": "cel: row"}],
        }},
        {"id": "grow", "loop": {
            "state": "n", "initial": int(0), "update": "cel: n + 1", "until": "cel: n > 2",
            "body": [{"id": "a", "value": "cel: n"}],
        }},
        {"id": "fork", "parallel": {"branches": [{"steps": [{"id": "b", "value": int(1)}]}]}},
        {"id": "route", "switch": {"value": "cel: steps.b.value", "cases": [{"values": [int(1), text("two")]}], "default": {}}},
    ]);
    assert_eq!(steps, expected);
}

#[test]
fn each_value_takes_its_arm() {
    let entry = |key: &str, number: &str| json!({"key": {"stringValue": key}, "value": {"int64Value": number}});
    let secret = json!({"secretRef": {"scheme": "env", "name": "K"}});
    let list = |values: Value| json!({"structure": {"list": {"values": values}}});
    for (yaml, value) in [
        ("~", json!({"literal": {"nullValue": null}})),
        ("18446744073709551615", json!({"literal": {"uint64Value": "18446744073709551615"}})),
        ("run.local $${x}", text("run.local ${x}")),
        ("{z: 1, a: 2}", json!({"literal": {"mapValue": {"entries": [entry("z", "1"), entry("a", "2")]}}})),
        ("${ 1 }", json!("cel: 1")),
        ("' ${1}'", json!(r#"cel: " " + string(1)"#)),
        (r#""${1 // one\n}${2}\"\n""#, json!(r#"cel: string(1) + string(2) + "\"\n""#)),
        (
            "{'${k}': [2.0, -3, no, '${1}!', '${1 + 2}']}",
            json!(r#"cel: {"${k}": [2.0, -3, "no", string(1) + "!", 1 + 2]}"#),
        ),
        (r#"["${secret('env:K')}", [1]]"#, list(json!([secret, list(json!([int(1)]))]))),
    ] {
        let source = format!("{HEADER}steps:\n- id: a\n  http:\n    url: https://a.example/\n    json: {yaml}\n");
        let workflow = readable(to_sparse_json(&compiled(&source, &[]).unwrap()));
        assert_eq!(workflow["steps"][0]["task"]["inputs"]["json"], value, "{yaml}");
    }
}

#[test]
fn a_workflow_owes_nothing_to_how_its_file_was_saved_or_spaced() {
    let clean = compiled(EVERYTHING, &[]).unwrap();
    let utf16 = |text: &str| [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let catalog = Catalog::builtin().with(flowstate_engine::TaskSchema::unchecked("shop.order"));
    let savings: [Vec<u8>; 4] = [
        format!("\u{feff}{EVERYTHING}").into(),
        EVERYTHING.replace('\n', "\r\n").into(),
        utf16(EVERYTHING),
        EVERYTHING.replace("n > 2", "'${ (n)>2 }'").into(),
    ];
    for source in savings {
        assert_eq!(compile("", &source, &catalog, &NoCalls).unwrap(), clean);
    }
}

#[test]
fn a_call_carries_its_whole_callee() {
    let leaf = format!("{HEADER}steps: [{{id: a, value: 1}}]");
    let relay = format!("{HEADER}steps: [{{id: a, parallel: [{{steps: [{{id: b, call: leaf.yaml}}]}}]}}]");
    let source = format!("{HEADER}steps: [{{id: a, call: ./sub/relay.yaml}}]");
    let workflow =
        compiled(&source, &[("flows/sub/relay.yaml", relay), ("flows/sub/leaf.yaml", leaf.clone())]).unwrap();
    let call = &to_sparse_json(&workflow)["steps"][0]["call"];
    assert_eq!(call["source"], "./sub/relay.yaml");
    assert_eq!(call["sourceDigest"].as_str().unwrap().strip_prefix("sha256:").unwrap().len(), 64);
    let inner = &call["workflow"]["steps"][0]["parallel"]["branches"][0]["steps"][0]["call"];
    assert_eq!(inner["workflow"], to_sparse_json(&compiled(&leaf, &[]).unwrap()));
}

#[test]
fn an_outline_skips_meaning_and_places_the_cases() {
    let source =
        format!("{HEADER}steps:\n- id: a\n  switch:\n    value: unbound\n    cases: [{{case: [1, 22], steps: []}}]\n");
    let found = outline("", source.as_bytes(), &Catalog::builtin(), &NoCalls).unwrap();
    let cases = vec![vec![Position { line: 7, column: 21 }, Position { line: 7, column: 24 }]];
    assert_eq!(found.switches, [SwitchOutline { step: "a".into(), cases, default: None }]);
    assert!(compiled(&source, &[]).is_err());
}
