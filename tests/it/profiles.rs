//! Profiles: the configuration file, profiles of flags, and edits while a process is up.

use serde_json::{Value, json};

use crate::support::{
    Agent, LOOPBACK_POLICY, Lines, Project, Running, Web, as_saved, assert_mentions, eventually, fetch, flowfile,
};

const OPEN_AGENT: &str = "[profiles.agent]\negress = \"public_and_loopback\"\n";
const CLOSED_POLICY: &str = "egress:\n  allow: ['host == \"nowhere.test\"']\n";

fn start(project: &Project, flags: &[&str]) -> String {
    project.flow(&[&["run", "w.yaml", "--detach"], flags].concat()).exits(0).stdout.trim().into()
}

fn get(project: &Project, id: &str) -> Value {
    project.flow(&["get", id, "-o", "json"]).json()
}

fn ended(project: &Project, id: &str) -> Value {
    eventually(|| get(project, id)["status"] != "STATUS_RUNNING");
    get(project, id)
}

fn worker(project: &Project, flags: &[&str]) -> (Running, Lines) {
    let mut worker = Running(project.command(&[&["worker"], flags].concat()).spawn().unwrap());
    let stderr = Lines::of(worker.0.stderr.take().unwrap());
    stderr.until("ready");
    (worker, stderr)
}

#[test]
fn a_profile_holds_all_that_the_flags_can_with_paths_from_its_own_folder() {
    let web = Web::serving("hello");
    let step = format!("{{id: get, http: {{url: '{}', bearer: \"${{secret('file:key')}}\"}}}}", web.url);
    let project = Project::with(flowfile(&format!("steps: [{step}]")));
    let config = "[profiles.shop]\negress.policy = \"egress.yaml\"\nsecrets.file.dir = \"keys\"\n";
    project.write("etc/egress.yaml", LOOPBACK_POLICY).write("etc/keys/key", "a long enough key");
    for saved in as_saved(config).into_iter().chain([config.into()]) {
        project.write("etc/flow.toml", saved).run(&["--config", "etc/flow.toml", "--profile", "shop"]).exits(0);
    }
    // Any other profile starts with nothing.
    assert_mentions(
        &project.run(&["--config", "etc/flow.toml", "--profile", "other"]).exits(1).stderr,
        &["has no [profiles.other]", "secret access is not configured"],
    );
    assert_eq!(web.connections().len(), 4);
}

#[test]
fn a_faulty_configuration_is_refused_with_its_place() {
    let project = Project::with(flowfile("steps: [{id: a, value: 1}]"));
    let cases = [
        ("[profiles.terminal]\negres = \"none\"\n", &["config.toml:2:1:", "unknown field `egres`"][..]),
        ("[profile.terminal]\n", &["config.toml:1:2:", "`profiles`"]),
        ("[profiles.terminal]\negress = \"all\"\n", &["config.toml:2:10:", "`public`"]),
        ("[profiles.Terminal]\n", &["config.toml:1:11:", "lower-case"]),
        ("[profiles.terminal]\nsecrets.env = {}\n", &["secrets.env: `names` is empty"]),
        ("[profiles.terminal]\nplugins = {dirs = [\".\"], only = []}\n", &["plugins: `only` is empty"]),
        ("[profiles.terminal]\ntask_policy = \"gone.yaml\"\n", &["gone.yaml", "no such file"]),
    ];
    for (config, words) in cases {
        project.configure(config).run(&[]).refuses(words);
    }
    project.configure("").run(&["--config", "gone.toml"]).refuses(&["gone.toml", "no such file"]);
    project.run(&["--profile", "shop", "--no-egress"]).refuses(&["--profile shop cannot be combined", "--no-egress"]);
    project
        .write("e.yaml", LOOPBACK_POLICY)
        .run(&["--config", "c.toml", "--egress-policy", "e.yaml"])
        .refuses(&["no effect"]);
}

#[test]
fn an_agents_process_follows_the_file_from_its_creation_and_through_a_broken_edit() {
    let web = Web::serving("hello");
    let project = Project::new();
    let agent = std::cell::RefCell::new(Agent::connect(&mut project.command(&["mcp"])));
    let status = || {
        let answer = agent.borrow_mut().call("flowstate_run", json!({"source": fetch(&web.url), "wait": "30s"}));
        let run = answer.json()["run"].take();
        if run["pendingPermissions"][0].is_object() { "waiting".into() } else { run["status"].clone() }
    };
    assert_eq!(status(), "waiting");
    project.configure(OPEN_AGENT);
    eventually(|| status() == "STATUS_COMPLETED");
    project.configure("");
    eventually(|| status() == "waiting");

    project.configure(OPEN_AGENT);
    drop(agent);
    let (_worker, stderr) = worker(&project, &["--profile", "agent"]);
    project.write("w.yaml", fetch(&web.url)).write("good.toml", OPEN_AGENT).configure("[profiles.agent\n");
    assert_mentions(&stderr.until("stay as they were"), &["config.toml:1:"]);
    let id = start(&project, &["--profile", "agent", "--config", "good.toml"]);
    assert_eq!(ended(&project, &id)["status"], "STATUS_COMPLETED");
}

