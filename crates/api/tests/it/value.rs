use std::sync::Arc;

use flowstate_api::pb::Message;
use flowstate_api::{json, pb, time, value, wire};
use flowstate_cel::{Duration, Key, Map, Timestamp, Value};
use serde_json::json;

use crate::read;

#[test]
fn every_type_survives_binary_and_json() {
    let timestamp = |text: &str| Value::Timestamp(text.parse().unwrap());
    let keys = [Key::Bool(true), Key::Int(-1), Key::Uint(2), Key::from("")];
    let values = Value::from(vec![
        Value::Null,
        Value::Bool(false),
        Value::Int(i64::MIN),
        Value::Uint(u64::MAX),
        Value::Double(2.0),
        Value::Double(0.1 + 0.2),
        Value::Double(f64::INFINITY),
        Value::from("\0é"),
        Value::Bytes(Arc::from([0, 255])),
        Value::Type("int".into()),
        timestamp("0001-01-01T00:00:00Z"),
        timestamp("1969-12-31T23:59:59.000000001Z"),
        Value::Timestamp(Timestamp::UNIX_EPOCH),
        Value::Timestamp(Timestamp::MAX),
        Value::Duration(Duration::from_nanos(-1_500_000_000).unwrap()),
        Value::Duration(Duration::from_nanos(-1).unwrap()),
        Value::Map(keys.into_iter().map(|key| (key, Value::from(Vec::new()))).collect()),
    ]);
    let literal = value::literal(&values);
    let from_binary: pb::Value = wire::decode(&literal.encode_to_vec()).unwrap();
    let from_json: pb::Value = read(json::parse(json::to_json(&literal).to_string().as_bytes()).unwrap());
    assert_eq!(value::from_literal(&from_binary).unwrap(), values);
    assert_eq!(value::from_literal(&from_json).unwrap(), values);
}

#[test]
fn an_optional_travels_as_what_it_holds() {
    assert_eq!(value::literal(&Value::Optional(Some(Arc::new(Value::Int(1))))), value::literal(&Value::Int(1)));
    assert_eq!(value::literal(&Value::Optional(None)), value::literal(&Value::Null));
}

#[test]
fn what_is_no_value_is_refused() {
    let entry = |key| json!({"key": key, "value": {"nullValue": null}});
    let map = |entries| json!({"literal": {"mapValue": {"entries": entries}}});
    let cases = [
        (json!({}), "expected a literal, got nothing"),
        (json!({"expr": {}}), "expected a literal, got an expression"),
        (json!({"secretRef": {}}), "expected a literal, got a secret reference"),
        (json!({"literal": {}}), "a literal is empty; set one of its members, such as `stringValue`"),
        (map(vec![entry(json!({"doubleValue": 1}))]), "a map key must be a string, an integer or a boolean"),
        (map(vec![entry(json!({"stringValue": "k"})); 2]), "a map has the same key twice; keep one entry"),
    ];
    for (tagged, expected) in cases {
        assert_eq!(value::from_literal(&read(tagged)).unwrap_err().to_string(), expected);
    }
}

#[test]
fn named_values_round_trip_and_an_error_has_the_name() {
    let map = Map::from_iter([("a", Value::Int(1)), ("b", Value::Null)]);
    let mut named = value::named(&map);
    assert_eq!(value::from_named(&named).unwrap(), map);
    named.insert("c".into(), pb::Value::default());
    assert_eq!(value::from_named(&named).unwrap_err().to_string(), r#""c": expected a literal, got nothing"#);
}

#[test]
fn times_out_of_range_are_none() {
    let duration = |seconds, nanos| time::from_duration(&pb::Duration { seconds, nanos, ..Default::default() });
    assert_eq!(duration(1, 500_000_000), Some(std::time::Duration::from_millis(1500)));
    assert_eq!([duration(-1, 0), duration(1, -1), duration(0, 1_000_000_000), duration(i64::MAX, 0)], [None; 4]);
    assert_eq!(time::duration(std::time::Duration::MAX).seconds, 315_576_000_000);

    let timestamp = |seconds, nanos| time::from_timestamp(&pb::Timestamp { seconds, nanos, ..Default::default() });
    assert_eq!([timestamp(i64::MIN, 0), timestamp(0, -1)], [None; 2]);
}
