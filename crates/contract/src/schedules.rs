//! Schedules.

use flowstate_api::Code;
use serde_json::{Value, json};

use crate::{Client, eventually, file};

async fn describe(client: &Client, name: &str) -> Value {
    client.call("DescribeSchedule", json!({"name": name})).await["schedule"].take()
}

/// Waits until the runs of the workflow `name`, oldest first, have these statuses.
async fn statuses_reach(client: &Client, name: &str, expected: &str) {
    eventually(&format!("the runs of {name} to be {expected}"), async || {
        let runs = client.runs(&format!("name == '{name}'")).await;
        let statuses = runs.iter().map(|run| run["status"].as_str().unwrap().trim_start_matches("STATUS_"));
        (Vec::from_iter(statuses).join(" ") == expected).then_some(())
    })
    .await;
}

pub async fn a_schedule_fires_until_it_is_deleted(client: Client) {
    let source = file(
        "main",
        "inputs: {n: {type: int}, pin: {type: string, sensitive: true}}
triggers: {schedule: {every: 1s, overlap: allow_all}, manual: denied}
steps: [{id: a, value: 1}]
outputs: {seen: {value: '[trigger.kind, trigger.name, run.identity.subject, inputs.n]'}}",
    );
    let create = json!({"source": source, "name": "tick", "inputs": {"n": 3, "pin": "abc"}});
    let created = client.call("CreateSchedule", create.clone()).await["schedule"].take();
    assert_eq!((&created["workflowName"], created["nextRunTimes"].as_array().unwrap().len()), (&json!("main"), 10));
    assert_eq!(created["inputs"]["pin"]["literal"]["stringValue"], "[redacted: pin]");
    client.refused("CreateSchedule", create, Code::AlreadyExists, "\"tick\"").await;
    assert_eq!(client.call("ListSchedules", json!({})).await["schedules"][0]["name"], "tick");

    let second =
        eventually("two firings", async || describe(&client, "tick").await["recentRuns"].get(1).cloned()).await;
    let id = second["workflowId"].as_str().unwrap();
    assert_eq!(id, format!("flowstate-schedule-_tick-{}", second["scheduleTime"].as_str().unwrap()));
    client.call("DeleteSchedule", json!({"name": "tick"})).await;
    assert_eq!(client.ended(id).await["runOutputs"]["seen"], json!(["schedule", "tick", "local-user", 3]));
    client.refused("DescribeSchedule", json!({"name": "tick"}), Code::NotFound, "no such schedule").await;
}

pub async fn a_paused_schedule_fires_only_by_hand(client: Client) {
    let source = file("main", "triggers: {schedule: {every: 1s}}\nsteps: [{id: a, sleep: 1200ms}]");
    let created = client.call("CreateSchedule", json!({"source": source, "paused": true})).await;
    assert!(created["schedule"]["nextRunTimes"][0].is_string(), "a paused schedule previews its firings");
    client.call("TriggerSchedule", json!({"name": "main"})).await;
    statuses_reach(&client, "main", "COMPLETED").await;
    let paused = describe(&client, "main").await;
    assert_eq!(
        json!([paused["paused"], paused["numActions"], paused["numActionsSkippedOverlap"]]),
        json!([true, "1", "0"])
    );

    client.call("ResumeSchedule", json!({"name": "main", "note": "back on"})).await;
    let fired =
        eventually("a firing", async || Some(describe(&client, "main").await).filter(|now| now["numActions"] != "1"))
            .await;
    let finished_by_hand =
        client.runs("").await[0]["closeTime"].as_str().unwrap().parse::<flowstate_cel::Timestamp>().unwrap();
    let due = fired["recentRuns"][1]["scheduleTime"].as_str().unwrap().parse().unwrap();
    assert!(finished_by_hand < due, "firings missed while paused are not replayed");
    client.call("PauseSchedule", json!({"name": "main", "note": "enough"})).await;
    assert_eq!((&fired["note"], &describe(&client, "main").await["note"]), (&json!("back on"), &json!("enough")));
}

