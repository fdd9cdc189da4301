//! A workflow's `concurrency`, `on_failure`, `labels` and `debug`.

use flowstate_api::Code;
use serde_json::{Value, json};

use crate::{Client, eventually, file};

/// A run records its `tag`, and waits. It fails if the answer says so.
fn keyed(on_conflict: &str, key: &str, tag: &str) -> Value {
    let body = format!(
        "inputs: {{key: {{type: string}}, tag: {{type: string}}}}
concurrency: {{key: '${{inputs.key}}', on_conflict: {on_conflict}}}
steps:
  - {{id: a, work: {{key: '${{inputs.tag}}'}}}}
  - {{id: gate, wait_for_signal: go}}
  - {{id: b, if: '${{has(steps.gate.payload.bad)}}', work: {{key: bad, fail: InvalidInput}}}}"
    );
    json!({"source": file("main", &body), "inputs": {"key": key, "tag": tag}})
}

pub async fn start(client: &Client, on_conflict: &str, key: &str, tag: &str) -> String {
    client.call("Run", keyed(on_conflict, key, tag)).await["workflowId"].as_str().unwrap().into()
}

pub fn named(id: &str) -> Value {
    json!({"workflowId": id})
}

pub async fn a_queue_moves_on_however_a_run_ends(client: Client) {
    let mut ids = Vec::new();
    for tag in ["1", "2", "3", "4", "5", "6"] {
        ids.push(start(&client, "queue", "shop", tag).await);
    }
    client.settled(&ids[0]).await;
    client.settled(&start(&client, "queue", "blog", "other").await).await;
    client.calls_reach(&["1", "other"]).await;
    eventually("the notice", async || client.get(&ids[1]).await["notice"].as_str()?.contains(&ids[0]).then_some(()))
        .await;

    client.call("Cancel", named(&ids[2])).await;
    client.call("Terminate", named(&ids[0])).await;
    client.calls_reach(&["1", "other", "2"]).await;
    assert_eq!(client.ended(&ids[2]).await["status"], "STATUS_CANCELED");
    client.call("Cancel", named(&ids[1])).await;
    client.calls_reach(&["1", "other", "2", "4"]).await;
    client.signal(&ids[3], "go", json!({"bad": true})).await;
    client.calls_reach(&["1", "other", "2", "4", "bad", "5"]).await;

    // A resumed run joins the end of the queue.
    client.call("ResumeRun", named(&ids[3])).await;
    client.signal(&ids[4], "go", json!({})).await;
    client.calls_reach(&["1", "other", "2", "4", "bad", "5", "6"]).await;
    client.signal(&ids[5], "go", json!({})).await;
    client.calls_reach(&["1", "other", "2", "4", "bad", "5", "6", "bad"]).await;
}

pub async fn of_starts_that_race_for_a_key_one_wins_and_the_key_is_free_once_it_ends(client: Client) {
    for round in ["1", "2"] {
        let answers = client.race(6, "Run", keyed("reject", "shop", round)).await;
        assert!(
            answers.iter().all(|answer| answer.as_ref().err().is_none_or(|it| it.code == Code::AlreadyExists)),
            "{answers:?}"
        );
        let [started] = &Vec::from_iter(answers.iter().flatten())[..] else { panic!("{answers:?}") };
        let id = started["workflowId"].as_str().unwrap();
        client.signal(id, "go", json!({})).await;
        client.ended(id).await;
    }
    assert_eq!(client.work.calls(), ["1", "2"]);
}

pub async fn a_firing_takes_its_turn_at_a_key_like_any_run(client: Client) {
    let source = |on_conflict: &str| {
        let settings = format!(
            "concurrency: {{key: one, on_conflict: {on_conflict}}}\ntriggers: {{schedule: {{cron: '@yearly'}}}}"
        );
        file(
            on_conflict,
            &format!(
                "{settings}\nsteps: [{{id: a, work: {{key: '${{trigger.kind}}'}}}}, {{id: gate, wait_for_signal: go}}]"
            ),
        )
    };
    let mut by_hand = Value::Null;
    for name in ["reject", "queue"] {
        by_hand = client.call("Run", json!({"source": source(name), "wait": "50s"})).await["workflowId"].take();
        client.call("CreateSchedule", json!({"source": source(name)})).await;
        client.call("TriggerSchedule", json!({"name": name})).await;
        eventually("the firing to be skipped or queued", async || {
            let schedule = client.call("DescribeSchedule", json!({"name": name})).await["schedule"].take();
            let Some(id) = schedule["lastRun"]["workflowId"].as_str() else {
                return (schedule["numActionsSkippedOverlap"] == "1").then_some(());
            };
            client.get(id).await["notice"].as_str()?.contains("concurrency key").then_some(())
        })
        .await;
    }
    assert_eq!(client.work.calls(), ["manual", "manual"]);
    client.signal(by_hand.as_str().unwrap(), "go", json!({})).await;
    client.calls_reach(&["manual", "manual", "schedule"]).await;
}

