//! Other people's clients: the manual's own commands, and Python's stock gRPC.

use std::net::TcpListener;
use std::path::Path;

use flowstate_testkit::issuer::Issuer;

use crate::support::{Project, Ran, Server, assert_mentions, code_blocks, outside, repository};

const MANUAL: &str = include_str!("../../../docs/server.md");

#[test]
#[ignore = "needs curl and jq; .ci/run installs them"]
fn the_manual_leads_from_nothing_to_a_gate_that_two_approvers_answer() {
    let project = Project::new();
    project.write("refund.yaml", code_blocks(MANUAL, "yaml").next().unwrap());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let script = String::from_iter(code_blocks(MANUAL, "sh")).replace("9233", &port.to_string());
    let prelude = "set -eo pipefail; trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT; PATH=$BIN:$PATH";
    let mut bash = outside("bash");
    bash.args(["-c", &format!("{prelude}\n{script}")])
        .current_dir(project.path(""))
        .envs(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"].map(|name| (name, project.path("home"))))
        .env("NO_PROXY", "localhost,127.0.0.1");
    let ran = Ran::from(bash.env("BIN", Path::new(env!("CARGO_BIN_EXE_flow")).parent().unwrap()).output().unwrap());
    let signals =
        ["controller", "treasurer"].map(|name| format!(r#""action":"signal","principal":"flowstate:token#{name}""#));
    assert_mentions(&ran.exits(0).stderr, &[&signals[0], &signals[1], "completed"]);
}

#[test]
#[ignore = "needs Python's grpcio and grpcio-tools; .ci/run installs them"]
fn a_stock_grpc_client_drives_a_run_through_its_gate() {
    let project = Project::new();
    let issuer = Issuer::start();
    project.write("auth.yaml", issuer.policy());
    let server = Server::start(&project, &["--auth-policy", "auth.yaml"]);
    let mut python = outside("python");
    python.arg(repository("outside/grpc/test_gate.py")).env("ADDRESS", server.url.trim_start_matches("http://"));
    python.envs([
        ("CLERK", issuer.token("clerk", "red")),
        ("CONTROLLER", issuer.token("controller", "red")),
        ("OUTSIDER", issuer.token("outsider", "blue")),
    ]);
    assert_mentions(&Ran::from(python.output().unwrap()).exits(0).stderr, &["Ran 2 tests"]);
}
