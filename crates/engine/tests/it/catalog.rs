use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_cel::Value;
use flowstate_cel::json::{Numbers, from_json};
use flowstate_engine::{Catalog, Expression, Field, FieldFault, FieldType, Input, SecretRef, TaskSchema};
use serde_json::json;

fn value(json: serde_json::Value) -> Value {
    from_json(&json, Numbers::AsWritten)
}

fn check(task: &str, input: &str, json: serde_json::Value) -> Result<(), FieldFault> {
    Catalog::builtin().task(task).unwrap().input(input).unwrap().check(&value(json))
}

fn call<const N: usize>(task: &str, inputs: [(&str, Input); N]) -> Result<(), String> {
    let inputs = inputs.into_iter().map(|(name, input)| (name.to_owned(), input)).collect();
    Catalog::builtin().task(task).unwrap().check_inputs(&inputs).map_err(|fault| fault.to_string())
}

#[test]
fn suitable_literals_pass() {
    let cases = [
        ("log", "level", json!("WaRn")),
        ("log", "fields", json!({"k": "é".repeat(1024), "empty": ""})),
        ("http", "method", json!("delete")),
        ("http", "url", json!("HTTPS://shop.example/ö?q={a}")),
        ("http", "body", json!("")),
        ("http", "json", json!(null)),
        ("http", "query", json!({"n": [1, 2]})),
    ];
    for (task, input, json) in cases {
        assert_eq!(check(task, input, json), Ok(()));
    }
}

