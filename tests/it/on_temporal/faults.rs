//! Killing workers in mid-task, and Temporal itself.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use flowstate_testkit::temporal::DevServer;
use serde_json::json;

use super::{Worker, ended, server, worker};
use crate::support::{Project, eventually, flowfile};

const RUNS: usize = 24;

#[derive(Default)]
struct Traffic {
    /// How often each path was asked for.
    hits: BTreeMap<String, usize>,
    /// The paths that end in this get no answer yet.
    held: &'static str,
}

impl Traffic {
    fn runs_at(&self, step: &str) -> usize {
        self.hits.keys().filter(|path| path.ends_with(step)).count()
    }
}

fn endpoint() -> (String, Arc<Mutex<Traffic>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let traffic = Arc::<Mutex<Traffic>>::default();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let shared = traffic.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().map_while(Result::ok) {
            let traffic = shared.clone();
            thread::spawn(move || {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return };
                *traffic.lock().unwrap().hits.entry(path.into()).or_default() += 1;
                while path.ends_with(traffic.lock().unwrap().held) {
                    thread::sleep(Duration::from_millis(20));
                }
                let _caller_was_killed = stream.write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
            });
        }
    });
    (url, traffic)
}

#[test]
#[ignore = "needs Temporal; .ci/run starts it"]
fn killing_three_workers_in_mid_task_and_restarting_temporal_loses_no_run() {
    let (url, traffic) = endpoint();
    let project = Project::new();
    let step = |id: &str, method: &str| {
        let http = format!("{{method: {method}, url: '{url}/${{run.workflow_id}}/{id}'}}");
        format!("  - {{id: {id}, continue_on_error: {}, timeout: 5m, http: {http}}}\n", method == "POST")
    };
    let steps = [
        step("label", "PUT"),
        "  - {id: gate, wait_for_signal: go}\n".into(),
        step("charge", "POST"),
        step("ship", "PUT"),
    ];
    let source = flowfile(&format!("steps:\n{}", steps.concat()));
    let mut temporal = DevServer::start(Some(project.path("temporal.db")));
    let server = server(&project, &temporal);
    let three = |temporal: &DevServer| [(); 3].map(|()| Worker::spawn(&mut worker(&project, temporal, &[])));
    let hold = |step| traffic.lock().unwrap().held = step;
    let all_reach = |step| eventually(|| traffic.lock().unwrap().runs_at(step) == RUNS);

    hold("label");
    let workers = three(&temporal);
    let ids = [(); RUNS].map(|()| server.call("", "Run", json!({"source": source}))["workflowId"].take());
    all_reach("label");
    drop(workers);
    for id in &ids {
        assert_eq!(server.call("", "Signal", json!({"workflowId": id, "name": "go"})).get("code"), None);
    }

    hold("charge");
    let [first, second, third] = three(&temporal);
    all_reach("charge");
    temporal.kill();
    drop(first);
    assert_eq!(server.call("", "Get", json!({"workflowId": ids[0]}))["code"], "unavailable");
    assert_eq!(server.call("", "Run", json!({"source": source}))["code"], "unavailable");
    hold("nothing");
    temporal.restart();

    for id in &ids {
        let run = ended(&server, id);
        assert_eq!(run["status"], "STATUS_COMPLETED", "{run}");
        let hits = |step: &str| traffic.lock().unwrap().hits[&format!("/{}/{step}", id.as_str().unwrap())];
        assert!(hits("label") >= 2 && hits("ship") >= 1, "a PUT that was lost is made again");
        assert_eq!(hits("charge"), 1, "a POST is never sent twice");
    }
    second.stop();
    third.stop();
}
