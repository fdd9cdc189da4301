//! Why a schedule is refused.

use std::fmt;

/// Something that is wrong with a schedule, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The part that is wrong.
    pub part: Part,
    /// What is wrong with it.
    pub error: ScheduleError,
}

/// A part of a `schedule` trigger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// No one key.
    Whole,
    /// The cron line at this index.
    Cron(usize),
    /// The calendar at this index.
    Calendar(usize),
    /// `time_zone`.
    TimeZone,
    /// `catchup_window`.
    CatchupWindow,
    /// `end_at`.
    EndAt,
}

/// What is wrong with a schedule. Each message says what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message documents it")]
pub enum ScheduleError {
    #[error("the cron line `{line}`: {cause}")]
    InCron { line: String, cause: Box<ScheduleError> },
    #[error("this schedule never fires; add `cron`, `every` or `calendars`")]
    Empty,
    #[error("a schedule has at most {0} cron lines and {0} calendars; join some with lists such as `9,17`")]
    TooMany(usize),
    #[error("{0:?} is no time zone; write an IANA name such as `Europe/Oslo`")]
    UnknownZone(String),
    #[error("`time_zone` has no effect on `every`; remove it, or use `cron` or `calendars`")]
    UnusedZone,
    #[error(
        "the count starts again when the {field} field does, so `/{step}` does not mean every {step}; for a fixed \
         interval, write `every`, as in `every: 90m`"
    )]
    LongStep { field: &'static str, step: usize },
    #[error("an interval must be at least 1s")]
    ShortInterval,
    #[error("{0}; write a duration, as in `@every 90m`")]
    BadInterval(String),
    #[error("`catchup_window` is out of range; write `1m` to `30d`")]
    CatchupWindow,
    #[error("`end_at` is not after `start_at`, so the schedule never fires; make it later")]
    EndsBeforeStart,
    #[error("none of its times is between `start_at` and `end_at`, so the schedule never fires; move one of them")]
    NoTimeInWindow,
    #[error("all of its times are in the past, so it would never fire; move `end_at` or its years, or give a backfill")]
    AllInThePast,
    #[error(
        "no date matches its day, month and year together, so it never fires; for a month's last day, cron has `L`"
    )]
    NoSuchDate,
    #[error(
        "it is no shorthand; write @yearly, @annually, @monthly, @weekly, @daily, @midnight, @hourly, or @every and a \
         duration"
    )]
    UnknownShorthand,
    #[error("it is longer than {0} bytes; use ranges such as `9-17`, or several lines")]
    LongLine(usize),
    #[error(
        "it has {0} fields; write 5 (minute, hour, day of month, month, day of week), 6 (and a year) or 7 (seconds first)"
    )]
    FieldCount(usize),
    #[error("{field} `{text}` is out of range or misspelled; write {allowed}")]
    BadField { field: &'static str, text: String, allowed: &'static str },
    #[error("{0}")]
    Unparsable(String),
    #[error("{reason}; {}", Meanings(meanings))]
    Ambiguous { reason: &'static str, meanings: Vec<Meaning> },
    #[error("this calendar names no time; add a field such as `hour` or `day_of_week`")]
    EmptyCalendar,
    #[error("{field} `{value}` is out of range; write {min} to {max}")]
    OutOfRange { field: &'static str, value: i32, min: i32, max: i32 },
    #[error("{field} ends at {end}, before its start at {start}; to wrap around, list two ranges")]
    FallingRange { field: &'static str, start: i32, end: i32 },
    #[error("{field} has a `step` of {step}; write 1 to {max}")]
    BadStep { field: &'static str, step: i32, max: i32 },
    #[error("its interval is not a whole number of milliseconds; round it")]
    FractionalInterval,
}

/// One way to read an ambiguous cron line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Meaning {
    /// The choices that give this reading, such as `seconds first`.
    pub(crate) choices: Vec<&'static str>,
    /// The lines that say it and nothing else.
    pub(crate) lines: Vec<String>,
}

struct Meanings<'a>(&'a [Meaning]);

impl fmt::Display for Meanings<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let described = self.0.iter().map(|Meaning { choices, lines }| {
            let spelling = match &lines[..] {
                [line] => format!("{line:?}"),
                lines => format!("{lines:?}"),
            };
            format!("for {}, write `cron: {spelling}`", choices.join(" and "))
        });
        f.write_str(&Vec::from_iter(described).join("; "))
    }
}

impl ScheduleError {
    pub(crate) fn in_cron(self, line: &str) -> Self {
        let line = line[..line.floor_char_boundary(crate::check::MAX_LINE_BYTES)].escape_debug().to_string();
        Self::InCron { line, cause: Box::new(self) }
    }
}
