//! Durable runs, from an agent and from a terminal, on one store.

use serde_json::{Value, json};

use crate::support::{Agent, DOUBLE, LOOPBACK_POLICY, Lines, Project, Running, Web, assert_mentions, fetch, flowfile};

fn gated() -> String {
    flowfile(
        "
inputs:
  build: {type: int, default: 7}
steps:
  - id: say
    log: {message: 'asking about ${inputs.build}'}
  - id: review
    wait_for_signal: {name: verdict, prompt: 'Ship ${inputs.build}?'}
outputs:
  shipped: {value: steps.review.payload.approved}
",
    )
}

fn agent(project: &Project) -> Agent {
    Agent::connect(&mut project.command(&["mcp"]))
}

fn detach(project: &Project, flags: &[&str]) -> String {
    project.flow(&[&["run", "w.yaml", "--detach"], flags].concat()).exits(0).stdout.trim().into()
}

#[test]
fn an_agent_finishes_a_gated_run_across_a_kill_in_three_calls() {
    let project = Project::new();
    let mut first = agent(&project);
    let started =
        first.call("flowstate_run", json!({"source": gated(), "inputs": {"build": 12}, "wait": "50s"})).json();
    let id = &started["workflowId"];
    let gate = &started["run"]["progress"]["pendingWaits"][0];
    assert_eq!(gate["prompt"], "Ship 12?");
    drop(first);

    let mut second = Agent::connect(&mut project.command(&["mcp", "--signals-from", "agent"]));
    let answer =
        json!({"workflowId": id, "name": gate["signalName"], "gate": gate["address"], "payload": {"approved": true}});
    assert_eq!(second.call("flowstate_signal", answer).json(), json!({}));
    let read =
        second.request("tools/call", json!({"name": "flowstate_get", "arguments": {"workflowId": id, "wait": 50}}));
    assert_eq!(read["structuredContent"]["runOutputs"], json!({"shipped": true}));
}

