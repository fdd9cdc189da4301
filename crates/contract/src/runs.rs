//! A run from its start to each of its ends, and what can be read of it.

use flowstate_api::Code;
use serde_json::{Value, json};

use crate::{Client, file};

pub async fn a_run_completes_and_can_be_read(client: Client) {
    let source = file(
        "main",
        "inputs: {n: {type: int}}
steps:
  - {id: say, log: {message: 'n is ${inputs.n}', level: warn, fields: {unit: each}}}
  - {id: nap, sleep: 20ms}
  - {id: twice, call: lib/twice.yaml, with: {n: '${inputs.n}'}}
outputs:
  total: {value: steps.twice.n}
  about: {value: '[run.local, run.identity.subject, trigger.kind, trigger.principal]'}
  ids: {value: '[run.workflow_id, run.run_id]'}",
    );
    let callee =
        file("twice", "inputs: {n: {type: int}}\nsteps: [{id: a, work: {}}]\noutputs: {n: {value: inputs.n * 2}}");
    let files = flowstate_api::json::to_json(&flowstate_api::pb::SourceFile {
        name: "lib/twice.yaml".into(),
        source: callee.into(),
    });
    let started =
        client.call("Run", json!({"source": source, "files": [files], "inputs": {"n": 21}, "wait": "50s"})).await;
    let id = started["workflowId"].as_str().unwrap();
    let run = &started["run"];
    assert!(id.starts_with("flowstate-workflow-"));
    assert_eq!((&started["status"], &started["specificationAsSubmitted"]), (&json!("STATUS_COMPLETED"), &json!(true)));
    let about = json!([false, "local-user", "manual", "local-user"]);
    assert_eq!(run["runOutputs"], json!({"total": 42, "about": about, "ids": [id, started["runId"]]}));
    assert_eq!((&run["starter"], &run["notice"]), (&json!("flowstate:local#local-user"), &json!("")));
    assert!(run["startTime"].is_string() && run["closeTime"].is_string());

    let chosen = client
        .call("Get", json!({"workflowId": id, "steps": ["twice"], "include": ["logs", "inputs", "source"]}))
        .await;
    assert_eq!(chosen["outputs"]["steps"], json!({"twice": {"n": 42}}));
    assert_eq!((&chosen["inputs"], &chosen["source"]), (&json!({"n": 21}), &json!(source)));
    let log = &chosen["logs"][0];
    assert_eq!(
        json!([log["level"], log["message"], log["fields"], log["address"]]),
        json!(["WARN", "n is 21", {"unit": "each"}, "say"])
    );
}

pub async fn an_awaited_run_is_shown_as_a_later_read_shows_it(client: Client) {
    for ending in ["{id: c, value: 1}", "{id: c, work: {key: c, fail: InvalidInput}}"] {
        let source = file("main", &format!("{SAGA}\n  - {{id: nap, sleep: 100ms}}\n  - {ending}"));
        let started = client.call("Run", json!({"source": source, "wait": "50s"})).await;
        assert_ne!(started["status"], "STATUS_RUNNING");
        assert_eq!(started["run"], client.get(started["workflowId"].as_str().unwrap()).await);
    }
}

const SAGA: &str = "
steps:
  - {id: a, work: {key: a}, undo: {work: {key: undo-a}}}
  - {id: b, work: {key: b}, undo: {work: {key: undo-b}}}";

pub async fn a_failed_run_compensates_and_keeps_its_steps(client: Client) {
    let id = client.start(&format!("{SAGA}\n  - {{id: c, work: {{key: c, fail: InvalidInput}}}}")).await;
    let run = client.ended(&id).await;
    let message = "step \"c\": task \"work\": no c; compensation ran in reverse order: undid \"b\", undid \"a\"";
    assert_eq!(run["error"], json!({"message": message, "kind": "InvalidInput", "address": "c"}));
    assert_eq!(run["partialOutputs"]["steps"]["b"], json!({"key": "b"}));
    assert_eq!(client.work.calls(), ["a", "b", "c", "undo-b", "undo-a"]);
}

