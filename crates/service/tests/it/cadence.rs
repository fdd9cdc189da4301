//! When schedules fire.

use std::time::Duration;

use flowstate_api::json::from_json;
use flowstate_cel::Timestamp;
use flowstate_service::Cadence;
use serde_json::{Value, json};

fn cadence(trigger: &Value) -> Result<Cadence, String> {
    Cadence::new(&from_json(trigger).unwrap())
}

/// The first `count` times after `start`, without their seconds' zeros.
fn times(trigger: &Value, start: &str, count: usize) -> String {
    let cadence = cadence(trigger).unwrap();
    let times = cadence.times_after(format!("{start}:00Z").parse().unwrap()).take(count);
    Vec::from_iter(times.map(|time| time.to_string().replace(":00Z", ""))).join(" ")
}

#[test]
fn each_form_gives_its_times() {
    // 2027-01-01 is a Friday.
    let cases = [
        (json!({"cron": ["15 4 * * mon-TUE # early"]}), "2027-01-04T04:15 2027-01-05T04:15 2027-01-11T04:15"),
        (json!({"cron": ["0 0 13 * FRI"]}), "2027-08-13T00:00 2028-10-13T00:00 2029-04-13T00:00"),
        (json!({"cron": ["0 0 ? * 7"]}), "2027-01-03T00:00 2027-01-10T00:00 2027-01-17T00:00"),
        (json!({"cron": ["0 12 1 6 * 2030"]}), "2030-06-01T12:00"),
        (json!({"cron": ["5/30 * * * * * *"]}), "2027-01-01T00:00:05Z 2027-01-01T00:00:35Z 2027-01-01T00:01:05Z"),
        (json!({"cron": ["@Midnight"]}), "2027-01-02T00:00 2027-01-03T00:00 2027-01-04T00:00"),
        (json!({"cron": ["@every 1h/5m"]}), "2027-01-01T00:05 2027-01-01T01:05 2027-01-01T02:05"),
        (json!({"cron": ["CRON_TZ=Asia/Tokyo @daily"]}), "2027-01-01T15:00 2027-01-02T15:00 2027-01-03T15:00"),
        (json!({"cron": ["0 0 30 2 *"]}), ""),
        (json!({"every": "28800s", "cron": ["0 8,9 * * *"]}), "2027-01-01T08:00 2027-01-01T09:00 2027-01-01T16:00"),
        (
            json!({"calendars": [{"hour": [{"start": 9, "end": 17, "step": 8}], "dayOfWeek": [{"start": 0}]}]}),
            "2027-01-03T09:00 2027-01-03T17:00 2027-01-10T09:00",
        ),
        (
            json!({"every": "3600s", "startAt": "2027-02-01T00:00:00Z", "endAt": "2027-02-01T01:00:00Z"}),
            "2027-02-01T00:00 2027-02-01T01:00",
        ),
    ];
    for (trigger, expected) in cases {
        assert_eq!(times(&trigger, "2027-01-01T00:00", 3), expected, "{trigger}");
    }
}

#[test]
fn daylight_saving_neither_loses_nor_doubles_a_daily_time() {
    let oslo = |cron: &str| json!({"cron": [cron], "timeZone": "Europe/Oslo"});
    // Clocks go from 02:00 to 03:00 on 28 March 2027, and from 03:00 back to 02:00 on 31 October, at 01:00 UTC.
    assert_eq!(times(&oslo("30 2 * * *"), "2027-03-27T00:00", 3), "2027-03-27T01:30 2027-03-28T01:00 2027-03-29T00:30");
    assert_eq!(times(&oslo("30 2 * * *"), "2027-10-30T12:00", 2), "2027-10-31T00:30 2027-11-01T01:30");
    assert_eq!(times(&oslo("30 * * * *"), "2027-10-31T00:00", 3), "2027-10-31T00:30 2027-10-31T01:30 2027-10-31T02:30");
}

#[test]
fn jitter_is_repeatable_and_never_reaches_the_next_time() {
    let cadence = cadence(&json!({"every": "60s", "jitter": "3600s"})).unwrap();
    let delays: Vec<_> =
        cadence.times_after(Timestamp::UNIX_EPOCH).take(200).map(|at| cadence.due("sweep", at).since(at)).collect();
    assert!(delays.iter().all(|&delay| delay < Duration::from_mins(1)));
    assert!(delays.iter().any(|delay| delay.as_secs() < 10) && delays.iter().any(|delay| delay.as_secs() > 50));
    assert_eq!(cadence.due("sweep", Timestamp::UNIX_EPOCH), cadence.clone().due("sweep", Timestamp::UNIX_EPOCH));
}

#[test]
fn a_bad_cadence_is_named() {
    let cases = [
        (json!({}), "needs one of"),
        (json!({"cron": ["61 * * * *"]}), "cron \"61 * * * *\""),
        (json!({"cron": ["*/0 * * * *"]}), "cron \"*/0 * * * *\""),
        (json!({"cron": ["@every 10ms"]}), "at least 1s"),
        (json!({"cron": ["@daily"], "timeZone": "Mars/Olympus"}), "is no time zone"),
        (json!({"calendars": [{"comment": "nothing"}]}), "at least one field"),
        (json!({"calendars": [{"hour": [{"start": 9, "end": 3}]}]}), "hour needs rising ranges"),
        (
            json!({"every": "60s", "startAt": "2027-02-01T00:00:00Z", "endAt": "2027-02-01T00:00:00Z"}),
            "before `end_at`",
        ),
    ];
    for (trigger, words) in cases {
        let fault = cadence(&trigger).unwrap_err();
        assert!(fault.contains(words), "{trigger}: {fault}");
    }
}
