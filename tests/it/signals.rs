//! `--signal` and `--signal-as-*`.

use serde_json::json;

use crate::support::{Project, assert_mentions, flowfile};

const GATE: &str = "
steps:
  - id: review
    wait_for_signal: {name: verdict, prompt: Ship it?, timeout: 20ms}
outputs:
  answer: {value: steps.review.payload}
  timed_out: {value: steps.review.timed_out}
  from: {value: steps.review.sender.identity.subject}
";

#[test]
fn a_signal_answers_a_later_gate_which_is_then_not_announced() {
    let project = Project::with(flowfile(GATE));
    for (signal, answer) in
        [(r#"verdict={"ok": true, "why": "a=b"}"#, json!({"ok": true, "why": "a=b"})), ("verdict=", json!({}))]
    {
        let ran = project.run(&["--signal", signal, "-o", "json"]);
        assert_eq!(ran.stderr, "");
        assert_eq!(ran.outputs(), json!({"answer": answer, "timed_out": false, "from": ""}));
    }
}

#[test]
fn numbers_in_a_payload_are_doubles() {
    let run = Project::with(flowfile(GATE)).run(&["--signal", r#"verdict={"n": 3}"#, "--raw"]).outputs();
    assert_eq!(
        run["values"]["answer"]["literal"]["mapValue"]["entries"][0]["value"]["doubleValue"].as_f64(),
        Some(3.0)
    );
}

#[test]
fn an_unanswered_gate_is_announced_and_times_out() {
    let ran = Project::with(flowfile(GATE)).run(&[]);
    assert_mentions(
        &ran.stderr,
        &["waiting at step \"review\" for signal \"verdict\", until 2", "Ship it?", "--signal 'verdict={}'"],
    );
    assert_eq!(ran.outputs()["timed_out"], true);
}

#[test]
fn the_signal_policy_judges_the_named_sender() {
    let policy = "signals:\n  verdict:\n    allow:\n      - {namespace: shop, claims: {team: ops}}\n    distinct_from_starter: true";
    let project = Project::with(flowfile(&format!("{policy}{GATE}")));
    project.run(&["--signal", "verdict="]).refuses(&["`signals:` policy", "--signal-as-"]);
    let send_as = |subject| {
        let sender = ["--signal-as-subject", subject, "--signal-as-issuer", "flowstate:local"];
        project.run(
            &[&["--signal", "verdict=", "--signal-as-namespace", "shop", "--signal-as-claim", "team=ops"][..], &sender]
                .concat(),
        )
    };
    assert_eq!(send_as("on-call").outputs()["from"], "on-call");
    send_as("local-user").refuses(&["distinct_from_starter"]);
}

#[test]
fn bad_signals_refuse_the_run() {
    let project = Project::with(flowfile(GATE));
    let cases: [(&[&str], &[&str]); 6] = [
        (&["--signal", "verdict"], &["--signal \"verdict\"", "`=`"]),
        (&["--signal", "verdict=true"], &["\"verdict\"", "not a JSON object"]),
        (&["--signal", "verdict={ok: true}"], &["\"verdict\"", "column 2"]),
        (&["--signal", "verdikt="], &["verdikt", "verdict"]),
        (&["--signal", "verdict=", "--signal-as-subject", "x"], &["--signal-as-issuer"]),
        (&["--signal-as-claim", "team=ops"], &["add --signal"]),
    ];
    for (flags, words) in cases {
        project.run(flags).refuses(words);
    }
}
