//! A run that failed is debugged, exported and resumed: from a terminal as docs/recovery.md has it, and by an agent.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use regex::Regex;
use serde_json::json;

use crate::support::{Agent, DOUBLE, LOOPBACK_POLICY, Project, Server, Web, assert_mentions, code_blocks, flowfile};

const PAGE: &str = include_str!("../../docs/recovery.md");
const WRITTEN_HOST: &str = "localhost:8080";

/// Takes invoices, but for the seventh until it is mended.
struct Endpoint {
    host: String,
    is_mended: Arc<AtomicBool>,
    customers: Arc<Mutex<Vec<u32>>>,
}

impl Endpoint {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = Self {
            host: listener.local_addr().unwrap().to_string(),
            is_mended: Arc::default(),
            customers: Arc::default(),
        };
        let is_mended = endpoint.is_mended.clone();
        let customers = endpoint.customers.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let head = Vec::from_iter(
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
                );
                let customer: u32 = head[0].split([' ', '/']).nth(3).unwrap().parse().unwrap();
                customers.lock().unwrap().push(customer);
                let (status, body) = match customer == 7 && !is_mended.load(Ordering::SeqCst) {
                    true => ("429 Too Many Requests", "quota spent".into()),
                    false => ("200 OK", format!("INV-{customer}")),
                };
                write!(
                    stream,
                    "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                    body.len()
                )
                .unwrap();
            }
        });
        endpoint
    }

    fn billing(&self) -> String {
        code_blocks(PAGE, "yaml").next().unwrap().replace(WRITTEN_HOST, &self.host)
    }

    fn mend(&self) {
        self.is_mended.store(true, Ordering::SeqCst);
    }

    fn assert_nothing_was_repeated(&self) {
        assert_eq!(*self.customers.lock().unwrap(), [1, 2, 3, 4, 5, 6, 7, 7, 7, 8, 9, 10]);
    }
}

/// What a shell prints for `line`, on both streams.
fn shell(project: &Project, line: &str) -> String {
    let flow = project.command(&[]);
    let mut sh = Command::new("sh");
    let folder = std::path::Path::new(flow.get_program()).parent().unwrap().display().to_string();
    sh.env_clear().envs(flow.get_envs().filter_map(|(name, value)| Some((name, value?))));
    sh.env("PATH", format!("{folder}:/usr/bin:/bin")).current_dir(project.path(""));
    String::from_utf8(sh.args(["-c", &format!("exec 2>&1; {line}")]).output().unwrap().stdout).unwrap()
}

#[test]
fn the_page_shows_what_its_commands_print() {
    let endpoint = Endpoint::start();
    let project = Project::new();
    project.write("billing.yaml", endpoint.billing()).write("egress.yaml", LOOPBACK_POLICY);
    let varying = Regex::new(r"[0-9a-f]{8}-[0-9a-f-]{27}|\d{4}-\d\d-\d\d[T ][\d:.]+Z?|\b[\d.]+(µs|ms|s)\b").unwrap();
    let steady = |text: &str| {
        let lines = text.lines().filter(|line| !line.starts_with("store: ") && !line.starts_with("running "));
        Vec::from_iter(lines.map(|line| varying.replace_all(line, "*").replace(&endpoint.host, WRITTEN_HOST)))
            .join("\n")
    };
    let mut shown = String::new();
    let mut printed = String::new();
    for line in code_blocks(PAGE, "console").flat_map(str::lines) {
        shown.extend([line, "\n"]);
        let Some(command) = line.strip_prefix("$ ") else { continue };
        if command.starts_with("flow resume") {
            endpoint.mend();
        }
        printed.extend([line, "\n", &shell(&project, command)]);
    }
    assert!(steady(&printed) == steady(&shown), "the commands print:\n{printed}");
    endpoint.assert_nothing_was_repeated();
}

