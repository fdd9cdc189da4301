//! Cron lines, and the times that they give.

use flowstate_api::pb;
use flowstate_cel::Timestamp;
use flowstate_schedule::Cadence;

/// The input is a cron line, and on a second line any time zone.
pub fn schedule(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let (line, zone) = text.split_once('\n').unwrap_or((text, ""));
    let trigger = pb::ScheduleTrigger { cron: vec![line.into()], time_zone: zone.into(), ..Default::default() };
    let Ok(cadence) = Cadence::checked(&trigger) else { return };
    let stored = Cadence::new(cadence.trigger()).expect("a schedule reads back from the store");

    let seconds = 1_700_000_000 + i128::from(crc32fast::hash(input) % 100_000_000);
    let start = Timestamp::from_unix_nanos(seconds * 1_000_000_000).expect("it is in range");
    let times = Vec::from_iter(cadence.times_after(start).take(4));
    assert!([&[start], &times[..]].concat().is_sorted_by(|earlier, later| earlier < later), "{times:?}");
    assert!(stored.times_after(start).take(4).eq(times), "storing a schedule changed its times");
}
