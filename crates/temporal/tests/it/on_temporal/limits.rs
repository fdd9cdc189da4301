//! What is too large, too many or not ours ends in a clear answer, and never in a failing workflow task.

use flowstate_contract::file;
use flowstate_temporal::{DEFAULT_TASK_QUEUE, DroppedFirings, Layout};
use futures_util::future::join_all;
use serde_json::json;

use crate::site::{Site, ended, every};

/// A step whose value is so many bytes, and like no other's.
fn filler(id: &str, kilobytes: usize) -> String {
    let thousand = "x".repeat(1000);
    format!("  - {{id: {id}, value: \"'{id}' + lists.range({kilobytes}).map(n, '{thousand}').join()\"}}\n")
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn state_too_large_to_carry_over_fails_the_run_after_compensation() {
    let site = Site::new().await;
    let client = site.client(every(1));
    let _worker = site.worker().await;
    let padding = Vec::from_iter(
        (0..50).map(|n| format!("  - {{id: pad{n}, if: 'false', value: \"'{}'\"}}\n", "p".repeat(8000))),
    );
    let state = Vec::from_iter((0..19).map(|n| filler(&format!("s{n}"), 100)));
    let body = format!(
        "steps:\n  - {{id: a, work: {{key: a}}, undo: {{work: {{key: undo-a}}}}}}\n{}{}  \
         - {{id: each, for_each: {{items: lists.range(100), steps: [{{id: send, work: {{body: '${{steps.s0.value}}'}}}}]}}}}",
        padding.concat(),
        state.concat(),
    );
    let run = ended(&client, &client.start(&body).await).await;
    let message = run["error"]["message"].as_str().unwrap();
    assert!(message.contains("over Temporal's limit") && message.ends_with("undid \"a\""), "{message}");
    assert_eq!(
        (&run["error"]["kind"], site.work.calls().last().unwrap().as_str()),
        (&json!("LimitExceeded"), "undo-a")
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn large_inputs_are_spread_over_workflow_tasks_and_too_large_ones_fail_their_step() {
    let site = Site::new().await;
    let client = site.client(Layout::default());
    let _worker = site.worker().await;
    let copies = Vec::from_iter((0..30).map(|n| format!("k{n}: '${{steps.big.value + string({n})}}'"))).join(", ");
    let body = format!(
        "steps:\n{}  - {{id: each, for_each: {{items: lists.range(100), max_parallel: 100, steps: [{{id: a, work: {{body: '${{steps.big.value}}'}}}}]}}}}
  - {{id: huge, work: {{{copies}}}}}",
        filler("big", 100)
    );
    let error = &ended(&client, &client.start(&body).await).await["error"];
    assert_eq!(
        (&error["kind"], &error["address"], site.work.calls().len()),
        (&json!("LimitExceeded"), &json!("huge"), 100),
        "{error}"
    );
    assert!(error["message"].as_str().unwrap().contains("over Temporal's limit"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn signals_that_race_past_the_queues_bound_show_in_the_notice() {
    let site = Site::new().await;
    let client = site.client(Layout::default());
    let mut raced = None;
    // On a busy machine one sender can be done before the others begin.
    for _ in 0..20 {
        let id = client.start("steps: [{id: a, wait_for_signal: go}, {id: b, wait_for_signal: note}]").await;
        let request = json!({"workflowId": id, "name": "note", "payload": {"text": "x".repeat(60_000)}});
        for _ in 0..16 {
            client.call("Signal", request.clone()).await;
        }
        // The queue has room for one more, and each of these finds it.
        let answers = join_all((0..8).map(|_| client.try_call("Signal", request.clone()))).await;
        let surplus = answers.iter().flatten().count() - 1;
        if surplus > 0 {
            raced = Some((id, surplus));
            break;
        }
    }
    let (id, surplus) = raced.expect("the senders did not race");
    let _worker = site.worker().await;
    let notice = client.settled(&id).await["notice"].take();
    let notice = notice.as_str().unwrap();
    assert!(
        notice.starts_with(&format!("{surplus} accepted signal(s)")) && notice.contains("queued signals"),
        "{notice}"
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn what_is_sent_around_the_server_hangs_nothing() {
    let site = Site::new().await;
    let client = site.client(Layout::default());
    let _worker = site.worker().await;
    let id = client.start("steps: [{id: a, wait_for_signal: go}]").await;
    for name in ["go", "flowstate.signal"] {
        site.temporal.ask(&["workflow", "signal", "--workflow-id", &id, "--name", name, "--input", "{}"]);
    }
    client.signal(&id, "go", json!({})).await;
    let run = ended(&client, &id).await;
    assert_eq!(run["status"], "STATUS_COMPLETED");
    assert!(run["notice"].as_str().unwrap().starts_with("2 accepted signal(s)"), "{run}");

    let start =
        ["workflow", "start", "--type", "FlowstateRun", "--task-queue", DEFAULT_TASK_QUEUE, "--workflow-id", "by-hand"];
    site.temporal.ask(&start);
    let run = ended(&client, "by-hand").await;
    assert_eq!(run["status"], "STATUS_FAILED");
    assert!(run["notice"].as_str().unwrap().contains("go through a `flow server`"), "{run}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn temporal_fires_a_schedule_when_we_say_it_would() {
    let site = Site::new().await;
    let client = site.client(Layout::default());
    let triggers = [
        "{cron: ['15 9 * * MON-FRI', '0 0 1 JAN ?', '30 0 12 * * 7 *'], time_zone: Asia/Tokyo}",
        "{cron: '@monthly'}",
        "{every: 240h}",
        "{every: 240h, start_at: '2024-03-06T09:10:11Z'}",
        "{cron: ['0 9 LW,15W * *', '0 9 * * WED#5']}",
        "{calendars: [{hour: [6], day_of_week: [2]}]}",
    ];
    for (index, trigger) in triggers.iter().enumerate() {
        let source =
            file(&format!("s{index}"), &format!("triggers: {{schedule: {trigger}}}\nsteps: [{{id: a, value: 1}}]"));
        let schedule = client.call("CreateSchedule", json!({"source": source})).await["schedule"].take();
        let cadence =
            flowstate_backend::Cadence::checked(&flowstate_api::json::from_json(&schedule["trigger"]).unwrap())
                .unwrap();
        let times = schedule["nextRunTimes"].as_array().unwrap();
        let ours = cadence
            .times_after(times[0].as_str().unwrap().parse().unwrap())
            .take(9)
            .map(|time| json!(time.to_string()));
        assert_eq!(times[1..], Vec::from_iter(ours), "{trigger}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn a_schedule_that_temporal_cannot_express_is_refused() {
    let site = Site::new().await;
    let client = site.client(Layout::default());
    for (trigger, words) in [
        ("{every: 1000000100ns}", "whole number of milliseconds"),
        ("{cron: '0 0 1 1 * 2200'}", "no time from 2000 to 2100"),
    ] {
        let source = file("main", &format!("triggers: {{schedule: {trigger}}}\nsteps: [{{id: a, value: 1}}]"));
        client.refused("CreateSchedule", json!({"source": source}), flowstate_api::Code::InvalidArgument, words).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn skipped_firings_are_reported_once_and_a_deleted_backfill_is_not_overlapped() {
    let site = Site::new().await;
    let client = site.client(Layout::default());
    let cluster = site.cluster(Layout::default());
    let source = file("main", "triggers: {schedule: {cron: '@hourly'}}\nsteps: [{id: a, value: 1}]");
    let backfill = json!([{"startAt": "2024-05-01T00:00:00Z", "endAt": "2024-05-01T03:00:00Z"}]);
    client.call("CreateSchedule", json!({"source": source, "paused": true, "backfill": backfill})).await;
    client.call("TriggerSchedule", json!({"name": "main"})).await;
    let (mut dropped, line) = flowstate_contract::eventually("the report", async || {
        let mut dropped = DroppedFirings::default();
        let line = dropped.check(&cluster).await.unwrap().pop()?;
        Some((dropped, line))
    })
    .await;
    assert_eq!(line, "schedule flowstate//main: 1 firing(s) skipped under its `overlap` policy");
    assert_eq!(dropped.check(&cluster).await.unwrap(), [""; 0]);

    let query = ["workflow", "list", "--query", "ExecutionStatus = 'Running'"];
    flowstate_contract::eventually("the index", async || site.temporal.ask(&query).get(0).cloned()).await;
    client.call("DeleteSchedule", json!({"name": "main"})).await;
    let code = flowstate_api::Code::FailedPrecondition;
    client.refused("CreateSchedule", json!({"source": source}), code, "is still open").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Temporal; .ci/run starts it"]
async fn results_that_together_pass_the_limit_of_a_history_terminate_nothing() {
    let site = Site::new().await;
    let client = site.client(Layout::default());
    let _worker = site.worker().await;
    // Forty results of 1.5 MB come at once. One workflow keeps none of them, and the other cannot keep them all.
    // They differ, since a snapshot holds equal values once.
    for (outputs, status) in
        [("", "STATUS_COMPLETED"), ("outputs: {all: {value: steps.each.results}}", "STATUS_FAILED")]
    {
        let id = client
            .start(&format!(
                "steps:
  - {{id: a, work: {{key: a}}, undo: {{work: {{key: undo, pad: 1500000}}}}}}
  - {{id: each, for_each: {{items: lists.range(40), max_parallel: 40, steps: [{{id: get, work: {{key: get, pad: '${{1500000 + item}}'}}}}]}}}}
{outputs}"
            ))
            .await;
        let run = ended(&client, &id).await;
        assert_eq!(run["status"], status, "{}", run["error"]);
    }
    let count = |key: &str| site.work.calls().iter().filter(|call| *call == key).count();
    assert_eq!([count("get"), count("undo")], [80, 1]);
    let rows = site.temporal.ask(&["workflow", "list", "--query", "WorkflowType = 'FlowstateRun'"]);
    let sizes = rows.as_array().unwrap().iter().filter_map(|row| row["historySizeBytes"].as_str()?.parse::<u64>().ok());
    assert!(sizes.max().unwrap() < 32 << 20);
}
