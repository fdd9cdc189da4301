//! A cadence as plain calendars and intervals.

use std::time::Duration;

use flowstate_api::pb;
use flowstate_schedule::{Cadence, ScheduleError};
use serde_json::json;

use crate::{created, first_times};

#[test]
fn plain_calendars_fire_when_the_cron_line_does() {
    let lines = [
        "0 8 * * 2#2",
        "0 8 * * MON#1,FRI#5,SUN",
        "*/20 8 * * FRI-MON",
        "0 0 L * *",
        "0 0 LW,1W,15W * *",
        "0 0 * FEB,MAR FRI#L",
        "0 0 13 * +FRI 2027-2040",
        "@monthly",
    ];
    for line in lines {
        let cadence = created(&json!({"cron": [line], "timeZone": "Asia/Tokyo"})).unwrap();
        let plain = cadence.plain(2000..=2100, &(0..0)).unwrap();
        let trigger =
            pb::ScheduleTrigger { calendars: plain.calendars, time_zone: plain.time_zone, ..Default::default() };
        let [ours, exported] =
            [cadence, Cadence::new(&trigger).unwrap()].map(|it| first_times(&it, "2027-01-01T00:00", 100));
        assert_eq!(ours, exported, "{line}");
    }
}

#[test]
fn an_interval_has_the_offset_of_its_start() {
    let cadence = created(&json!({"every": "86400s", "startAt": "2027-03-06T09:00:00Z"})).unwrap();
    let plain = cadence.plain(2000..=2100, &(0..0)).unwrap();
    assert_eq!(
        (plain.intervals[0].every, plain.intervals[0].offset),
        (Duration::from_hours(24), Duration::from_hours(9))
    );
}

#[test]
fn what_has_no_plain_form_is_refused() {
    let refusal = |trigger| created(&trigger).unwrap().plain(2000..=2100, &(0..0)).unwrap_err();
    assert_eq!(refusal(json!({"cron": ["@daily", "TZ=Asia/Tokyo @daily"]})), ScheduleError::SeveralZones);
    assert_eq!(refusal(json!({"every": "1.5s"})), ScheduleError::FractionalInterval);
}
