//! A planted secret that comes back in every encoding, and is found nowhere.

use serde_json::{Value, json};

use crate::secrets::{flow, ran};
use crate::support::{Agent, Echo, LOOPBACK_POLICY, Project, encodings, flowfile};

/// Its first word is a part that most escapes leave alone.
pub(crate) const PLANTED: &str = "Zq7xW9pLm4 \"é\"/+&=?>~k";

/// Fails if `shown` has [`PLANTED`] in any encoding, or lacks the marker that shows it came back at all.
#[track_caller]
pub(crate) fn assert_scrubbed(shown: &[u8]) {
    let shown = String::from_utf8_lossy(shown);
    assert!(shown.contains("[REDACTED]"), "nothing was scrubbed from {shown}");
    for form in encodings(PLANTED) {
        // Only a start of each, since what shows it may escape or cut it.
        let start = &form[..form.floor_char_boundary(if form.starts_with("Zq7x") { 10 } else { 20 })];
        assert!(!shown.contains(start), "{start} is in {shown}");
    }
}

/// It keeps, logs and returns what comes back, and then fails on it: by status, by redirect, and in a compensation.
fn workflow(url: &str) -> String {
    let bearer = "bearer: \"${secret('env:KEY')}\"";
    flowfile(&format!(
        r#"
steps:
  - id: plain
    http: {{url: '{url}', {bearer}}}
    undo:
      http: {{url: '{url}/410', {bearer}}}
  - id: shaped
    http: {{url: '{url}', {bearer}, outputs: {{all: "${{response.headers['X-Echo']}}"}}}}
  - id: say
    log: {{message: "${{steps.plain.body + steps.shaped.all.join(' ')}}"}}
  - id: not_json
    continue_on_error: true
    http: {{url: '{url}', {bearer}, parse_json: true}}
  - id: bad_expression
    continue_on_error: true
    http: {{url: '{url}', {bearer}, expect: "${{int(response.body) > 0}}"}}
  - id: circles
    continue_on_error: true
    http: {{url: '{url}/307', {bearer}}}
  - id: retried
    retry: {{attempts: 2, interval: 1ms}}
    http: {{url: '{url}/500', {bearer}}}
"#
    ))
}

#[test]
fn a_secret_is_in_no_answer_log_error_or_byte_of_the_store() {
    let echo = Echo::start();
    let source = workflow(&echo.url);
    let project = Project::with(&source);
    project.write("egress.yaml", LOOPBACK_POLICY);
    let command = |words: &str| {
        let mut command = flow(&project, words);
        command.env("FLOWSTATE_SECRET_KEY", PLANTED).env("FLOWSTATE_SECRET_ENV_ALLOW", "KEY");
        command
    };

    let mut agent = Agent::connect(&mut command("mcp --reveal-sensitive"));
    let mut call = |tool: &str, arguments: Value| {
        let result = agent.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_scrubbed(result.to_string().as_bytes());
        serde_json::from_str::<Value>(result["content"][0]["text"].as_str().unwrap()).unwrap()
    };
    call("flowstate_run_local", json!({"source": source}));
    let started = call("flowstate_run", json!({"source": source, "wait": "50s"}));
    assert_eq!(started["status"], "STATUS_FAILED");
    let id = started["workflowId"].as_str().unwrap();
    call("flowstate_get", json!({"workflowId": id, "include": ["logs", "inputs", "source"]}));
    call("flowstate_get_timeline", json!({"workflowId": id}));
    assert_scrubbed(&project.stored_bytes());
    assert_scrubbed(format!("[REDACTED] {}", agent.hang_up().1).as_bytes());

    let commands = ["run local w.yaml -v -o json".into(), "run w.yaml -v".into()];
    for words in commands.into_iter().chain(["get", "logs", "timeline"].map(|verb| format!("{verb} {id} -o json"))) {
        let shown = ran(&mut command(&words));
        assert_scrubbed((shown.stdout + &shown.stderr).as_bytes());
    }
    assert_scrubbed(&project.stored_bytes());
    // Each of the four runs sent it in seven attempts, five redirects and one compensation.
    assert_eq!(echo.tokens().iter().filter(|token| *token == PLANTED).count(), 4 * 13);
}