pub async fn cancel_stops_tasks_and_compensates(client: Client) {
    let id = client.start(&format!("{SAGA}\n  - {{id: c, work: {{key: c, hold: true}}}}")).await;
    client.calls_reach(&["a", "b", "c"]).await;
    assert_eq!(client.get(&id).await["pendingActivities"][0]["address"], "c");
    client.call("Cancel", json!({"workflowId": id})).await;
    let run = client.ended(&id).await;
    assert_eq!(run["status"], "STATUS_CANCELED");
    assert_eq!(
        run["error"]["message"],
        "STATUS_CANCELED; step \"c\" was cut short, and whether it took effect is unknown; compensation ran in reverse \
         order: undid \"b\", undid \"a\""
    );
    client.refused("Cancel", json!({"workflowId": id}), Code::FailedPrecondition, "has ended").await;
}

pub async fn terminate_compensates_nothing(client: Client) {
    let id = client.start(&format!("{SAGA}\n  - {{id: c, work: {{key: c, hold: true}}}}")).await;
    client.calls_reach(&["a", "b", "c"]).await;
    client.call("Terminate", json!({"workflowId": id, "reason": "wrong account"})).await;
    let run = client.get(&id).await;
    assert_eq!(run["status"], "STATUS_TERMINATED");
    assert!(run["error"]["message"].as_str().unwrap().contains("wrong account"));
    client.refused("Terminate", json!({"workflowId": id}), Code::FailedPrecondition, "has ended").await;
    client.ended(&client.start("steps: [{id: d, work: {key: d}}]").await).await;
    assert_eq!(client.work.calls(), ["a", "b", "c", "d"]);
}

pub async fn a_busy_run_is_cancelled_and_holds_up_no_other(client: Client) {
    let each = "{id: b, for_each: {items: lists.range(1000), steps: [{id: c, value: item}]}}";
    let busy = client
        .start(&format!("steps: [{{id: a, loop: {{until: 'false', max_iterations: 100000, steps: [{each}]}}}}]"))
        .await;
    let other = client.start("steps: [{id: a, work: {}}, {id: b, sleep: 10ms}]").await;
    assert_eq!(client.ended(&other).await["status"], "STATUS_COMPLETED");
    client.call("Cancel", json!({"workflowId": busy})).await;
    assert_eq!(client.ended(&busy).await["status"], "STATUS_CANCELED");
}

pub async fn the_timeline_tells_what_happened(client: Client) {
    let id = client
        .start(
            "steps:
  - id: each
    for_each:
      items: [1]
      steps: [{id: try, retry: {interval: 1ms}, work: {key: luck, fail: Upstream, failures: 1}, undo: {work: {}}}, {id: nap, sleep: 1ms}]
  - {id: gate, wait_for_signal: {name: go, timeout: 1h}}
  - {id: slow, timeout: 10ms, retry: {attempts: 1}, work: {hold: true}}",
        )
        .await;
    client.settled(&id).await;
    client.signal(&id, "go", json!({})).await;
    client.ended(&id).await;
    let line = |entry: &Value| {
        let [kind, step] = [&entry["kind"], &entry["step"]].map(|text| text.as_str().unwrap());
        format!("{} {step} {}", kind.trim_start_matches("KIND_"), entry["attempt"])
    };
    let whole = client.call("GetTimeline", json!({"workflowId": id})).await;
    let entries = whole["entries"].as_array().unwrap();
    let expected = [
        "STEP_SCHEDULED `each` > `try` 1",
        "STEP_FAILED `each` > `try` 1",
        "STEP_COMPLETED `each` > `try` 2",
        "TIMER_STARTED `each` > `nap` · sleep 0",
        "TIMER_FIRED `each` > `nap` · sleep 0",
        "TIMER_STARTED `gate` · wait timeout 0",
        "SIGNAL_RECEIVED go 0",
        "STEP_SCHEDULED `slow` 1",
        "STEP_TIMED_OUT `slow` 1",
        "STEP_SCHEDULED `try` · undo 1",
        "STEP_COMPLETED `try` · undo 1",
        "RUN_ENDED  0",
    ];
    assert_eq!(Vec::from_iter(entries.iter().map(line)), expected);
    assert_eq!((&entries[1]["failure"], &entries[1]["address"]), (&json!("Upstream: no luck"), &json!("each[0]/try")));
    assert_eq!(entries[2]["scheduledEventId"], entries[0]["eventId"]);
    assert_eq!(entries[6]["sender"], "flowstate:local#local-user");

    let after =
        json!({"workflowId": id, "runId": whole["runId"], "afterEventId": entries[2]["eventId"], "maxEntries": 2});
    let page = client.call("GetTimeline", after).await;
    assert_eq!((&page["entries"], &page["truncated"]), (&json!(entries[3..5]), &json!(true)));
    client.refused("GetTimeline", json!({"workflowId": id, "afterEventId": 1}), Code::InvalidArgument, "run_id").await;
}

