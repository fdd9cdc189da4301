use flowstate_api::pb;
use flowstate_cel::json::{Numbers, from_json};
use flowstate_cel::{Map, Type, Value};
use flowstate_engine::inputs::{self, Declaration, Must, MustCost};
use serde_json::{Value as Json, json};

fn value(json: Json) -> Value {
    from_json(&json, Numbers::AsWritten)
}

/// An input called `n`, unless `keys` name it. The type is written as in a Flowfile.
fn written(ty: &str, mut keys: Json) -> pb::InputDeclaration {
    keys["type"] = json!(format!("TYPE_{}", ty.to_uppercase()));
    keys.as_object_mut().unwrap().entry("name").or_insert(json!("n"));
    flowstate_api::json::from_json(&keys).unwrap()
}

fn bind(declared: &[pb::InputDeclaration], given: Json) -> Result<Value, String> {
    let declarations: Vec<_> =
        declared.iter().map(|input| Declaration::new(input, &Default::default()).unwrap()).collect();
    inputs::bind("ship", &declarations, value(given).as_map().unwrap(), &MustCost::default())
        .map(Value::Map)
        .map_err(|refusal| refusal.0)
}

fn workflow(input: pb::InputDeclaration) -> pb::Workflow {
    pb::Workflow { declared_inputs: vec![input], ..Default::default() }
}

#[test]
fn a_given_value_wins_then_the_default_and_else_there_is_no_key() {
    let declared = [
        written("int", json!({"name": "count", "default": {"literal": {"int64Value": 3}}})),
        written("float", json!({"name": "rate", "default": {"literal": {"int64Value": 2}}})),
        written("string", json!({"name": "note", "minLen": 5})),
    ];
    assert_eq!(bind(&declared, json!({})), Ok(value(json!({"count": 3, "rate": 2.0}))));
    assert_eq!(bind(&declared, json!({"count": 0})), Ok(value(json!({"count": 0, "rate": 2.0}))));
}

