//! The plugin host against a plugin in Python, under every command that runs workflows.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use rustix::process::{Pid, test_kill_process};
use serde_json::{Value, json};

use crate::support::{Agent, Lines, Project, Ran, Running, Server, assert_mentions, flowfile, outside, repository};

const DIRECTORY: [&str; 2] = ["--plugin-dir", "plugins"];

const SALE: &str = "
steps:
  - {id: sale, till.sell: {item: pear, count: 3, tender: TENDER_CARD}}
outputs:
  total: {value: '${steps.sale.total}'}
";

const GATED: &str = "
steps:
  - {id: first, value: 5}
  - {id: gate, wait_for_signal: {name: go}}
  - {id: echo, continue_on_error: true, till.echo: {when: '${steps.first.value > 1}'}}
outputs:
  request: {value: '${steps.echo.request}'}
";

/// A project with the plugin `till` in `plugins/`, and this Flowfile.
fn shop(body: &str) -> Project {
    let project = Project::with(flowfile(body));
    let (protos, own, code) = (repository("crates/api/proto"), repository("outside/plugins"), project.path("code"));
    fs::create_dir(&code).unwrap();
    let protoc = |arguments: &[String]| {
        let mut command = outside("python");
        command.args(["-m", "grpc_tools.protoc"]).arg("-I").arg(&protos).arg("-I").arg(&own).args(arguments);
        Ran::from(command.current_dir(&code).output().unwrap()).exits(0);
    };
    let files = walkdir::WalkDir::new(&protos).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file());
    protoc(&Vec::from_iter(files.map(|file| file.path().display().to_string()).chain(["--python_out=.".into()])));
    protoc(&["till.proto", "--include_source_info", "-otill.binpb"].map(String::from));
    install(&project, "till", "");
    project
}

fn install(project: &Project, name: &str, arguments: &str) {
    let [code, python, script] =
        [project.path("code"), repository("target/outside/env/bin/python"), repository("outside/plugins/till.py")];
    let [code, python, script] = [&code, &python, &script].map(|path| path.display());
    let file = format!("plugins/flowstate-plugin-{name}");
    project.write(&file, format!("#!/bin/sh\nPYTHONPATH='{code}' exec '{python}' '{script}' {arguments}\n"));
    for path in ["plugins", &file] {
        fs::set_permissions(project.path(path), Permissions::from_mode(0o755)).unwrap();
    }
}

fn flow(project: &Project, arguments: &[&str]) -> Ran {
    project.flow(&[arguments, &DIRECTORY].concat())
}

fn run(project: &Project, body: &str, flags: &[&str]) -> Ran {
    project.write("w.yaml", flowfile(body)).run(&[&["-o", "json"], flags, &DIRECTORY].concat())
}

fn parse(text: &Value) -> Value {
    serde_json::from_str(text.as_str().unwrap()).unwrap()
}