#[cfg(unix)]
#[test]
fn an_agent_does_the_same_on_the_store_and_through_a_server() {
    for is_remote in [false, true] {
        let endpoint = Endpoint::start();
        let project = Project::new();
        project.write("egress.yaml", LOOPBACK_POLICY);
        let server = is_remote.then(|| Server::start(&project, &["dev", "--egress-policy", "egress.yaml"]));
        let flags = server
            .as_ref()
            .map_or(["mcp", "--egress-policy", "egress.yaml"], |server| ["mcp", "--address", &server.url]);
        let mut agent = Agent::connect(&mut project.command(&flags));
        let id =
            agent.call("flowstate_run", json!({"source": endpoint.billing(), "wait": 50})).json()["workflowId"].take();

        let debugged = agent.call("flowstate_debug", json!({"workflowId": id, "commands": ["c", "p customer"]})).json();
        assert_eq!(debugged["session"].as_array().unwrap().last().unwrap()["text"], "7\n");
        assert_eq!(
            (&debugged["script"], &debugged["report"]),
            (&json!(["continue", "inspect customer"]), &json!(null))
        );
        let both = agent.call("flowstate_debug", json!({"workflowId": id, "tests": "{}", "commands": ["c"]}));
        assert!(both.is_error && both.text.contains("give either"), "{}", both.text);

        let tests = agent.call("flowstate_export_test", json!({"workflowId": id})).json()["tests"].take();
        let report = agent.call("flowstate_test", json!({"workflow": endpoint.billing(), "tests": tests})).json();
        assert_eq!(report["cases"][0]["passed"], true);

        endpoint.mend();
        let resumed = agent.call("flowstate_resume_run", json!({"workflowId": id, "wait": 50})).json();
        assert_eq!((&resumed["workflowId"], &resumed["status"]), (&id, &json!("STATUS_COMPLETED")));
        endpoint.assert_nothing_was_repeated();
        let Some(server) = server else { continue };
        let id = id.as_str().unwrap();
        project
            .flow(&["debug", "run", id, "--address", &server.url])
            .refuses(&["never leaves its server", "flowstate_debug"]);
        assert_mentions(
            &project.flow(&["test", "export", id, "--address", &server.url]).exits(0).stdout,
            &["sent: 10"],
        );
        assert_mentions(&server.stop(), &["\"read_journal\"", "\"resume\""]);
    }
}

#[test]
fn a_post_that_was_accepted_is_not_sent_again_unless_that_is_confirmed() {
    for unusable in
        ["parse_json: true", "expect: '${false}'", "expect: '${dyn(response.body)}'", "outputs: '${[response.body]}'"]
    {
        let web = Web::serving("plain text");
        let project = Project::with(flowfile(&format!(
            "steps: [{{id: a, http: {{method: POST, url: '{}', {unusable}}}}}]",
            web.url
        )));
        project.write("egress.yaml", LOOPBACK_POLICY);
        let flow = |words: &[&str]| project.flow(&[words, &["--egress-policy", "egress.yaml"]].concat());
        flow(&["run", "w.yaml", "--entity-key", "k"]).exits(1);
        flow(&["resume", "flowstate-entity-_k"]).refuses(&["the outcome of `a` is unknown"]);
        assert_eq!(web.connections().len(), 1, "{unusable}");
        flow(&["resume", "flowstate-entity-_k", "--confirm-unknown-outcome"]).exits(1);
        assert_eq!(web.connections().len(), 2, "{unusable}");
    }
}

