//! Reads a `schedule` trigger.

use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_yaml::Node;

use super::Reader;
use super::mappings::Shape;
use crate::syntax::{CALENDAR_FIELDS, Calendar, Range, Schedule};

pub(super) const SCHEDULE: Shape = Shape::new(
    "`schedule`",
    &[
        "cron",
        "every",
        "calendars",
        "jitter",
        "time_zone",
        "overlap",
        "start_at",
        "end_at",
        "catchup_window",
        "pause_on_failure",
    ],
)
.synonyms(&[("interval", "every"), ("tz", "time_zone")]);
pub(super) const CALENDAR: Shape =
    Shape::new("a calendar", &["hour", "minute", "second", "day_of_month", "month", "year", "day_of_week", "comment"]);
pub(super) const RANGE: Shape =
    Shape::new("a range", &["start", "end", "step"]).synonyms(&[("from", "start"), ("to", "end")]);

pub(super) const OVERLAPS: [(&str, Overlap); 6] = [
    ("skip", Overlap::OVERLAP_SKIP),
    ("buffer_one", Overlap::OVERLAP_BUFFER_ONE),
    ("buffer_all", Overlap::OVERLAP_BUFFER_ALL),
    ("cancel_other", Overlap::OVERLAP_CANCEL_OTHER),
    ("terminate_other", Overlap::OVERLAP_TERMINATE_OTHER),
    ("allow_all", Overlap::OVERLAP_ALLOW_ALL),
];

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn schedule(&mut self, node: &'a Node) -> Option<Schedule> {
        let schedule = self.mapping(node, &SCHEDULE)?;
        let cron = |r: &mut Self, node| r.filled(node, "cron line").and_then(|node| r.one_or_list(node, Self::text));
        Some(Schedule {
            cadence: ["cron", "every", "calendars"].into_iter().find_map(|key| node.get(key)).unwrap_or(node).span,
            cron: self.optional(schedule, "cron", cron).unwrap_or_default(),
            every: self.optional(schedule, "every", Self::duration),
            jitter: self.optional(schedule, "jitter", Self::duration),
            calendars: self
                .optional(schedule, "calendars", |r, node| r.one_or_list(node, Self::calendar))
                .unwrap_or_default(),
            time_zone: self.optional(schedule, "time_zone", Self::text).filter(|zone| !zone.value.is_empty()),
            overlap: self.optional(schedule, "overlap", Self::overlap),
            start_at: self.spanned(schedule, "start_at", Self::timestamp),
            end_at: self.spanned(schedule, "end_at", Self::timestamp),
            catchup_window: self.spanned(schedule, "catchup_window", Self::duration),
            pause_on_failure: self.optional(schedule, "pause_on_failure", Self::bool).unwrap_or(false),
        })
    }

    fn overlap(&mut self, node: &Node) -> Option<Overlap> {
        let word = self.string(node)?;
        let known = OVERLAPS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&word)).map(|(_, overlap)| *overlap);
        known.or_else(|| self.unknown_word(node, "overlap", &OVERLAPS.map(|(name, _)| name), None))
    }

    fn calendar(&mut self, node: &'a Node) -> Option<Calendar> {
        let calendar = self.mapping(node, &CALENDAR)?;
        Some(Calendar {
            span: node.span,
            ranges: CALENDAR_FIELDS.map(|field| {
                self.optional(calendar, field, |r, node| r.one_or_list(node, Self::range)).unwrap_or_default()
            }),
            comment: self.optional(calendar, "comment", Self::string).unwrap_or_default(),
        })
    }

    fn range(&mut self, node: &'a Node) -> Option<Range> {
        let number = |r: &mut Self, node: &Node| r.count(node, i32::MAX);
        if node.as_map().is_none() {
            return Some(Range { span: node.span, start: number(self, node)?, end: 0, step: None });
        }
        let range = self.mapping(node, &RANGE)?;
        Some(Range {
            span: node.span,
            end: self.optional(range, "end", number).unwrap_or(0),
            step: self.optional(range, "step", number),
            start: self.required(range, "start", number)?,
        })
    }
}
