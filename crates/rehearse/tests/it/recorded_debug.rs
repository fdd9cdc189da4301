//! The debugger on a replay of a run's journal.

use flowstate_engine::{ErrorKind, TaskError};
use flowstate_rehearse::debug::{DebuggedRun, Transcript, play};
use serde_json::json;

use crate::recorded_support::{Real, refused};

fn session(real: &Real, commands: &[&str]) -> String {
    let played = play(DebuggedRun::start(&real.review()), commands, Transcript::new(1 << 20), || false).unwrap();
    played.transcript.into_fragments().into_iter().map(|fragment| fragment.text).collect()
}

const EACH: &str =
    "steps: [{id: first, work: {}}, {id: each, for_each: {items: [a, b], steps: [{id: send, work: {}}]}}]";

#[test]
fn a_resumed_run_is_replayed_from_its_first_step_to_an_autopsy_at_the_failure() {
    let mut real = Real::of(EACH, "", &json!({}));
    real.succeed("first", &json!({"n": 1}));
    real.answer("each[0]/send", refused());
    let mut real = real.resume().unwrap();
    real.succeed("each[0]/send", &json!({}));
    real.answer("each[1]/send", refused());
    let commands = ["continue", "inspect [item, steps.first.n, steps.send.error, run.failed]", "back", "back", "quit"];
    let expected = r#"break at first (task "work")
debug> continue
  first -> n: 1
  send completed
  send FAILED: task "work" failed (InvalidInput): refused
  each FAILED: task "work" failed (InvalidInput): refused
the run failed
autopsy: at the failure of each[1]/send
  step "each": iteration 1: step "send": task "work": refused
`inspect` and `scope` see what that step saw; `back` returns to the last step
debug> inspect [item, steps.first.n, steps.send.error, run.failed]
["b",1,"task \"work\" failed (InvalidInput): refused",true]
debug> back
break at send (task "work"), address each[1]/send
debug> back
break at send (task "work"), address each[0]/send
debug> quit
the replay was left, and the run is untouched
"#;
    assert_eq!(session(&real, &commands), expected);
}

#[test]
fn an_open_run_ends_at_the_present() {
    let mut real = Real::of(EACH, "", &json!({}));
    real.succeed("first", &json!({}));
    let said = session(&real, &["continue", "inspect item"]);
    assert!(
        said.contains("autopsy: at the present, where each[0]/send is under way") && said.ends_with("\"a\"\n"),
        "{said}"
    );
}

/// A run that holds `secret` in every place where a sensitive value can be.
fn secretive(secret: &str, has_sensitive_output: bool) -> Real {
    let (input, output) = if has_sensitive_output { ("other", true) } else { (secret, false) };
    let mut real = Real::of(
        &format!(
            "inputs: {{login: {{type: struct, sensitive: true}}}}
steps:
  - {{id: a, work: {{}}}}
  - {{id: ask, wait_for_signal: {{name: go, prompt: 'is ${{steps.a.key}} right?'}}}}
  - {{id: each, for_each: {{items: ['${{steps.a.key}}'], steps: [{{id: sub, call: sub.yaml, with: {{key: '${{item}}'}}}}]}}}}
outputs: {{key: {{value: steps.a.key, sensitive: {output}}}}}"
        ),
        &format!("inputs: {{key: {{type: string, sensitive: {}}}}}\nsteps: [{{id: b, work: {{key: '${{inputs.key}}'}}}}]", !output),
        &json!({"login": {"word": format!("{input}!")}}),
    );
    real.succeed("a", &json!({"key": secret, "deep": [{secret: format!("<{secret}>")}]}));
    real.signal("go", &json!({"said": secret}), None);
    real.answer("each[0]/sub(sub)/b", Err(TaskError::new(ErrorKind::InvalidInput, format!("bad {input}"))));
    real
}

#[test]
fn no_command_can_tell_a_right_guess_from_a_wrong_one() {
    let probes = [
        "inspect 'hunter2'",
        "inspect 'hunt' + 'er2!'",
        "inspect [steps, inputs, vars, run]",
        "inspect steps.a.key == 'hunter2'",
        "inspect size(steps.a.key) + size(item)",
        "inspect inputs.key.startsWith('h') || inputs.login.word == 'hunter2!'",
        "inspect run.error.contains('hunter2')",
        "inspect {'hunter2': 1}['hunter2' + 'x']",
        "complete inspect steps.a.deep.h",
        "complete inspect inputs.login.",
        "delete hunter2",
        "scope",
    ];
    let breaks = [
        "break ask if steps.a.key == 'hunter2'",
        "break sub if item[0] == 'h' || item == 'hunter2'",
        "break b if inputs.key == 'hunter2'",
    ];
    let mut stepping = Vec::new();
    for _ in 0..6 {
        stepping.extend(probes.into_iter().chain(["step"]));
    }
    for has_sensitive_output in [false, true] {
        let [right, wrong] = ["hunter2", "swordfish"].map(|secret| secretive(secret, has_sensitive_output));
        for commands in [&stepping, &Vec::from_iter(breaks.into_iter().chain(["continue"]).chain(probes))] {
            let said = session(&wrong, commands);
            assert!(said.contains("autopsy") && said.contains("[redacted: ") && !said.contains("swordfish"), "{said}");
            assert_eq!(session(&right, commands), said);
        }
    }
}