pub async fn each_overlap_policy_does_as_it_says(client: Client) {
    // Three firings at once; then each open run is let go, in as many rounds as it takes.
    let policies: [(&str, &[&str], &str); 6] = [
        ("skip", &["RUNNING", "COMPLETED"], "2"),
        ("buffer_one", &["RUNNING", "COMPLETED RUNNING", "COMPLETED COMPLETED"], "1"),
        ("buffer_all", &["RUNNING", "COMPLETED RUNNING", "COMPLETED COMPLETED RUNNING"], "0"),
        ("cancel_other", &["CANCELED CANCELED RUNNING"], "0"),
        ("terminate_other", &["TERMINATED TERMINATED RUNNING"], "0"),
        ("allow_all", &["RUNNING RUNNING RUNNING"], "0"),
    ];
    for (policy, rounds, skipped) in policies {
        let body = format!(
            "triggers: {{schedule: {{cron: '@yearly', overlap: {policy}}}}}\nsteps: [{{id: a, wait_for_signal: go}}]"
        );
        client.call("CreateSchedule", json!({"source": file(policy, &body)})).await;
        for fired in ["1", "2", "3"] {
            client.call("TriggerSchedule", json!({"name": policy})).await;
            if policy == "cancel_other" {
                eventually("the firing", async || {
                    (describe(&client, policy).await["numActions"] == fired).then_some(())
                })
                .await;
            }
        }
        eventually(policy, async || {
            (describe(&client, policy).await["numActionsSkippedOverlap"] == skipped).then_some(())
        })
        .await;
        for expected in rounds {
            statuses_reach(&client, policy, expected).await;
            for open in client.runs(&format!("name == '{policy}' && !finished")).await {
                client.signal(open["workflowId"].as_str().unwrap(), "go", json!({})).await;
            }
        }
    }

    let source =
        file("past", "triggers: {schedule: {cron: '@hourly'}}\nsteps: [{id: a, work: {key: '${run.workflow_id}'}}]");
    let range =
        json!({"startAt": "2024-05-01T00:00:00Z", "endAt": "2024-05-01T02:00:00Z", "overlap": "OVERLAP_BUFFER_ALL"});
    client.call("CreateSchedule", json!({"source": source, "paused": true, "backfill": [range]})).await;
    client
        .calls_reach(&[
            "flowstate-schedule-_past-2024-05-01T01:00:00Z",
            "flowstate-schedule-_past-2024-05-01T02:00:00Z",
        ])
        .await;
}

pub async fn a_failure_can_pause_a_schedule(client: Client) {
    let source =
        file("main", "triggers: {schedule: {every: 1s, pause_on_failure: true}}\nsteps: [{id: a, value: 1 / 0}]");
    client.call("CreateSchedule", json!({"source": source})).await;
    let paused =
        eventually("the pause", async || Some(describe(&client, "main").await).filter(|now| now["paused"] == true))
            .await;
    assert!(
        paused["note"].as_str().unwrap().contains(paused["recentRuns"][0]["workflowId"].as_str().unwrap()),
        "{paused}"
    );
}

pub async fn a_bad_schedule_is_refused(client: Client) {
    let source =
        |schedule: &str| file("main", &format!("triggers: {{schedule: {schedule}}}\nsteps: [{{id: a, value: 1}}]"));
    let range = |end: &str| json!([{"startAt": "2024-05-01T00:00:00Z", "endAt": format!("2024-{end}T00:00:00Z")}]);
    let cases = [
        (json!({"source": file("main", "steps: [{id: a, value: 1}]")}), "has no schedule"),
        (json!({"source": source("{cron: '@daily', time_zone: Nowhere/Land}")}), "is no time zone"),
        (json!({"source": source("{cron: '@every now and then'}")}), "cron"),
        (json!({"source": source("{every: 1h, end_at: '2020-01-01T00:00:00Z'}")}), "would never fire"),
        (json!({"source": source("{cron: '0 0 1 1 * 2020'}")}), "would never fire"),
        (json!({"source": source("{every: 1h}"), "backfill": range("04-01")}), "must start before it ends"),
        (json!({"source": source("{every: 1h}"), "backfill": range("07-01")}), "cover more than"),
        (json!({"source": source("{every: 1s}"), "backfill": range("05-03")}), "more than 100000 firings"),
    ];
    for (request, words) in cases {
        client.refused("CreateSchedule", request, Code::InvalidArgument, words).await;
    }
    assert_eq!(client.call("ListSchedules", json!({})).await["schedules"], json!([]));
}

pub async fn a_compiled_schedule_is_checked_as_text_is(client: Client) {
    for (line, words) in
        [("0 6 1 * MON", "both day fields"), ("0 0 7 * * *", "six fields"), ("0 0 30 2 *", "never fires")]
    {
        let source = file("main", &format!("triggers: {{schedule: {{cron: '{line}'}}}}\nsteps: [{{id: a, value: 1}}]"));
        let steps = json!([{"id": "a", "value": {"literal": {"int64Value": 1}}}]);
        let workflow = json!({"name": "main", "steps": steps, "triggers": {"schedule": {"cron": [line]}}});
        for request in [json!({"source": source}), json!({"workflow": workflow})] {
            client.refused("CreateSchedule", request, Code::InvalidArgument, words).await;
        }
    }
}

