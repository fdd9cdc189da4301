//! Listing runs.

use flowstate_api::Code;
use serde_json::json;

use crate::{Client, file};

pub async fn pages_cover_every_run_once(client: Client) {
    let mut started = Vec::new();
    for _ in 0..7 {
        started.insert(0, json!(client.start("steps: [{id: a, value: 1}]").await));
    }
    let mut listed = Vec::new();
    let mut token = json!("");
    loop {
        let page = client.call("List", json!({"pageSize": 3, "pageToken": token})).await;
        listed.extend(page["runs"].as_array().unwrap().iter().map(|run| run["workflowId"].clone()));
        token = page["nextPageToken"].clone();
        if token == "" {
            break;
        }
        // Starting a run between two pages does not shift the next page.
        client.start("steps: [{id: a, value: 1}]").await;
    }
    assert_eq!(listed, started);
    client.refused("List", json!({"pageToken": "made up"}), Code::InvalidArgument, "page token").await;
}

pub async fn filters_select_runs(client: Client) {
    let workflows = [
        ("done", "labels: {team: ops}\nsteps: [{id: a, value: 1}]"),
        ("broken", "steps: [{id: a, value: 1 / 0}]"),
        ("asking", "steps: [{id: a, wait_for_signal: go}]"),
    ];
    for (name, body) in workflows {
        client.call("Run", json!({"source": file(name, body), "wait": "50s"})).await;
    }
    let selections = [
        ("waiting", "asking"),
        ("finished && close_time >= start_time", "done broken"),
        ("close_time == null", "asking"),
        ("status in ['FAILED', 'RUNNING'] && starter.endsWith('#local-user')", "broken asking"),
        ("'team' in labels && labels.team == 'ops'", "done"),
    ];
    for (filter, names) in selections {
        let runs = client.runs(filter).await;
        assert_eq!(Vec::from_iter(runs.iter().map(|run| run["name"].as_str().unwrap())).join(" "), names, "{filter}");
    }
    assert_eq!(client.runs("waiting").await[0]["pendingWaits"][0]["signalName"], "go");
    let faults = [
        ("status == 'STATUS_FAILED'", "did you mean \"FAILED\""),
        ("name", "must be a condition"),
        ("nmae == 'done'", "nmae"),
        ("name.lowerAscii() == 'done'", "lowerAscii"),
        ("labels.team == 'ops'", "no such key: team"),
    ];
    for (filter, words) in faults {
        client.refused("List", json!({"filter": filter}), Code::InvalidArgument, words).await;
    }
}