fn await_end(id: &Value) {
    let pid = Pid::from_raw(id.as_i64().unwrap().try_into().unwrap()).unwrap();
    // An orphan stays a zombie where nothing reaps it.
    let is_zombie = || fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    let has_ended = (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        test_kill_process(pid).is_err() || is_zombie()
    });
    assert!(has_ended, "process {id} is still there");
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
    let sell = flow(&project, &["tasks", "till.sell", "-o", "json"]).exits(0).json();
    let item = json!({"name": "item", "type": "string", "required": true, "deferred": false,
        "constraints": ["matches ^[a-z]+$"], "description": "What is sold."});
    assert_eq!((&sell["inputs"][0], &sell["secretInputs"]), (&item, &json!(["pin"])));

    let live = flow(&project, &["validate", "w.yaml"]).exits(1).stdout;
    let faults = [
        "the one loaded is \"1.4.2\"",
        "needs the input `item`",
        "not zero",
        "matches ^[a-z]+$",
        "at least -5 and at most 99",
        "one of cash, card;",
        "keys: at most 8 characters",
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
fn a_call_carries_inputs_expressions_scope_and_identity() {
    let body = "
inputs: {size: {type: int, default: 2}}
vars: {shop: north}
steps:
  - {id: first, value: 5}
  - id: echo
    vars: {local: 1}
    till.echo: {twice: '${inputs.size * 2}', when: '${local}', outputs: {request: '${response}'}}
outputs:
  request: {value: '${steps.echo.request}'}
";
    let project = shop(body);
    let request =
        parse(&run(&project, body, &["--as-namespace", "acme", "--as-claim", "role=clerk"]).outputs()["request"]);
    let int = |number: &str| json!({"literal": {"int64Value": number}});
    let inputs = &request["task"]["inputs"];
    assert_eq!((&request["task"]["name"], &inputs["twice"]), (&json!("echo"), &int("4")));
    assert_eq!(inputs["when"]["expr"]["expr"]["identExpr"]["name"], "local");
    assert_eq!(
        inputs["outputs"]["structure"]["map"]["entries"]["request"]["expr"]["expr"]["identExpr"]["name"],
        "response"
    );
    let who = json!({"subject": "local-user", "issuer": "flowstate:local", "namespace": "acme", "deployment": "local",
        "claims": {"role": "clerk"}});
    assert_eq!((&request["identity"], &request["namespace"]), (&who, &json!("acme")));
    let scope = json!({
        "outputs": {"stepValues": {"first": {"namedValues": {"value": int("5")}}}},
        "vars": {"local": int("1")},
        "ambientVars": {"shop": {"literal": {"stringValue": "north"}}},
        "inputs": {"size": int("2")},
        "profile": "2026.1",
        "identity": who,
        "local": true,
        "address": {"workflowId": "local", "runId": "local"},
        "trigger": {"kind": "manual"},
    });
    assert_eq!(request["scope"], scope);
}

#[test]
#[ignore = "needs Python with protobuf; .ci/run installs it"]
fn a_secret_reaches_its_input_and_nothing_else() {
    let project = shop(SALE);
    let echo = |inputs: &str, flags| {
        let ran =
            run(&project, &format!("steps: [{{id: it, retry: {{attempts: 1}}, till.echo: {{{inputs}}}}}]"), flags);
        assert!(!format!("{ran:?}").contains("drawer-pin-of"), "{ran:?}");
        ran
    };
    let pin = "\"${secret('drawer:pin')}\"";
    let sent = echo(&format!("token: {pin}"), &[]).exits(0);
    let request = parse(&sent.json()["outputs"]["steps"]["it"]["request"]);
    assert_eq!(request["task"]["inputs"]["token"], json!({"literal": {"stringValue": "[REDACTED]"}}));
    assert_mentions(&sent.stderr, &["is withheld"]);

    project.write("auth.yaml", "secrets: {allow: ['secret.name == \"other\"']}");
    let cases: [(_, &[&str], _, _); 5] = [
        (format!("token: {pin}, fail: true"), &[], "InvalidInput", "[REDACTED]"),
        (format!("other: {pin}"), &[], "InvalidInput", "only be the whole of token"),
        (format!("token: {pin}"), &["--auth-policy", "auth.yaml"], "PolicyDenied", "drawer:pin"),
        (format!("token: {}", pin.replace("pin", "gone")), &[], "PolicyDenied", "not_found: the drawer has no"),
        (format!("token: {}", pin.replace("pin", "later")), &[], "Upstream", "the drawer is stuck"),
    ];
    for (inputs, flags, kind, words) in cases {
        let error = echo(&inputs, flags).exits(1).json()["error"].take();
        assert_eq!(error["kind"], kind, "{error}");
        assert_mentions(error["message"].as_str().unwrap(), &[words]);
    }
    flow(&project, &["plugins", "--plugin-scheme", "safe"]).refuses(&["\"drawer\"", "--plugin-scheme"]);
    flow(&project, &["worker"]).refuses(&["--auth-policy"]);
    install(&project, "twin", "");
    flow(&project, &["plugins"]).refuses(&["\"twin\"", "as \"till\" does"]);
}

#[test]
#[ignore = "needs Python with protobuf; .ci/run installs it"]
fn a_plugin_that_misbehaves_fails_its_step_and_nothing_else() {
    let either = [
        ("crash", "(UpstreamUnknown): plugin \"till\" was called"),
        ("hang", "took effect is unknown: timed out"),
        ("huge", "(LimitExceeded)"),
        ("garble", "(UpstreamUnknown)"),
        ("reference", "(InvalidInput): plugin \"till\": its output \"it\""),
        ("doubt", "(UpstreamUnknown): plugin \"till\": unavailable: the card"),
    ];
    let streamed = [("progress", "took effect is unknown: timed out"), ("nothing", "(Internal)")];
    let project = shop(SALE);
    for (arguments, cases) in [("", either.to_vec()), ("stream", [&either[..], &streamed].concat())] {
        install(&project, "till", arguments);
        for (how, words) in cases {
            let timeout = if words.contains("timed out") { "1s" } else { "2m" };
            let body = format!(
                "steps:
  - {{id: bad, till.act: {{how: {how}}}, timeout: {timeout}, retry: {{attempts: 2, interval: 1ms}}, continue_on_error: true}}
  - {{id: next, till.act: {{}}, retry: {{attempts: 600, interval: 100ms, backoff: 1}}}}"
            );
            // A crash can also take the next call's connection with it, so that call waits for the restart.
            let body = if how == "crash" {
                body.replace("  - {id: next", "  - {id: rest, sleep: 1s}\n  - {id: next")
            } else {
                body
            };
            let steps = run(&project, &body, &[]).exits(0).json()["outputs"]["steps"].take();
            assert_mentions(steps["bad"]["error"].as_str().unwrap(), &[words]);
            let calls = [("crash", 1), ("nothing", 3)].into_iter().find(|case| case.0 == how).map_or(2, |case| case.1);
            assert_eq!(steps["next"]["calls"], calls, "{how}");
        }
        let busy =
            run(&project, "steps: [{id: it, till.act: {how: busy}, retry: {interval: 1h}}]", &[]).exits(0).json();
        assert_eq!(busy["outputs"]["steps"]["it"]["calls"], 2);
    }
    let noisy = run(&project, "steps: [{id: it, till.act: {how: chatter}}]", &[]).exits(0).stderr;
    assert_eq!((noisy.matches("ding").count(), noisy.matches("are dropped").count()), (4000, 2));
    assert!(!noisy.contains('\x1b'));
}

#[test]
#[ignore = "needs Python with protobuf; .ci/run installs it"]
fn many_calls_at_once_all_get_through() {
    let body = "
steps:
  - id: each
    for_each:
      items: ${lists.range(200)}
      max_parallel: 200
      steps: [{id: sale, retry: {attempts: 1}, till.sell: {item: fig, count: '${item}'}}]
outputs:
  last: {value: '${steps.each.results[199].sale.total}'}
";
    assert_eq!(run(&shop(body), body, &[]).outputs()["last"], 199 * 40);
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
    await_end(&parse(
        &answer["run"]["outputs"]["stepValues"]["own"]["namedValues"]["process"]["literal"]["int64Value"],
    ));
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
    assert_eq!(catalog["catalog"]["tasks"].as_array().unwrap().len(), 5);
    for (requirement, is_as_submitted) in [("", true), ("plugins: {till: v1.0.0}", false)] {
        let request = json!({"source": flowfile(&format!("{requirement}{SALE}")), "wait": "50s"});
        let started = agent.call("flowstate_run", request).json();
        assert_eq!(started["run"]["runOutputs"]["values"]["total"]["literal"]["int64Value"], "120");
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
