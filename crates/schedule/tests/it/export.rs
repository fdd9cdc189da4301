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
fn lines_of_several_zones_become_calendars_in_utc() {
    for lines in [
        ["TZ=America/New_York 30 1,2 * * *", "TZ=Asia/Kolkata 0 5 * * MON-FRI"],
        ["TZ=Australia/Lord_Howe 15,45 * * * SUN", "TZ=Europe/Berlin 0 0 L * *"],
    ] {
        let cadence = created(&json!({"cron": lines})).unwrap();
        let plain = cadence.plain(2027..=2028, &(0..0)).unwrap();
        let trigger =
            pb::ScheduleTrigger { calendars: plain.calendars, time_zone: plain.time_zone, ..Default::default() };
        let [ours, exported] = [cadence, Cadence::new(&trigger).unwrap()].map(|it| {
            let times = it.times_after("2027-01-01T00:00:00Z".parse().unwrap());
            Vec::from_iter(times.take_while(|time| *time < "2028-06-01T00:00:00Z".parse().unwrap()))
        });
        assert_eq!(ours, exported, "{lines:?}");
    }
}

#[test]
fn a_fractional_interval_fires_at_the_next_whole_seconds() {
    let plain = |every| created(&json!({"every": every})).unwrap().plain(2000..=2100, &(0..0));
    let intervals = plain("1.5s").unwrap().intervals;
    assert_eq!(Vec::from_iter(intervals.iter().map(|it| (it.every.as_secs(), it.offset.as_secs()))), [(3, 0), (3, 2)]);
    assert_eq!(plain("1.0000001s").unwrap_err(), ScheduleError::FractionalInterval);
}

#[test]
fn the_longest_gap_is_known_for_lines_that_fire_every_day() {
    for (line, minutes) in
        [("*/15 * * * *", Some(15)), ("0 9,10 * * *", Some(24 * 60)), ("@every 7m", Some(7)), ("0 * * * MON", None)]
    {
        assert_eq!(
            created(&json!({"cron": [line]})).unwrap().longest_gap(),
            minutes.map(Duration::from_mins),
            "{line}"
        );
    }
}
