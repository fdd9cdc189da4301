//! Diagnostics as data, as lines, and as a terminal shows them.

use flowstate_engine::Catalog;
use flowstate_flowfile::{NoCalls, compile};

use crate::fixture::refused;

const MISSPELT: &str = "
    steps:
      - id: stock
        value: 1
      - id: alert
        log:
          message: Só ${steps.stok.value} left
";

#[test]
fn a_terminal_gets_the_line_the_cause_and_the_repair() {
    let expected = "\
error[unresolved-reference]: there is no step `stok`; did you mean `stock`?
 --> shop.yaml:8:27
  |
8 |       message: Só ${steps.stok.value} left
  |                           ^^^^
  |
help: write `stock`
  |
8 |       message: Só ${steps.stock.value} left
  |                              +
";
    assert_eq!(refused(MISSPELT).render("shop.yaml", false), expected);
    assert!(refused(MISSPELT).render("shop.yaml", true).contains("\x1b["));
}

#[test]
fn a_pipe_gets_one_line_for_each_fault() {
    let line = "shop.yaml:8:16: step `alert`, message: there is no step `stok`; did you mean `stock`?\n";
    assert_eq!(refused(MISSPELT).lines("shop.yaml"), line);
    let line = "shop.yaml: steps: the file has no `steps`; add a list of at least one step\n";
    assert_eq!(refused("").lines("shop.yaml"), line);
}

#[test]
fn step_field_kind_and_value_say_what_is_concerned() {
    for (body, expected) in [
        ("inputs: {sku: {type: int, default: x}}\nsteps: [{id: a, value: 1}]", ["", "inputs.sku.default", "", ""]),
        ("triggers: [{manual: 1}]", ["", "triggers[0].manual", "", "1"]),
        ("steps: [{id: a, vars: {n: {deep: '${zzz}'}}, value: 1}]", ["a", "vars.n", "", "zzz"]),
        ("steps: [{id: a, http: {}}]", ["a", "url", "", ""]),
        ("steps: [{id: a, frobnicate: {}}]", ["a", "", "frobnicate", "frobnicate"]),
        ("steps: [{id: a, log: {message: x}, undo: {http: {url: 1}}}]", ["a", "url", "undo", "1"]),
        ("steps: [{id: a, parallel: [{steps: [{id: b, if: zzz, value: 1}]}]}]", ["b", "if", "", "zzz"]),
        (
            "steps: [{id: a, switch: {value: 1, cases: [{case: 4xx, steps: []}]}}]",
            ["a", "switch.cases[0].case", "", "4xx"],
        ),
    ] {
        let report = refused(body);
        let [fault] = Vec::from_iter(report.iter())[..] else { panic!("{report:?}") };
        assert_eq!([&fault.step, &fault.field, &fault.kind, &fault.value], expected, "{body}");
    }
}

#[test]
fn an_authors_text_never_reaches_a_terminal_as_control_characters() {
    let is_inert =
        |shown: String| !shown.contains(|c: char| c != '\n' && c.is_control() || "\u{2028}\u{202e}".contains(c));
    for source in [
        r#"{edition: v2026.3, steps: [{id: "a\e[2J\n", "\x9b\r\u2028": "\a", value: "'\u202e\n"}]}"#,
        "edition: v2026.3\nname: \u{1b}]0;title\u{7}\n",
        "edition: v2026.3\nname: \u{9b}2J\u{85}\u{202e}\n",
    ] {
        let found = compile("", source.as_bytes(), &Catalog::builtin(), &NoCalls).unwrap_err();
        let name = "odd\n\u{1b}[1m.yaml";
        assert_eq!(found.lines(name).lines().count(), found.iter().count());
        assert!(is_inert(found.lines(name)) && is_inert(found.render(name, false)), "{found:?}");
    }
}

#[test]
fn a_file_with_no_text_to_show_is_still_explained() {
    for (source, words) in [(&b""[..], "empty"), (b"name: caf\xe9", "not valid UTF-8")] {
        let shown = compile("", source, &Catalog::builtin(), &NoCalls).unwrap_err().render("f.yaml", false);
        assert!(shown.contains(words) && shown.contains("f.yaml:1:1"), "{shown}");
    }
}
