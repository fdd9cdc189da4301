//! What editors, word processors and habit do to a file: it reads as the clean one does, or a message names the cause.
//!
//! Each kind of file is tried in UTF-16, with a byte order mark and with CRLF beside its other tests.

use crate::support::{DOUBLE, Project, Ran, as_saved, assert_mentions, flowfile};

const CASE: &str = "tests:\n  - name: doubles\n    workflow: w.yaml\n    expect:\n      failed: false\n";
const EGRESS: &str = "egress:\n  allow_loopback: true\n  deny:\n    - host == 'example.com'\n";
const SERVERS: &str =
    "{\n  // none is started\n  \"mcpServers\": {\"a\": {\"command\": \"x\", \"disabled\": true}}\n}\n";
const SCRIPT: &str = "# first\ninspect inputs.n + 1\ncontinue\n";

/// The command that reads each kind of file as `f`, and a clean one.
const KINDS: [(&str, &str); 8] = [
    ("run local f", DOUBLE),
    ("test f", CASE),
    ("run local w.yaml --egress-policy f", EGRESS),
    ("run local w.yaml --task-policy f", "deny:\n  - task == 'http'\n"),
    ("run local w.yaml --auth-policy f", "secrets:\n  allow:\n    - secret.name == 'A'\n"),
    ("run local w.yaml --mcp-config f", SERVERS),
    ("run local w.yaml --input-file f", "{\n  \"n\": 21\n}\n"),
    ("debug replay f w.yaml", SCRIPT),
];

fn read(line: &str, contents: impl AsRef<[u8]>) -> Ran {
    Project::with(DOUBLE).write("f", contents).flow(&Vec::from_iter(line.split(' ')))
}

fn said(ran: &Ran) -> String {
    format!("{}{}", ran.stderr, ran.stdout)
}

#[test]
fn every_kind_of_file_reads_alike_or_names_its_encoding() {
    for (line, clean) in KINDS {
        let utf16 = |bytes: fn(u16) -> [u8; 2]| Vec::from_iter(clean.encode_utf16().flat_map(bytes));
        let expected = match line {
            "test f" => "1 passed",
            _ if clean == SCRIPT => "\n22\n",
            _ => r#""result":42"#,
        };
        let texts = [clean.replace('\n', "\r"), clean.replace('\n', " \t\n"), clean.trim_end().into()];
        for alike in texts.map(String::into_bytes).into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)])
        {
            let said = said(&read(line, alike).exits(0));
            assert!(said.contains(expected) && !said.contains("warning"), "{line}: {said}");
        }
        let windows_1252 = [clean.as_bytes(), b"# caf\xe9\n"].concat();
        let utf32 = Vec::from_iter(clean.chars().flat_map(|c| u32::from(c).to_le_bytes()));
        for refused in [windows_1252, utf32] {
            assert_mentions(&said(&read(line, refused).exits(1)), &["save it as UTF-8"]);
        }
    }
}

