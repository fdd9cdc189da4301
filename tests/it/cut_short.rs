//! A cancel that cuts a request short.

use std::io::Read;
use std::net::TcpListener;

use crate::support::{LOOPBACK_POLICY, Project, Running, eventually, flowfile};

/// The message of a run that is cancelled once its request has arrived.
fn cancelled_during(method: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let project = Project::with(flowfile(&format!("steps: [{{id: send, http: {{method: {method}, url: '{url}'}}}}]")));
    let flags = ["--egress-policy", "e.yaml"];
    project.write("e.yaml", LOOPBACK_POLICY);
    let id = project.flow(&[&["run", "w.yaml", "--detach"], &flags[..]].concat()).exits(0).stdout;
    let _worker = Running(project.command(&[&["worker"], &flags[..]].concat()).spawn().unwrap());
    let (mut request, _) = listener.accept().unwrap();
    request.read_exact(&mut [0]).unwrap();
    project.flow(&["cancel", id.trim()]).exits(0);
    let run = || project.flow(&["get", id.trim(), "-o", "json"]).json();
    eventually(|| run()["status"] == "STATUS_CANCELED");
    run()["error"]["message"].as_str().unwrap().into()
}

#[test]
fn the_outcome_names_a_write_and_not_a_read() {
    let unknown = "STATUS_CANCELED; step \"send\" was cut short, and whether it took effect is unknown";
    for (method, message) in [("POST", unknown), ("DELETE", unknown), ("GET", "STATUS_CANCELED")] {
        assert_eq!(cancelled_during(method), message, "{method}");
    }
}
