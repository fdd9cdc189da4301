//! `flow mcp`, as an agent host starts it.

use serde_json::{Value, json};

use crate::support::{Agent, DOUBLE, LOOPBACK_POLICY, Project, Web, assert_mentions, fetch, flowfile};

fn diagnostics(agent: &mut Agent, source: &str) -> Vec<Value> {
    let answer = agent.call("flowstate_validate", json!({"files": [{"name": "w.yaml", "source": source}]}));
    assert!(!answer.is_error, "{answer:?}");
    answer.json()["report"]["files"][0]["diagnostics"].as_array().cloned().unwrap_or_default()
}

/// The byte offset of a line and column, both from 1.
fn offset(text: &str, line: &Value, column: &Value) -> usize {
    let [line, column] = [line, column].map(|number| number.as_u64().unwrap() as usize - 1);
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    start + text[start..].chars().take(column).map(char::len_utf8).sum::<usize>()
}

fn apply(source: &str, edit: &Value) -> String {
    let [change] = edit["changes"].as_array().unwrap().as_slice() else { panic!("{edit}") };
    let range = &change["range"];
    let start = offset(source, &range["startLine"], &range["startColumn"]);
    let end = offset(source, &range["endLine"], &range["endColumn"]);
    [&source[..start], change["newText"].as_str().unwrap(), &source[end..]].concat()
}

#[track_caller]
fn assert_serves(agent: &mut Agent) {
    assert_eq!(agent.run(DOUBLE).json()["run"]["runOutputs"]["result"], 42);
}

