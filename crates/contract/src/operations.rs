//! Notifications, the status, and a tenant's limit.

use std::time::SystemTime;

use flowstate_api::Code;
use flowstate_backend::{Census, Outbox, Subscription, Topic, Unsent};
use serde_json::{Value, json};

use crate::work::LIMITED_TENANT;
use crate::{Client, eventually, file};

const ASKS: &str = "steps: [{id: ask, wait_for_signal: {name: go, prompt: Ship it?}}]";
const FAILS: &str = "steps: [{id: a, work: {key: luck, fail: InvalidInput}}]";

async fn subscribed(client: &Client) -> std::sync::Arc<dyn Outbox> {
    client.backend.ready().await.unwrap();
    let outbox = client.backend.outboxes().pop().unwrap();
    assert!(outbox.claim().await.unwrap());
    outbox.subscribe(Topic::ALL.map(|topic| ("phone".into(), topic, SystemTime::now().into())).into()).await.unwrap();
    outbox
}

async fn next(outbox: &dyn Outbox, topic: Topic) -> (Subscription, Unsent) {
    let subscription = eventually(topic.as_str(), async || {
        outbox.subscriptions().await.unwrap().into_iter().find(|it| it.topic == topic && it.has_more)
    });
    let subscription = subscription.await;
    let unsent = outbox.unsent(&subscription, 10, true).await.unwrap();
    (subscription, unsent)
}

pub async fn each_event_waits_in_the_outbox_until_it_has_been_sent(client: Client) {
    let outbox = subscribed(&client).await;
    let events = [
        (Topic::GateOpened, ASKS, "Ship it?"),
        (Topic::RunFailed, FAILS, "no luck"),
        (Topic::RunHeld, &format!("on_failure: hold\n{FAILS}"), "no luck"),
        (Topic::RunCompleted, "steps: [{id: a, value: 1}]", ""),
    ];
    for (topic, body, words) in events {
        let run = client.settled(&client.start(body).await).await;
        let (subscription, unsent) = next(&*outbox, topic).await;
        let [(_, told)] = &unsent.listed[..] else { panic!("{topic}: {unsent:?}") };
        assert!(told.text.contains(words) && run["runId"] == told.run_id && !told.id.is_empty(), "{topic}: {told:?}");

        outbox.update_subscription(Subscription { error: Some("busy".into()), ..subscription.clone() }).await.unwrap();
        let stuck = outbox.stuck_channels().await.unwrap();
        assert_eq!(Vec::from_iter(stuck.iter().map(|it| (&*it.name, it.waiting, &*it.error))), [("phone", 1, "busy")]);
        outbox.update_subscription(Subscription { sent: unsent.last, ..subscription }).await.unwrap();
        assert!(outbox.subscriptions().await.unwrap().iter().all(|it| !it.has_more));
    }
}

pub async fn a_question_that_was_answered_is_not_sent(client: Client) {
    let outbox = subscribed(&client).await;
    let id = client.start(ASKS).await;
    client.settled(&id).await;
    client.signal(&id, "go", json!({"approved": true})).await;
    client.ended(&id).await;
    let (subscription, unsent) = next(&*outbox, Topic::GateOpened).await;
    assert!(unsent.count() == 0 && unsent.last > subscription.sent, "{unsent:?}");
}

pub async fn the_status_and_the_listings_show_what_needs_attention(client: Client) {
    let mut ids = Vec::new();
    for body in [ASKS, FAILS, "steps: [{id: a, value: 1}]"] {
        ids.push(client.settled(&client.start(body).await).await["workflowId"].take());
    }
    let named = |runs: &Value| Vec::from_iter(runs.as_array().unwrap().iter().map(|run| run["workflowId"].clone()));
    let status = client.call("GetStatus", json!({})).await;
    assert_eq!([named(&status["waiting"]), named(&status["failed"])], [&ids[..1], &ids[1..2]]);
    for (state, index) in [("open", 0), ("asking", 0), ("troubled", 1), ("failed", 1), ("completed", 2)] {
        let page = client.call("List", json!({"state": state, "pageSize": 1})).await;
        assert_eq!(named(&page["runs"]), ids[index..=index], "{state}");
    }
    assert_eq!(named(&client.call("List", json!({"search": "NO LUCK", "pageSize": 1})).await["runs"]), ids[1..2]);
    let one_of_each = Census { open_runs: 1, open_gates: 1 };
    eventually("the census", async || (client.backend.census().await.unwrap() == one_of_each).then_some(())).await;
    assert_eq!(client.as_caller("owner", "blue").call("GetStatus", json!({})).await["failed"], json!([]));
}

pub async fn a_tenant_at_its_limit_of_open_runs_starts_no_more_in_any_way(client: Client) {
    let outbox = subscribed(&client).await;
    let small = client.as_caller("owner", LIMITED_TENANT);
    let failed = small.ended(&small.start(FAILS).await).await["workflowId"].take();
    let request = |id: &str| json!({"source": file("main", ASKS), "requestId": id});
    let first = small.call("Run", request("1")).await["workflowId"].take();
    small.call("Run", request("2")).await;
    small.refused("Run", request("3"), Code::ResourceExhausted, "2 open runs").await;
    small.refused("ResumeRun", json!({"workflowId": failed}), Code::ResourceExhausted, "2 open runs").await;
    assert_eq!(small.call("Run", request("1")).await["reused"], true);
    client.call("Run", request("3")).await;

    let source = file("nightly", "triggers: {schedule: {cron: '@yearly'}}\nsteps: [{id: a, work: {key: fired}}]");
    small.call("CreateSchedule", json!({"source": source})).await;
    small.call("TriggerSchedule", json!({"name": "nightly"})).await;
    assert!(next(&*outbox, Topic::ScheduleMissed).await.1.listed[0].1.text.contains("2 open runs"));
    assert_eq!(client.work.calls(), ["luck"]);

    small.call("Terminate", json!({"workflowId": first})).await;
    eventually("room", async || small.try_call("Run", request("3")).await.ok()).await;
}
