//! A schedule's trigger in Temporal's words.

use std::ops::RangeInclusive;
use std::time::Duration;

use flowstate_api::pb::schedule_trigger::{Calendar, Overlap, calendar};
use flowstate_api::time::{from_duration, from_timestamp};
use flowstate_cel::Timestamp;
use flowstate_service::Cadence;

use crate::protos::enums::ScheduleOverlapPolicy;
use crate::protos::schedule::{
    BackfillRequest, IntervalSpec, Range, SchedulePolicies, ScheduleSpec, StructuredCalendarSpec,
};
use crate::time;

/// Times are whole seconds, so a range that begins this much early takes in no other.
const LEAD: Duration = Duration::from_millis(500);

pub(super) fn spec(cadence: &Cadence) -> ScheduleSpec {
    let trigger = cadence.trigger();
    let moment = |written: Option<_>| written.and_then(from_timestamp).map(time::write);
    let length = |written: Option<_>| written.and_then(from_duration).and_then(time::length);
    let every = length(trigger.every.as_option()).map(|every| IntervalSpec { interval: Some(every), phase: None });
    ScheduleSpec {
        // Temporal has no `?`, which means the same as `*`.
        cron_string: trigger.cron.iter().map(|line| line.replace('?', "*")).collect(),
        structured_calendar: trigger.calendars.iter().map(structured).collect(),
        interval: every.into_iter().collect(),
        start_time: moment(trigger.start_at.as_option()),
        end_time: moment(trigger.end_at.as_option()),
        jitter: length(trigger.jitter.as_option()),
        timezone_name: trigger.time_zone.clone(),
        ..Default::default()
    }
}

pub(super) fn policies(cadence: &Cadence) -> SchedulePolicies {
    SchedulePolicies {
        overlap_policy: overlap(cadence.overlap()).into(),
        catchup_window: time::length(cadence.catchup_window()),
        pause_on_failure: cadence.trigger().pause_on_failure,
        ..Default::default()
    }
}

/// The ranges that hold just these firings.
pub(super) fn backfill(cadence: &Cadence, firings: &[(Timestamp, Overlap)]) -> Vec<BackfillRequest> {
    let jitter = cadence.trigger().jitter.as_option().and_then(from_duration).unwrap_or_default();
    let ranges =
        firings.chunk_by(|earlier, later| earlier.1 == later.1 && cadence.next_after(earlier.0) == Some(later.0));
    let requests = ranges.filter_map(|range| {
        let (&(first, policy), &(last, _)) = range.first().zip(range.last())?;
        // Temporal compares the end with a firing's time after jitter.
        let room = cadence
            .next_after(last)
            .map_or(jitter, |next| jitter.min(next.since(last).saturating_sub(Duration::from_millis(1))));
        Some(BackfillRequest {
            start_time: Some(time::write(time::before(first, LEAD))),
            end_time: Some(time::write(last.saturating_add(room))),
            overlap_policy: overlap(policy).into(),
        })
    });
    requests.collect()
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

/// To Temporal, a field with no ranges matches nothing, but for the year.
fn structured(calendar: &Calendar) -> StructuredCalendarSpec {
    let written = |ranges: &[calendar::Range]| {
        Vec::from_iter(ranges.iter().map(|&calendar::Range { start, end, step }| Range { start, end, step }))
    };
    let or = |ranges: &[calendar::Range], omitted: RangeInclusive<i32>| match ranges {
        [] => vec![Range { start: *omitted.start(), end: *omitted.end(), step: 1 }],
        _ => written(ranges),
    };
    StructuredCalendarSpec {
        second: or(&calendar.second, 0..=0),
        minute: or(&calendar.minute, 0..=0),
        hour: or(&calendar.hour, 0..=0),
        day_of_month: or(&calendar.day_of_month, 1..=31),
        month: or(&calendar.month, 1..=12),
        day_of_week: or(&calendar.day_of_week, 0..=6),
        year: written(&calendar.year),
        comment: String::new(),
    }
}