pub const HOLDS: &str = "on_failure: hold
concurrency: {key: one, on_conflict: queue}
steps:
  - {id: a, work: {key: a}, undo: {work: {key: undo}}}
  - {id: b, work: {key: b, fail: InvalidInput}}";

pub async fn held(client: &Client, id: &str) -> Value {
    eventually("the hold", async || Some(client.get(id).await).filter(|run| run["held"].is_object())).await
}

pub async fn a_held_run_undoes_nothing_and_keeps_its_key_until_it_is_cancelled(client: Client) {
    let id = client.start(HOLDS).await;
    let run = held(&client, &id).await;
    assert_eq!((&run["status"], &run["held"]["kind"]), (&json!("STATUS_RUNNING"), &json!("InvalidInput")));
    client.start(HOLDS).await;

    assert_eq!(client.runs("held").await.len(), 1);
    client.call("ResumeRun", named(&id)).await;
    client.calls_reach(&["a", "b", "b"]).await;
    held(&client, &id).await;
    client.call("Cancel", named(&id)).await;
    client.calls_reach(&["a", "b", "b", "undo", "a", "b"]).await;
}

pub async fn a_held_run_pauses_its_schedule_and_needs_attention(client: Client) {
    let source = file("main", &format!("triggers: {{schedule: {{cron: '@yearly', pause_on_failure: true}}}}\n{HOLDS}"));
    client.call("CreateSchedule", json!({"source": source})).await;
    let run = client.call("TriggerSchedule", json!({"name": "main", "wait": "50s"})).await["run"].take();
    assert!(run["notice"].as_str().unwrap().contains("is held"), "{run}");
    eventually("the pause", async || {
        (client.call("DescribeSchedule", json!({"name": "main"})).await["schedule"]["paused"] == true).then_some(())
    })
    .await;
    let listed = client.call("GetStatus", json!({})).await["failed"][0].take();
    assert_eq!((&listed["workflowId"], &listed["held"]), (&run["workflowId"], &json!(true)));
}

pub async fn latest_keeps_only_the_newest_that_waits(client: Client) {
    let first = start(&client, "latest", "shop", "1").await;
    let second = start(&client, "latest", "shop", "2").await;
    start(&client, "latest", "shop", "3").await;
    assert_eq!(client.ended(&second).await["status"], "STATUS_TERMINATED");
    client.signal(&first, "go", json!({})).await;
    client.calls_reach(&["1", "3"]).await;
}

pub async fn a_second_run_is_rejected_joins_or_takes_over(client: Client) {
    let id = start(&client, "reject", "shop", "1").await;
    client.settled(&id).await;
    client.refused("Run", keyed("reject", "shop", "2"), Code::AlreadyExists, &id).await;
    client.refused("Run", keyed("reject", "", "2"), Code::InvalidArgument, "concurrency key").await;
    let joined = client.call("Run", keyed("join", "shop", "3")).await;
    assert_eq!((&joined["workflowId"], &joined["joined"]), (&json!(id), &json!(true)));
    start(&client, "terminate_other", "shop", "4").await;
    client.calls_reach(&["1", "4"]).await;
    start(&client.as_caller("someone", "other-tenant"), "reject", "shop", "5").await;
    client.calls_reach(&["1", "4", "5"]).await;
}

pub async fn runs_are_listed_by_a_label_that_comes_from_their_inputs_unless_that_is_sensitive(client: Client) {
    let source = |sensitive: bool| {
        let inputs = format!("inputs: {{who: {{type: string, sensitive: {sensitive}}}}}");
        file(
            "main",
            &format!("{inputs}\nlabels: {{customer: 'c-${{inputs.who}}', kind: bill}}\nsteps: [{{id: a, value: 1}}]"),
        )
    };
    for who in ["north", "south"] {
        client.call("Run", json!({"source": source(false), "inputs": {"who": who}})).await;
    }
    let found = client.runs("labels.customer == 'c-south'").await;
    assert_eq!(
        Vec::from_iter(found.iter().map(|run| &run["labels"])),
        [&json!({"customer": "c-south", "kind": "bill"})]
    );
    client
        .refused("Run", json!({"source": source(true), "inputs": {"who": "x"}}), Code::InvalidArgument, "sensitive")
        .await;
}

pub async fn allow_guards_starting_and_debugging(client: Client) {
    let body = "debug: {allow: \"${sender.identity.subject == 'oncall'}\"}
triggers: [{manual: {allow: \"${sender.identity.claims.?role.orValue('') == 'lead' || sender.identity.subject == 'bot'}\"}}]
steps: [{id: a, work: {key: a, fail: InvalidInput}}]";
    client.refused("Run", json!({"source": file("main", body)}), Code::PermissionDenied, "allow").await;
    let id = client.as_caller("bot", "").start(body).await;
    client.ended(&id).await;
    for (method, request) in
        [("ExportTest", named(&id)), ("DebugRun", json!({"workflowId": id, "commands": ["continue"]}))]
    {
        client.refused(method, request.clone(), Code::PermissionDenied, "debug").await;
        client.as_caller("oncall", "").call(method, request).await;
    }
}
