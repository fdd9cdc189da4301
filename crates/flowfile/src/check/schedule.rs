//! Checks that a schedule can fire.

use std::ops::RangeInclusive;
use std::time::Duration;

use flowstate_yaml::quote;

use super::Checker;
use crate::calendar::{CALENDAR_COLUMNS, check_cron};
use crate::finding::Finding;
use crate::names;
use crate::syntax::{Calendar, Schedule};

const CATCHUP_WINDOW: RangeInclusive<Duration> = Duration::from_mins(1)..=Duration::from_hours(30 * 24);

impl Checker<'_> {
    pub(super) fn schedule(&mut self, schedule: &Schedule) {
        let has_clock_times = !schedule.cron.is_empty() || !schedule.calendars.is_empty();
        if !has_clock_times && schedule.every.is_none() {
            self.report(Finding::new(
                schedule.cadence,
                "this schedule never fires; add `cron`, `every` or `calendars`",
            ));
        } else if let Some(zone) = schedule.time_zone.as_ref().filter(|_| !has_clock_times) {
            self.report(Finding::new(
                zone.span,
                "`time_zone` has no effect on `every`; remove it, or use `cron` or `calendars`",
            ));
        }
        self.anchored(schedule.cadence, |checker| {
            checker.cron_lines(schedule);
            schedule.calendars.iter().for_each(|calendar| checker.calendar(calendar));
            checker.schedule_bounds(schedule);
        });
    }

    fn cron_lines(&mut self, schedule: &Schedule) {
        for line in &schedule.cron {
            if let Err(fault) = check_cron(&line.value) {
                self.report(
                    Finding::new(line.span, format!("the cron line {}: {fault}", quote(&line.value)))
                        .value(&line.value),
                );
            }
        }
    }

    fn calendar(&mut self, calendar: &Calendar) {
        if calendar.ranges.iter().all(Vec::is_empty) {
            self.report(Finding::new(
                calendar.span,
                "this calendar names no time; add a field such as `hour` or `day_of_week`",
            ));
        }
        for (column, ranges) in CALENDAR_COLUMNS.iter().zip(&calendar.ranges) {
            for range in ranges {
                if let Err(fault) = column.check_range(range.start, range.end, range.step) {
                    self.report(Finding::new(range.span, fault));
                }
            }
        }
    }

    fn schedule_bounds(&mut self, schedule: &Schedule) {
        if let Some(zone) = schedule.time_zone.as_ref().filter(|zone| !names::is_time_zone(&zone.value)) {
            let message =
                format!("{} is not spelled like a time zone; write a name such as `Europe/Oslo`", quote(&zone.value));
            self.report(Finding::new(zone.span, message).value(&zone.value));
        }
        if let Some(window) = schedule.catchup_window.as_ref().filter(|window| !CATCHUP_WINDOW.contains(&window.value))
        {
            self.report(Finding::new(window.span, "`catchup_window` is out of range; write `1m` to `30d`"));
        }
        if let (Some(start), Some(end)) = (&schedule.start_at, &schedule.end_at)
            && start.value >= end.value
        {
            self.report(Finding::new(
                end.span,
                "`end_at` is not after `start_at`, so the schedule never fires; make it later",
            ));
        }
    }
}
