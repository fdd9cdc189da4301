//! The forms in which a sensitive value is found, and the text that is left alone.

use flowstate_cel::{Value, json};
use flowstate_engine::Redactor;
use serde_json::json;

fn redactor(value: &serde_json::Value) -> Redactor {
    Redactor::new([("<X>".to_owned(), json::from_json(value, json::Numbers::AsWritten))])
}

#[test]
fn a_string_is_withheld_in_each_encoding() {
    let redactor = redactor(&json!("p@ss w/\"é\"??>"));
    let forms = [
        "p%40ss%20w%2F%22%C3%A9%22%3F%3F%3E",
        "p%40ss+w%2f%22%c3%a9%22%3f%3f%3e",
        "p@ss%20w/%22%C3%A9%22??%3E",
        "p%2540ss%2520w%252F%2522%25C3%25A9%2522%253F%253F%253E",
        r#"p@ss w/\"é\"??>"#,
        r#"p@ss w\/\"\u00e9\"??\u003e"#,
        r#"p@ss w/\\\"é\\\"??>"#,
        "p@ss w/&quot;&#233;&quot;??&gt;",
        "cEBzcyB3LyLDqSI/Pz4=",
        "cEBzcyB3LyLDqSI_Pz4",
        "cEBzcyB3LyLDqSI%2FPz4%3D",
        "7040737320772f22c3a9223f3f3e",
    ];
    for form in forms {
        assert_eq!(redactor.text(&format!("a {form} b")), "a <X> b", "{form}");
    }
}

#[test]
fn base64_is_withheld_at_each_alignment() {
    let redactor = redactor(&json!("hunter2"));
    // Of `al:hunter2`, `bob:hunter2` and `carl:hunter2`. What is left spells only the user.
    let headers =
        [("YWw6aHVudGVyMg==", "YWw6<X>"), ("Ym9iOmh1bnRlcjI=", "Ym9iO<X>"), ("Y2FybDpodW50ZXIy", "Y2FybD<X>")];
    for (credentials, shown) in headers {
        assert_eq!(redactor.text(&format!("Basic {credentials}")), format!("Basic {shown}"));
        assert_eq!(redactor.text(&format!("/v1/x{credentials}")), format!("/v1/x{shown}"));
    }
}

#[test]
fn the_start_of_an_encoded_value_is_withheld_where_it_was_cut() {
    let redactor = redactor(&json!("correct horse battery staple"));
    let cases = [
        ("\"Y29ycmVjdCBob3Jz\"…", "\"<X>\"…"),
        ("correct%20horse%2…", "<X>%2…"),
        ("said: correct hor...", "said: <X>..."),
    ];
    for (text, shown) in cases {
        assert_eq!(redactor.text(text), shown);
    }
}

#[test]
fn a_number_is_withheld_inside_text_but_not_inside_another_number() {
    let cases = [
        (json!(4711), "pin=4711&x=14711, 47110 NDcxMQ==", "pin=<X>&x=14711, 47110 <X>"),
        (json!(-4711), "owes -4711", "owes -<X>"),
        (json!(1234.5), "costs 1234.5 EUR", "costs <X> EUR"),
        (json!(52_000_000.0), "earns 52000000", "earns <X>"),
        (json!(4_111_111_111_111_111_i64), "id 004111111111111111", "id 00<X>"),
        (json!({"pin": 4711}), "pin 4711", "pin <X>"),
        (json!({"a": [1, 2]}), r#"sent {"a":[1,2]} and %7B%22a%22%3A%5B1%2C2%5D%7D"#, "sent <X> and <X>"),
    ];
    for (value, text, shown) in cases {
        assert_eq!(redactor(&value).text(text), shown);
    }
}

#[test]
fn a_value_is_withheld_as_a_number_and_as_text() {
    let cases: [(_, Value); _] = [
        (json!("4711"), 4711_i64.into()),
        (json!("004711"), 4711.0.into()),
        (json!(737), "737".into()),
        (json!({"cvc": 737}), 737_i64.into()),
        (json!({"cvc": "737"}), "737".into()),
    ];
    for (sensitive, value) in cases {
        assert_eq!(redactor(&sensitive).value(&value), "<X>".into(), "{sensitive}");
    }
}

#[test]
fn a_short_or_common_value_garbles_no_text() {
    let text = r#"attempt 1 of 12 is true: {"ok": true, "n": 1, "at": "US-1"} MQ== 31"#;
    for value in [json!(1), json!(12), json!(true), json!("true"), json!("US"), json!(""), json!({"n": 1, "ok": true})]
    {
        assert_eq!(redactor(&value).text(text), text, "{value}");
    }
}