pub async fn sensitive_values_are_withheld_everywhere(client: Client) {
    let source = file(
        "main",
        "inputs: {pin: {type: string, sensitive: true}}
steps:
  - {id: copy, value: inputs.pin}
  - {id: say, log: {message: 'pin ${steps.copy.value}', fields: {pin: '${inputs.pin}'}}}
  - {id: gate, wait_for_signal: {name: go, prompt: 'Use ${steps.copy.value}?'}}
  - {id: fail, work: {key: '${inputs.pin}', fail: InvalidInput}}",
    );
    let started = client.call("Run", json!({"source": source, "inputs": {"pin": "open-sesame"}, "wait": "50s"})).await;
    let id = started["workflowId"].as_str().unwrap();
    let mut shown = vec![started.clone(), json!(client.runs("").await)];
    client.signal(id, "go", json!({})).await;
    client.ended(id).await;
    let get = json!({"workflowId": id, "include": ["logs", "inputs"]});
    shown.extend([client.call("Get", get).await, client.call("GetTimeline", json!({"workflowId": id})).await]);
    for answer in shown.iter().map(Value::to_string) {
        assert!(answer.contains("[redacted: pin]") && !answer.contains("open-sesame"), "{answer}");
    }
    for method in ["Get", "GetTimeline"] {
        let revealed = client.call(method, json!({"workflowId": id, "revealSensitive": true})).await;
        assert!(revealed.to_string().contains("no open-sesame"), "{revealed}");
    }
}

pub async fn another_tenants_run_looks_missing(client: Client) {
    let (owner, stranger) = (client.as_caller("owner", "blue"), client.as_caller("owner", "green"));
    let source = file("main", "triggers: {schedule: {cron: '@yearly'}}\nsteps: [{id: gate, wait_for_signal: go}]");
    let id = owner.call("Run", json!({"source": source})).await["workflowId"].clone();
    owner.call("CreateSchedule", json!({"source": source})).await;
    for method in ["Get", "GetTimeline", "Cancel", "Terminate"] {
        stranger.refused(method, json!({"workflowId": id}), Code::NotFound, "no such run").await;
    }
    stranger.refused("Signal", json!({"workflowId": id, "name": "go"}), Code::NotFound, "no such run").await;
    for verb in ["Describe", "Delete", "Pause", "Resume", "Trigger"] {
        stranger.refused(&format!("{verb}Schedule"), json!({"name": "main"}), Code::NotFound, "no such schedule").await;
    }
    assert_eq!((stranger.runs("").await.len(), owner.runs("").await.len()), (0, 1));
    assert_eq!(stranger.call("ListSchedules", json!({})).await["schedules"], json!([]));
    stranger.call("CreateSchedule", json!({"source": source})).await;
}
