//! `flow up --foreground`, `flow down` and `flow status`.

use std::fs;
use std::net::TcpListener;
use std::process::Stdio;
use std::sync::{Mutex, mpsc};

use aws_lc_rs::hmac;
use serde_json::{Value, json};

use super::{Api, TOKEN, get_step, steps};
use crate::support::{Project, Server, assert_mentions, eventually};

/// An API that answers each request only once the test has sent on the channel.
fn held_api() -> (Api, mpsc::Sender<()>) {
    let (release, released) = mpsc::channel();
    let released = Mutex::new(released);
    (
        Api::answering(move |_| (released.lock().unwrap().recv().map_or(500, |()| 200), String::new(), String::new())),
        release,
    )
}

/// Starts a run whose POST is then in flight.
fn start_post(project: &Project, api: &Api) -> (crate::support::Agent, String) {
    project.type_in(&format!("allow {}", api.host)).exits(0);
    let mut agent = project.agent();
    let id = agent
        .start(json!({"source": steps(&[&format!("{{id: post, http: {{method: POST, url: '{}'}}}}", api.url("/"))])}));
    eventually(|| api.requests().len() == 1);
    (agent, id)
}

#[test]
fn killing_the_host_with_a_post_in_flight_loses_nothing() {
    let (project, (api, release)) = (Project::new(), held_api());
    let _service = project.service();
    let (agent, id) = start_post(&project, &api);
    agent.kill();
    release.send(()).unwrap();
    assert_eq!(project.ended(&id)["status"], "STATUS_COMPLETED");
    assert_eq!(Vec::from_iter(api.requests().into_iter().map(|request| request.method)), ["POST"]);
}

#[test]
fn an_upgrade_lets_a_post_finish_and_goes_on_as_the_new_program() {
    let (project, (api, release)) = (Project::new(), held_api());
    let program = project.path("bin/flow");
    let install = |script: &str| {
        project.program("new", script);
        fs::rename(project.path("bin/new"), &program).unwrap();
    };
    fs::create_dir(project.path("bin")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_flow"), &program).unwrap();
    let mut command = project.command(&["up", "--foreground", "--listen", "127.0.0.1:0"]);
    let mut service = Server::spawn(command.env("PATH", project.path("bin")));
    let (_agent, id) = start_post(&project, &api);

    install("exit 2");
    service.logged("cannot be the service");
    install(&format!("echo \"$@\" >>starts\nexec '{}' \"$@\"", env!("CARGO_BIN_EXE_flow")));
    eventually(|| project.path("starts").exists());
    release.send(()).unwrap();
    service.logged("upgraded");
    service.logged("the service is up");
    assert_eq!(
        fs::read_to_string(project.path("starts")).unwrap(),
        "up --help\nup --foreground --listen 127.0.0.1:0\n"
    );
    assert_eq!(project.ended(&id)["status"], "STATUS_COMPLETED");
    assert_eq!(api.requests().len(), 1);
    assert!(service.process.0.try_wait().unwrap().is_none());
}

#[test]
fn down_stops_it_and_an_open_host_takes_its_runs_back() {
    let project = Project::new();
    assert_mentions(&project.type_in("down").exits(0).stdout, &["not up"]);
    let mut service = project.service();
    let mut agent = project.agent();
    let id = agent.start(json!({"source": steps(&["{id: gate, wait_for_signal: {name: go}}"])}));
    service.logged("waits at `gate`");
    assert_mentions(
        &project.type_in("status").stdout,
        &[&format!("up at {}", service.url), "Waiting for a person", "flow signal"],
    );
    assert_eq!(agent.must("get_status", json!({}))["serviceUp"], true);

    project.type_in("down").exits(0);
    assert!(service.process.0.wait().unwrap().success());
    assert_mentions(&agent.must("get_status", json!({})).to_string(), &["flow up"]);
    project.type_in(&format!("signal {id} go")).exits(0);
    assert_eq!(project.ended(&id)["status"], "STATUS_COMPLETED");
}

#[test]
fn it_does_not_start_twice_on_a_taken_port_or_off_this_machine() {
    let project = Project::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    project.type_in(&format!("up --foreground --listen {address}")).refuses(&[&address, "in use"]);
    project.type_in("up --foreground --listen 0.0.0.0:0").refuses(&["other machines"]);
    assert!(!project.path(".store").exists() && !project.path(".home").exists());

    let service = project.service();
    project
        .type_in("up --foreground --listen 127.0.0.1:0")
        .refuses(&["already up", &service.process.0.id().to_string()]);
    assert_eq!(project.read("status")["serviceUp"], true);
}

#[test]
fn it_takes_a_saved_workflows_webhooks_and_no_workflow_reaches_its_port() {
    let project = Project::new();
    let service = project.service();
    let trigger = "triggers:\n  - webhook: push\n    verify: {hmac_sha256: \"${secret('user:KEY')}\"}\n    idempotency_key: ${event.body.id}\n";
    let mut agent = project.agent();
    let saved = agent.must("save_workflow", json!({"source": steps(&["{id: one, value: '${1}'}"]) + trigger}));
    assert_eq!(saved["needs"][0]["command"], "flow secret set KEY");
    let url = format!("{}{}", service.url, saved["workflow"]["webhooks"][0].as_str().unwrap());
    let deliver = |key: &str| {
        let body = r#"{"id": "1"}"#;
        let signature = hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), body.as_bytes()));
        service.http.post(&url).header("x-flowstate-signature", signature).body(body).send().unwrap()
    };
    assert!(!deliver(TOKEN).status().is_success());
    project.type_in("secret set KEY").exits(0);
    eventually(|| deliver(TOKEN).status().is_success());
    assert_eq!(deliver("another key").status(), 404);
    let id = deliver(TOKEN).json::<Value>().unwrap()["workflow_id"].take();
    assert_eq!(project.ended(id.as_str().unwrap())["status"], "STATUS_COMPLETED");
    assert_eq!(project.read("list")["runs"][0]["profile"], "agent");
    assert_eq!(service.rpc("", "List", &json!({})).send().unwrap().status(), 404);

    project.type_in(&format!("allow {}", service.url)).exits(0);
    assert_mentions(&project.write("w.yaml", steps(&[&get_step("get", &url)])).run(&[]).exits(1).stderr, &["denied"]);
    project.type_in("unsave sample").exits(0);
    assert_eq!(deliver(TOKEN).status(), 404);
}

#[test]
fn its_log_is_two_files_of_bounded_size() {
    let project = Project::new();
    let folder = project.path(".store/flowstate.db-service");
    let full = "old\n".repeat((5 << 20) / 4);
    project
        .write(".store/flowstate.db-service/service.log", &full)
        .write(".store/flowstate.db-service/service.log.1", "oldest\n");
    let mut command = project.command(&["up", "--foreground", "--listen", "127.0.0.1:0"]);
    Server::spawn(command.stdin(Stdio::null())).stop();
    assert!(fs::read_to_string(folder.join("service.log.1")).unwrap() == full);
    assert_mentions(&fs::read_to_string(folder.join("service.log")).unwrap(), &["the service is up", "stopped"]);
}
