//! Triggers that were stored with no `resolved_cron` keep their times, though most would now be refused.

use flowstate_api::json::from_json;
use flowstate_schedule::Cadence;
use serde_json::json;

use crate::first_times;

#[test]
fn a_stored_schedule_keeps_its_times() {
    // 2027-01-01 is a Friday.
    let cases = [
        (json!({"cron": ["0 0 13 * FRI"]}), "2027-08-13T00:00 2028-10-13T00:00"),
        (json!({"cron": ["0 0 ? * 7"]}), "2027-01-03T00:00 2027-01-10T00:00"),
        (json!({"cron": ["0 7 ? * 2-6 *"]}), "2027-01-01T07:00 2027-01-02T07:00"),
        (json!({"cron": ["0 0 7 * * *"]}), "2027-01-07T00:00 2027-02-07T00:00"),
        (json!({"cron": ["0 8 * * 2#2"]}), "2027-01-05T08:00 2027-01-12T08:00"),
        (json!({"cron": ["0 ? * * *"]}), "2027-01-01T01:00 2027-01-01T02:00"),
        (json!({"cron": ["@Midnight"]}), "2027-01-02T00:00 2027-01-03T00:00"),
        (json!({"cron": ["0 0 30 2 *"]}), ""),
        (json!({"every": "86400s", "startAt": "2027-03-06T09:00:00Z"}), "2027-03-07T00:00 2027-03-08T00:00"),
        (json!({"cron": ["@every 24h"], "startAt": "2027-03-06T09:00:00Z"}), "2027-03-07T00:00 2027-03-08T00:00"),
    ];
    for (trigger, expected) in cases {
        let cadence = Cadence::new(&from_json(&trigger).unwrap()).unwrap();
        assert_eq!(first_times(&cadence, "2027-01-01T00:00", 2), expected, "{trigger}");
    }
}
