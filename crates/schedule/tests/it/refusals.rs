//! What a new schedule may not say.

use serde_json::{Value, json};

use crate::{created, first_times};

/// Each spelling that a refusal offers.
fn spellings(refusal: &str) -> Vec<Value> {
    let written = refusal.split("`cron: ").skip(1).map(|rest| rest.split('`').next().unwrap());
    written
        .map(|text| serde_json::from_str(text).unwrap())
        .map(|cron: Value| if cron.is_array() { cron } else { json!([cron]) })
        .collect()
}

#[test]
fn an_ambiguous_line_is_refused_with_a_working_spelling_for_each_meaning() {
    // 2027-01-01 is a Friday. Each meaning is given by its first two times.
    let cases: [(&str, &[&str]); 11] = [
        ("0 0 7 * * *", &["2027-01-01T07:00 2027-01-02T07:00", "2027-01-07T00:00 2027-02-07T00:00"]),
        ("*/30 * * * * *", &["2027-01-01T00:00:30Z 2027-01-01T00:01", "2027-01-01T00:30 2027-01-01T01:00"]),
        ("0 30 9 * * MON", &["2027-01-04T09:30 2027-01-11T09:30"]),
        ("0 6 1 * MON", &["2027-01-01T06:00 2027-01-04T06:00", "2027-02-01T06:00 2027-03-01T06:00"]),
        ("0 6 */10 * SAT-MON", &["2027-01-01T06:00 2027-01-02T06:00", "2027-01-11T06:00 2027-01-31T06:00"]),
        ("0 7 ? * 2-6 *", &["2027-01-01T07:00 2027-01-04T07:00", "2027-01-01T07:00 2027-01-02T07:00"]),
        ("0 0 7 ? * 6L", &["2027-01-29T07:00 2027-02-26T07:00", "2027-01-30T07:00 2027-02-27T07:00"]),
        ("0 7 ? * 2#1 2027", &["2027-01-04T07:00 2027-02-01T07:00", "2027-01-05T07:00 2027-02-02T07:00"]),
        ("0 7 ? * 4/2", &["2027-01-01T07:00 2027-01-06T07:00", "2027-01-02T07:00 2027-01-07T07:00"]),
        ("0 7 ? * 0", &["2027-01-03T07:00 2027-01-10T07:00"]),
        ("TZ=Asia/Tokyo 0 10 2 * SUN", &["2027-01-02T01:00 2027-01-03T01:00", "2027-05-02T01:00 2028-01-02T01:00"]),
    ];
    for (line, expected) in cases {
        let refusal = created(&json!({"cron": [line]})).unwrap_err();
        let times = |cron: &Value| first_times(&created(&json!({"cron": cron})).unwrap(), "2027-01-01T00:00", 2);
        assert_eq!(Vec::from_iter(spellings(&refusal).iter().map(times)), expected, "{refusal}");
    }
}

#[test]
fn a_refusal_says_which_spelling_means_what() {
    let refusal = created(&json!({"cron": ["0 7 ? * 2-6"]})).unwrap_err();
    let advice =
        r#"for 1 as Sunday, write `cron: "0 7 ? * MON-FRI"`; for 1 as Monday, write `cron: "0 7 ? * TUE-SAT"`"#;
    assert!(refusal.ends_with(advice), "{refusal}");
}

#[test]
fn a_fault_is_named() {
    let cron = |line: &str| json!({"cron": [line]});
    let cases = [
        (json!({}), "never fires"),
        (cron(""), "0 fields"),
        (cron("* * * * * * * *"), "8 fields"),
        (cron("@every"), "no shorthand"),
        (cron("@reboot"), "no shorthand"),
        (cron("@every 10ms"), "at least 1s"),
        (cron("@every soon"), "write a duration"),
        (cron("61 * * * *"), "minute `61`"),
        (cron("*/0 * * * *"), "minute `*/0`"),
        (cron("0 ? * * *"), "hour `?`"),
        (cron("* 99999999999999999999 * * *"), "hour `99999999999999999999`"),
        (cron("* 99-2 * * *"), "hour `99-2`"),
        (cron("* * 0 * *"), "day_of_month `0`"),
        (cron("* * * MON *"), "JAN to DEC"),
        (cron("* * * * Monday"), "SUN to SAT"),
        (cron("* * * * 2#6"), "day_of_week `2#6`"),
        (cron("* * ? * 9"), "day_of_week `9`"),
        (cron("0 7 ? * 2nd"), "day_of_week `2nd`"),
        (cron("0 0 7 ? * 1,99999999999999999999"), "day_of_week `1,9"),
        (cron("* * * * é"), "day_of_week `é`"),
        (cron(&"1,".repeat(200)), "longer than 256"),
        (cron("TZ=Mars/Olympus @daily"), "is no time zone"),
        (json!({"cron": vec!["@daily"; 33]}), "at most 32"),
        (json!({"cron": ["@daily"], "timeZone": "Mars/Olympus"}), "is no time zone"),
        (json!({"every": "60s", "timeZone": "UTC"}), "no effect"),
        (json!({"calendars": [{"comment": "nothing"}]}), "names no time"),
        (json!({"calendars": [{"hour": [{"start": 9, "end": 3}]}]}), "before its start"),
        (json!({"calendars": [{"hour": [{"start": 0, "end": 9, "step": 24}]}]}), "`step` of 24"),
    ];
    for (trigger, words) in cases {
        let fault = created(&trigger).unwrap_err();
        assert!(fault.contains(words), "{trigger}: {fault}");
    }
}

#[test]
fn a_schedule_that_can_never_fire_is_refused() {
    let monday = "2027-02-01T00:00:00Z";
    let tuesday = "2027-02-02T00:00:00Z";
    let triggers = [
        json!({"cron": ["0 0 30 2 *"]}),
        json!({"cron": ["@daily", "0 0 31 APR,JUN *"]}),
        json!({"cron": ["0 0 29 2 * 2027"]}),
        json!({"cron": ["0 0 1-7 * +TUE#2"]}),
        json!({"cron": ["0 0 1 1 * 1969"]}),
        json!({"calendars": [{"dayOfMonth": [{"start": 31}], "month": [{"start": 11}]}]}),
        json!({"cron": ["0 9 * * FRI"], "startAt": monday, "endAt": tuesday}),
        json!({"cron": ["0 9 * * * 2026"], "startAt": monday}),
        json!({"calendars": [{"year": [{"start": 2030}]}], "endAt": monday}),
        json!({"every": "60s", "startAt": monday, "endAt": monday}),
    ];
    for trigger in triggers {
        let fault = created(&trigger).unwrap_err();
        assert!(fault.contains("never fires"), "{trigger}: {fault}");
    }
}

#[test]
fn resolved_lines_in_a_new_trigger_are_ignored() {
    let cadence = created(&json!({"cron": ["@daily"], "resolvedCron": ["@hourly"]})).unwrap();
    assert_eq!(first_times(&cadence, "2027-01-01T00:00", 1), "2027-01-02T00:00");
}

#[test]
fn a_step_that_is_longer_than_its_field_is_refused() {
    for line in ["*/90 * * * *", "0 */36 * * *", "0 0 */45 * *"] {
        assert!(created(&json!({"cron": [line]})).unwrap_err().contains("`every: 90m`"), "{line}");
    }
    assert!(created(&json!({"cron": ["*/60 */24 * * *"]})).is_ok());
}