#[test]
fn a_sensitive_number_shows_neither_alone_nor_inside_text() {
    let project = Project::with(flowfile(
        "inputs: {card: {type: struct, sensitive: true}}\n\
         steps: [{id: a, value: \"${[inputs.card.pin, 'pin ' + string(inputs.card.pin)]}\"}]",
    ));
    project.flow(&["run", "w.yaml", "--entity-key", "k", "--input", r#"card={"pin": 48151623}"#]).exits(0);
    let said = project.pipe("continue\ninspect steps\n", &["debug", "run", "flowstate-entity-_k"]);
    let said = said.stdout + &said.stderr;
    assert!(said.contains("pin [redacted: card]") && !said.contains("48151623"), "{said}");
}

#[test]
fn encoded_and_unbound_sensitive_values_show_in_no_command() {
    let project = Project::with(flowfile(
        r#"inputs: {key: {type: string, sensitive: true}, next: {type: string}}
steps:
  - {id: basic, value: "${'Basic ' + base64.encode(bytes('al:' + inputs.key))}"}
  - {id: say, log: {message: "${steps.basic.value} ${inputs.next}"}}
  - {id: bad, value: "${int(steps.basic.value + ' ' + inputs.next)}"}
  - {id: sub, call: sub.yaml, with: {token: "${inputs.next}"}}
"#,
    ));
    project.write("sub.yaml", flowfile("inputs: {token: {type: string, sensitive: true}}\nsteps: [{id: a, value: 1}]"));
    let commands = [
        "run w.yaml --entity-key k --input key=hunter2 --input next=swordfish",
        "get flowstate-entity-_k --include inputs",
        "logs flowstate-entity-_k",
        "timeline flowstate-entity-_k -o json",
        "debug run flowstate-entity-_k",
        "test export flowstate-entity-_k",
    ];
    for words in commands {
        let said = project.pipe("continue\ninspect [steps, inputs]\n", &Vec::from_iter(words.split(' ')));
        let said = said.stdout + &said.stderr;
        let leaks = ["hunter2", "aHVudGVy", "swordfish"].iter().any(|form| said.contains(form));
        assert!(said.contains("[redacted: token]") && !leaks, "{words}: {said}");
    }
}

#[test]
fn a_directory_named_export_is_still_tested() {
    let project = Project::new();
    project.flow(&["test", "export"]).exits(2);
    project.write("export/w.yaml", DOUBLE).write("export/w.test.yaml", "tests: [{name: doubles, workflow: w.yaml}]");
    for arguments in [&["test", "export"][..], &["test", "export", "--run", "doubles"], &["test", "export", "export"]] {
        assert_mentions(&project.flow(arguments).exits(0).stdout, &["export/w.test.yaml"]);
    }
    let id = project.flow(&["run", "export/w.yaml", "--detach"]).exits(0).stdout;
    assert_mentions(&project.flow(&["test", "export", id.trim()]).exits(0).stdout, &["The run is still open"]);
    assert_eq!(project.flow(&["get", id.trim(), "--source"]).exits(0).stdout, DOUBLE);
}

#[test]
fn a_timeline_that_is_cut_short_still_tells_the_failure() {
    let project = Project::with(flowfile("steps: [{id: a, log: {message: hi}}, {id: b, value: '${1 / size([])}'}]"));
    project.flow(&["run", "w.yaml", "--entity-key", "k"]).exits(1);
    let shown = project.flow(&["timeline", "flowstate-entity-_k", "--max-entries", "1"]).exits(0);
    assert_mentions(&shown.stderr, &["there is more", "the run stopped with", "by zero"]);
}

#[test]
fn a_filter_finishes_the_runs_that_an_outage_failed_and_names_those_that_it_cannot() {
    let endpoints = [Endpoint::start(), Endpoint::start()];
    let project = Project::new();
    project.write("egress.yaml", LOOPBACK_POLICY);
    let flow = |words: &[&str]| project.flow(&[words, &["--egress-policy", "egress.yaml"]].concat());
    let typo = flowfile("steps: [{id: a, value: '${1 / size([])}'}]");
    for source in [endpoints[0].billing(), typo, endpoints[1].billing()] {
        project.write("w.yaml", source);
        flow(&["run", "w.yaml"]).exits(1);
    }
    endpoints.iter().for_each(Endpoint::mend);
    let all = flow(&["resume", "--filter", "true"]).exits(1);
    assert_mentions(&all.stderr, &["resumed 2 runs", "came from the workflow itself", "1 run cannot be resumed"]);
    assert_eq!(all.stderr.matches("completed flowstate-").count(), 2, "{}", all.stderr);
    assert_mentions(&flow(&["resume", "--filter", "name == 'billing'"]).exits(0).stderr, &["resumed 0 runs"]);
    endpoints.iter().for_each(Endpoint::assert_nothing_was_repeated);
}
