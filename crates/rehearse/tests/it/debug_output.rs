//! What a session says: step events, redaction, cutting and bounds.

use std::cell::Cell;

use flowstate_rehearse::debug::{Tone, Transcript, play};

use crate::debug_support::{PACKING, PASSING, debug, debug_suite, flowfile, reply, start, suite, suite_with};

#[test]
fn every_kind_of_event_has_its_line_and_tone() {
    let workflow = flowfile(
        "steps:
  - {id: hold, log: {message: held}, undo: {log: {message: released}}}
  - {id: fetch, http: {url: 'https://example.com/'}, undo: {http: {url: 'https://example.com/'}}}
  - {id: never, if: 'steps.fetch.b > 5', value: 1}
  - {id: nap, sleep: 90m}
  - {id: gate, wait_for_signal: {name: go, timeout: 1h, outputs: {late: '${timed_out}'}}}
  - {id: shaky, continue_on_error: true, value: '${1 / (steps.fetch.b - 2)}'}
  - {id: broken, value: '${steps.fetch.c}'}",
    );
    let tests = "tests:
  - name: only
    stubs: [{task: log}, {step: fetch, returns: {b: 2, a: [x]}}, {task: http, fails: {kind: InvalidInput, message: gone}}]
    expect: {failed: true}";
    let expected = [
        (Tone::Break, "break at hold (task \"log\")\n"),
        (Tone::Prompt, "debug> p 1\n"),
        (Tone::Info, "1\n"),
        (Tone::Warning, "no more commands"),
        (Tone::Info, "  hold completed\n"),
        (Tone::Info, "  fetch -> a: [\"x\"], b: 2\n"),
        (Tone::Info, "  never skipped (`if:` was false): steps.fetch.b > 5\n"),
        (Tone::Info, "  nap waiting 1h30m\n"),
        (Tone::Info, "  nap -> timed_out: false\n"),
        (Tone::Info, "  gate waiting for signal \"go\" (timeout 1h)\n"),
        (Tone::Info, "  gate -> late: true\n"),
        (Tone::Warning, "  shaky failed (tolerated by continue_on_error): "),
        (Tone::Danger, "  broken FAILED: "),
        (Tone::Danger, "  fetch could not be undone: "),
        (Tone::Info, "  hold undone\n"),
        (Tone::Info, "the run failed\n"),
    ];
    let debugged = debug(&workflow, tests, &["p 1"]);
    assert_eq!(debugged.fragments.len(), expected.len(), "{}", debugged.text());
    for (fragment, (tone, start)) in debugged.fragments.iter().zip(expected) {
        assert!(fragment.tone == tone && fragment.text.starts_with(start), "{fragment:?} is not {start:?}");
    }
    assert!(debugged.verdict().passed);
}

const KEYED: &str = "
edition: v2026.3
name: keyed
inputs:
  pin: {type: string, sensitive: true}
