//! Reports what is wrong with a schedule, each fault at its place in the file.

use flowstate_schedule::{Cadence, Fault, Part};

use super::Checker;
use crate::finding::Finding;
use crate::lower;
use crate::syntax::Schedule;

impl Checker<'_> {
    pub(super) fn schedule(&mut self, schedule: &Schedule) {
        let faults = Cadence::checked(&lower::schedule(schedule)).err().unwrap_or_default();
        let has_clock_times = !schedule.cron.is_empty() || !schedule.calendars.is_empty();
        for fault in faults {
            let finding = finding(schedule, &fault);
            if fault.part == Part::TimeZone && !has_clock_times {
                self.report(finding);
            } else {
                self.anchored(schedule.cadence, |checker| checker.report(finding));
            }
        }
        // Check this here: in a compiled workflow, a `step` of zero means that it was left out.
        let ranges = schedule.calendars.iter().flat_map(|calendar| calendar.ranges.iter().flatten());
        for range in ranges.filter(|range| range.step == Some(0)) {
            let finding = Finding::new(range.span, "this range has a `step` of 0; write 1 or more");
            self.anchored(schedule.cadence, |checker| checker.report(finding));
        }
    }
}

fn finding(schedule: &Schedule, Fault { part, error }: &Fault) -> Finding {
    let at = |span: Option<_>| Finding::new(span.unwrap_or(schedule.cadence), error.to_string());
    match *part {
        Part::Whole => at(None),
        Part::Cron(index) => at(Some(schedule.cron[index].span)).value(&schedule.cron[index].value),
        Part::Calendar(index) => at(Some(schedule.calendars[index].span)),
        Part::TimeZone => at(schedule.time_zone.as_ref().map(|zone| zone.span)),
        Part::CatchupWindow => at(schedule.catchup_window.as_ref().map(|window| window.span)),
        Part::EndAt => at(schedule.end_at.as_ref().map(|end| end.span)),
    }
}