#[test]
fn an_agent_reads_an_example_breaks_it_mends_it_and_runs_it() {
    let project = Project::new();
    let web = Web::serving(r#"{"state": "ready", "link": "/files/e81.csv"}"#);
    project.write("egress.yaml", LOOPBACK_POLICY);
    let mut agent = Agent::connect(&mut project.command(&["mcp", "--egress-policy", "egress.yaml"]));

    let resource = agent.request("resources/read", json!({"uri": "flowstate://docs/examples/polling"}));
    let example = resource["contents"][0]["text"].as_str().unwrap().replace("https://reports.example.com", &web.url);
    assert!(example.contains(&web.url) && !example.contains("https:"), "{example}");

    let broken = example.replacen("  http:", "  htp:", 1);
    let faults = diagnostics(&mut agent, &broken);
    let fault = faults.iter().find(|fault| fault["code"] == "unknown-task").unwrap();
    assert_eq!(Some(offset(&broken, &fault["line"], &fault["column"])), broken.find("htp:"));

    let mended = apply(&broken, &fault["edits"][0]);
    assert_eq!(mended, example);
    assert_eq!(diagnostics(&mut agent, &mended), [] as [Value; 0]);

    let answer = agent.call("flowstate_run_local", json!({"source": mended, "inputs": {"export": "e81"}}));
    assert!(!answer.is_error, "{answer:?}");
    assert_eq!(answer.json()["run"]["runOutputs"]["link"], "/files/e81.csv");
    assert_eq!(web.connections(), ["GET /exports/e81 HTTP/1.1"]);
    assert_eq!(agent.hang_up(), (Some(0), project.store_line()));
}

#[test]
fn a_malformed_line_is_answered_and_the_server_keeps_serving() {
    let project = Project::new();
    let mut agent = Agent::connect(&mut project.command(&["mcp"]));
    for (line, code) in [(r#"{"jsonrpc": "2.0", "id": 9, "method": "#, -32700), ("hello", -32700), ("[1, 2]", -32600)] {
        agent.send(line);
        assert_eq!(agent.receive()["error"]["code"], code, "{line}");
        assert_serves(&mut agent);
    }
}

#[test]
fn bad_calls_get_clear_errors_and_the_server_keeps_serving() {
    let value =
        |expression: &str| json!({"source": flowfile(&format!("steps:\n  - id: v\n    value: ${{{expression}}}\n"))});
    let cases = [
        (json!({"source": DOUBLE, "inptus": {}}), ["inptus", "inputs"]),
        (value(&format!("{}1{}", "(".repeat(20_000), ")".repeat(20_000))), ["5:", "nest"]),
        (
            value("lists.range(999).all(a, lists.range(999).all(b, lists.range(999).all(c, a + b + c >= 0)))"),
            ["STATUS_FAILED", "cost"],
        ),
    ];
    let project = Project::new();
    let mut agent = Agent::connect(&mut project.command(&["mcp"]));
    for (arguments, words) in cases {
        let answer = agent.call("flowstate_run_local", arguments);
        assert!(answer.is_error, "{answer:?}");
        assert_mentions(&answer.text, &words);
        assert_serves(&mut agent);
    }
}

#[test]
fn a_loop_that_never_ends_times_out_and_the_server_keeps_serving() {
    let project = Project::new();
    let mut agent = Agent::connect(&mut project.command(&["mcp", "--run-local-timeout", "1s"]));
    for body in ["sleep: 1h", "value: ${lists.range(50000).all(n, n >= 0)}"] {
        let steps = format!(
            "steps:\n  - id: spin\n    loop:\n      until: ${{1 > 2}}\n      max_iterations: 100000\n      steps:\n        - id: turn\n          {body}\n"
        );
        let answer = agent.run(&flowfile(&steps));
        assert!(answer.is_error, "{answer:?}");
        assert_eq!(answer.json()["run"]["status"], "STATUS_TIMED_OUT", "{answer:?}");
        assert_eq!(diagnostics(&mut agent, DOUBLE), [] as [Value; 0]);
    }
}

#[test]
fn egress_is_denied_without_a_policy_whatever_the_loopback_variable_says() {
    let project = Project::new();
    let web = Web::serving("private");
    let mut agent = Agent::connect(project.command(&["mcp"]).env("FLOWSTATE_ALLOW_LOOPBACK_EGRESS", "true"));
    let answer = agent.run(&fetch(&web.url));
    assert!(answer.is_error, "{answer:?}");
    assert_eq!(answer.json()["run"]["error"]["kind"], "PolicyDenied");
    assert_mentions(&answer.text, &["denied by egress policy", "flow allow 127.0.0.1:"]);
    assert_eq!(web.connections(), [] as [&str; 0]);
}

#[test]
fn flags_set_the_identity_and_what_is_revealed() {
    let source = flowfile(
        "steps:\n  - id: who\n    value: ${run.identity.subject}\noutputs:\n  who: {value: steps.who.value, sensitive: true}\n",
    );
    let project = Project::new();
    for (flags, shown) in [
        (&["--as-subject", "bot-7"][..], "[redacted: who]"),
        (&["--as-subject", "bot-7", "--reveal-sensitive"], "bot-7"),
    ] {
        let answer = Agent::connect(project.command(&["mcp"]).args(flags)).run(&source).json();
        assert_eq!(answer["run"]["runOutputs"]["who"], shown);
    }
}

#[test]
fn max_result_bytes_bounds_an_answer() {
    let source = flowfile("steps:\n  - id: many\n    value: ${lists.range(6000)}\n");
    let project = Project::new();
    let size = |flags: &[&str]| {
        let arguments = json!({"source": source, "steps": ["many"]});
        let answer = Agent::connect(project.command(&["mcp"]).args(flags)).call("flowstate_run_local", arguments);
        assert_eq!(answer.json()["run"]["status"], "STATUS_COMPLETED");
        answer.text.len()
    };
    assert!(size(&[]) > 20_000);
    assert!(size(&["--max-result-bytes", "20000"]) <= 20_000);
}

#[test]
fn bad_settings_stop_the_start() {
    let project = Project::new();
    project.flow(&["mcp", "--egress-policy", "gone.yaml"]).refuses(&["gone.yaml", "no such file"]);
    project.flow_with(("FLOWSTATE_ADDRESS", "no:where"), &["mcp"]).refuses(&["FLOWSTATE_ADDRESS"]);
    for (flag, value) in [
        ("--run-local-timeout", "0s"),
        ("--run-local-timeout", "30"),
        ("--max-result-bytes", "0"),
        ("--max-result-bytes", "999999999"),
    ] {
        assert_mentions(&project.flow(&["mcp", flag, value]).exits(2).stderr, &[flag, value]);
    }
}

#[test]
fn a_host_that_never_speaks_ends_the_server_quietly() {
    let project = Project::new();
    let ran = project.flow(&["mcp"]).exits(0);
    assert_eq!((ran.stdout.as_str(), ran.stderr), ("", project.store_line()));
    assert!(!project.store().exists());
}

#[test]
fn five_hundred_rows_and_a_gate_take_two_calls_with_short_answers() {
    let rows = Vec::from_iter((0..500).map(|id| json!({"id": id, "title": "a row of the report"})));
    let web = Web::serving(String::leak(json!(rows).to_string()));
    let source = flowfile(&format!(
        "steps: [{{id: get, http: {{url: '{}', parse_json: true}}}}, {{id: go, wait_for_signal: go}}]\n\
         outputs: {{count: {{value: size(steps.get.json)}}}}",
        web.url
    ));
    let project = Project::new();
    project.write("egress.yaml", crate::support::LOOPBACK_POLICY);
    let mut agent = Agent::connect(&mut project.command(&["mcp", "--egress-policy", "egress.yaml"]));
    let started = agent.call("flowstate_run", json!({"source": source, "wait": 50}));
    let id = started.json()["workflowId"].take();
    let ended = agent.call("flowstate_signal", json!({"workflowId": id, "name": "go", "wait": 50}));
    assert_eq!(ended.json()["runOutputs"], json!({"count": 500}), "{ended:?}");
    assert!(started.text.len() < 3000 && ended.text.len() < 3000, "{started:?} {ended:?}");
    let fetched = agent.call("flowstate_get", json!({"workflowId": id, "steps": ["get"]})).json();
    assert_eq!(fetched["outputs"]["steps"]["get"]["json"], json!(rows));
}
