//! A schedule's `calendars`.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use flowstate_api::pb::schedule_trigger::Calendar;
use flowstate_api::pb::schedule_trigger::calendar::Range;

use crate::ScheduleError;

/// One field of a calendar.
struct Field<'a> {
    name: &'static str,
    ranges: &'a [Range],
    bounds: RangeInclusive<i32>,
    /// What it means to leave the field out, as cron writes that.
    omitted: &'static str,
}

/// The fields, in the order of a cron line of seven.
fn fields(calendar: &Calendar) -> [Field<'_>; 7] {
    [
        ("second", &calendar.second, 0..=59, "0"),
        ("minute", &calendar.minute, 0..=59, "0"),
        ("hour", &calendar.hour, 0..=23, "0"),
        ("day_of_month", &calendar.day_of_month, 1..=31, "*"),
        ("month", &calendar.month, 1..=12, "*"),
        ("day_of_week", &calendar.day_of_week, 0..=6, "*"),
        ("year", &calendar.year, 1970..=3000, "*"),
    ]
    .map(|(name, ranges, bounds, omitted)| Field { name, ranges, bounds, omitted })
}

impl Field<'_> {
    /// An `end` of zero means `start` alone, and a `step` of zero means 1.
    fn values(&self, &Range { start, end, step }: &Range) -> Result<impl Iterator<Item = i32> + use<>, ScheduleError> {
        let field = self.name;
        let min = *self.bounds.start();
        let max = *self.bounds.end();
        let end = if end == 0 { start } else { end };
        if let Some(value) = [start, end].into_iter().find(|value| !self.bounds.contains(value)) {
            return Err(ScheduleError::OutOfRange { field, value, min, max });
        }
        if end < start {
            return Err(ScheduleError::FallingRange { field, start, end });
        }
        let step = usize::try_from(step).map_err(|_| ScheduleError::BadStep { field, step, max })?;
        Ok((start..=end).step_by(step.max(1)))
    }

    fn as_cron(&self) -> Result<String, ScheduleError> {
        let mut values = BTreeSet::new();
        for range in self.ranges {
            values.extend(self.values(range)?);
        }
        if values.is_empty() {
            return Ok(self.omitted.to_owned());
        }
        Ok(Vec::from_iter(values.iter().map(i32::to_string)).join(","))
    }
}

/// What is wrong with each range of a new calendar.
pub(crate) fn range_errors(calendar: &Calendar) -> Vec<ScheduleError> {
    let mut errors = Vec::new();
    for field in fields(calendar) {
        let max = *field.bounds.end();
        errors.extend(field.ranges.iter().filter_map(|range| match field.values(range) {
            Err(error) => Some(error),
            Ok(_) => (range.step > max).then_some(ScheduleError::BadStep { field: field.name, step: range.step, max }),
        }));
    }
    errors
}

/// The cron line of seven fields that means the same as `calendar`.
pub(crate) fn as_cron(calendar: &Calendar) -> Result<String, ScheduleError> {
    let fields = fields(calendar);
    if fields.iter().all(|field| field.ranges.is_empty()) {
        return Err(ScheduleError::EmptyCalendar);
    }
    Ok(fields.iter().map(Field::as_cron).collect::<Result<Vec<_>, _>>()?.join(" "))
}