#[test]
fn a_terminal_answers_an_agents_gate() {
    let project = Project::new();
    let mut agent = agent(&project);
    let started = agent.call("flowstate_run", json!({"source": gated(), "wait": 50})).json();
    let id = started["workflowId"].as_str().unwrap();
    project.write("w.yaml", DOUBLE).flow(&["run", "w.yaml"]).exits(0);

    let waiting = project.flow(&["list", "--filter", "waiting"]).exits(0).stdout;
    assert_eq!(waiting.lines().count(), 2, "{waiting}");
    assert_mentions(&waiting, &[id, "verdict: Ship 7?"]);
    assert_mentions(&project.flow(&["get", id]).exits(0).stderr, &[&format!("flow signal {id} verdict --gate review")]);
    let receipt =
        project.flow(&["signal", id, "verdict", "--data", r#"{"approved": false}"#, "-o", "json"]).exits(0).json();
    assert_eq!(
        receipt,
        json!({"verb": "signal", "workflowId": id, "runId": "", "scheduleName": "", "signalName": "verdict", "result": "delivered"})
    );
    assert_eq!(project.flow(&["get", id, "--wait", "50s", "-o", "json"]).outputs(), json!({"shipped": false}));
    assert_mentions(
        &project.flow(&["timeline", id]).exits(0).stdout,
        &["step completed", "from flowstate:local#local-user", "run ended"],
    );
    assert!(project.flow(&["logs", id]).exits(0).stdout.ends_with(" INFO asking about 7\n"));
    assert_eq!(agent.hang_up().0, Some(0));
}

#[test]
fn every_rpc_is_a_tool_and_the_list_is_small() {
    let listing = agent(&Project::new()).request("tools/list", json!({}));
    assert!(listing.to_string().len() <= 32 << 10, "{} bytes", listing.to_string().len());
    let tools = listing["tools"].as_array().unwrap();
    let size = json!({"tools": tools}).to_string().len();
    assert!(size <= 24_000, "{size}");
    assert!(tools.iter().all(|tool| tool["description"].as_str().is_some_and(|text| (1..=2048).contains(&text.len()))));
    let bare = |tool: &Value| tool["name"].as_str().unwrap().strip_prefix("flowstate_").unwrap().replace('_', "");
    let mut listed = Vec::from_iter(tools.iter().map(bare));
    let rpcs = flowstate_api::descriptor::methods()
        .iter()
        .filter(|method| !method.serving.hidden_from_mcp)
        .map(|method| method.name.to_lowercase());
    let mut expected = Vec::from_iter(rpcs.chain(["runlocal", "test", "debug", "docs"].map(String::from)));
    listed.sort();
    expected.sort();
    assert_eq!((listed.len(), listed), (29, expected));
}

#[test]
fn run_follows_a_run_and_keeps_its_source() {
    let project = Project::new();
    let source = flowfile("steps:\n  - {id: say, log: {message: hello}}\n  - {id: sub, call: lib/double.yaml}\n");
    project.write("flows/w.yaml", &source).write("flows/lib/double.yaml", DOUBLE);
    let ran = project.flow(&["run", "flows/w.yaml", "--request-id", "first"]).exits(0);
    assert_eq!(ran.json(), json!({"steps": {"say": {}, "sub": {"result": 42}}, "runOutputs": null}));
    assert_eq!(ran.stderr.matches("INFO hello\n").count(), 1, "{}", ran.stderr);
    assert_mentions(&ran.stderr, &["store: ", "started flowstate-request-", "completed "]);

    let again = project.flow(&["run", "flows/w.yaml", "--request-id", "first", "-o", "json"]).exits(0);
    assert_mentions(&again.stderr, &["already started"]);
    let kept = project.flow(&["get", again.json()["workflowId"].as_str().unwrap(), "--include", "source"]).exits(0);
    assert_eq!(kept.json()["source"], source);
}

#[test]
fn a_run_that_does_not_complete_is_exit_1_everywhere() {
    let project = Project::with(flowfile("steps: [{id: a, value: 1 / 0}]"));
    let failed = project.flow(&["run", "w.yaml", "-o", "json"]).exits(1).json();
    project.flow(&["get", failed["workflowId"].as_str().unwrap()]).refuses(&["division by zero"]);

    project.write("w.yaml", gated());
    let [cancelled, terminated] = [(); 2].map(|()| detach(&project, &[]));
    assert_mentions(&project.flow(&["cancel", &cancelled]).exits(0).stderr, &["nothing is executing this run"]);
    assert_mentions(&project.flow(&["get", &cancelled]).exits(0).stderr, &["has been asked to stop"]);
    project.flow(&["watch", &cancelled]).refuses(&["STATUS_CANCELED"]);
    project.flow(&["terminate", &terminated, "--reason", "no longer needed"]).exits(0);
    project.flow(&["get", &terminated]).refuses(&["terminated", "no longer needed"]);
    project.flow(&["get", "nothing"]).refuses(&["no such run"]);
    project.flow(&["get", &terminated, "--as-namespace", "other"]).refuses(&["no such run"]);

    assert_eq!(project.flow(&["prune", "--older-than", "1d"]).exits(0).stdout, "pruned 0 runs\n");
    assert_eq!(project.flow(&["prune", "--older-than", "0s"]).exits(0).stdout, "pruned 3 runs\n");
    assert_eq!(project.flow(&["list"]).exits(0).stdout, "");
}

#[test]
fn only_adopting_gives_a_run_other_rights() {
    let web = Web::serving("reached");
    let project = Project::with(fetch(&web.url));
    project.write("egress.yaml", LOOPBACK_POLICY);
    let id = detach(&project, &["--no-egress"]);
    let mut worker = Running(project.command(&["worker", "--egress-policy", "egress.yaml"]).spawn().unwrap());
    let told = Lines::of(worker.0.stderr.take().unwrap());
    told.until("ready");

    let waiting = project.flow(&["get", &id, "--wait", "300ms"]).exits(0);
    assert_mentions(&waiting.stderr, &["nothing is executing this run", "--no-egress`"]);
    assert_eq!(web.connections().len(), 0);
    project.flow(&["adopt", &id, "missing", "--egress-policy", "egress.yaml"]).refuses(&["no such run \"missing\""]);
    let adopted = project.flow(&["adopt", &id, "--egress-policy", "egress.yaml"]).exits(0);
    assert_eq!(adopted.stdout, "adopted 1 run and 0 schedules\n");
    assert_eq!(project.flow(&["get", &id, "--wait", "50s", "-o", "json"]).outputs(), json!({"body": "reached"}));
}

#[test]
fn a_schedule_is_created_fired_and_deleted() {
    let project = Project::with(flowfile(
        "triggers: {schedule: {cron: '@yearly'}}\nsteps: [{id: a, log: {message: '${trigger.name} fired'}}]",
    ));
    let range = "2024-06-01T00:00:00Z..2024-06-02T00:00:00Z";
    let created =
        project.flow(&["schedule", "create", "w.yaml", "--name", "annual", "--paused", "--backfill", range]).exits(0);
    assert_mentions(&created.stdout, &["annual", "paused", "-01-01T00:00:00Z"]);
    assert_mentions(&created.stderr, &["nothing is executing this schedule"]);
    project.flow(&["schedule", "resume", "annual", "--note", "go"]).exits(0);
    assert_eq!(project.flow(&["schedule", "trigger", "annual", "-o", "json"]).exits(0).json()["result"], "requested");

    let mut worker = Running(project.command(&["worker"]).spawn().unwrap());
    Lines::of(worker.0.stderr.take().unwrap()).until("INFO annual fired");
    assert_mentions(&project.flow(&["schedule", "list"]).exits(0).stdout, &["annual", "live", "go"]);
    assert_eq!(
        project.flow(&["schedule", "describe", "annual", "-o", "json"]).exits(0).json()["schedule"]["numActions"],
        "1"
    );
    project.flow(&["schedule", "delete", "annual"]).exits(0);
    project.flow(&["schedule", "pause", "annual"]).refuses(&["no such schedule"]);
}

#[test]
fn a_store_that_cannot_be_used_says_so_and_spoils_nothing_else() {
    let project = Project::with(DOUBLE);
    project.write("notes.db", "these are notes, and no database");
    project.flow(&["run", "w.yaml", "--db", "notes.db"]).refuses(&["notes.db", "damaged, or is no store"]);
    project.flow(&["worker", "--db", "."]).refuses(&["cannot use the store"]);
    project.flow_with(("FLOWSTATE_ADDRESS", "no:where"), &["list"]).refuses(&["FLOWSTATE_ADDRESS"]);

    let mut agent = Agent::connect(&mut project.command(&["mcp", "--db", "notes.db"]));
    assert!(agent.call("flowstate_run", json!({"source": DOUBLE})).is_error);
    assert!(!agent.run(DOUBLE).is_error);
}

#[cfg(unix)]
#[test]
fn a_disk_with_no_room_acknowledges_nothing() {
    let project = Project::with(DOUBLE);
    project.flow(&["run", "w.yaml"]).exits(0);
    project.write("large.yaml", format!("{DOUBLE}vars: {{text: {}}}\n", "x".repeat(400_000)));
    // A limit on the size of files stands in for a full disk, which only root could arrange.
    let script = "trap '' XFSZ; ulimit -f 200; exec \"$0\" run large.yaml --detach --db \"$1\"";
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", script, env!("CARGO_BIN_EXE_flow")]).arg(project.store()).current_dir(project.path(""));
    crate::support::Ran::from(limited.output().unwrap()).refuses(&["cannot use the store", "free space"]);
    assert_eq!(project.flow(&["list", "-o", "jsonl"]).exits(0).stdout.lines().count(), 1);
    project.flow(&["run", "large.yaml"]).exits(0);
}

#[cfg(unix)]
#[test]
fn being_told_to_stop_loses_nothing() {
    use std::io::{Read, Write};

    use rustix::process::{Pid, Signal, kill_process};

    for command in ["worker", "mcp", "watch"] {
        let endpoint = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let post = format!("{{id: pay, http: {{method: POST, url: 'http://{}/'}}}}", endpoint.local_addr().unwrap());
        let project = Project::with(flowfile(&format!("steps: [{post}, {{id: next, log: {{message: paid}}}}]")));
        project.write("egress.yaml", LOOPBACK_POLICY);
        let policy = ["--egress-policy", "egress.yaml"];
        let id = detach(&project, &policy);
        let mut process = project.command(&[command]);
        let mut process = Running(process.args(policy).args((command == "watch").then_some(&id)).spawn().unwrap());
        let told = Lines::of(process.0.stderr.take().unwrap());

        let (mut request, _) = endpoint.accept().unwrap();
        assert_ne!(request.read(&mut [0; 4096]).unwrap(), 0);
        kill_process(Pid::from_child(&process.0), Signal::TERM).unwrap();
        told.until("stopping");
        request.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
        let last_words = told.rest();
        assert_eq!(last_words.contains("egress.yaml"), command == "watch", "its hint names its settings: {last_words}");
        assert_eq!(process.0.wait().unwrap().code(), Some(i32::from(command == "watch")), "{command}");

        let finished = project.flow(&[&["watch", &id], &policy[..]].concat()).exits(0);
        assert_eq!(finished.json()["steps"]["pay"]["status_code"], 204, "{command}");
    }
}

#[test]
#[ignore = "needs runs recorded from Flowstate in Go, in the file that RECORDED_RUNS names"]
fn workflows_compiled_by_the_reference_give_their_recorded_results() {
    let cases = std::fs::read_to_string(std::env::var("RECORDED_RUNS").unwrap()).unwrap();
    let project = Project::new();
    let mut agent = Agent::connect(&mut project.command(&["mcp", "--signals-from", "agent"]));
    // Tagged values are compared as messages, and the wording of a task's error is ours.
    let comparable = |outputs: &Value| {
        let mut outputs: flowstate_api::pb::workflow::StepOutputs = flowstate_api::json::from_json(outputs).unwrap();
        for error in outputs.step_values.values_mut().filter_map(|step| step.named_values.get_mut("error")) {
            let text = flowstate_api::value::from_literal(error).unwrap();
            *error = flowstate_api::value::literal(&text.as_str().unwrap().split_once("): ").unwrap().0.into());
        }
        outputs
    };
    assert_ne!(cases.lines().count(), 0);
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let id = agent.call("flowstate_run", json!({"workflow": case["workflow"]})).json()["workflowId"].take();
        for signal in case["signals"].as_array().into_iter().flatten() {
            let sent = json!({"workflowId": id, "name": signal["name"], "payload": signal["delivery"]["payload"]});
            assert!(!agent.call("flowstate_signal", sent).is_error);
        }
        agent.call("flowstate_get", json!({"workflowId": id, "wait": 50, "waitForEnd": true}));
        let run = project.flow(&["get", id.as_str().unwrap(), "--raw", "-o", "json"]).json();
        assert_eq!(comparable(&run["outputs"]), comparable(&case["outputs"]), "{}", case["name"]);
    }
}

#[test]
fn a_schedule_is_described_whatever_the_length_of_its_inputs() {
    let body = "inputs: {text: {type: string}}\ntriggers: {schedule: {every: 24h}}\nsteps: [{id: a, value: 1}]\n";
    let project = Project::with(flowfile(body));
    let text = "x".repeat(70_000);
    let created = project.flow(&["schedule", "create", "w.yaml", "--paused", "--input", &format!("text={text}")]);
    assert!(created.exits(0).stdout.contains(&text));
}

#[test]
fn a_callee_whose_path_is_too_long_to_submit_goes_compiled() {
    let path = format!("{}c.yaml", format!("{}/", "d".repeat(200)).repeat(3));
    let project = Project::with(flowfile(&format!("steps: [{{id: a, call: {path}}}]\n")));
    let run = project.write(&path, DOUBLE).flow(&["run", "w.yaml", "-o", "json"]).exits(0).json();
    assert_eq!(run["status"], "STATUS_COMPLETED");
}

#[test]
fn every_log_line_is_shown_whether_or_not_it_is_revealed() {
    let body = "
inputs: {key: {type: string, sensitive: true}}
steps:
  - {id: copy, value: inputs.key}
  - {id: each, for_each: {items: lists.range(600), max_parallel: 600, steps: [{id: say, log: {message: 'is ${steps.copy.value}'}}]}}
";
    let project = Project::with(flowfile(body));
    for (flags, shown) in [(&[][..], "is [redacted: key]"), (&["--reveal-sensitive"], "is sesame")] {
        let ran = project.flow(&[&["run", "w.yaml", "--input", "key=sesame"], flags].concat()).exits(0);
        assert_eq!(ran.stderr.matches(shown).count(), 600);
    }
}

#[test]
fn a_later_gate_is_shown_without_waiting_for_the_interval() {
    let body =
        "steps: [{id: first, wait_for_signal: {name: go}}, {id: second, wait_for_signal: {name: go, timeout: 20s}}]\n";
    let project = Project::with(flowfile(body));
    let id = detach(&project, &[]);
    let mut watching = Running(project.command(&["watch", &id, "--interval", "50s"]).spawn().unwrap());
    let said = Lines::of(watching.0.stderr.take().unwrap());
    for gate in ["first", "second"] {
        said.until(&format!("at step \"{gate}\""));
        project.flow(&["signal", &id, "go", "--gate", gate]).exits(0);
    }
    assert!(watching.0.wait().unwrap().success());
}

#[test]
fn a_loop_may_hold_a_loop() {
    let body = "steps:
  - id: rows
    loop:
      as: row
      init: 1
      update: ${row + 1}
      until: ${row == 3}
      steps:
        - id: cells
          loop: {as: n, init: 1, update: '${n + 1}', until: n == row, steps: [{id: cell, value: row * 10 + n}]}
outputs:
  all:
    value: ${steps.rows.results.map(row, row.cells.results.map(it, it.cell.value))}
";
    assert_eq!(
        Project::with(flowfile(body)).flow(&["run", "w.yaml"]).outputs(),
        json!({"all": [[11], [21, 22], [31, 32, 33]]})
    );
}