#[test]
fn a_stray_character_or_spelling_is_named() {
    let [flow, test, egress, tasks, _, servers, inputs, _] = KINDS;
    let cases = [
        (flow, "type: int", "type: int\u{a0}", "`int\\u{a0}`"),
        (flow, "edition", "\u{200b}edition", "`\\u{200b}edition`"),
        (flow, "  - id", "  \u{2013} id", "U+2013 looks like a hyphen"),
        (flow, "outputs", "\u{feff}outputs", "U+FEFF is an invisible character"),
        (flow, "name: double", "name: doublé", "ASCII letters"),
        (flow, "value: ${inputs.n * 2}", r"call: lib\c.yaml", "write `/` between folders"),
        (test, "false\n", "false\u{a0}\n", "U+00A0 looks like a space"),
        (test, "false\n", "false\n\u{a0}\n", "U+00A0 looks like a space"),
        (test, "false\n", "false\n#\0 \0", "part of the file may be UTF-16"),
        (test, "workflow: ", "workflow:", "a space after the colon"),
        (test, "workflow: ", "workflow\u{ff1a}", "U+FF1A is full-width"),
        (test, "w.yaml", r".\w.yaml", "write `/` between folders"),
        (egress, "- ", "-\u{a0}", "U+00A0 looks like a space"),
        (tasks, "- ", "\u{2013} ", "U+2013 looks like a hyphen"),
        (servers, "\"x\"", "\u{201c}x\u{201d}", "f:3:35: invalid JSON: U+201C is a curly quote"),
        (servers, "{\n", "\u{200b}{\n", "U+200B is an invisible character"),
        (servers, "\"x\"", r#""C:\Users\x""#, r"write `\\` for a backslash"),
        (inputs, "21", "True", "in lower case"),
        (inputs, "21", "\u{2212}21", "U+2212 looks like a hyphen"),
        (inputs, "21", r#""C:\Users""#, r"write `\\` for a backslash"),
        (inputs, "21", "21,", "trailing comma"),
        (inputs, "{", "\u{200b}{", "U+200B is an invisible character"),
    ];
    for ((line, clean), from, to, words) in cases {
        assert_mentions(&said(&read(line, clean.replacen(from, to, 1)).exits(1)), &[words]);
    }
}

#[test]
fn what_is_valid_and_seldom_meant_keeps_its_meaning_with_a_warning() {
    let cases = [
        ("value: ${2}\u{a0}", "\"2\u{a0}\"", "U+00A0 looks like a space"),
        ("value: ${2}\u{200b}", "\"2\u{200b}\"", "U+200B is an invisible character"),
        ("value: \u{201c}${2}\u{201d}", "\"\u{201c}2\u{201d}\"", "curly quotes do not quote"),
        ("value: |-\n      ${2} ", "\"2 \"", "turn its value into text"),
    ];
    for (work, value, warning) in cases {
        let ran = read("run local f", flowfile(&format!("steps:\n  - id: a\n    {work}\n"))).exits(0);
        assert_mentions(&ran.stdout, &[&format!(":{value}}}")]);
        assert_mentions(&ran.stderr, &[warning]);
        assert_eq!(ran.stderr.matches("warning: ").count(), 1, "{ran:?}");
    }
    let [_, (line, clean), ..] = KINDS;
    let ran = read(line, clean.replace("doubles", "\u{2018}doubles\u{2019}")).exits(0);
    assert_mentions(&ran.stderr, &["warning: f:", "curly quotes"]);
}

#[test]
fn what_is_surely_a_mistake_is_refused_in_a_test_file_and_a_policy() {
    let [_, test, egress, ..] = KINDS;
    let stub = "stubs: [{task: http, response: {headers: {V: 2.20}}}]\n    expect";
    let cases = [
        (test, "doubles", "02134", "write \"02134\" in quotes"),
        (test, "expect", stub, "write \"2.20\" in quotes"),
        (
            egress,
            "allow_loopback: true",
            "deny_ports: [0443]",
            "would be 291; write \"0443\" in quotes for text, or 443",
        ),
        (egress, "example", "Example", "`host` is always in lower case"),
        (egress, "host == 'example.com'", "method in ['GET', 'post']", "`method` is always in upper case"),
    ];
    for ((line, clean), from, to, error) in cases {
        assert_mentions(&said(&read(line, clean.replace(from, to)).exits(1)), &[error]);
    }
}

#[test]
fn an_expected_text_that_only_looks_right_has_its_difference_named() {
    let project =
        Project::with(flowfile("steps: [{id: a, value: 1}]\noutputs: {dish: {value: \"${'pur\u{e9}e'}\"}}\n"));
    project.write("f", CASE.replace("failed: false", "outputs: {dish: pure\u{301}e}"));
    assert_mentions(&project.flow(&["test", "f"]).exits(1).stdout, &["first differ at U+0065 and U+00E9"]);
}

#[test]
fn ordinary_text_gets_no_warning() {
    let values = "[07, '010', \"\u{201c}so\u{201d}\", \u{201c}so\u{201d} she said, 5\u{a0}km, 2030-01-31, 日本語, می\u{200c}روم]";
    let ran = read("validate f", flowfile(&format!("steps:\n  - id: a\n    value: {values}\n"))).exits(0);
    assert_eq!(ran.stderr, "");
}

#[test]
fn paths_may_have_any_script_and_a_test_file_any_case() {
    let project = Project::new();
    project.write("Übung 日本/w.yaml", flowfile("steps: [{id: a, call: é.yaml}]\n")).write("Übung 日本/é.yaml", DOUBLE);
    project.write("Übung 日本/a.Test.yaml", CASE).write("Übung 日本/B.TEST.YML", CASE);
    assert_mentions(&project.flow(&["test", "."]).exits(0).stdout, &["2 passed"]);
}

#[test]
fn commands_on_stdin_that_would_be_misread_abandon_the_run() {
    let [marked, utf16, _] = as_saved(SCRIPT);
    let debug = |commands: &[u8]| Project::with(DOUBLE).pipe(commands, &["run", "local", "w.yaml", "--debug"]);
    assert_mentions(&debug(&marked).exits(0).stderr, &["\n22\n"]);
    for misread in [&utf16, &b"inspect 'caf\xe9'\n"[..], SCRIPT.replace('\n', "\r").as_bytes()] {
        debug(misread).refuses(&["not UTF-8", "cancelled"]);
    }
}
