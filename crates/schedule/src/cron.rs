//! Cron lines: their words and fields. The `croner` crate parses the fields and finds the times.

use croner::parser::{CronParser, FixedTimeRule};
use croner::{Cron, Weekday};

use crate::ScheduleError;

pub(crate) const WEEK: [Weekday; 7] = [
    Weekday::Sunday,
    Weekday::Monday,
    Weekday::Tuesday,
    Weekday::Wednesday,
    Weekday::Thursday,
    Weekday::Friday,
    Weekday::Saturday,
];
pub(crate) const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
const MONTHS: [&str; 12] = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];

/// A field of a cron line.
struct Column {
    name: &'static str,
    allowed: &'static str,
    /// The first and last value of a field that wraps around, as the weekday does from Saturday to Sunday.
    cycle: Option<(usize, usize)>,
    /// The names of the values, from the first.
    names: &'static [&'static str],
}

const WEEKDAY: Column = Column {
    name: "day_of_week",
    allowed: "SUN to SAT, or 0 to 7; `TUE#2` is a month's second Tuesday, and `FRI#L` its last Friday",
    cycle: Some((0, 6)),
    names: &WEEKDAYS,
};

/// The fields of a line of seven.
const COLUMNS: [Column; 7] = [
    Column { name: "second", allowed: "0 to 59", cycle: Some((0, 59)), names: &[] },
    Column { name: "minute", allowed: "0 to 59", cycle: Some((0, 59)), names: &[] },
    Column { name: "hour", allowed: "0 to 23", cycle: Some((0, 23)), names: &[] },
    Column { name: "day_of_month", allowed: "1 to 31, or `L` for the last", cycle: Some((1, 31)), names: &[] },
    Column { name: "month", allowed: "JAN to DEC, or 1 to 12", cycle: Some((1, 12)), names: &MONTHS },
    WEEKDAY,
    Column { name: "year", allowed: "a year such as 2031", cycle: None, names: &[] },
];

impl Column {
    /// The number that `word` is or names.
    fn value(&self, word: &str) -> Option<usize> {
        let named = self.names.iter().position(|name| name.eq_ignore_ascii_case(word));
        named.map(|index| index + self.cycle.unwrap_or_default().0).or_else(|| word.parse().ok())
    }

    /// The values of a range that wraps around, which `croner` refuses: `FRI-MON` gives `5,6,0,1`.
    fn wrapped_values(&self, entry: &str) -> Option<String> {
        let (first, last) = self.cycle?;
        let (range, step) = entry.split_once('/').unwrap_or((entry, "1"));
        let (start, end) = range.split_once('-')?;
        let start = self.value(start)?;
        let end = self.value(end)?;
        // Sunday is also 7.
        let highest = if self.name == WEEKDAY.name { 7 } else { last };
        if start <= end || start > highest || end < first {
            return None;
        }
        let values = (start..=last).chain(first..=end).step_by(step.parse().ok().filter(|&step| step > 0)?);
        Some(Vec::from_iter(values.map(|value| value.to_string())).join(","))
    }

    fn without_wrapping(&self, field: &str) -> String {
        let (sign, list) = field.split_at(usize::from(field.starts_with('+')));
        let entries = list.split(',').map(|entry| self.wrapped_values(entry).unwrap_or_else(|| entry.to_owned()));
        format!("{sign}{}", Vec::from_iter(entries).join(","))
    }
}

/// A cron line, split into words.
pub(crate) struct Line<'a> {
    /// The zone of a leading `CRON_TZ=` or `TZ=`.
    pub(crate) zone: Option<&'a str>,
    pub(crate) fields: Vec<&'a str>,
}

impl<'a> Line<'a> {
    /// A word that starts with `#` starts a comment.
    pub(crate) fn split(line: &'a str) -> Self {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#')).peekable();
        let zone = words.peek().and_then(|word| word.strip_prefix("CRON_TZ=").or_else(|| word.strip_prefix("TZ=")));
        Self { zone, fields: words.skip(usize::from(zone.is_some())).collect() }
    }

    /// `fields` as a line in this one's zone.
    pub(crate) fn with(&self, fields: &str) -> String {
        self.zone.map_or_else(|| fields.to_owned(), |zone| format!("CRON_TZ={zone} {fields}"))
    }
}

/// The seven fields that `croner` reads, for a line of five, of six with the year last, or of seven.
pub(crate) fn seven_fields(fields: &[&str]) -> Result<String, ScheduleError> {
    let written = match fields.len() {
        5 => [&["0"], fields, &["*"]].concat(),
        6 => [&["0"], fields].concat(),
        7 => fields.to_vec(),
        count => return Err(ScheduleError::FieldCount(count)),
    };
    let fields = Vec::from_iter(written.iter().zip(&COLUMNS).map(|(field, column)| column.without_wrapping(field)));
    // The library's errors name no field, so each is tried alone.
    for (index, column) in COLUMNS.iter().enumerate() {
        let mut alone = ["*"; 7];
        alone[index] = &fields[index];
        if parse(&alone.join(" ")).is_err() {
            let text = written[index].escape_debug().to_string();
            return Err(ScheduleError::BadField { field: column.name, text, allowed: column.allowed });
        }
        let mut steps = written[index].split(',').filter_map(|entry| entry.split_once('/')?.1.parse::<usize>().ok());
        if let Some((first, last)) = column.cycle
            && let Some(step) = steps.find(|&step| step > last - first + 1)
        {
            return Err(ScheduleError::LongStep { field: column.name, step });
        }
    }
    Ok(fields.join(" "))
}

/// A day must match both its day of the month and its day of the week. A time that daylight saving skips fires
/// when the gap ends, and one that it repeats fires once, unless the line has a `*` in its time of day.
pub(crate) fn parse(line: &str) -> Result<Cron, ScheduleError> {
    let parser =
        CronParser::builder().dom_and_dow(true).sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser.parse(line).map_err(|error| ScheduleError::Unparsable(error.to_string()))
}
