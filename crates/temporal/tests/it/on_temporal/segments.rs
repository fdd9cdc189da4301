//! Continuing as new, and what survives it.

use flowstate_contract::file;
use flowstate_temporal::Layout;
use serde_json::{Value, json};

use crate::site::{Site, ended, every, timeline};

fn number(field: &Value) -> u64 {
    field.as_str().unwrap().parse().unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn signals_timers_logs_and_ids_survive_every_handover() {
    let site = Site::new().await;
    let client = site.client(every(1));
    let _worker = site.worker().await;
    let source = file(
        "main",
        "steps:
  - {id: say, log: {message: first}}
  - id: both
    parallel:
      - steps: [{id: each, for_each: {items: lists.range(30), steps: [{id: a, work: {}}, {id: gate, wait_for_signal: add}]}}]
      - steps: [{id: lapse, wait_for_signal: {name: never, timeout: 2s}}]
  - {id: last, wait_for_signal: end}
outputs:
  got: {value: 'steps.each.results.map(r, r.gate.payload.n)'}
  about: {value: '[steps.lapse.timed_out, run.run_id]'}",
    );
    let started = client.call("Run", json!({"source": source})).await;
    let id = started["workflowId"].as_str().unwrap();
    for n in 0..30 {
        client.signal(id, "add", json!({"n": n})).await;
    }
    flowstate_contract::eventually("the last gate to be listed", async || {
        let listed = client.runs("").await;
        assert_eq!((listed.len(), &listed[0]["runId"]), (1, &started["runId"]));
        (listed[0]["pendingWaits"][0]["address"] == "last").then_some(())
    })
    .await;
    client.signal(id, "end", json!({})).await;
    ended(&client, id).await;

    let run =
        client.call("Get", json!({"workflowId": id, "runId": started["runId"], "include": ["logs", "source"]})).await;
    assert_eq!(run["runOutputs"], json!({"got": Vec::from_iter(0..30), "about": [true, started["runId"]]}));
    assert_eq!(
        (&run["logs"][0]["message"], &run["source"], &run["notice"]),
        (&json!("first"), &json!(source), &json!(""))
    );
    let entries = timeline(&client, id).await;
    let count = |kind: &str| entries.iter().filter(|entry| entry["kind"] == kind).count();
    assert_eq!(["KIND_STEP_COMPLETED", "KIND_SIGNAL_RECEIVED", "KIND_TIMER_FIRED"].map(count), [31, 31, 1]);
    assert_eq!(number(&entries.last().unwrap()["eventId"]), entries.len() as u64);
    assert!(site.segments(id).await.len() > 30);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn an_earlier_run_under_an_id_is_found_through_its_segments() {
    let site = Site::new().await;
    let client = site.client(every(1));
    let _worker = site.worker().await;
    let source = file(
        "main",
        "inputs: {n: {type: int}}\nsteps: [{id: a, work: {}}, {id: b, work: {}}]\noutputs: {n: {value: inputs.n}}",
    );
    let run = async |n: u32| {
        client.call("Run", json!({"source": source, "entityKey": "k", "inputs": {"n": n}, "wait": "50s"})).await
    };
    let first = run(1).await;
    let _second = run(2).await;
    let earlier = client.call("Get", json!({"workflowId": first["workflowId"], "runId": first["runId"]})).await;
    assert_eq!((&earlier["runOutputs"], &earlier["runId"]), (&json!({"n": 1}), &first["runId"]));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn twenty_thousand_tasks_stay_far_from_the_limits_of_a_history() {
    let site = Site::new().await;
    let client = site.client(Layout::default());
    let _worker = site.worker().await;
    let id = client
        .start(
            "steps:
  - id: outer
    for_each:
      items: lists.range(100)
      as: row
      max_parallel: 10
      steps:
        - id: inner
          for_each: {items: lists.range(200), max_parallel: 10, steps: [{id: a, work: {key: '${row * 200 + item}'}}]}",
        )
        .await;
    assert_eq!(ended(&client, &id).await["status"], "STATUS_COMPLETED");
    let mut keys = Vec::from_iter(site.work.calls().iter().map(|key| key.parse::<u32>().unwrap()));
    keys.sort_unstable();
    assert!(keys.into_iter().eq(0..20_000), "each task runs once");
    let segments = site.segments(&id).await;
    let most = |field: &str| segments.iter().map(|row| number(&row[field])).max().unwrap();
    let events = most("historyLength");
    let bytes = most("historySizeBytes");
    println!("{} segments; the longest has {events} events, and the largest {bytes} bytes", segments.len());
    // Temporal warns at 10,240 events or 10 MB, and terminates at five times that.
    assert!(events < 5_000 && bytes < 5 << 20);
}
