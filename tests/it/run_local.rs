//! What `flow run local` prints, and where.

use serde_json::json;

use crate::support::{DOUBLE, MISSPELT, Project, assert_mentions, flowfile};

#[test]
fn text_puts_the_outcome_on_stderr_and_one_line_on_stdout() {
    let ran = Project::with(DOUBLE).run(&[]).exits(0);
    assert_eq!(ran.stdout, "{\"steps\":{\"twice\":{\"value\":42}},\"runOutputs\":{\"result\":42}}\n");
    assert!(ran.stderr.starts_with("completed double in ") && ran.stderr.ends_with("\n  result  42\n"), "{ran:?}");
}

#[test]
fn json_is_the_run_document() {
    for (format, is_one_line) in [("json", false), ("jsonl", true)] {
        let ran = Project::with(DOUBLE).run(&["-o", format]).exits(0);
        let run = ran.json();
        assert_eq!((ran.stdout.lines().count() == 1, ran.stderr.as_str()), (is_one_line, ""));
        assert_eq!(
            json!([run["status"], run["workflowId"], run["runOutputs"]]),
            json!(["STATUS_COMPLETED", "", {"result": 42}])
        );
        assert_eq!(run["outputs"]["steps"], json!({"twice": {"value": 42}}));
    }
}

#[test]
fn raw_keeps_the_tags() {
    let run = Project::new().pipe(DOUBLE, &["run", "local", "-", "--raw"]).exits(0).json();
    assert_eq!(run["outputs"]["stepValues"]["twice"]["namedValues"]["value"], json!({"literal": {"int64Value": "42"}}));
}

#[test]
fn a_failed_run_exits_1_with_its_reason_on_stderr() {
    let project = Project::with(DOUBLE.replace("inputs.n * 2", "1 / (inputs.n - 21)"));
    project.run(&[]).refuses(&["failed double in ", "error: step \"twice\"", "division by zero"]);
    let ran = project.run(&["-o", "json"]).exits(1);
    let run = ran.json();
    assert_eq!(
        json!([run["status"], run["error"]["kind"], run["runOutputs"]]),
        json!(["STATUS_FAILED", "Expression", null])
    );
    assert_eq!(ran.stderr, format!("error: {}\n", run["error"]["message"].as_str().unwrap()));
}

#[test]
fn a_file_with_faults_is_refused() {
    Project::with(MISSPELT).run(&["-o", "json"]).refuses(&["w.yaml:5:5: "]);
}

#[test]
fn logs_go_to_stderr_and_verbose_adds_attempts() {
    let project = Project::with(flowfile(
        "
steps:
  - id: first
    log: {message: starting}
  - id: second
    log: {message: low stock, level: warn, fields: {sku: A7, left: '2'}}
",
    ));
    assert_eq!(project.run(&["-o", "json"]).exits(0).stderr, "INFO starting\nWARN low stock  left=2 sku=A7\n");
    assert_mentions(&project.run(&["-v"]).exits(0).stderr, &["starting first\nINFO starting\nstarting second\n"]);
}

#[test]
fn sensitive_values_are_withheld_on_both_streams_unless_revealed() {
    let project = Project::with(flowfile(
        "
inputs:
  pin: {type: string, required: true, sensitive: true}
steps:
  - id: copy
    value: ${inputs.pin}
  - id: say
    log:
      message: pin ${steps.copy.value}
outputs:
  pin: {value: steps.copy.value, sensitive: true}
",
    ));
    let hidden = project.run(&["--input", "pin=80417"]);
    assert!(!format!("{hidden:?}").contains("80417"), "{hidden:?}");
    assert_eq!(hidden.outputs(), json!({"pin": "[redacted: pin]"}));
    let shown = project.run(&["--input", "pin=80417", "--reveal-sensitive"]);
    assert_mentions(&shown.stderr, &["INFO pin 80417"]);
    assert_eq!(shown.outputs(), json!({"pin": "80417"}));
}

#[test]
fn the_last_of_a_repeated_input_wins() {
    let project = Project::with(flowfile(
        "inputs: {n: {type: int}}\nsteps: [{id: a, value: 1}]\noutputs: {n: {value: inputs.n}}\n",
    ));
    assert_eq!(project.run(&["--input", "n=two", "--input", "n=2"]).outputs(), json!({"n": 2}));
}

#[test]
fn identity_flags_fill_run_identity() {
    let project = Project::with(flowfile(
        "steps:\n  - id: who\n    value: ${run.identity}\noutputs:\n  who: {value: steps.who.value}\n",
    ));
    assert_eq!(
        project.run(&[]).outputs()["who"],
        json!({"subject": "local-user", "issuer": "flowstate:local", "namespace": "", "claims": {}})
    );
    let flags =
        ["--as-subject", "s", "--as-issuer", "i", "--as-namespace", "n", "--as-claim", "a=1=2", "--as-claim", "b="];
    assert_eq!(
        project.run(&flags).outputs()["who"],
        json!({"subject": "s", "issuer": "i", "namespace": "n", "claims": {"a": "1=2", "b": ""}})
    );
    project.run(&["--as-claim", "team"]).refuses(&["--as-claim \"team\"", "`=`"]);
}

#[test]
fn users_text_cannot_forge_a_line_or_act_on_the_terminal() {
    let project = Project::with(flowfile(
        "
inputs:
  text: {type: string, required: true}
steps:
  - id: say
    log:
      message: ${inputs.text}
      fields:
        note: ${inputs.text}
outputs:
  text: {value: inputs.text}
",
    ));
    let text = "é\nERROR forged\r\u{1b}[2J\u{7f}\u{9b}\u{202e}";
    let escaped = r"é\nERROR forged\r\u{1b}[2J\u{7f}\u{9b}\u{202e}";
    let ran = project.run(&["--input", &format!("text={text}")]);
    assert_eq!(ran.stderr.lines().next().unwrap(), format!("INFO {escaped}  note={escaped}"));
    assert!(
        !format!("{}{}", ran.stdout, ran.stderr).contains(['\r', '\u{1b}', '\u{7f}', '\u{9b}', '\u{202e}']),
        "{ran:?}"
    );
    assert_eq!(ran.outputs(), json!({"text": text}));
}
