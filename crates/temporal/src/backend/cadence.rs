//! A schedule's trigger in Temporal's words.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use flowstate_api::pb::schedule_trigger::{Calendar, Overlap, calendar};
use flowstate_api::time::{from_duration, from_timestamp};
use flowstate_api::{Code, Status};
use flowstate_backend::Cadence;
use flowstate_cel::Timestamp;

use crate::protos::enums::ScheduleOverlapPolicy;
use crate::protos::schedule::{
    BackfillRequest, IntervalSpec, Range, SchedulePolicies, ScheduleSpec, StructuredCalendarSpec,
};
use crate::time;

/// A backfill's range starts this much before its first firing. Firings are on whole seconds, so it includes no earlier one.
const LEAD: Duration = Duration::from_millis(500);

/// The years that Temporal's calendars can name.
const YEARS: RangeInclusive<i32> = 2000..=2100;

/// Temporal cannot be given a single time. An interval that is as long as that time is after 1970 fires then, and next when
/// as long again has passed. So these, from 2020 to 2070, work in a schedule that ends in 2070.
const SINGLE_TIMES: std::ops::Range<i64> = 1_577_836_800..3_155_673_600;
const MAX_SINGLE_TIMES: usize = 4096;
const MAX_CALENDARS: usize = 8192;
const MIN_CATCHUP_WINDOW: Duration = Duration::from_secs(10);

/// Temporal is given no cron line, since it reads `#`, `L` and more in its own way.
pub(super) fn spec(cadence: &Cadence) -> Result<ScheduleSpec, Status> {
    let refuse = |cause: &dyn Display| {
        Status::new(Code::InvalidArgument, format!("Temporal cannot keep this schedule: {cause}"))
    };
    let plain = cadence.plain(YEARS, &SINGLE_TIMES).map_err(|error| refuse(&error))?;
    if plain.single_times.len() > MAX_SINGLE_TIMES {
        return Err(refuse(
            &"too many of its times are in the hour that daylight saving repeats; write `*` for the minutes, or use UTC",
        ));
    }
    if plain.calendars.len() > MAX_CALENDARS {
        return Err(refuse(
            &"its lines in several time zones are too many to convert; create one schedule for each zone",
        ));
    }
    if plain.calendars.is_empty() && plain.intervals.is_empty() && plain.single_times.is_empty() {
        return Err(refuse(&format_args!(
            "it has no time from {} to {}; name such a year",
            YEARS.start(),
            YEARS.end()
        )));
    }
    let trigger = cadence.trigger();
    let moment = |written: Option<_>| written.and_then(from_timestamp).map(time::write);
    let single = plain.single_times.iter().map(|time| (Duration::from_secs(time.unsigned_abs()), Duration::ZERO));
    let intervals = plain.intervals.iter().map(|it| (it.every, it.offset)).chain(single);
    let last_second = SINGLE_TIMES.end - 1;
    let end_time = match moment(trigger.end_at.as_option()) {
        end if plain.single_times.is_empty() || end.is_some_and(|end| end.seconds < last_second) => end,
        _ => Some(prost_types::Timestamp { seconds: last_second, nanos: 0 }),
    };
    Ok(ScheduleSpec {
        structured_calendar: plain.calendars.iter().map(structured).collect(),
        interval: intervals
            .map(|(every, offset)| IntervalSpec { interval: time::length(every), phase: time::length(offset) })
            .collect(),
        start_time: moment(trigger.start_at.as_option()),
        end_time,
        jitter: trigger.jitter.as_option().and_then(from_duration).and_then(time::length),
        timezone_name: plain.time_zone,
        ..Default::default()
    })
}

pub(super) fn policies(cadence: &Cadence) -> SchedulePolicies {
    // Of the firings within the window, `skip` starts the oldest there. So the window is cut to hold just the newest.
    let gap = cadence.longest_gap().filter(|_| cadence.overlap() == Overlap::OVERLAP_SKIP);
    let window =
        gap.map_or(Duration::MAX, |gap| (gap + jitter(cadence)).max(MIN_CATCHUP_WINDOW)).min(cadence.catchup_window());
    SchedulePolicies {
        overlap_policy: overlap(cadence.overlap()).into(),
        catchup_window: time::length(window),
        pause_on_failure: cadence.trigger().pause_on_failure,
        ..Default::default()
    }
}

/// The ranges that hold just these firings.
pub(super) fn backfill(cadence: &Cadence, firings: &[(Timestamp, Overlap)]) -> Vec<BackfillRequest> {
    let jitter = jitter(cadence);
    let ranges =
        firings.chunk_by(|earlier, later| earlier.1 == later.1 && cadence.next_after(earlier.0) == Some(later.0));
    let requests = ranges.filter_map(|range| {
        let (&(first, policy), &(last, _)) = range.first().zip(range.last())?;
        let next = cadence.next_after(last).map(whole_second);
        let [first, last] = [first, last].map(whole_second);
        // Temporal compares the end with a firing's time after jitter.
        let room = next.map_or(jitter, |next| jitter.min(next.since(last).saturating_sub(Duration::from_millis(1))));
        Some(BackfillRequest {
            start_time: Some(time::write(time::before(first, LEAD))),
            end_time: Some(time::write(last.saturating_add(room))),
            overlap_policy: overlap(policy).into(),
        })
    });
    requests.collect()
}

fn jitter(cadence: &Cadence) -> Duration {
    cadence.trigger().jitter.as_option().and_then(from_duration).unwrap_or_default()
}

/// Temporal fires at the first whole second at or after a time.
fn whole_second(time: Timestamp) -> Timestamp {
    time.saturating_add(Duration::from_nanos((-time.unix_nanos()).rem_euclid(1_000_000_000) as u64))
}

fn overlap(overlap: Overlap) -> ScheduleOverlapPolicy {
    match overlap {
        Overlap::OVERLAP_UNSPECIFIED | Overlap::OVERLAP_SKIP => ScheduleOverlapPolicy::Skip,
        Overlap::OVERLAP_BUFFER_ONE => ScheduleOverlapPolicy::BufferOne,
        Overlap::OVERLAP_BUFFER_ALL => ScheduleOverlapPolicy::BufferAll,
        Overlap::OVERLAP_CANCEL_OTHER => ScheduleOverlapPolicy::CancelOther,
        Overlap::OVERLAP_TERMINATE_OTHER => ScheduleOverlapPolicy::TerminateOther,
        Overlap::OVERLAP_ALLOW_ALL => ScheduleOverlapPolicy::AllowAll,
    }
}

fn structured(calendar: &Calendar) -> StructuredCalendarSpec {
    let ranges = |ranges: &[calendar::Range]| {
        Vec::from_iter(ranges.iter().map(|&calendar::Range { start, end, step }| Range { start, end, step }))
    };
    StructuredCalendarSpec {
        second: ranges(&calendar.second),
        minute: ranges(&calendar.minute),
        hour: ranges(&calendar.hour),
        day_of_month: ranges(&calendar.day_of_month),
        month: ranges(&calendar.month),
        day_of_week: ranges(&calendar.day_of_week),
        year: ranges(&calendar.year),
        comment: String::new(),
    }
}
