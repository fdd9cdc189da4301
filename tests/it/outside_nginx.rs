//! Writes to a stock nginx over HTTP/2, which ends a connection with GOAWAY after 1,000 requests.

use std::collections::BTreeSet;
use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::support::{Project, Running, eventually, flowfile, outside};

const RUNS: usize = 20;
/// A run has at most 256 tasks in flight.
const POSTS_PER_RUN: usize = 250;

fn pem(label: &str, der: &[u8]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", STANDARD.encode(der))
}

/// Starts nginx in `project`'s folder. It sets no limit, so each has its default.
fn nginx(project: &Project, port: u16) -> Running {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    project.write("cert.pem", pem("CERTIFICATE", made.cert.der()));
    project.write("key.pem", pem("PRIVATE KEY", &made.signing_key.serialize_der()));
    let folders = ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"].map(|kind| format!("{kind}_temp_path tmp;"));
    // One process, which keeps its user. Started as root, nginx would otherwise look for the group `nobody`.
    let configuration = format!(
        "daemon off; master_process off; user root; pid nginx.pid; events {{}}
         http {{
           {}
           log_format posts '$request_method $server_protocol $status $connection $uri';
           access_log posts.log posts;
           server {{
             listen 127.0.0.1:{port} ssl; http2 on;
             ssl_certificate cert.pem; ssl_certificate_key key.pem;
             return 201;
           }}
         }}",
        folders.join(" ")
    );
    project.write("nginx.conf", configuration);
    let mut command = outside("nginx");
    command.arg("-p").arg(project.path("")).arg("-c").arg(project.path("nginx.conf")).args(["-e", "stderr"]);
    let server = Running(command.spawn().unwrap());
    eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
    server
}

#[test]
#[ignore = "needs nginx; .ci/run installs it"]
fn five_thousand_concurrent_posts_all_arrive_exactly_once() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let project = Project::new();
    let _nginx = nginx(&project, port);
    project.write("egress.yaml", "egress: {allow_loopback: true}");
    // With one attempt each, any refusal that cost an attempt would fail its run. Half of the runs send no body.
    project.write(
        "w.yaml",
        flowfile(&format!(
            "
inputs:
  run: {{type: int, required: true}}
steps:
  - id: each
    for_each:
      items: ${{lists.range({POSTS_PER_RUN})}}
      max_parallel: {POSTS_PER_RUN}
      steps:
        - id: post
          retry: {{attempts: 1}}
          http:
            url: https://127.0.0.1:{port}/${{inputs.run}}/${{item}}
            method: POST
            body: \"${{inputs.run % 2 == 0 ? 'charge' : ''}}\"
            outputs: {{status: '${{response.status_code}}'}}
outputs:
  created:
    value: ${{size(steps.each.results.filter(r, r.post.status == 201))}}
"
        )),
    );
    // The runs wait in the store, and one worker then starts them together.
    let policy = ["--egress-policy", "egress.yaml"];
    let start = |run: usize| {
        let arguments = ["run", "w.yaml", "--detach", "--input", &format!("run={run}")];
        project.flow(&[&arguments[..], &policy].concat()).exits(0).stdout.trim().to_owned()
    };
    let ids: Vec<_> = (0..RUNS).map(start).collect();
    let mut worker = project.command(&[&["worker"][..], &policy].concat());
    worker.env("SSL_CERT_FILE", project.path("cert.pem")).stdout(Stdio::null()).stderr(Stdio::null());
    let _worker = Running(worker.spawn().unwrap());
    for id in ids {
        let run = project.flow(&["get", &id, "--wait", "50s", "--output", "json"]).exits(0).json();
        assert_eq!(run["runOutputs"], json!({"created": POSTS_PER_RUN}), "{id}");
    }

    let log = || fs::read_to_string(project.path("posts.log")).unwrap();
    eventually(|| log().lines().count() >= RUNS * POSTS_PER_RUN);
    let log = log();
    let requests =
        log.lines().map(|line| line.strip_prefix("POST HTTP/2.0 201 ").expect(line).split_once(' ').unwrap());
    let (connections, mut paths): (BTreeSet<_>, Vec<_>) = requests.unzip();
    let mut expected: Vec<_> =
        (0..RUNS).flat_map(|run| (0..POSTS_PER_RUN).map(move |item| format!("/{run}/{item}"))).collect();
    paths.sort_unstable();
    expected.sort_unstable();
    assert_eq!(paths, expected);
    assert!(connections.len() >= 5, "nginx ends a connection after 1,000 requests: {connections:?}");
}
