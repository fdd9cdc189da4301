use flowstate_yaml::{MAX_DEPTH, MAX_FILE_BYTES, MAX_NODES, parse};

use crate::{ALIASES, STRICT, assert_refused, only_error};

#[test]
fn each_refusal_has_its_place_and_name() {
    let cases: &[(&str, &[&str])] = &[
        ("", &["1:1: the file is empty"]),
        ("# only this\n---\n", &["1:1: the file is empty"]),
        ("a: 1\n---\nb: 2\n", &["3:1: a second YAML document"]),
        ("a: 1\nb: {c: 1, c: 2}\n'a': 3\n", &["2:11: duplicate key `c`", "3:1: duplicate key `a`"]),
        ("a: !!str 5\nb: !x [1]\n", &["1:4: the YAML tag `!!str`", "2:4: the YAML tag `!x`"]),
        ("a: ! 5\n", &["1:4: the YAML tag `!`"]),
        ("a: [-.inf, .NaN]", &["1:5: `-.inf` is not a finite", "1:12: `.NaN` is not a finite"]),
        ("404: x\ntrue: y\n", &["1:1: the key `404` is an integer", "2:1: the key `true` is a boolean"]),
        ("a: 1\n? b\n: 2\n", &["2:3: the key `b` is written with `?`"]),
        ("{? b: 2}", &["1:4: the key `b` is written with `?`"]),
        ("a: {{ name }}\n", &["1:5: a key must be a string, not a mapping; quote"]),
        ("a: 1\n: 2\n", &["2:1: a key is missing"]),
        ("\"\\e[2J\": 1\n\"\\e[2J\": 2\n", &["2:1: duplicate key `\\u{1b}[2J`"]),
    ];
    for (text, expected) in cases {
        assert_refused(text, STRICT, expected);
    }
}

#[test]
fn references_are_refused_and_hide_other_faults() {
    assert_refused(
        "base: &shared {a: 1}\nother:\n  <<: *shared\n  404: *lost\n",
        STRICT,
        &[
            "1:7: the YAML anchor `&shared`",
            "3:3: the YAML merge key `<<`",
            "3:7: the YAML alias `*shared`",
            "4:8: the YAML alias `*lost`",
        ],
    );
}

#[test]
fn a_syntax_error_comes_alone_with_a_remedy() {
    let cases = [
        ("a:\n\t- b\n", "indent with spaces"),
        ("a: ${x ? 1 : 2}\n", "quote a value that holds `: `"),
        ("a: \"C:\\windows\"\n", "use single quotes"),
        ("a: 'open\n", "close the quote"),
        ("a: \"x\" y\n", "one pair of quotes"),
        ("a: @home\n", "quote the value"),
        ("a: b\u{1b}c\n", "remove that character"),
        ("a: b\0\nc: d\n", "save all of it as UTF-8"),
        ("a: [1, 2\n", "brackets"),
    ];
    for (text, remedy) in cases {
        let message = only_error(text, STRICT);
        assert!(message.starts_with("invalid YAML: ") && message.contains(remedy), "{message}");
        assert!(!message.contains(char::is_control), "{message:?}");
    }
}

#[test]
fn damage_from_pasting_is_named() {
    let cases = [
        ("```yaml\na: 1\n```\n", "1:1: invalid YAML: this is a Markdown code fence; remove"),
        ("a: 1\n```\n", "2:1: invalid YAML: this is a Markdown code fence"),
        ("a:\u{a0}1\n\n# note\nb: 2\n", "1:3: invalid YAML: U+00A0 looks like a space"),
        ("a: 1\r\nb:\u{a0}2\r\nc: 3\r\n", "2:3: invalid YAML: U+00A0"),
        ("a:\n  - b: 1\n    c:\u{2003}2\n", "3:7: invalid YAML: U+2003"),
        ("a: 5\u{a0}km\nb: @x\n", "2:4: invalid YAML: unexpected character"),
    ];
    for (text, expected) in cases {
        assert_refused(text, STRICT, &[expected]);
    }
}

#[test]
fn size_is_bounded() {
    let of_size = |bytes: usize| format!("a: {}", "x".repeat(bytes - 3));
    assert!(parse(&of_size(MAX_FILE_BYTES), STRICT).is_ok());
    assert!(only_error(&of_size(MAX_FILE_BYTES + 1), STRICT).contains("1 MiB"));

    let of_nodes = |nodes: usize| "- 1\n".repeat(nodes - 1);
    assert!(parse(&of_nodes(MAX_NODES), STRICT).is_ok());
    assert!(only_error(&of_nodes(MAX_NODES + 1), STRICT).contains("100000 values"));
    assert!(only_error(&"-\n".repeat(500_000), STRICT).contains("100000 values"));
}

#[test]
fn depth_is_bounded() {
    let block = |depth: usize| "- ".repeat(depth) + "x";
    let flow = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    for (options, limit) in [(STRICT, MAX_DEPTH), (ALIASES, 64)] {
        for nest in [block, flow] {
            assert!(parse(&nest(limit), options).is_ok());
            assert!(only_error(&nest(limit + 1), options).contains(&format!("{limit} levels")));
            assert!(only_error(&nest(100_000), options).contains(&format!("{limit} levels")));
        }
    }
}

#[test]
fn no_damage_to_a_file_causes_a_panic() {
    let text = "é: &a [1, {b: \"\\u00e9\"}]\n? c\n: - !t |\n    x\n  - *a\n<<: {d: 'it''s'}\n--- &e\n";
    for (cut, _) in text.char_indices() {
        for (resume, _) in text.char_indices().filter(|(at, _)| *at >= cut) {
            let damaged = [&text[..cut], &text[resume..]].concat();
            for options in [STRICT, ALIASES] {
                for error in parse(&damaged, options).err().unwrap_or_default() {
                    assert!(damaged.get(error.span.range()).is_some(), "{damaged:?}: {error:?}");
                }
            }
        }
    }
}
