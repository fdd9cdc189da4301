//! Binary compatibility. The bytes are worked out from field numbers and types, not recorded from our encoder.

use std::fmt::Debug;

use flowstate_api::{json, pb, wire};
use serde_json::{Value, json};

/// The bytes and the sparse JSON are the same message, in both directions.
#[track_caller]
fn same<M: pb::Message + pb::MessageName + Debug>(bytes: &[u8], protojson: Value) {
    let message: M = wire::decode(bytes).unwrap();
    assert_eq!(json::to_sparse_json(&message), protojson);
    assert_eq!(json::from_json::<M>(&protojson).unwrap().encode_to_vec(), bytes);
    assert_eq!(json::from_json::<M>(&json::to_json(&message)).unwrap(), message);
}

#[test]
fn requests() {
    same::<pb::GetRequest>(
        b"\x0a\x01w\x12\x00\x18\x01",
        json!({"workflowId": "w", "runId": "", "revealSensitive": true}),
    );
    same::<pb::ListRequest>(b"\x08\xac\x02\x1a\x01f", json!({"pageSize": 300, "filter": "f"}));
    same::<pb::RunRequest>(b"\x1a\x01k\x22\x01r\x2a\x01i", json!({"entityKey": "k", "reason": "r", "requestId": "i"}));
    same::<pb::ValidateRequest>(b"\x0a\x07\x0a\x01a\x12\x02hi", json!({"files": [{"name": "a", "source": "aGk="}]}));
    same::<pb::GetTimelineRequest>(b"\x18\x05\x20\x09", json!({"maxEntries": 5, "afterEventId": "9"}));
    same::<pb::SignalRequest>(
        b"\x1a\x02go\x22\x0b\x0a\x09\x0a\x01k\x12\x04\x12\x02\x10\x01",
        json!({"name": "go", "payload": {"namedValues": {"k": {"literal": {"boolValue": true}}}}}),
    );
}

#[test]
fn our_own_fields_start_at_100() {
    same::<pb::RunRequest>(b"\xa2\x06\x01s\xb2\x06\x02\x08\x1e", json!({"source": "s", "wait": "30s"}));
    same::<pb::GetCatalogRequest>(b"\xa2\x06\x03log", json!({"task": "log"}));
}

#[test]
fn responses() {
    same::<pb::GetResponse>(
        b"\x18\x03\x22\x06\x0a\x01m\x12\x01k\x32\x02\x08\x3c\x62\x01s",
        json!({
            "status": "STATUS_FAILED",
            "error": {"message": "m", "kind": "k"},
            "startTime": "1970-01-01T00:01:00Z",
            "starter": "s",
        }),
    );
    same::<pb::RunResponse>(
        b"\x30\x00\x38\x01\x40\x01",
        json!({"specificationAsSubmitted": false, "joined": true, "reused": true}),
    );
    same::<pb::TimelineEntry>(
        b"\x18\x0a\x32\x01f\x38\x02",
        json!({"kind": "KIND_RUN_ENDED", "scheduledEventId": "2", "failure": "f"}),
    );
    same::<pb::Diagnostic>(b"\x08\x07\x10\x05\x42\x01c", json!({"line": 7, "column": 5, "code": "c"}));
}

#[test]
fn workflows() {
    same::<pb::Workflow>(
        b"\x0a\x01n\x1a\x09\x0a\x01a\x3a\x04\x0a\x02\x08\x78\x42\x09\x0a\x01i\x10\x09\x8a\x01\x01x",
        json!({
            "name": "n",
            "steps": [{"id": "a", "wait": {"duration": "120s"}}],
            "declaredInputs": [{"name": "i", "type": "TYPE_ENUM", "values": ["x"]}],
        }),
    );
    same::<pb::Node>(b"\x72\x02\x1a\x00\x78\x01", json!({"switch": {"default": {}}, "async": true}));
    same::<pb::RetryPolicy>(b"\x08\x04\x19\0\0\0\0\0\0\xf8\x3f", json!({"maxAttempts": 4, "backoffCoefficient": 1.5}));
    same::<pb::Value>(b"\x22\x08\x0a\x03env\x12\x01K", json!({"secretRef": {"scheme": "env", "name": "K"}}));
}

#[test]
fn literals_and_expressions() {
    same::<pb::cel::Value>(b"\x08\x00", json!({"nullValue": null}));
    same::<pb::cel::Value>(b"\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", json!({"int64Value": "-1"}));
    same::<pb::cel::Value>(
        b"\x20\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
        json!({"uint64Value": "18446744073709551615"}),
    );
    same::<pb::cel::Value>(
        b"\x5a\x0f\x0a\x0d\x0a\x03\x32\x01n\x12\x06\x62\x04\x0a\x02\x18\x07",
        json!({"mapValue": {"entries": [
            {"key": {"stringValue": "n"}, "value": {"listValue": {"values": [{"int64Value": "7"}]}}},
        ]}}),
    );
    same::<pb::cel::Value>(
        b"\x52\x32\x0a\x2ctype.googleapis.com/google.protobuf.Duration\x12\x02\x08\x5a",
        json!({"objectValue": {"@type": "type.googleapis.com/google.protobuf.Duration", "value": "90s"}}),
    );
    same::<pb::cel::ParsedExpr>(
        b"\x12\x07\x10\x01\x22\x03\x0a\x01x\x1a\x0a\x1a\x02\x02\x05\x22\x04\x08\x01\x10\x03",
        json!({"expr": {"id": "1", "identExpr": {"name": "x"}}, "sourceInfo": {"lineOffsets": [2, 5], "positions": {"1": 3}}}),
    );
}

#[test]
fn unknown_fields_are_skipped_and_broken_bytes_are_named() {
    assert_eq!(wire::decode::<pb::CancelRequest>(b"\x78\x01\x0a\x01w").unwrap().workflow_id, "w");
    let error = wire::decode::<pb::CancelRequest>(b"\x0a\x05w").unwrap_err().to_string();
    assert!(error.starts_with("not a valid flowstate.v1.CancelRequest: "), "{error}");
}