#[test]
fn an_edit_of_a_policy_file_strands_nothing_and_binds_the_next_attempt() {
    let web = Web::serving("hello");
    let steps = format!("steps: [{{id: ask, wait_for_signal: go}}, {{id: get, http: {{url: '{}'}}}}]", web.url);
    let project = Project::with(flowfile(&steps));
    let flags = ["--egress-policy", "e.yaml"];
    project.write("e.yaml", LOOPBACK_POLICY);
    let ids = [start(&project, &flags), start(&project, &flags)];

    project.write("e.yaml", format!("# A comment.\n{LOOPBACK_POLICY}"));
    let (_worker, stderr) = worker(&project, &flags);
    project.flow(&["signal", &ids[0], "go"]).exits(0);
    assert_eq!(ended(&project, &ids[0])["status"], "STATUS_COMPLETED");

    project.write("e.yaml", CLOSED_POLICY);
    stderr.until("the permissions were edited");
    project.flow(&["signal", &ids[1], "go"]).exits(0);
    assert_eq!(ended(&project, &ids[1])["error"]["kind"], "PolicyDenied");
    assert_eq!(web.connections().len(), 1);
}

#[test]
fn a_run_gains_nothing_by_changing_hands() {
    let web = Web::serving("hello");
    let project = Project::with(fetch(&web.url));
    project.configure(&format!("{OPEN_AGENT}[profiles.terminal]\negress = \"public_and_loopback\"\n"));
    let closed = start(&project, &["--no-egress"]);
    let other = start(&project, &["--profile", "other"]);
    let _terminal = worker(&project, &[]);
    let agent = Agent::connect(&mut project.command(&["mcp"]));
    assert_eq!(ended(&project, &closed)["error"]["kind"], "PolicyDenied");
    assert_mentions(get(&project, &other)["notice"].as_str().unwrap(), &["nothing is executing", "--profile other"]);
    agent.hang_up();

    let agents = start(&project, &["--profile", "agent"]);
    let _without_network = worker(&project, &["--no-egress"]);
    assert_eq!(ended(&project, &agents)["error"]["kind"], "PolicyDenied");
    assert_eq!(web.connections().len(), 0);
}

#[cfg(unix)]
#[test]
fn policies_that_come_through_a_pipe_are_told_apart_by_their_content() {
    let web = Web::serving("hello");
    let project = Project::with(fetch(&web.url));
    let flags = ["--egress-policy", "/dev/stdin"];
    let run =
        |policy: &str, flag: &str| project.pipe(policy, &[&["run", "w.yaml", flag], &flags[..]].concat()).exits(0);
    let narrow = run(CLOSED_POLICY, "--detach").stdout;

    let mut wide = Running(project.command(&[&["worker"], &flags[..]].concat()).spawn().unwrap());
    std::io::Write::write_all(&mut wide.0.stdin.take().unwrap(), LOOPBACK_POLICY.as_bytes()).unwrap();
    assert_eq!(ended(&project, run(LOOPBACK_POLICY, "--detach").stdout.trim())["status"], "STATUS_COMPLETED");
    assert_mentions(get(&project, narrow.trim())["notice"].as_str().unwrap(), &["nothing is executing"]);
}

#[test]
fn a_faulty_line_is_shown_as_it_should_be_written() {
    let project = Project::with(flowfile("steps: [{id: a, value: 1}]"));
    let cases = [
        ("egress = none", r#"egress = "none""#),
        (r#"egress = "egress.yaml""#, "egress.policy = "),
        (r#"secrets.env = ["A"]"#, "secrets.env.names = "),
        (r#"mcp_config = "C:\Users\me""#, "single quotes"),
        ("mcp_config = servers.json", "put text in quotes"),
        ("egress =\u{a0}'none'", "no-break space"),
        ("```", "Markdown code fence"),
    ];
    for (line, example) in cases {
        project.write("c.toml", format!("[profiles.agent]\n{line}\n")).run(&["--config", "c.toml"]).refuses(&[example]);
    }
}

#[test]
fn an_egress_flag_cannot_lift_a_servers_ceiling() {
    for limit in ["ceiling = 'egress.yaml'", "revoked = ['api.example.com']"] {
        let project = Project::new();
        project.configure(&format!("[profiles.server]\n{limit}\n"));
        std::fs::write(project.beside_config("egress.yaml"), "egress: {}").unwrap();
        let lifted = project.flow_with(("FLOWSTATE_ALLOW_LOOPBACK_EGRESS", "true"), &["worker"]);
        assert_mentions(&lifted.exits(1).stderr, &["would lift", "[profiles.server]"]);
    }
}
