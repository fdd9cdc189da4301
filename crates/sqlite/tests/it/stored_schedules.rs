//! Schedules that the first release created. It would print the same times for each.

use flowstate_api::Code;
use flowstate_sqlite::ExecutorMode;
use serde_json::json;

use crate::machine::Machine;

#[tokio::test]
async fn they_keep_their_times_and_their_manual_rules_apply() {
    let machine = Machine::new();
    std::fs::write(machine.path(), include_bytes!("../fixtures/format-1-schedules.db")).unwrap();
    let client = machine.person("usual", ExecutorMode::None);
    // Each has `start_at: 2091-01-01T07:30:00Z`.
    let cases = [
        ("both-days", "0 6 13 * FRI", "2091-04-13T06 2091-07-13T06 2092-06-13T06"),
        ("six-fields", "0 0 7 * * *", "2091-01-07T00 2091-02-07T00 2091-03-07T00"),
        ("numbered", "0 7 ? * 5-6 *", "2091-01-05T07 2091-01-06T07 2091-01-12T07"),
        ("hash", "0 8 * * 2#2", "2091-01-02T08 2091-01-09T08 2091-01-16T08"),
        ("every", "1209600s", "2091-01-04T00 2091-01-18T00 2091-02-01T00"),
        ("never", "0 0 30 2 *", ""),
    ];
    for (name, written, expected) in cases {
        for change in ["PauseSchedule", "ResumeSchedule"] {
            client.call(change, json!({"name": name})).await;
        }
        let schedule = client.call("DescribeSchedule", json!({"name": name})).await["schedule"].take();
        assert_eq!(schedule["trigger"]["cron"].get(0).unwrap_or(&schedule["trigger"]["every"]), written);
        let times = schedule["nextRunTimes"].as_array().unwrap().iter().take(3);
        let times = Vec::from_iter(times.map(|time| time.as_str().unwrap().replace(":00:00Z", "")));
        assert_eq!(times.join(" "), expected, "{name}");
    }
    client.refused("TriggerSchedule", json!({"name": "every"}), Code::PermissionDenied, "manual: denied").await;
    client.call("TriggerSchedule", json!({"name": "never"})).await;
}
