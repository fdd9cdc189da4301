//! Large values in a real S3-compatible store.

use std::net::TcpListener;
use std::process::{Command, Stdio};

use flowstate_testkit::temporal::DevServer;
use serde_json::json;

use super::{Worker, ended, worker};
use crate::support::{Project, Running, Server, eventually, flowfile, repository};

const KEY: &str = "flowstate-test";

#[test]
#[ignore = "needs Temporal and MinIO; .ci/run starts them"]
fn a_run_larger_than_temporal_takes_goes_through_minio() {
    let temporal = DevServer::start(None);
    let project = Project::new();
    let data = tempfile::tempdir().unwrap();
    std::fs::create_dir(data.path().join("runs")).unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut minio = Command::new(repository("target/outside/env/bin/minio"));
    minio.args(["server", "--address", &address, "--console-address", "127.0.0.1:0"]).arg(data.path()).env_clear();
    minio.envs([
        ("MINIO_ROOT_USER", KEY),
        ("MINIO_ROOT_PASSWORD", KEY),
        ("MINIO_UPDATE", "off"),
        ("MINIO_BROWSER", "off"),
    ]);
    let _minio =
        Running(minio.env("HOME", project.path("")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    eventually(|| std::net::TcpStream::connect(&address).is_ok());

    let endpoint = format!("http://{address}");
    let variables = [
        ("AWS_ENDPOINT", endpoint.as_str()),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_ACCESS_KEY_ID", KEY),
        ("AWS_SECRET_ACCESS_KEY", KEY),
        ("FLOWSTATE_MAX_STEPS_PER_RUN", "1"),
    ];
    let flags = ["--object-store", "s3://runs/flowstate"];
    let _worker = Worker::spawn(worker(&project, &temporal, &flags).envs(variables));
    let mut serve = Server::command(&project, &["--insecure-no-auth", "--temporal-address", &temporal.address]);
    let server = Server::spawn(serve.args(flags).envs(variables));
    let source = flowfile(
        "steps:
  - {id: rows, value: \"${lists.range(30).map(n, string(n) + inputs.text)}\"}
  - {id: say, log: {message: made}}
outputs: {last: {value: 'size(steps.rows.value[29])'}}
inputs: {text: {type: string}}",
    );
    let inputs = json!({"text": {"literal": {"stringValue": "x".repeat(200_000)}}});
    let started = server.call("", "Run", json!({"source": source, "inputs": inputs}));
    let id = started.get("workflowId").unwrap_or_else(|| panic!("{started}"));
    assert_eq!(ended(&server, id)["runOutputs"]["values"]["last"]["literal"]["int64Value"], "200002");
    assert!(std::fs::read_dir(data.path().join("runs/flowstate")).unwrap().count() > 1);

    let absent = worker(&project, &temporal, &["--object-store", "s3://absent"]).envs(variables).output().unwrap();
    let said = String::from_utf8_lossy(&absent.stderr);
    assert!(!absent.status.success() && said.contains("cannot use the object store s3://absent"), "{said}");
}
