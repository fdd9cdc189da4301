use flowstate_yaml::{Lines, parse};

use crate::STRICT;

#[test]
fn columns_count_code_points_on_any_line_ending() {
    let text = format!("a\r\né🚀x\r{}y\nz", "é".repeat(1000));
    let lines = Lines::new(&text);
    for (needle, expected) in [('a', "1:1"), ('x', "2:3"), ('y', "3:1001"), ('z', "4:1")] {
        assert_eq!(lines.position(text.find(needle).unwrap()).to_string(), expected);
    }
    assert_eq!(lines.position(4).to_string(), "2:1", "inside a character");
    assert_eq!(lines.position(usize::MAX).to_string(), "4:2");
}

#[test]
fn a_span_covers_what_was_written() {
    let cases = [
        ("k: é plain # note\n", "é plain"),
        ("k: 'q' # note\n", "'q'"),
        ("k: |\n  one\n  two\n\nz: 1\n", "one\n  two"),
        ("k: [1, {a: 2}] # note\n", "[1, {a: 2}]"),
        ("k:\n  a: 1\n  b: [2]\n# note\nz: 1\n", "a: 1\n  b: [2]"),
        ("k:\n  - 1\n  - a: 2\n\nz: 1\n", "- 1\n  - a: 2"),
        ("k:\n- 1\n- 2\nz: 1\n", "- 1\n- 2"),
        ("k:\n\nz: 1\n", "k"),
    ];
    for (text, expected) in cases {
        let root = parse(text, STRICT).unwrap();
        assert_eq!(&text[root.get("k").unwrap().span.range()], expected);
    }
}

#[test]
fn part_of_a_value_is_found_in_the_file() {
    let cases = [
        ("k: é ${a.b} z\n", "a.b", "a.b"),
        ("k: one\n  two ${x}\n", "one two", "one\n  two"),
        ("k: 'it''s ${f(''x'')}'\n", "f('x')", "f(''x'')"),
        (r#"k: "\t\x41\u00e9\ud83d\ude80\U0001F680\\ ${m[\"k\"]}""#, "m[\"k\"]", r#"m[\"k\"]"#),
        ("k: \"a\\\n  b\\L ${x}\"\n", "${x}", "${x}"),
        ("k: |\r\n  # text\r\n    ${a +\r\n  b}\r\n", "a +\nb", "a +\r\n  b"),
        ("k: >- # note\n\n  '\\n\n\n  ${x}\n", "${x}", "${x}"),
    ];
    for (text, part, expected) in cases {
        let root = parse(text, STRICT).unwrap();
        let node = root.get("k").unwrap();
        let start = node.as_str().unwrap().find(part).unwrap();
        let span = node.locate(text, start..start + part.len()).unwrap();
        assert_eq!(&text[span.range()], expected);
    }
}

#[test]
fn ranges_without_text_become_points_or_nothing() {
    let text = "k: 'ab cd'\nn: 5\nblank: ' '\n";
    let root = parse(text, STRICT).unwrap();
    let locate = |key, range| root.get(key).unwrap().locate(text, range).map(|span| span.range());
    assert_eq!(locate("k", 2..3), Some(7..7));
    assert_eq!(locate("k", 5..5), Some(9..9));
    assert_eq!(locate("k", 4..6), None);
    assert_eq!(locate("n", 0..1), None);
    assert_eq!(locate("blank", 0..1), None);
}