#[test]
fn a_type_mismatch_names_the_field_and_both_types() {
    let cases = [
        ("http", "url", json!(1), "expected a string, got an integer"),
        ("http", "url", json!(1.5), "expected a string, got a number"),
        ("log", "message", json!(null), "expected a string, got null"),
        ("log", "message", json!({}), "expected a string, got a map"),
        ("log", "fields", json!([]), "expected a map, got a list"),
        ("log", "fields", json!({"ok": true}), r#"key "ok": expected a string, got a boolean"#),
        ("log", "level", json!(2), "expected one of info, warn, error, got an integer"),
        ("log", "level", json!("Warning"), r#"expected one of info, warn, error, got "Warning"; did you mean "warn"?"#),
        ("log", "level", json!("unspecified"), r#"expected one of info, warn, error, got "unspecified""#),
        ("http", "parse_json", json!("yes"), "expected a boolean, got a string"),
    ];
    for (task, input, json, expected) in cases {
        assert_eq!(check(task, input, json), Err(FieldFault::Type(format!("field {input:?}: {expected}"))));
    }
}

#[test]
fn a_broken_rule_is_a_constraint() {
    let many: serde_json::Value = (0..33).map(|n| (n.to_string(), "")).collect();
    let cases = [
        ("log", "message", json!(""), "message: value is required (required)"),
        ("log", "fields", many, "fields: value must have at most 32 items (max_items)"),
        ("log", "fields", json!({"": ""}), r#"fields[""]: key must have at least 1 character (min_len)"#),
        (
            "log",
            "fields",
            json!({"k": "x".repeat(1025)}),
            r#"fields["k"]: value must have at most 1024 characters (max_len)"#,
        ),
        (
            "http",
            "method",
            json!("TRACE"),
            "method: value must be one of GET, HEAD, POST, PUT, PATCH, DELETE, in any case (in)",
        ),
        (
            "http",
            "url",
            json!("shop.example/a"),
            "url: value must be a valid URI, with a scheme such as https:// and no spaces (uri)",
        ),
        (
            "http",
            "url",
            json!("ftp://shop.example"),
            r#"url: value must have the scheme http or https, not "ftp" (scheme)"#,
        ),
        ("http", "credential", json!("Cloud"), "credential: value must match `^[a-z][a-z0-9-]*$` (pattern)"),
    ];
    for (task, input, json, expected) in cases {
        assert_eq!(check(task, input, json), Err(FieldFault::Constraint(expected.to_owned())));
    }
}

#[test]
fn a_whole_call_is_checked() {
    let text = |text: &str| Input::Value(text.into());
    let url = || ("url", text("https://shop.example"));
    let secret = || Input::Secret(SecretRef { scheme: "env".into(), name: "KEY".into() });
    let holding = |other| Input::Map(vec![("a".to_owned(), secret()), ("b".to_owned(), other)]);
    let deferred = || Input::Deferred(Arc::new(Expression::parse("response.body").unwrap()));

    assert_eq!(call("http", [url(), ("bearer", secret()), ("headers", holding(text("x")))]), Ok(()));
    assert_eq!(call("http", [url(), ("json", Input::List(vec![holding(secret())])), ("outputs", deferred())]), Ok(()));
    assert_eq!(call("http", [("url", secret()), ("query", holding(text("x")))]), Ok(()));
    assert_eq!(call("http", [url(), ("body", Input::Value(Value::Bytes([0xff].into())))]), Ok(()));
    assert_eq!(call("http", [("url", text("ftp://shop.example"))]), Ok(()), "the egress policy judges the scheme");

    let refused = [
        (call("log", []), "message: value is required (required)"),
        (call("log", [("mesage", text("hi"))]), r#"task "log" has no input "mesage"; did you mean "message"?"#),
        (call("log", [("text", text("hi"))]), r#"task "log" has no input "text"; it takes message, level, fields"#),
        (call("log", [("message", secret())]), r#"field "message": expected a string, got a secret reference"#),
        (
            call("log", [("message", text("hi")), ("fields", holding(text("x")))]),
            r#"field "fields": a secret reference cannot stand inside this input"#,
        ),
        (
            call("http", [url(), ("headers", holding(Input::Value(Value::Int(1))))]),
            r#"field "headers": key "b": expected a string, got an integer"#,
        ),
    ];
    for (verdict, expected) in refused {
        assert_eq!(verdict.unwrap_err(), expected);
    }
}

#[test]
fn added_tasks_leave_the_builtin_catalog_alone() {
    let mut tally = TaskSchema::unchecked("tally");
    tally.inputs = Some(vec![Field::new("amounts", FieldType::List(Box::new(FieldType::Double)))]);
    let catalog = Catalog::builtin().with(tally).with(TaskSchema::unchecked("git.log"));
    assert_eq!(
        catalog.tasks().map(|task| task.name.as_str()).collect::<Vec<_>>(),
        ["exec", "git.log", "http", "llm", "log", "state", "tally", "tool"]
    );
    assert_eq!(Catalog::builtin().tasks().count(), 6);

    let inputs = BTreeMap::from([("amounts".to_owned(), Input::Value(value(json!([1, 2.5, "3"]))))]);
    assert_eq!(catalog.task("git.log").unwrap().check_inputs(&inputs), Ok(()));
    let fault = catalog.task("tally").unwrap().check_inputs(&inputs).unwrap_err();
    assert_eq!(fault.to_string(), r#"field "amounts": item 2: expected a number, got a string"#);
}

#[test]
fn the_description_tells_an_author_what_can_be_used() {
    let catalog = Catalog::builtin().describe();
    let [_agent, _exec, http, _llm, log, _state, _tool] = catalog.tasks.as_slice() else { panic!("{catalog:?}") };
    assert_eq!(
        (&http.deferred_inputs, &http.expression_inputs),
        (&vec!["expect".into(), "outputs".into()], &vec!["expect".into()])
    );
    assert!(http.needs_scope && http.shapes_outputs && !log.needs_scope);
    assert_eq!(http.input_message, "flowstate.v1.Task.HTTP.Inputs");
    assert_eq!(
        http.outputs.iter().map(|field| field.name.as_str()).collect::<Vec<_>>(),
        ["status_code", "headers", "body", "json"]
    );

    let inputs: Vec<_> =
        log.inputs.iter().map(|field| (field.name.as_str(), field.r#type.as_str(), field.required)).collect();
    assert_eq!(
        inputs,
        [
            ("message", "string", true),
            ("level", "info | warn | error", false),
            ("fields", "map[string, string]", false)
        ]
    );
    assert_eq!(
        log.inputs[2].constraints,
        ["at most 32 items", "keys: 1 to 64 characters", "values: at most 1024 characters"]
    );

    for task in &catalog.tasks {
        assert!(
            !task.summary.is_empty()
                && task.inputs.iter().chain(&task.outputs).all(|field| !field.description.is_empty())
        );
    }
    assert!(catalog.cel_functions.is_sorted_by_key(|function| (&function.library, &function.name)));
    for unit in &catalog.duration_units {
        assert!(catalog.cel_functions.iter().any(|function| function.name == *unit), "{unit}");
    }
}

#[test]
fn a_whole_double_becomes_an_integer_only_where_a_field_wants_one() {
    use flowstate_cel::Value::{Double, Int};
    use flowstate_engine::FieldType;
    let given = vec![Double(2.0), Int(3)].into();
    assert_eq!(FieldType::List(FieldType::Int.into()).with_integers(&given), vec![Int(2), Int(3)].into());
    assert_eq!(FieldType::List(FieldType::Any.into()).with_integers(&given), given);
}