#[test]
fn undeclared_names_come_first_and_then_declarations_in_order() {
    let declared = [
        written("string", json!({"name": "region", "required": true, "description": "where to ship"})),
        written("int", json!({"name": "count", "required": true})),
    ];
    let cases = [
        (
            json!({"zone": 1, "regoin": 1}),
            r#"input "regoin" is not declared by workflow "ship"; did you mean "region"?"#,
        ),
        (json!({"zone": 1}), r#"input "zone" is not declared by workflow "ship"; it declares region, count"#),
        (json!({"count": "x"}), r#"input "region" is required and was not given (where to ship)"#),
        (json!({"region": "eu"}), r#"input "count" is required and was not given"#),
    ];
    for (given, expected) in cases {
        assert_eq!(bind(&declared, given).unwrap_err(), expected);
    }
    assert!(bind(&[], json!({"a": 1})).unwrap_err().ends_with("; it takes no inputs"));
}

#[test]
fn each_constraint_says_what_it_wants() {
    let deep = (0..33).fold(json!(1), |inner, _| json!([inner]));
    let cases = [
        (
            "float",
            json!({}),
            json!(9007199254740993_i64),
            "is declared float but was given int; the number would lose digits as a float, so declare an int or a string",
        ),
        ("int", json!({}), json!(4.5), "is declared int but was given float; the number is not whole"),
        ("enum", json!({"values": ["a"]}), json!({}), "is declared enum but was given struct"),
        ("struct", json!({"required": true}), json!(null), "is declared struct but was given null"),
        ("string", json!({"minLen": 3, "must": "false"}), json!("éé"), "must have at least 3 characters; got 2"),
        ("string", json!({"maxLen": 0}), json!("a"), "must have at most 0 characters; got 1"),
        ("list", json!({"minItems": 1}), json!([]), "must have at least 1 item; got 0"),
        ("list", json!({"maxItems": 2}), json!([1, 2, 3]), "must have at most 2 items; got 3"),
        (
            "enum",
            json!({"values": ["fast", "slow"]}),
            json!("Fast"),
            r#"must be one of "fast", "slow"; got "Fast"; did you mean "fast"?"#,
        ),
        (
            "struct",
            json!({}),
            json!({"a": vec![0; 4_000_001]}),
            "holds 4000001 list elements, over the limit of 4000000; split it into batches",
        ),
        ("list", json!({}), deep, "is nested 33 levels deep, over the limit of 32; flatten it"),
        ("int", json!({"must": "this > 0"}), json!(0), "must satisfy `this > 0`; got 0"),
        (
            "struct",
            json!({"must": "this.ok == true"}),
            json!({}),
            "must satisfy `this.ok == true`, which failed to evaluate (no such key: ok); got {}",
        ),
    ];
    for (ty, keys, given, expected) in cases {
        assert_eq!(bind(&[written(ty, keys)], json!({"n": given})).unwrap_err(), format!(r#"input "n" {expected}"#));
    }
}

#[test]
fn bounds_are_inclusive_and_a_default_is_checked_too() {
    assert!(bind(&[written("string", json!({"minLen": 2, "maxLen": 2}))], json!({"n": "éé"})).is_ok());
    assert!(bind(&[written("list", json!({}))], json!({"n": vec![Json::Null; 4_000_000]})).is_ok());
    let bad_default = written("int", json!({"must": "this > 0", "default": {"literal": {"int64Value": 0}}}));
    assert_eq!(bind(&[bad_default], json!({})).unwrap_err(), r#"input "n" must satisfy `this > 0`; got 0"#);
}

#[test]
fn a_refusal_shows_nothing_of_a_sensitive_value() {
    let cases = [
        ("string", json!({"must": "size(this) > 9"}), "must satisfy `size(this) > 9`"),
        ("string", json!({"must": "{'a': true}[this]"}), "must satisfy `{'a': true}[this]`, which failed to evaluate"),
        ("string", json!({"minLen": 9}), "must have at least 9 characters"),
        ("enum", json!({"values": ["tulips"]}), r#"must be one of "tulips""#),
    ];
    for (ty, mut keys, expected) in cases {
        keys["sensitive"] = json!(true);
        assert_eq!(bind(&[written(ty, keys)], json!({"n": "tulip"})).unwrap_err(), format!(r#"input "n" {expected}"#));
    }
    for ty in ["int", "float", "bool", "list", "struct"] {
        let refusal = inputs::from_text(&workflow(written(ty, json!({"sensitive": true}))), "n", "tulip").unwrap_err();
        assert!(!refusal.0.contains("tulip"), "{refusal}");
    }
}

#[test]
fn a_long_value_is_cut_in_a_message() {
    let error = Must::new("false", Type::Dyn)
        .unwrap()
        .check(&Value::from("é".repeat(10_000)), false, &MustCost::default())
        .unwrap_err();
    assert!(error.0.ends_with("éé…") && error.0.chars().count() < 250, "{error}");
}

#[test]
fn a_declaration_that_makes_no_sense_is_refused() {
    let cases = [
        ("unspecified", json!({}), "it needs a `type`"),
        ("int", json!({"maxLen": 1}), "`max_len` belongs to the type string, not int"),
        ("string", json!({"minItems": 0}), "`min_items` belongs to the type list, not string"),
        ("string", json!({"minLen": 2, "maxLen": 1}), "`min_len` (2) is above `max_len` (1)"),
        ("list", json!({"minItems": 4_000_001}), "`min_items` is over 4000000"),
        ("enum", json!({}), "an enum needs `values`"),
        ("string", json!({"values": ["a"]}), "`values` belongs to the type enum, not string"),
        ("string", json!({"default": {"secretRef": {}}}), "`default`: expected a literal, got a secret reference"),
        ("int", json!({"must": "this >"}), "`must` does not parse"),
        ("int", json!({"must": "${this > 0}"}), "`must` is a bare expression"),
        ("int", json!({"must": "this > inputs.floor"}), r#"`must` reads "inputs""#),
        ("int", json!({"must": "this.startsWith('a')"}), "`must` does not check"),
        ("struct", json!({"must": "this.ok"}), "`must` has to be a bool, not dyn"),
    ];
    for (ty, keys, expected) in cases {
        let fault = Declaration::new(&written(ty, keys), &Default::default()).unwrap_err();
        assert!(fault.0.starts_with(expected), "{fault}");
    }
}

#[test]
fn json_numbers_keep_their_type() {
    let given = json!({"n": 4, "other": 4, "nested": [4, 4.0], "huge": u64::MAX});
    let read = inputs::from_json(given.as_object().unwrap());
    let expected = [
        ("n", Value::Int(4)),
        ("other", Value::Int(4)),
        ("nested", Value::from(vec![Value::Int(4), Value::Double(4.0)])),
        ("huge", Value::Uint(u64::MAX)),
    ];
    assert_eq!(read, Map::from_iter(expected));
}

#[test]
fn text_is_read_by_the_declared_type() {
    let read = |ty, text| inputs::from_text(&workflow(written(ty, json!({}))), "n", text);
    let cases = [
        ("string", " 1 ", json!(" 1 ")),
        ("enum", "true", json!("true")),
        ("int", " +010 ", json!(10)),
        ("int", "4.0", json!(4)),
        ("float", "4", json!(4.0)),
        ("bool", " T", json!(true)),
        ("bool", "0", json!(false)),
        ("list", "[1, 1.0]", json!([1, 1.0])),
        ("struct", r#"{"a": null}"#, json!({"a": null})),
    ];
    for (ty, text, expected) in cases {
        assert_eq!(read(ty, text), Ok(value(expected)));
    }
    for (ty, text) in
        [("int", "4.5"), ("int", "9223372036854775808"), ("float", "1e999"), ("bool", "yes"), ("list", "a,b")]
    {
        let start = format!(r#"input "n" is declared {ty} but was given "{text}"; write "#);
        assert!(read(ty, text).unwrap_err().0.starts_with(&start), "{ty} {text}");
    }
    assert_eq!(inputs::from_text(&pb::Workflow::default(), "undeclared", "1"), Ok(Value::from("1")));
}