steps:
  - {id: header, value: \"${'Bearer ' + inputs.pin}\"}
  - {id: keys, value: \"${{inputs.pin: 1, 'plain': 2}}\"}
  - {id: broken, value: '${steps.keys.value[inputs.pin + inputs.pin]}'}
";

const KEYED_TESTS: &str = "
vars: {key: opensesame}
tests:
  - name: only
    inputs: {pin: quartz_owl}
    secrets: {'env:KEY': opensesame}
";

#[test]
fn sensitive_values_are_withheld_everywhere_and_still_evaluated() {
    let table = [
        ("p inputs", r#"{"pin":"[redacted]"}"#),
        ("p inputs.pin == 'quartz_owl'", "true"),
        ("p 'is ' + 'opensesame'", r#""is [redacted]""#),
        ("p steps.keys.value", r#"{"[redacted]":1,"plain":2}"#),
        ("p bytes(inputs.pin)", r#""W3JlZGFjdGVkXQ==""#),
        ("complete p steps.keys.value.", "steps.keys.value.plain"),
        ("b broken if inputs.pin != 'quartz_owl'", "breakpoint at broken if inputs.pin != '[redacted]'"),
    ];
    let questions = table.map(|(question, _)| question);
    let debugged = debug(
        KEYED,
        KEYED_TESTS,
        &[&["until broken"], &questions[..], &["c", "p [vars.key.size(), run.error]"]].concat(),
    );
    assert_eq!(debugged.replies()[1..=table.len()], table.map(|(_, answer)| answer));
    let text = debugged.text();
    assert!(!text.contains("quartz") && !text.contains("sesame"), "{text}");
    assert!(text.contains("header -> value: \"Bearer [redacted]\"") && text.contains("redacted already"), "{text}");
    assert!(debugged.replies().last().unwrap().starts_with("[10,"), "{text}");
}

#[test]
fn a_value_is_redacted_before_it_is_cut() {
    let answer = reply(KEYED, KEYED_TESTS, &[], &format!("p '{}' + inputs.pin + 'tail'", "é".repeat(4090)));
    assert!(answer.ends_with("é[reda… (10 more)"), "{answer}");
}

#[test]
fn a_value_is_withheld_before_the_run_learns_that_it_is_sensitive() {
    let callee =
        "edition: v2026.3\nname: inner\ninputs: {key: {type: string, sensitive: true}}\nsteps: [{id: idle, value: 1}]";
    let workflow = flowfile(
        "steps:
  - {id: minted, value: \"${'amber' + '_fox'}\"}
  - {id: issued, value: \"${'cobalt' + '_elk'}\"}
  - {id: pass, call: inner.yaml, with: {key: '${steps.minted.value}'}}
outputs: {ticket: {value: '${steps.issued.value}', sensitive: true}}",
    );
    let text =
        debug_suite(&suite_with(&workflow, [("inner.yaml", callee)].into_iter().collect(), PASSING), &["continue"])
            .text();
    assert!(text.contains("minted -> value: \"[redacted]\"\n  issued -> value: \"[redacted]\""), "{text}");
}

#[test]
fn a_value_that_doubles_by_sharing_is_cut_or_refused() {
    let inspect = |times| {
        let doubled = (0..times).fold("[inputs.pin]".to_owned(), |list, _| format!("{list}.map(v, [v, v, v, v])"));
        reply(KEYED, KEYED_TESTS, &[], &format!("p {doubled}"))
    };
    let large = inspect(8);
    assert!(
        large.starts_with("[[[[[[[[[\"[redacted]\",") && large.ends_with(" more)") && large.len() < 4200,
        "{large}"
    );
    assert!(inspect(24).starts_with("the expression failed: the result is too large"));
}

#[test]
fn users_text_has_no_hold_on_a_terminal() {
    let workflow = flowfile(
        r#"steps:
  - {id: loud, description: "one\e[2J\nbreak at forged", value: "${'\\u009b\\u202e\\x1b'}"}
  - {id: broken, value: "${{}['\\x1b]0;title\\x07\\r']}"}"#,
    );
    let text = debug(&workflow, PASSING, &["info", "\u{1b}[31m", "c", "p run.error"]).text();
    assert!(!text.contains(|c: char| c != '\n' && c.is_control() || c == '\u{202e}'), "{text:?}");
    assert!(
        text.contains("one\\u001b[2J\n    break at forged") && text.contains(r#"loud -> value: "\u009b\u202e\u001b""#),
        "{text}"
    );
}

#[test]
fn a_long_list_of_names_ends_in_a_count() {
    let steps: String = (10..36).map(|index| format!("\n  - {{id: s{index}, value: 1}}")).collect();
    let scope = reply(&flowfile(&format!("steps:{steps}")), PASSING, &["until s35"], "scope");
    assert!(scope.lines().next().unwrap().ends_with("s28, s29, … (5 more)"), "{scope}");
}

#[test]
fn an_overlong_transcript_loses_its_middle() {
    for (width, rounds) in [(1, 1000), (3000, 60)] {
        let body =
            ["a", "b", "c"].map(|id| format!("{{id: {id}, value: \"${{'{}'}}\"}}", "x".repeat(width))).join(", ");
        let workflow = flowfile(&format!(
            "steps: [{{id: each, for_each: {{items: '${{lists.range({rounds})}}', as: i, steps: [{body}]}}}}]"
        ));
        let debugged = debug(&workflow, "tests: [{name: only, expect: {failed: true}}]", &["c", "p 40 + 2"]);
        let text = debugged.text();
        assert!(debugged.fragments.len() <= 2000 && text.len() <= 128 << 10);
        assert!(debugged.fragments.len() == 2000 || text.len() > 120 << 10, "it is not full");
        assert!(text.starts_with("break at each") && text.ends_with("debug> p 40 + 2\n42\n"));
        assert_eq!(text.matches("fragments dropped here").count(), 1);
    }
}

#[test]
fn a_session_cancelled_at_any_point_gives_nothing() {
    let suite = suite(PACKING, PASSING);
    let play_for = |checks: u32| {
        let left = Cell::new(checks);
        let is_cancelled = || left.replace(left.get().saturating_sub(1)) == 0;
        play(start(&suite), &["until last", "back", "c"], Transcript::new(1 << 20), is_cancelled)
    };
    let (needed, played) = (0..).find_map(|checks| Some((checks, play_for(checks)?))).unwrap();
    assert!(needed > 40 && played.debuggee.into_report(&suite).cases[0].passed, "{needed}");
}

#[test]
fn a_gate_shows_the_payload_that_its_outputs_were_made_from() {
    let workflow =
        flowfile("steps: [{id: gate, wait_for_signal: {name: go, outputs: {yes: '${has(payload.approve)}'}}}]");
    let said =
        debug(&workflow, "tests: [{name: only, signals: [{name: go, at: 1h, payload: {approved: true}}]}]", &["c"])
            .text();
    assert!(said.contains("  gate took its signal: {\"approved\":true}\n  gate -> yes: false\n"), "{said}");
}
