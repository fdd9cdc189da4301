//! The columns of a schedule's calendars and cron lines, and the values that each allows.

use flowstate_yaml::quote;

/// One column of a calendar or a cron line.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Column {
    pub(crate) name: &'static str,
    pub(crate) min: i32,
    pub(crate) max: i32,
}

const SECOND: Column = Column { name: "second", min: 0, max: 59 };
const MINUTE: Column = Column { name: "minute", min: 0, max: 59 };
const HOUR: Column = Column { name: "hour", min: 0, max: 23 };
const DAY_OF_MONTH: Column = Column { name: "day_of_month", min: 1, max: 31 };
const MONTH: Column = Column { name: "month", min: 1, max: 12 };
const YEAR: Column = Column { name: "year", min: 1970, max: 3000 };
const DAY_OF_WEEK: Column = Column { name: "day_of_week", min: 0, max: 6 };
/// Cron also writes Sunday as 7.
const CRON_DAY_OF_WEEK: Column = Column { max: 7, ..DAY_OF_WEEK };

pub(crate) const CALENDAR_COLUMNS: [Column; 7] = [SECOND, MINUTE, HOUR, DAY_OF_MONTH, MONTH, YEAR, DAY_OF_WEEK];
const CRON_COLUMNS: [Column; 7] = [SECOND, MINUTE, HOUR, DAY_OF_MONTH, MONTH, CRON_DAY_OF_WEEK, YEAR];

const SHORTHANDS: [&str; 7] = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
const MONTHS: [&str; 12] = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const DAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

impl Column {
    fn allows(self, number: i32) -> bool {
        (self.min..=self.max).contains(&number)
    }

    fn refuse(self, number: impl ToString) -> String {
        format!("{} {} is out of range; write {} to {}", self.name, quote(&number.to_string()), self.min, self.max)
    }

    /// Checks a calendar's range. An `end` of zero means `start` alone.
    pub(crate) fn check_range(self, start: i32, end: i32, step: Option<i32>) -> Result<(), String> {
        match step {
            _ if !self.allows(start) => Err(self.refuse(start)),
            _ if end != 0 && !self.allows(end) => Err(self.refuse(end)),
            _ if end != 0 && end < start => Err(format!(
                "{} ends at {end}, before its start at {start}; to wrap around, list two ranges",
                self.name
            )),
            Some(step) if !(1..=self.max).contains(&step) => {
                Err(format!("{} has a `step` of {step}; write 1 to {}", self.name, self.max))
            }
            _ => Ok(()),
        }
    }

    fn check_cron_piece(self, piece: &str) -> Result<(), String> {
        let is_all = |class: fn(&u8) -> bool| !piece.is_empty() && piece.as_bytes().iter().all(class);
        if is_all(u8::is_ascii_digit) && !piece.parse().is_ok_and(|number| self.allows(number)) {
            return Err(self.refuse(piece));
        }
        let words: &[&str] = match self {
            _ if !is_all(u8::is_ascii_alphabetic) => return Ok(()),
            DAY_OF_MONTH => return Ok(()),
            MONTH => &MONTHS,
            CRON_DAY_OF_WEEK => &DAYS,
            _ => &[],
        };
        match words {
            _ if words.iter().any(|word| word.eq_ignore_ascii_case(piece)) => Ok(()),
            [first, .., last] => {
                Err(format!("{} is no {}; write a number, or {first} to {last}", quote(piece), self.name))
            }
            _ => Err(format!("{} is no {}; write {} to {}", quote(piece), self.name, self.min, self.max)),
        }
    }
}

/// Checks a cron line for the mistakes that are wrong in every dialect.
pub(crate) fn check_cron(line: &str) -> Result<(), String> {
    let line = line.split_once('#').map_or(line, |(before, _comment)| before);
    let words: Vec<_> = line.split_whitespace().collect();
    let fields = match &words[..] {
        [zone, rest @ ..] if zone.starts_with("CRON_TZ=") || zone.starts_with("TZ=") => rest,
        all => all,
    };
    let columns = match fields {
        [word] if SHORTHANDS.iter().any(|shorthand| shorthand.eq_ignore_ascii_case(word)) => {
            return Ok(());
        }
        [word, _, ..] if word.eq_ignore_ascii_case("@every") => return Ok(()),
        [word, ..] if word.starts_with('@') => {
            return Err(format!("it is no shorthand; write {}, or @every and a duration", SHORTHANDS.join(", ")));
        }
        _ if fields.len() == 7 => &CRON_COLUMNS[..],
        _ if (5..=6).contains(&fields.len()) => &CRON_COLUMNS[1..],
        _ => {
            return Err(format!(
                "it has {} fields; write 5 (minute, hour, day of month, month, day of week), 6 \
                 (and a year) or 7 (seconds first)",
                fields.len()
            ));
        }
    };
    for (field, column) in fields.iter().zip(columns) {
        let ranges = field.split(',').map(|part| part.split_once('/').map_or(part, |(range, _step)| range));
        ranges.flat_map(|range| range.split('-')).try_for_each(|piece| column.check_cron_piece(piece))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_cron_lines() {
        for line in [
            "@Hourly",
            "@every 90s",
            "TZ=UTC @daily # nightly",
            "CRON_TZ=Europe/Oslo 0,30 9-17/99 * jan-Mar MON-7",
            "0 0 L * ? 2031",
            "59 59 23 15W 12 5L 3000",
        ] {
            assert_eq!(check_cron(line), Ok(()), "{line}");
        }
    }

    #[test]
    fn names_the_fault_in_a_cron_line() {
        for (line, words) in [
            ("", "0 fields"),
            ("* * * *", "4 fields"),
            ("* * * * * * * *", "8 fields"),
            ("@every", "no shorthand"),
            ("@reboot", "no shorthand"),
            ("60 * * * *", "minute `60`"),
            ("* * 0 * *", "day_of_month `0`"),
            ("* * * * 1-8", "day_of_week `8`"),
            ("* * * * * 1969", "year `1969`"),
            ("60 * * * * * *", "second `60`"),
            ("* 99999999999999999999 * * *", "out of range"),
            ("* noon * * *", "`noon` is no hour"),
            ("* * * MON *", "JAN to DEC"),
            ("* * * * Monday", "SUN to SAT"),
        ] {
            let fault = check_cron(line).unwrap_err();
            assert!(fault.contains(words), "{line}: {fault}");
        }
    }
}
