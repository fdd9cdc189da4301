//! What arguments are forgiven, and what is said of the others.

use serde_json::{Value, json};

use crate::client::{Client, Recorder, server};

fn literal(tag: &str, value: Value) -> Value {
    json!({"literal": {tag: value}})
}

#[tokio::test]
async fn forgiven_arguments_reach_the_service_in_their_strict_form() {
    let seven = literal("int64Value", json!("7"));
    let payload = |value| json!({"namedValues": {"n": value}});
    let file = |source| json!([{"name": "a", "source": source}]);
    let entry = |key: &str, value: Value| {
        literal("mapValue", json!({"entries": [{"key": {"stringValue": key}, "value": value["literal"]}]}))
    };
    let cases = [
        ("run", "inputs", json!({"n": 7}), json!({"n": seven})),
        ("run", "inputs", json!({"n": 7.5}), json!({"n": literal("doubleValue", json!(7.5))})),
        ("run", "inputs", json!({"n": seven}), json!({"n": seven})),
        ("run", "inputs", json!({"n": {"literal": 7}}), json!({"n": entry("literal", seven.clone())})),
        ("run", "inputs", json!({"n": {}}), json!({"n": literal("mapValue", json!({}))})),
        ("run", "inputs", json!({"n": "[7]"}), json!({"n": literal("stringValue", json!("[7]"))})),
        ("run", "inputs", json!(r#"{"n": 7}"#), json!({"n": seven})),
        ("run", "workflow", json!(r#"{"name": "w"}"#), json!({"name": "w"})),
        ("run", "source", json!("{}"), json!("{}")),
        ("run", "files", json!({"a": "a: é"}), file("YTogw6k=")),
        ("run", "files", file("a: é"), file("YTogw6k=")),
        ("run", "files", file("YTogw6k="), file("YTogw6k=")),
        ("run", "files", file("YTog\nw6k\n"), file("YTogw6k=")),
        ("run", "files", json!(file("a: é").to_string()), file("YTogw6k=")),
        ("run", "wait", json!("30s"), json!("30s")),
        ("run", "wait", json!("2m"), json!("120s")),
        ("run", "wait", json!(1.5), json!("1.500s")),
        ("run", "wait", json!("45"), json!("45s")),
        ("run", "wait", Value::Null, Value::Null),
        ("signal", "payload", json!({"n": 7.5}), payload(literal("doubleValue", json!(7.5)))),
        ("signal", "payload", payload(seven.clone()), payload(seven.clone())),
    ];
    let service = Recorder::default();
    let mut client = Client::new(server().service(service.clone())).await;
    for (tool, name, given, strict) in cases {
        let mut arguments = if tool == "signal" { json!({"workflow_id": "w", "name": "go"}) } else { json!({}) };
        arguments[name] = given;
        let result = client.call(tool, arguments.clone()).await;
        assert!(!result.is_error(), "{arguments}: {}", result.text());
        assert_eq!(service.last()[name], strict, "{arguments}");
    }

    client.call("signal", json!({"workflowId": "w", "name": "go", "payload": {"n": 7}})).await;
    assert_eq!(service.last()["payload"]["namedValues"]["n"]["literal"]["doubleValue"].as_f64(), Some(7.0));
}

#[tokio::test]
async fn a_bad_argument_is_an_error_result_that_says_what_to_send() {
    let cases = [
        ("validate", json!({"file": []}), r#"unknown argument "file"; did you mean "files"?"#),
        ("validate", json!({}), r#"the argument "source" is required. Give the"#),
        (
            "validate",
            json!({"files": [{"name": "a", "text": ""}]}),
            r#"files[0]: unknown argument "text"; choose from name, source"#,
        ),
        (
            "validate",
            json!({"files": "a: 1"}),
            "files: expected an array, each item an object with name, source, got a string",
        ),
        ("run_local", json!({"sorce": ""}), r#"unknown argument "sorce"; did you mean "source"?"#),
        ("run_local", json!({"source": 1}), "source: expected a string, got a number"),
        (
            "run_local",
            json!({"source": "", "signals": {"go": true}}),
            r#"signals["go"]: expected an object, got a boolean"#,
        ),
        (
            "run_local",
            json!({"source": "", "files": [1]}),
            "files: expected an object, each value a string, got an array",
        ),
        ("docs", json!({"topics": "x"}), r#"unknown argument "topics"; did you mean "topic"?"#),
        ("run", json!({"wait": "soon"}), "wait: expected a duration"),
        ("run", json!({"wait": -1}), "wait: expected a duration"),
        ("run", json!({"wait": "-1s"}), "wait: expected a duration"),
        ("run", json!({"wait": 1e300}), "wait: expected a duration"),
        (
            "run",
            json!({"workflow": {"nme": "w"}}),
            r#"invalid_argument: workflow: unknown field "nme"; did you mean "name"?"#,
        ),
        ("get", json!({"workflowId": "a", "workflow_id": "b"}), r#""workflowId" and "workflow_id" are one argument"#),
        ("get", json!({"workflowId": "a", "revealSensitive": true}), r#"unknown argument "revealSensitive""#),
        ("get", json!({"workflowId": "a", "reveal_sensitive": true}), r#"unknown argument "reveal_sensitive""#),
    ];
    let mut client = Client::new(server().service(Recorder::default())).await;
    for (tool, arguments, start) in cases {
        let result = client.call(tool, arguments.clone()).await;
        assert!(result.refusal().starts_with(start), "{arguments}: {}", result.text());
    }
}

#[tokio::test]
async fn field_rules_are_enforced() {
    let result = Client::new(server()).await.call("validate", json!({"files": []})).await;
    assert!(result.refusal().starts_with("invalid_argument: files: "), "{}", result.text());
}

#[tokio::test]
async fn only_the_operator_reveals_sensitive_values() {
    for (reveal, sent) in [(false, Value::Null), (true, json!(true))] {
        let service = Recorder::default();
        let mut client = Client::new(server().service(service.clone()).reveal_sensitive(reveal)).await;
        assert!(!client.call("get", json!({"workflowId": "w"})).await.is_error());
        assert_eq!(service.last()["revealSensitive"], sent);
    }
}