pub async fn a_schedule_fires_when_it_is_meant_to(client: Client) {
    // 2091-01-01 is a Monday.
    let cases = [
        ("cron: '0 8 * * 2#2'", "01-09T08:00 02-13T08:00 03-13T08:00 04-10T08:00"),
        ("cron: '0 8 * * FRI-MON'", "01-01T08:00 01-05T08:00 01-06T08:00 01-07T08:00"),
        ("cron: '0 8 L * *'", "01-31T08:00 02-28T08:00 03-31T08:00 04-30T08:00"),
        ("cron: '0 8 * * FRI#L'", "01-26T08:00 02-23T08:00 03-30T08:00 04-27T08:00"),
        ("cron: '0 8 1-7 * +MON'", "01-01T08:00 02-05T08:00 03-05T08:00 04-02T08:00"),
        ("cron: ['0 8 2 * *', '0 8 * * MON']", "01-01T08:00 01-02T08:00 01-08T08:00 01-15T08:00"),
        ("cron: 'CRON_TZ=Asia/Tokyo @daily'", "01-01T15:00 01-02T15:00 01-03T15:00 01-04T15:00"),
        ("every: 14d", "01-01T07:30 01-15T07:30 01-29T07:30 02-12T07:30"),
        (
            "cron: ['TZ=Asia/Tokyo 0 0 2 * *', 'TZ=America/New_York 30 2 11 3,4 *']",
            "01-01T15:00 02-01T15:00 03-01T15:00 03-11T07:00",
        ),
        ("cron: '@every 7h'", "01-01T07:30 01-01T14:30 01-01T21:30 01-02T04:30"),
    ];
    for (index, (cadence, expected)) in cases.into_iter().enumerate() {
        let body = format!(
            "triggers: {{schedule: {{{cadence}, start_at: '2091-01-01T07:30:00Z'}}}}\nsteps: [{{id: a, value: 1}}]"
        );
        let name = format!("s{index}");
        client.call("CreateSchedule", json!({"source": file(&name, &body)})).await;
        let expected = Vec::from_iter(expected.split(' ').map(|time| json!(format!("2091-{time}:00Z"))));
        assert_eq!(describe(&client, &name).await["nextRunTimes"].as_array().unwrap()[..4], expected, "{cadence}");
    }
}

/// The nominal times of the runs that a paused schedule starts for a backfill, once there are `count`.
async fn backfilled(client: &Client, name: &str, trigger: &str, range: [&str; 2], count: usize) -> Vec<String> {
    let source = file(name, &format!("triggers: {{schedule: {trigger}}}\nsteps: [{{id: a, value: 1}}]"));
    let backfill = json!([{"startAt": range[0], "endAt": range[1]}]);
    client.call("CreateSchedule", json!({"source": source, "paused": true, "backfill": backfill})).await;
    let runs = eventually("the backfill", async || {
        let runs = client.runs(&format!("finished && name == '{name}'")).await;
        (runs.len() >= count).then_some(runs)
    });
    let mut times = Vec::from_iter(runs.await.iter().map(|run| {
        let id = run["workflowId"].as_str().unwrap();
        id[id.len() - 15..id.len() - 4].to_owned()
    }));
    times.sort();
    times
}

pub async fn a_backfill_runs_each_past_time(client: Client) {
    let times =
        backfilled(&client, "daily", "{cron: '0 3 * * *'}", ["2024-03-01T00:00:00Z", "2024-03-04T00:00:00Z"], 3);
    assert_eq!(times.await, ["03-01T03:00", "03-02T03:00", "03-03T03:00"]);
    let source = file("later", "triggers: {schedule: {every: 1h}}\nsteps: [{id: a, value: 1}]");
    let future = json!([{"startAt": "2099-01-01T00:00:00Z", "endAt": "2099-01-02T00:00:00Z"}]);
    client
        .refused("CreateSchedule", json!({"source": source, "backfill": future}), Code::InvalidArgument, "future")
        .await;
}

pub async fn daylight_saving_neither_loses_nor_doubles_a_firing(client: Client) {
    let daily = |time| format!("{{cron: '{time} * * *', time_zone: America/New_York}}");
    let autumn =
        backfilled(&client, "autumn", &daily("30 1"), ["2024-11-02T00:00:00Z", "2024-11-05T00:00:00Z"], 3).await;
    assert_eq!(autumn, ["11-02T05:30", "11-03T05:30", "11-04T06:30"]);
    let spring =
        backfilled(&client, "spring", &daily("30 2"), ["2024-03-09T00:00:00Z", "2024-03-12T00:00:00Z"], 3).await;
    assert_eq!(spring, ["03-09T07:30", "03-10T07:00", "03-11T06:30"]);
}

pub async fn a_schedule_that_is_created_again_knows_of_the_open_run(client: Client) {
    let source = file(
        "one",
        "triggers: {schedule: {every: 1500ms, overlap: buffer_one}}\nsteps: [{id: a, wait_for_signal: go}]",
    );
    let name = json!({"name": "one"});
    let skipped = async || {
        let described = client.call("DescribeSchedule", name.clone()).await;
        described["schedule"]["numActionsSkippedOverlap"].as_str().unwrap().parse::<u32>().unwrap()
    };
    client.call("CreateSchedule", json!({"source": source})).await;
    eventually("a skipped firing", async || (skipped().await > 0).then_some(())).await;
    client.call("DeleteSchedule", name.clone()).await;
    client.refused("DescribeSchedule", name.clone(), Code::NotFound, "no such schedule").await;
    assert_eq!(client.call("ListSchedules", json!({})).await["schedules"], json!([]));
    client.call("CreateSchedule", json!({"source": source})).await;
    let before = skipped().await;
    eventually("another skipped firing", async || (skipped().await > before).then_some(())).await;
    assert_eq!(client.runs("!finished").await.len(), 1);
    client.call("PauseSchedule", name).await;
}
