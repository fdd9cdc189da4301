//! What is surely a mistake is an error that shows the right spelling. What may be one is a warning.

use flowstate_engine::Catalog;
use flowstate_flowfile::{NoCalls, analyze, compile};

fn source(rest: &str) -> String {
    format!("edition: v2026.3\nname: sample\n{rest}\n")
}

fn step(work: &str) -> String {
    format!("steps:\n  - id: one\n    {work}")
}

fn errors(rest: &str) -> String {
    let compiled = compile("w.yaml", source(rest).as_bytes(), &Catalog::builtin(), &NoCalls);
    compiled.err().map(|faults| faults.lines("")).unwrap_or_default()
}

fn query(value: &str) -> String {
    step(&format!("http: {{url: 'https://a.example', query: {{v: {value}}}}}"))
}

#[test]
fn a_mistake_is_an_error_with_the_right_spelling() {
    let var = |work| format!("vars: {{api: 2.20}}\n{}", step(work));
    for (file, spelling) in [
        (step("wait_until: 2030-01-31"), "`${'2030-01-31T00:00:00Z'}`"),
        (step("wait_until: ${2031-12-24}"), "`${'2031-12-24T00:00:00Z'}`"),
        (step("wait_until: 31/01/2030"), "would not wait"),
        (step("wait_until: 30"), "`sleep: 30s`"),
        (step("wait_until: 20300131"), "would not wait"),
        (step("value: 2030-01-31"), "`${'2030-01-31'}`"),
        (step("value: {zip: 02134}"), r#"write "02134" in quotes for text, or 2134 for a number"#),
        (step("value: {code: 007}"), r#"write "007""#),
        (step("value: {phone: +4722334455}"), r#"write "+4722334455""#),
        (query("2.20"), r#"write "2.20" in quotes to keep it, or write 2.2"#),
        (query("[1, 2.0]"), r#"write "2.0""#),
        (query("05"), r#"write "05""#),
        (query("0x1F"), r#"write "0x1F""#),
        (query("2030_01"), r#"write "2030_01""#),
        (var("log: {message: 'version ${vars.api}'}"), r#"write "2.20""#),
        (var("http: {url: 'https://a.example', method: POST, form: {v: '${vars.api}'}}"), r#"write "2.20""#),
        (step("vars: {api: 1.10}\n    log: {message: 'v${api}'}"), r#"write "1.10""#),
        (
            step("parallel: [{steps: [{id: a, wait_until: 2030-01-31}]}, {steps: [{id: b, value: 1}]}]"),
            "would not wait",
        ),
    ] {
        let errors = errors(&file);
        assert!(errors.contains(spelling) && errors.lines().count() == 1, "{file}\n{errors}");
    }
}

#[test]
fn a_number_that_stays_a_number_or_keeps_its_spelling_is_no_mistake() {
    for file in [
        step("value: |-\n      ${1 + 1}"),
        step("value: |\n      ${1 + 1}"),
        step("log:\n      message: |\n        ${'a line'}"),
        query("2.2"),
        query("'2.20'"),
        query("10_000"),
        query("08540"),
        step("value: {price: 2.20, minute: 05, wait_until: 2030-01-31}"),
        step("value: 2030 - 1 - 31"),
        step("wait_until: 1900000000"),
        step("http: {url: 'https://a.example', method: POST, json: {price: 2.20}}"),
        format!("vars: {{rate: 2.20}}\n{}", step("value: ${vars.rate}")),
        format!("vars: {{rate: 2.20}}\n{}", step("log: {message: 'twice is ${vars.rate * 2}'}")),
    ] {
        assert_eq!(errors(&file), "", "{file}");
    }
}

#[test]
fn an_escaped_fence_over_a_workflow_name_gets_a_warning() {
    let warnings = |message: &str| {
        let source = source(&step(&format!("log:\n      message: {message}")));
        let found = analyze("w.yaml", source.as_bytes(), &Catalog::builtin(), &NoCalls).warnings;
        Vec::from_iter(found.iter().map(ToString::to_string)).join("\n")
    };
    let warning = warnings("due $${inputs.price}");
    assert!(warning.starts_with("w.yaml:6:16: ") && warning.ends_with("write `${'$'}${inputs.price}`"), "{warning}");
    for message in ["echo $${HOME}", "due ${'$'}${inputs.price}", "write ${'$'}{inputs.price}"] {
        assert_eq!(warnings(message), "");
    }
}
