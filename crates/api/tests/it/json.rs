use flowstate_api::{json, pb};
use serde_json::{Value, json};

use crate::read;

fn error<M: pb::Message + pb::MessageName + std::fmt::Debug>(protojson: Value) -> String {
    json::from_json::<M>(&protojson).unwrap_err().to_string()
}

#[test]
fn unpopulated_fields_are_emitted_in_declaration_order() {
    let text = |json: Value| json.to_string();
    assert_eq!(
        text(json::to_json(&pb::Node::default())),
        r#"{"id":"","condition":null,"policy":null,"vars":{},"undo":null,"async":false}"#
    );
    assert_eq!(
        text(json::to_json(&pb::TimelineEntry::default())),
        concat!(
            r#"{"eventId":"0","time":null,"kind":"KIND_UNSPECIFIED","step":"","attempt":0,"scheduledEventId":"0","#,
            r#""failure":"","address":"","sender":"","resumedRunId":""}"#
        )
    );
    assert_eq!(json::to_json(&pb::PendingWait::default()).get("deadline"), None);
    assert_eq!(json::to_json(&pb::ListResponse::default()), json!({"runs": [], "nextPageToken": ""}));
    assert_eq!(json::to_sparse_json(&pb::GetResponse::default()), json!({}));
}

#[test]
fn maps_are_written_in_key_order() {
    let summary: pb::RunSummary = read(json!({"labels": {"b": "2", "": "", "a": "1"}}));
    assert_eq!(json::to_sparse_json(&summary).to_string(), r#"{"labels":{"":"","a":"1","b":"2"}}"#);
    let info: pb::cel::SourceInfo = read(json!({"positions": {"10": 1, "9": 0}}));
    assert_eq!(json::to_sparse_json(&info).to_string(), r#"{"positions":{"9":0,"10":1}}"#);
}

#[test]
fn every_spelling_of_a_scalar_is_read_and_one_is_written() {
    let timestamp = |text| json!({"@type": "type.googleapis.com/google.protobuf.Timestamp", "value": text});
    let cases = [
        ("int64Value", json!(7), json!("7")),
        ("int64Value", json!(2.0), json!("2")),
        ("int64Value", json!("1e3"), json!("1000")),
        ("int64Value", json!("-9223372036854775808"), json!("-9223372036854775808")),
        ("doubleValue", json!("1.5"), json!(1.5)),
        ("doubleValue", json!(2.0), json!(2)),
        ("doubleValue", json!(0), json!(0)),
        ("doubleValue", json!(1e300), json!(1e300)),
        ("doubleValue", json!(-0.0), json!(-0.0)),
        ("doubleValue", json!("NaN"), json!("NaN")),
        ("doubleValue", json!("-Infinity"), json!("-Infinity")),
        ("bytesValue", json!("-_8"), json!("+/8=")),
        ("bytesValue", json!("aGVs\nbG8=\n"), json!("aGVsbG8=")),
        ("nullValue", json!("NULL_VALUE"), json!(null)),
        ("stringValue", json!(""), json!("")),
        ("objectValue", timestamp("2026-03-01T10:00:00.5+01:00"), timestamp("2026-03-01T09:00:00.500Z")),
    ];
    for (member, given, written) in cases {
        let value: pb::cel::Value = read(json!({member: given}));
        assert_eq!(json::to_json(&value).to_string(), json!({member: written}).to_string());
    }
}

#[test]
fn declared_names_nulls_and_enum_numbers_are_read() {
    let response: pb::GetResponse =
        read(json!({"workflow_id": "w", "status": 2, "error": null, "outputs": {}, "logs": null}));
    assert_eq!(
        json::to_sparse_json(&response),
        json!({"workflowId": "w", "status": "STATUS_COMPLETED", "outputs": {}})
    );
    assert_eq!(json::to_sparse_json(&read::<pb::GetResponse>(json!({"status": 42}))), json!({"status": 42}));
    let range: pb::schedule_trigger::calendar::Range = read(json!({"start": -3}));
    assert_eq!(json::to_sparse_json(&range), json!({"start": -3}));
}

#[test]
fn faults_name_their_place_and_remedy() {
    let cases = [
        (
            error::<pb::GetRequest>(json!({"workflowID": "w"})),
            r#"unknown field "workflowID"; did you mean "workflowId"?"#,
        ),
        (
            error::<pb::GetRequest>(json!({"wait_for_nd": 1})),
            r#"unknown field "wait_for_nd"; did you mean "waitForEnd"?"#,
        ),
        (error::<pb::CancelRequest>(json!({"id": "w"})), r#"unknown field "id"; the fields are workflowId, runId"#),
        (error::<pb::ListSchedulesRequest>(json!({"a": 1})), r#"unknown field "a"; there are no fields here"#),
        (error::<pb::GetRequest>(json!([])), "expected an object, got an array"),
        (error::<pb::GetRequest>(json!({"steps": "a"})), "steps: expected an array, got a string"),
        (error::<pb::GetRequest>(json!({"steps": [null]})), "steps[0]: expected a string, got null"),
        (
            error::<pb::GetRequest>(json!({"wait": "2m"})),
            r#"wait: expected a duration in seconds, such as "90s" or "0.5s""#,
        ),
        (error::<pb::GetRequest>(json!({"waitForEnd": "true"})), "waitForEnd: expected true or false, got a string"),
        (
            error::<pb::GetRequest>(json!({"runId": "a", "run_id": "b"})),
            r#""runId" and "run_id" are the same field; give it once"#,
        ),
        (
            error::<pb::ListRequest>(json!({"pageSize": 1.5})),
            "pageSize: expected an integer from -2147483648 to 2147483647",
        ),
        (error::<pb::Diagnostic>(json!({"line": -1})), "line: expected an integer from 0 to 4294967295"),
        (
            error::<pb::ValidateRequest>(json!({"files": [{}, {"source": "a: b"}]})),
            "files[1].source: expected base64, got other text",
        ),
        (error::<pb::RunRequest>(json!({"inputs": {"a\n": 1}})), r#"inputs["a\n"]: expected an object, got a number"#),
        (error::<pb::Node>(json!({"task": {}, "loop": {}})), r#""task" and "loop" exclude each other; give one"#),
        (
            error::<pb::task::log::Inputs>(json!({"level": "warn"})),
            r#"level: expected one of LEVEL_UNSPECIFIED, LEVEL_INFO, LEVEL_WARN, LEVEL_ERROR, got "warn""#,
        ),
    ];
    for (error, expected) in cases {
        assert_eq!(error, expected);
    }
}

#[test]
fn an_error_stays_short_and_keeps_hidden_fields_to_itself() {
    assert!(error::<pb::GetRequest>(json!({"x".repeat(100_000): 1})).len() < 300);
    assert!(!error::<pb::GetRequest>(json!({"zzz": 1})).contains("reveal"));
}

#[test]
fn only_times_may_be_wrapped() {
    let other = json!({"objectValue": {"@type": "type.googleapis.com/google.protobuf.Empty", "value": {}}});
    assert!(error::<pb::cel::Value>(other).starts_with(r#"objectValue: expected {"@type", "value"} with the type"#));
}

#[test]
fn text_is_one_document_and_brackets_in_strings_do_not_nest() {
    let brackets = format!(r#"\"{}"#, "[".repeat(100_000));
    assert!(json::parse(format!(r#"["{brackets}"]"#).as_bytes()).unwrap().is_array());
    assert!(json::parse(b"{} {}").unwrap_err().to_string().starts_with("not valid JSON: trailing characters"));
}
