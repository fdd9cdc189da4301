//! `state` steps.

use serde_json::{Value, json};

use crate::{Client, file};

async fn outputs(client: &Client, name: &str, steps: &str) -> Value {
    let source = file(name, &format!("steps: [{steps}]\noutputs: {{last: {{value: steps.last}}}}"));
    let run = client.call("Run", json!({"source": source, "wait": "50s"})).await["run"].take();
    if run["error"].is_object() { run["error"]["kind"].clone() } else { run["runOutputs"]["last"].clone() }
}

pub async fn a_key_lasts_from_run_to_run_within_its_workflow_and_tenant(client: Client) {
    let get = "{id: last, state: {get: seen, default: none}}";
    let steps = [
        (get, json!({"value": "none", "version": 0})),
        ("{id: last, state: {set: seen, value: {ids: [1, 2]}}}", json!({"value": {"ids": [1, 2]}, "version": 1})),
        ("{id: last, state: {set: seen, value: 3, if_version: 0}}", json!("VersionConflict")),
        (&format!("{{id: first, state: {{delete: seen}}}}, {get}"), json!({"value": "none", "version": 0})),
        ("{id: last, state: {set: seen, value: 4, if_version: 0}}", json!({"value": 4, "version": 3})),
        (get, json!({"value": 4, "version": 3})),
    ];
    for (steps, expected) in steps {
        assert_eq!(outputs(&client, "main", steps).await, expected, "{steps}");
    }
    assert_eq!(outputs(&client, "other", get).await["version"], 0);
    assert_eq!(outputs(&client.as_caller("owner", "blue"), "main", get).await["version"], 0);
}

pub async fn writes_that_race_each_get_a_version_of_their_own(client: Client) {
    let each = "{id: each, for_each: {items: lists.range(80), max_parallel: 20, steps: [{id: put, state: {set: n, value: '${item}'}}]}}";
    let versions = outputs(
        &client,
        "main",
        &format!("{each}, {{id: last, value: 'steps.each.results.map(r, r.put.version).sort()'}}"),
    )
    .await;
    assert_eq!(versions["value"], json!(Vec::from_iter(1..=80)));

    let source = file("once", "steps: [{id: claim, state: {set: owner, value: me, if_version: 0}}]");
    let answers = client.race(8, "Run", json!({"source": source, "wait": "50s"})).await;
    assert_eq!(answers.iter().flatten().filter(|run| run["status"] == "STATUS_COMPLETED").count(), 1);
}

pub async fn a_large_value_is_written_again_and_again(client: Client) {
    let big = format!("{{id: big, value: \"lists.range(900).map(n, '{}').join()\"}}", "x".repeat(1000));
    let put = "{id: put, state: {set: page, value: '${steps.big.value}'}}";
    for _ in 0..6 {
        outputs(&client, "main", &format!("{big}, {put}, {{id: last, value: 1}}")).await;
    }
    let get = "{id: read, state: {get: page}}, {id: last, value: '[size(steps.read.value), steps.read.version]'}";
    assert_eq!(outputs(&client, "main", get).await["value"], json!([900_000, 6]));
}
