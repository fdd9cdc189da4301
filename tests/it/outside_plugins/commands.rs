//! A plugin's life under each command.

use std::fs;

use rustix::process::{Pid, test_kill_process};
use serde_json::{Value, json};

use super::{SALE, flow, install, parse, run, shop};
use crate::support::{Agent, Lines, Running, Server, assert_mentions, eventually, flowfile};

const GATED: &str = "
steps:
  - {id: first, value: 5}
  - {id: gate, wait_for_signal: {name: go}}
  - {id: echo, continue_on_error: true, till.echo: {when: '${steps.first.value > 1}'}}
outputs:
  request: {value: '${steps.echo.request}'}
";

fn await_end(id: &Value) {
    let pid = Pid::from_raw(id.as_i64().unwrap().try_into().unwrap()).unwrap();
    // An orphan stays a zombie where nothing reaps it.
    let is_zombie = || fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    eventually(|| test_kill_process(pid).is_err() || is_zombie());
}

#[test]
#[ignore = "needs Python with protobuf; .ci/run installs it"]
fn descriptors_drive_the_catalog_and_validation_live_or_saved() {
    let project = shop(
        "
plugins: {till: v1.5.0}
steps:
  - {id: fine, till.sell: {item: fig, count: -5, tender: cash, discounts: {staff: 1}, note: [1]}}
  - {id: a, till.sell: {count: 0}}
  - {id: b, till.sell: {item: Fig, count: 100, tender: cheque}}
  - {id: c, till.sell: {item: fig, discounts: {neighbours: 0.5}, cuont: 1}}
  - {id: d, till.sell: {item: \"${secret('drawer:pin')}\", count: many}}
  - {id: e, till.echo: {when: true, anything: '${steps.fine.totl}'}}
",
    );
    assert_mentions(&flow(&project, &["plugins"]).exits(0).stdout, &["till 1.4.2", "till.sell", "drawer:"]);
    assert_eq!(flow(&project, &["tasks", "till.sell"]).exits(0).stdout.matches("may be a secret").count(), 1);
    let sell = flow(&project, &["tasks", "till.sell", "-o", "json"]).exits(0).json();
    let item = json!({"name": "item", "type": "string", "required": true, "deferred": false,
        "constraints": ["matches ^[a-z]+$"], "description": "What is sold."});
    assert_eq!((&sell["inputs"][0], &sell["secretInputs"]), (&item, &json!(["pin"])));

    let live = flow(&project, &["validate", "w.yaml"]).exits(1).stdout;
    let faults = [
        "the one loaded is \"1.4.2\"",
        "needs the input `item`",
        "not zero",
        "must match `^[a-z]+$`",
        "must be at most 99",
        "one of cash, card (schema);",
        "key must have at most 8 characters",
        "did you mean `count`?",
        "takes no secret reference",
        "expected an integer",
        "`when` takes an expression",
        "`total`",
    ];
    assert_mentions(&live, &faults);
    assert_eq!(live.lines().count(), faults.len(), "{live}");
    project.write("saved.json", flow(&project, &["plugins", "-o", "json"]).exits(0).stdout);
    assert_eq!(project.flow(&["validate", "w.yaml", "--plugin-catalog", "saved.json"]).exits(1).stdout, live);
}

#[test]
#[ignore = "needs Python with protobuf; .ci/run installs it"]
fn a_plugin_inherits_nothing_and_ends_with_us() {
    let project = shop(SALE);
    let mut ran =
        run(&project, "steps: [{id: own, till.act: {}}, {id: it, till.act: {how: spawn}}]", &[]).exits(0).json();
    let steps = ran["outputs"]["steps"].take();
    let variables = steps["own"]["variables"].as_str().unwrap().split(' ');
    // The shell script and Python set these for themselves.
    let given = variables.filter(|name| !["PYTHONPATH", "PWD", "SHLVL", "LC_CTYPE", "_"].contains(name));
    let expected = ["HOST_FD", "MAGIC_COOKIE", "PROTOCOL_VERSIONS", "SOCKET", "TOKEN"];
    assert_eq!(Vec::from_iter(given), expected.map(|name| format!("FLOWSTATE_PLUGIN_{name}")));
    await_end(&steps["own"]["process"]);
    await_end(&steps["it"]["helper"]);
    assert!(!fs::exists(steps["it"]["folder"].as_str().unwrap()).unwrap());

    let mut agent =
        Agent::connect(project.command(&["mcp", "--plugin-dir", "plugins"]).env("TMPDIR", project.path("")));
    let answer = agent.run(&flowfile("steps: [{id: own, till.act: {}}]")).json();
    agent.kill();
    await_end(&answer["run"]["outputs"]["steps"]["own"]["process"]);
}

#[test]
#[ignore = "needs Python with protobuf; .ci/run installs it"]
fn an_agent_and_a_durable_run_use_plugins_alike() {
    let project = shop(SALE);
    assert_eq!(flow(&project, &["run", "w.yaml"]).outputs(), json!({"total": 120}));
    project.flow(&["run", "w.yaml"]).refuses(&["load the plugin"]);

    let mut agent = Agent::connect(project.command(&["mcp"]).env("FLOWSTATE_PLUGIN_DIR", ":absent:plugins"));
    let catalog = agent.call("flowstate_get_catalog", json!({})).json();
    assert_eq!(catalog["plugins"]["plugins"][0]["secretSchemes"], json!(["drawer"]));
    assert_eq!(catalog["catalog"]["tasks"].as_array().unwrap().len(), 10);
    for (requirement, is_as_submitted) in [("", true), ("plugins: {till: v1.0.0}", false)] {
        let request = json!({"source": flowfile(&format!("{requirement}{SALE}")), "wait": "50s"});
        let started = agent.call("flowstate_run", request).json();
        assert_eq!(started["run"]["runOutputs"]["total"], 120);
        assert_eq!(started["specificationAsSubmitted"], is_as_submitted);
    }
    assert_mentions(&agent.run(&flowfile(&format!("plugins: {{till: v2.0.0}}{SALE}"))).text, &["1.4.2"]);
    assert_eq!(agent.hang_up().0, Some(0));
}

#[test]
#[ignore = "needs Python with protobuf; .ci/run installs it"]
fn a_rebuild_fails_only_the_runs_that_list_the_plugin() {
    let project = shop(GATED);
    project.write("listed.yaml", flowfile(&format!("plugins: {{till: v1.4.0}}{GATED}")));
    let start =
        |file| flow(&project, &["run", file, "--detach", "--request-id", file]).exits(0).stdout.trim().to_owned();
    let [loose, listed] = ["w.yaml", "listed.yaml"].map(start);
    install(&project, "till", "rebuilt");
    assert_eq!(start("listed.yaml"), listed);
    for id in [&loose, &listed] {
        let sent = project.flow(&["signal", id, "go"]).exits(0);
        assert_mentions(&sent.stderr, &[&format!("--plugin-dir {}", project.path("plugins").display())]);
    }

    project.write("auth.yaml", "secrets: {allow: ['true']}");
    flow(&project, &["adopt", "--all", "--auth-policy", "auth.yaml"]).exits(0);
    let mut worker = project.command(&["worker", "--plugin-dir", "plugins", "--auth-policy", "auth.yaml"]);
    let mut worker = Running(worker.env("TMPDIR", project.path("")).spawn().unwrap());
    let said = Lines::of(worker.0.stderr.take().unwrap());
    said.until("ready");
    // These commands load no plugins, and still rebuild each run as the worker has it.
    let request = parse(&project.flow(&["watch", &loose]).outputs()["request"]);
    assert_eq!(request["task"]["inputs"]["when"]["expr"]["expr"]["callExpr"]["function"], "_>_");
    let error = project.flow(&["watch", &listed, "-o", "json"]).exits(1).json()["error"].take();
    assert_eq!(error["kind"], "PluginContractMismatch", "{error}");
}

#[test]
#[ignore = "needs Python with protobuf; .ci/run installs it"]
fn a_client_with_no_plugins_checks_and_runs_a_file_with_its_servers() {
    let project = shop(&format!("plugins: {{till: v1.0.0}}{SALE}"));
    project.write("auth.yaml", "secrets: {allow: ['true']}");
    let server = Server::start(&project, &["dev", "--plugin-dir", "plugins", "--auth-policy", "auth.yaml"]);
    let run = || project.flow(&["run", "w.yaml", "--address", &server.url]);
    assert_eq!(run().outputs(), json!({"total": 120}));
    project.write("w.yaml", flowfile(&SALE.replace("count: 3", "count: 300")));
    run().refuses(&["w.yaml:4:", "at most 99"]);
    project.write("w.yaml", flowfile("steps: [{id: it, till.echo: {word: hello}}]"));
    run().exits(0);
    assert_mentions(server.logged("plugin till: ")["text"].as_str().unwrap(), &["hello"]);
    server.stop();
}
