use flowstate_yaml::{Kind, Style, parse};

use crate::{STRICT, show};

fn value(written: &str) -> Kind {
    parse(&format!("key: {written}\n"), STRICT).unwrap().get("key").unwrap().kind.clone()
}

#[test]
fn plain_scalars_get_their_types() {
    let cases = [
        ("", Kind::Omitted),
        ("~", Kind::Null),
        ("NULL", Kind::Null),
        ("True", Kind::Bool(true)),
        ("FALSE", Kind::Bool(false)),
        ("0", Kind::Int(0)),
        ("+3", Kind::Int(3)),
        ("-3", Kind::Int(-3)),
        ("1_000", Kind::Int(1000)),
        ("0x1f", Kind::Int(31)),
        ("-0x1f", Kind::Int(-31)),
        ("0o17", Kind::Int(15)),
        ("07", Kind::Int(7)),
        ("08", Kind::Int(8)),
        ("09", Kind::Int(9)),
        ("0b11", Kind::Int(3)),
        ("-9223372036854775808", Kind::Int(i64::MIN)),
        ("9223372036854775808", Kind::Uint(1 << 63)),
        (".5", Kind::Double(0.5)),
        ("-1.5", Kind::Double(-1.5)),
        ("2.0e3", Kind::Double(2000.0)),
    ];
    for (written, expected) in cases {
        assert_eq!(value(written), expected, "{written}");
    }
}

#[test]
fn everything_else_is_a_string() {
    let cases = "yes off tRUE 1e3 089 1.2.3 2026-03-01 18446744073709551616 -9223372036854775809 \
                 0x 0x+1 +-1 _1 . 1.0e999 inf 30s 1.5s 12:30 <<";
    for written in cases.split(' ') {
        assert_eq!(value(written), Kind::String(written.into()));
    }
    assert_eq!(value("'3'"), Kind::String("3".into()));
    assert_eq!(value("\".inf\""), Kind::String(".inf".into()));
}

#[test]
fn ordinary_layouts_are_read() {
    let cases = [
        ("---\nb: 1 # why?\na: [x, {y: 2}]\n...\n", r#"{b: 1, a: ["x", {y: 2}]}"#),
        ("a: 1\n---\n# nothing more\n", "{a: 1}"),
        ("---\n---\na: 1\n", "{a: 1}"),
        ("a: really ?\n# sure ?\nb: 2", r#"{a: "really ?", b: 2}"#),
        ("'404': 1\n\"<<\": 2", "{404: 1, <<: 2}"),
        ("a:\r\n- 1\r\n-\r\nb: |\r\n  x\r\n  y\r\n", r#"{a: [1, Omitted], b: "x\ny\n"}"#),
        ("{\n\t\"a\": [1, 2]\n}", "{a: [1, 2]}"),
    ];
    for (text, expected) in cases {
        assert_eq!(show(&parse(text, STRICT).unwrap()), expected);
    }
}

#[test]
fn styles_are_kept() {
    let root = parse("a: x\n'b': \"x\"\nc: >\n  x\nd: [x]\ne:\n  - x\n", STRICT).unwrap();
    let styles: Vec<_> = root.as_map().unwrap().iter().map(|p| (p.key_style, p.value.style)).collect();
    use Style::{Block, Plain, Quoted};
    assert_eq!(styles, [(Plain, Plain), (Quoted, Quoted), (Plain, Block), (Plain, Plain), (Plain, Block)]);
}
