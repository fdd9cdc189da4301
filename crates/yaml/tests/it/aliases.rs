use flowstate_yaml::parse;

use crate::{ALIASES, assert_refused, only_error, show};

#[test]
fn aliases_and_merges_expand() {
    let cases = [
        ("a: &x [1, 2]\nb: *x\n", "{a: [1, 2], b: [1, 2]}"),
        ("[&x 1, *x, &x 2, *x]", "[1, 1, 2, 2]"),
        ("a: &x name\n*x : 1\n", r#"{a: "name", name: 1}"#),
        ("a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}\n", "{a: {p: 1, q: 2}, b: {q: 3, p: 1}}"),
        ("[&x {p: 1}, &y {p: 2, q: 2}, {<<: [*x, *y]}]", "[{p: 1}, {p: 2, q: 2}, {p: 1, q: 2}]"),
    ];
    for (text, expected) in cases {
        assert_eq!(show(&parse(text, ALIASES).unwrap()), expected);
    }
}

#[test]
fn faults_name_the_alias() {
    let cases = [
        ("a: *gone\n", "1:4: the alias `*gone` has no anchor"),
        ("a: &me [*me]\n", "1:9: the alias `*me` is inside its own anchor"),
        ("a: {<<: 5}\n", "1:9: `<<` merges a mapping"),
        ("[&x {k: 1, k: 2}, *x, *x]", "1:12: duplicate key `k`"),
    ];
    for (text, expected) in cases {
        assert_refused(text, ALIASES, &[expected]);
    }
}

/// `levels` anchors, each made by `repeat` from an alias of the one before.
fn tower(base: &str, levels: usize, repeat: impl Fn(&str) -> String) -> String {
    let level = |n: usize| format!("k{n}: &n{n} {}\n", repeat(&format!("*n{}", n - 1)));
    format!("k0: &n0 {base}\n") + &(1..=levels).map(level).collect::<String>()
}

#[test]
fn expansion_is_bounded() {
    let tenfold = |alias: &str| format!("[{}]", [alias; 10].join(", "));
    let cases = [
        (tower("x", 30, tenfold), "the alias `*n4` expands the file past 100000 values"),
        (tower("{}", 30, |alias| format!("{{<<: {}}}", tenfold(alias))), "past 100000 values"),
        (tower(&"x".repeat(500_000), 4, tenfold), "past 16 MiB"),
        (tower("x", 70, |alias| format!("[{alias}]")), "64 levels"),
    ];
    for (text, expected) in cases {
        let message = only_error(&text, ALIASES);
        assert!(message.contains(expected), "{message}");
    }
}
