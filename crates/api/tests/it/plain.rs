use flowstate_api::{descriptor, json, pb};
use serde_json::{Value, json};

use crate::read;

#[test]
fn the_run_document_has_steps_and_plain_values() {
    let total = json!({"values": {"total": {"literal": {"int64Value": "12"}}}});
    // Keys that belong to the user are never renamed or unwrapped.
    let steps = json!({"stepValues": {"namedValues": {"values": {"literal": {"stringValue": "x"}}}}, "note": {}});
    let response: pb::GetResponse = read(json!({
        "status": "STATUS_COMPLETED",
        "outputs": {"stepValues": steps, "runOutputs": total},
        "runOutputs": total,
        "entityState": {"vars": {"on": {"literal": {"boolValue": true}}}},
        "partialOutputs": {},
    }));
    let document = json::run_document(&response);
    assert_eq!(json::plain(descriptor::of::<pb::GetResponse>(), json::to_json(&response)), document);
    assert_eq!(
        document["outputs"],
        json!({"steps": {"note": {}, "stepValues": {"values": "x"}}, "runOutputs": {"total": 12}})
    );
    assert_eq!(document["runOutputs"], json!({"total": 12}));
    assert_eq!(document["entityState"], json!({"vars": {"on": true}, "loopState": {}, "truncated": false}));
    assert_eq!(document["partialOutputs"], json!({"steps": {}, "runOutputs": null}));
    assert_eq!(document["progress"], Value::Null);
}

/// The plain form of a tagged value, which is the same from its JSON and from its message.
fn plain_of(tagged: Value) -> Value {
    let written = json::Document::of(&read::<pb::Value>(tagged.clone())).plain().to_value();
    assert_eq!(json::plain(descriptor::of::<pb::Value>(), tagged), written);
    written
}

#[test]
fn literals_become_plain_json() {
    let object = |name, text| json!({"objectValue": {"@type": format!("type.googleapis.com/google.protobuf.{name}"), "value": text}});
    let cases = [
        (json!({"nullValue": null}), json!(null)),
        (json!({"int64Value": "9007199254740993"}), json!(9_007_199_254_740_993_i64)),
        (json!({"bytesValue": "aGk="}), json!("aGk=")),
        (json!({"listValue": {"values": [{"doubleValue": 0.5}, {"mapValue": {}}]}}), json!([0.5, {}])),
        (object("Timestamp", "2026-03-01T09:00:00Z"), json!("2026-03-01T09:00:00Z")),
        (object("Duration", "90s"), json!("90s")),
    ];
    for (literal, plain) in cases {
        assert_eq!(plain_of(json!({"literal": literal})), plain);
    }
}

#[test]
fn what_json_cannot_hold_stays_tagged() {
    let cases = [
        json!({"literal": {"listValue": {"values": [{"boolValue": true}, {"doubleValue": "NaN"}]}}}),
        json!({"literal": {"mapValue": {"entries": [{"key": {"int64Value": "1"}, "value": {"nullValue": null}}]}}}),
        json!({"literal": {"typeValue": "int"}}),
        json!({"secretRef": {"scheme": "env", "name": "K"}}),
    ];
    for tagged in cases {
        assert_eq!(plain_of(tagged.clone()), tagged);
    }
}
