//! When schedules fire.

use std::time::Duration;

use flowstate_cel::Timestamp;
use serde_json::{Value, json};

use crate::{created, first_times};

fn times(trigger: &Value, start: &str, count: usize) -> String {
    first_times(&created(trigger).unwrap(), start, count)
}

#[test]
fn each_form_gives_its_times() {
    // 2027-01-01 is a Friday.
    let cases = [
        (json!({"cron": ["15 4 * * mon-TUE # early"]}), "2027-01-04T04:15 2027-01-05T04:15 2027-01-11T04:15"),
        (json!({"cron": ["0 0 13 * +FRI"]}), "2027-08-13T00:00 2028-10-13T00:00 2029-04-13T00:00"),
        (json!({"cron": ["0 0 * * 7"]}), "2027-01-03T00:00 2027-01-10T00:00 2027-01-17T00:00"),
        (json!({"cron": ["0 12 1 6 * 2030"]}), "2030-06-01T12:00"),
        (json!({"cron": ["5/30 * * * * * *"]}), "2027-01-01T00:00:05Z 2027-01-01T00:00:35Z 2027-01-01T00:01:05Z"),
        (json!({"cron": ["@Midnight"]}), "2027-01-02T00:00 2027-01-03T00:00 2027-01-04T00:00"),
        (json!({"cron": ["@every 1h/5m"]}), "2027-01-01T00:05 2027-01-01T01:05 2027-01-01T02:05"),
        (json!({"cron": ["CRON_TZ=Asia/Tokyo @daily"]}), "2027-01-01T15:00 2027-01-02T15:00 2027-01-03T15:00"),
        (json!({"cron": ["0 8 * * 2#2"]}), "2027-01-12T08:00 2027-02-09T08:00 2027-03-09T08:00"),
        (json!({"cron": ["0 8 ? * TUE#2 #monthly"]}), "2027-01-12T08:00 2027-02-09T08:00 2027-03-09T08:00"),
        (json!({"cron": ["0 8 * * FRI#L"]}), "2027-01-29T08:00 2027-02-26T08:00 2027-03-26T08:00"),
        (json!({"cron": ["0 0 * * FRI-MON"]}), "2027-01-02T00:00 2027-01-03T00:00 2027-01-04T00:00"),
        (json!({"cron": ["0 0 * * 6-0"]}), "2027-01-02T00:00 2027-01-03T00:00 2027-01-09T00:00"),
        (json!({"cron": ["0 0 * * SAT-TUE/2"]}), "2027-01-02T00:00 2027-01-04T00:00 2027-01-09T00:00"),
        (json!({"cron": ["0 23-1 * * *"]}), "2027-01-01T01:00 2027-01-01T23:00 2027-01-02T00:00"),
        (json!({"cron": ["0 0 1 NOV-FEB *"]}), "2027-02-01T00:00 2027-11-01T00:00 2027-12-01T00:00"),
        (json!({"cron": ["0 0 29 2 *"]}), "2028-02-29T00:00 2032-02-29T00:00 2036-02-29T00:00"),
        (
            json!({"every": "1209600s", "startAt": "2027-03-06T09:00:00Z"}),
            "2027-03-06T09:00 2027-03-20T09:00 2027-04-03T09:00",
        ),
        (
            json!({"cron": ["@every 7h"], "startAt": "2026-12-31T19:59:59.5Z"}),
            "2027-01-01T03:00 2027-01-01T10:00 2027-01-01T17:00",
        ),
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
    let cadence = created(&json!({"every": "60s", "jitter": "3600s"})).unwrap();
    let delays: Vec<_> =
        cadence.times_after(Timestamp::UNIX_EPOCH).take(200).map(|at| cadence.due("sweep", at).since(at)).collect();
    assert!(delays.iter().all(|&delay| delay < Duration::from_mins(1)));
    assert!(delays.iter().any(|delay| delay.as_secs() < 10) && delays.iter().any(|delay| delay.as_secs() > 50));
    assert_eq!(cadence.due("sweep", Timestamp::UNIX_EPOCH), cadence.clone().due("sweep", Timestamp::UNIX_EPOCH));
}
