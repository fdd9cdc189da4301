//! Values, their sizes, and their text and JSON forms.

use std::time::Duration as StdDuration;

use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{List, Map, Measure, Timestamp, Value, format_duration, nearest, parse_duration};

use crate::{eval, gives};

#[test]
fn a_measure_counts_shared_parts_each_time() {
    let measure = eval("cel.bind(p, [1, 'ab'], {'k': [p, p]})").unwrap().measure();
    assert_eq!(measure, Measure { bytes: 23, elements: 6, values: 9, depth: 3, optionals: false });
    assert!(eval("{'k': [optional.none()]}").unwrap().measure().optionals);
}

#[test]
fn changing_a_collection_keeps_its_measure_and_spares_its_clones() {
    let original: Map =
        [("b", eval("[[1]]").unwrap()), ("a", Value::Int(1)), ("a", Value::Int(2))].into_iter().collect();
    let mut map = original.clone();
    map.insert("c", "text".into());
    map.insert("b", Value::Null);
    assert_eq!(map.remove("a"), Some(Value::Int(2)));
    let expected = eval("{'c': 'text', 'b': null}").unwrap();
    assert_eq!((map.measure(), Value::Map(map)), (expected.measure(), expected));
    assert_eq!(Value::Map(original).to_string(), r#"{"a": 2, "b": [[1]]}"#);

    let mut list = List::default();
    list.push(eval("[7]").unwrap());
    assert_eq!(list.measure(), eval("[[7]]").unwrap().measure());
}

#[test]
fn large_maps_find_string_keys_among_others() {
    let map = "lists.range(40).transformMapEntry(i, n, {n % 2 == 0 ? dyn(n) : string(n): n})";
    gives(&[(&format!("cel.bind(m, {map}, [m['7'], m[8u], m[10.0], has(m.x)])"), "[7, 8, 10, false]")]);
}

#[test]
fn string_conversion() {
    for (source, text) in [
        ("3.0", "3"),
        ("999999.5", "999999.5"),
        ("2500000.0", "2500000"),
        ("0.0001", "0.0001"),
        ("0.00001234", "0.00001234"),
        ("-1e300", "-1e+300"),
        ("1.0 / 0.0", "+Inf"),
        ("duration('-250ms')", "-0.25s"),
        ("minutes(90)", "5400s"),
        ("timestamp('2031-05-06T09:00:00.120+02:00')", "2031-05-06T07:00:00.12Z"),
        ("timestamp('1969-12-31T23:59:59.5Z')", "1969-12-31T23:59:59.5Z"),
    ] {
        assert_eq!(eval(source).unwrap().to_text().unwrap(), text);
    }
    assert_eq!(Value::Null.to_text().unwrap_err().to_string(), "no such overload: string(null_type)");
}

#[test]
fn a_timestamp_needs_a_real_date_a_time_and_an_offset() {
    for limit in [Timestamp::MIN, Timestamp::MAX] {
        assert_eq!(limit.to_string().parse(), Ok(limit));
    }
    for text in
        ["2031-05-06", "2031-02-30T00:00:00Z", "2031-05-06_09:00:00Z", "2031-05-06T09:00:00", "2031-05-06T09:00:0é"]
    {
        assert!(text.parse::<Timestamp>().unwrap_err().to_string().contains("RFC 3339"), "{text}");
    }
    assert_eq!(Timestamp::UNIX_EPOCH.saturating_add(StdDuration::MAX), Timestamp::MAX);
    assert_eq!(Timestamp::UNIX_EPOCH.since(Timestamp::MAX), StdDuration::ZERO);
}

#[test]
fn durations_are_read_and_written() {
    for (text, written) in
        [("0", "0s"), ("2d", "48h"), ("1.5h", "1h30m"), ("61s500ms", "1m1.5s"), (".25s", "250ms"), ("1500ns", "1.5us")]
    {
        assert_eq!(format_duration(parse_duration(text).unwrap().to_std().unwrap()), written);
    }
    for text in ["", "5", "s", "1h5", "1..2s", "3 weeks", "--1s", &format!("{}h", "9".repeat(60))] {
        assert!(parse_duration(text).unwrap_err().to_string().starts_with("invalid duration"), "{text}");
    }
}

#[test]
fn json_in_and_out() {
    let text = b"\xef\xbb\xbf[1, 2.0, 18446744073709551615]";
    assert_eq!(json::parse(text, Numbers::AsWritten).unwrap().to_string(), "[1, 2.0, 18446744073709551615u]");
    assert_eq!(json::parse(b"[1]", Numbers::Doubles).unwrap().to_string(), "[1.0]");
    assert!(json::parse("[".repeat(100_000).as_bytes(), Numbers::Doubles).is_err());

    let plain = |source| json::to_json(&eval(source).unwrap()).map(|json| json.to_string());
    assert_eq!(plain("{'z': [3.0, 0.5, b'hi'], 'a': hours(1)}").unwrap(), r#"{"a":"3600s","z":[3,0.5,"aGk="]}"#);
    for source in ["[0.0 / 0.0]", "{1: 2}", "[int]", "optional.of(1)"] {
        assert_eq!(plain(source), None, "{source}");
    }
}

#[test]
fn the_nearest_name_is_within_two_edits() {
    assert_eq!(nearest("retyr", ["timeout", "retry"]), Some("retry"));
    assert_eq!(nearest("cat", ["car", "cap"]), Some("car"));
    assert_eq!(nearest("xy", ["id"]), None);
    assert_eq!(nearest("step", ["stepss", "steps", "ste"]), Some("steps"));
    assert_eq!(nearest("çéa", ["èèb", "èèa"]), Some("èèa"));
    let long = "n".repeat(50_000);
    assert_eq!(nearest(&format!("a{long}b"), [long.as_str()]), Some(long.as_str()));
    assert_eq!(nearest("message", ["messenger"]), None);
}
