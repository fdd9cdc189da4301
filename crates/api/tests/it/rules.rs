use flowstate_api::{pb, rules};
use serde_json::{Value, json};

use crate::read;

/// The violations, or the empty string.
fn verdict<M: pb::Message + pb::MessageName>(protojson: Value) -> String {
    rules::check(&read::<M>(protojson)).err().map(|violations| violations.to_string()).unwrap_or_default()
}

fn with_step(step: Value) -> String {
    verdict::<pb::RunRequest>(json!({"workflow": {"name": "w", "steps": [step]}}))
}

#[test]
fn each_rule_names_its_field_and_itself() {
    let get = |mut request: Value| {
        request["workflowId"] = json!("w");
        verdict::<pb::GetRequest>(request)
    };
    let cases = [
        (verdict::<pb::task::log::Inputs>(json!({})), "message: value is required (required)"),
        (verdict::<pb::CompileRequest>(json!({})), "file: value is required (required)"),
        (verdict::<pb::InputDeclaration>(json!({"name": "n"})), "type: value is required (required)"),
        (verdict::<pb::ValidateRequest>(json!({})), "files: value must have at least 1 item (min_items)"),
        (verdict::<pb::SourceFile>(json!({})), "name: value must have at least 1 character (min_len)"),
        (
            verdict::<pb::SourceFile>(json!({"name": "é".repeat(513)})),
            "name: value must have at most 512 characters (max_len)",
        ),
        (
            verdict::<pb::GetTimelineRequest>(json!({"workflowId": "é".repeat(129)})),
            "workflow_id: value must have at most 256 bytes (max_bytes)",
        ),
        (
            verdict::<pb::DeleteScheduleRequest>(json!({"name": "a\n"})),
            "name: value must match `^[A-Za-z0-9_-]+$` (pattern)",
        ),
        (verdict::<pb::ListRequest>(json!({"pageSize": -1})), "page_size: value must be at least 0 (min)"),
        (
            verdict::<pb::RetryPolicy>(json!({"backoffCoefficient": "NaN"})),
            "backoff_coefficient: value must be at least 1 (min)",
        ),
        (verdict::<pb::StepPolicy>(json!({"timeout": "0s"})), "timeout: value must be greater than zero (positive)"),
        (get(json!({"wait": "50.001s"})), "wait: value must be at most 50s (max)"),
        (get(json!({"runId": ""})), "run_id: value must be a UUID (uuid)"),
        (get(json!({"include": ["logs", "log"]})), "include[1]: value must be one of logs, inputs, source (in)"),
        (
            verdict::<pb::InputDeclaration>(json!({"name": "n", "type": 9, "values": ["a", "a"]})),
            "values: value must not repeat an item (unique)",
        ),
        (
            verdict::<pb::task::log::Inputs>(json!({"message": "m", "level": 9, "fields": {"": "v"}})),
            "level: value must be one of LEVEL_UNSPECIFIED, LEVEL_INFO, LEVEL_WARN, LEVEL_ERROR (defined); \
             fields[\"\"]: key must have at least 1 character (min_len)",
        ),
        (
            verdict::<pb::RunRequest>(json!({})),
            "exactly one of workflow, source, workflow_name must be set (exactly_one)",
        ),
        (
            with_step(json!({"id": "a", "wait": {"signal": {"name": "go", "prompt": {}}}})),
            "workflow.steps[0].wait.signal.prompt: exactly one of expr, literal, error, secret_ref, structure must \
             be set (exactly_one)",
        ),
    ];
    for (verdict, expected) in cases {
        assert_eq!(verdict, expected);
    }
}

#[test]
fn zero_means_the_default_and_empty_collections_are_accepted() {
    let log = json!({"id": "b", "task": {"name": "git.log"}, "policy": {"retry": {}}});
    let accepted = [
        with_step(json!({"id": "a", "forEach": {"items": {"literal": {"listValue": {}}}, "body": [log]}})),
        verdict::<pb::SignalRequest>(json!({"workflowId": "w", "name": "go", "payload": {}})),
        verdict::<pb::CreateScheduleRequest>(json!({"source": "text"})),
        verdict::<pb::GetTimelineRequest>(json!({"workflowId": "w"})),
        verdict::<pb::SourceFile>(json!({"name": "é".repeat(512)})),
        verdict::<pb::GetRequest>(
            json!({"workflowId": "w", "wait": "50s", "runId": "0190C1a2-7b3c-7def-8123-456789abcdef"}),
        ),
    ];
    assert_eq!(accepted, [""; 6]);
}

#[test]
fn source_and_workflow_exclude_each_other() {
    let workflow = json!({"name": "w", "steps": [{"id": "a", "task": {"name": "log"}}]});
    let both = json!({"workflow": workflow, "source": "text", "entityKey": "k", "name": "go"});
    assert_eq!(
        verdict::<pb::SignalWithStartRequest>(both),
        "exactly one of workflow, source, workflow_name must be set (exactly_one)"
    );
}

#[test]
fn malformed_times_and_oversized_bytes_are_refused() {
    let mixed_signs = pb::Duration { seconds: 1, nanos: -1, ..Default::default() };
    let policy = pb::StepPolicy { timeout: mixed_signs.into(), ..Default::default() };
    assert_eq!(rules::check(&policy).unwrap_err().0[0].breach.rule, "duration");

    let far = pb::Timestamp { seconds: i64::MAX, ..Default::default() };
    let trigger = pb::ScheduleTrigger { end_at: far.into(), ..Default::default() };
    assert_eq!(rules::check(&trigger).unwrap_err().0[0].breach.rule, "timestamp");

    let file = pb::SourceFile { name: "a".into(), source: vec![b' '; (1 << 20) + 1] };
    assert_eq!(rules::check(&file).unwrap_err().to_string(), "source: value must have at most 1048576 bytes (max_len)");
}

#[test]
fn the_report_is_bounded() {
    let workflow = pb::Workflow { name: "w".into(), steps: vec![pb::Node::default(); 1000], ..Default::default() };
    assert_eq!(rules::check(&workflow).unwrap_err().0.len(), 20);
}
