//! When a schedule fires: the union of its cron lines, its interval and its calendars.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use flowstate_api::pb::schedule_trigger::{Calendar, Overlap, calendar};
use flowstate_api::{pb, time};
use flowstate_cel::{Timestamp, parse_duration};
use jiff::tz::TimeZone;
use sha2::{Digest, Sha256};

const DEFAULT_CATCHUP_WINDOW: Duration = Duration::from_hours(1);
const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// A schedule's trigger, checked and ready to give its times.
#[derive(Clone, Debug)]
pub struct Cadence {
    trigger: pb::ScheduleTrigger,
    rhythms: Vec<Rhythm>,
}

#[derive(Clone, Debug)]
enum Rhythm {
    WallClock(Arc<WallClock>),
    /// Multiples of the interval since the Unix epoch, moved on by the offset. Both are in nanoseconds.
    Every {
        interval: i128,
        offset: i128,
    },
}

#[derive(Debug)]
struct WallClock {
    cron: Cron,
    zone: TimeZone,
    /// The latest search: from when, and what it found. A line that matches rarely or never is slow to search.
    latest: Mutex<Option<(i128, Option<i128>)>>,
}

impl Cadence {
    /// Checks `trigger`, or says what is wrong with it.
    pub fn new(trigger: &pb::ScheduleTrigger) -> Result<Self, String> {
        let zone = if trigger.time_zone.is_empty() { TimeZone::UTC } else { zone(&trigger.time_zone)? };
        let lines =
            trigger.cron.iter().map(|line| cron(line, &zone).map_err(|fault| format!("cron {line:?}: {fault}")));
        let calendars = trigger.calendars.iter().map(|written| {
            calendar_line(written)
                .and_then(|line| wall_clock(&line, zone.clone()))
                .map_err(|fault| format!("calendar: {fault}"))
        });
        let every = trigger.every.as_option().map(|every| {
            Rhythm::every(time::from_duration(every).map_or(0, |every| every.as_nanos().cast_signed()), 0)
        });
        let rhythms: Vec<_> = lines.chain(calendars).chain(every).collect::<Result<_, _>>()?;
        if rhythms.is_empty() {
            return Err("it needs one of `cron`, `every` and `calendars`".into());
        }
        let cadence = Self { trigger: trigger.clone(), rhythms };
        match cadence.bounds() {
            (Some(start), Some(end)) if start >= end => Err("`start_at` must be before `end_at`".into()),
            _ => Ok(cadence),
        }
    }

    /// The trigger as written.
    pub fn trigger(&self) -> &pb::ScheduleTrigger {
        &self.trigger
    }

    /// What a firing does while an earlier run is open.
    pub fn overlap(&self) -> Overlap {
        self.trigger
            .overlap
            .as_known()
            .filter(|&known| known != Overlap::OVERLAP_UNSPECIFIED)
            .unwrap_or(Overlap::OVERLAP_SKIP)
    }

    /// How late a firing may be and still start.
    pub fn catchup_window(&self) -> Duration {
        self.trigger.catchup_window.as_option().and_then(time::from_duration).unwrap_or(DEFAULT_CATCHUP_WINDOW)
    }

    /// The nominal times after `moment`, in order.
    pub fn times_after(&self, moment: Timestamp) -> impl Iterator<Item = Timestamp> {
        let mut last = moment;
        std::iter::from_fn(move || {
            last = self.next_after(last)?;
            Some(last)
        })
    }

    /// The first nominal time after `moment`.
    pub fn next_after(&self, moment: Timestamp) -> Option<Timestamp> {
        let (start, end) = self.bounds();
        let after = moment.unix_nanos().max(start.map_or(i128::MIN, |start| start.unix_nanos() - 1));
        let next =
            Timestamp::from_unix_nanos(self.rhythms.iter().filter_map(|rhythm| rhythm.next_after(after)).min()?)?;
        end.is_none_or(|end| next <= end).then_some(next)
    }

    /// When the firing of `schedule` for `nominal` is due. Its jitter is the same whoever asks.
    pub fn due(&self, schedule: &str, nominal: Timestamp) -> Timestamp {
        let Some(jitter) = self.trigger.jitter.as_option().and_then(time::from_duration) else { return nominal };
        let room = self.next_after(nominal).map_or(jitter, |next| jitter.min(next.since(nominal)));
        let digest = Sha256::digest(format!("{schedule}\0{nominal}"));
        let draw = digest.iter().take(8).fold(0, |draw, &byte| draw << 8 | u128::from(byte));
        nominal.saturating_add(Duration::from_millis(draw.checked_rem(room.as_millis()).unwrap_or(0) as u64))
    }

    fn bounds(&self) -> (Option<Timestamp>, Option<Timestamp>) {
        let bound = |written: Option<_>| written.and_then(time::from_timestamp);
        (bound(self.trigger.start_at.as_option()), bound(self.trigger.end_at.as_option()))
    }
}

impl Rhythm {
    fn every(interval: i128, offset: i128) -> Result<Self, String> {
        if interval < NANOS_PER_SECOND {
            return Err("an interval must be at least 1s".into());
        }
        Ok(Self::Every { interval, offset })
    }

    fn next_after(&self, nanos: i128) -> Option<i128> {
        match self {
            Self::Every { interval, offset } => Some(((nanos - offset).div_euclid(*interval) + 1) * interval + offset),
            Self::WallClock(clock) => {
                let mut latest = clock.latest.lock().unwrap_or_else(PoisonError::into_inner);
                let still_holds =
                    latest.filter(|&(from, found)| from <= nanos && found.is_none_or(|found| nanos < found));
                latest.insert(still_holds.unwrap_or_else(|| (nanos, clock.search(nanos)))).1
            }
        }
    }
}

impl WallClock {
    fn search(&self, nanos: i128) -> Option<i128> {
        let second = jiff::Timestamp::from_second(nanos.div_euclid(NANOS_PER_SECOND).try_into().ok()?).ok()?;
        let next = self.cron.find_next_occurrence(&second.to_zoned_datetime(self.zone.clone()), false).ok()?;
        Some(next.timestamp().as_nanosecond())
    }
}

fn zone(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name).map_err(|_| format!("{name:?} is no time zone; write an IANA name such as Europe/Lisbon"))
}

fn cron(line: &str, default_zone: &TimeZone) -> Result<Rhythm, String> {
    let words: Vec<_> = line.split_once('#').map_or(line, |(before, _comment)| before).split_whitespace().collect();
    let named_zone = words.first().and_then(|word| word.strip_prefix("CRON_TZ=").or_else(|| word.strip_prefix("TZ=")));
    let (zone, fields) = match named_zone {
        Some(name) => (zone(name)?, &words[1..]),
        None => (default_zone.clone(), &words[..]),
    };
    let any = |field: &&str| if *field == "?" { "*".to_owned() } else { (*field).to_owned() };
    let joined = Vec::from_iter(fields.iter().map(any)).join(" ");
    match fields {
        [word, every] if word.eq_ignore_ascii_case("@every") => {
            let (interval, offset) = every.split_once('/').unwrap_or((every, "0s"));
            let nanos =
                |text| parse_duration(text).map(|duration| duration.as_nanos()).map_err(|error| error.to_string());
            Rhythm::every(nanos(interval)?, nanos(offset)?)
        }
        [word] if word.eq_ignore_ascii_case("@midnight") => wall_clock("@daily", zone),
        // The library would read six fields as seconds first; here the sixth is the year.
        _ if fields.len() == 6 => wall_clock(&format!("0 {joined}"), zone),
        _ => wall_clock(&joined, zone),
    }
}

/// A day must match both its day of the month and its day of the week. A time that daylight saving skips fires
/// when the gap ends, and one that it repeats fires once, unless the line has a `*` in its time of day.
fn wall_clock(line: &str, zone: TimeZone) -> Result<Rhythm, String> {
    let parser =
        CronParser::builder().dom_and_dow(true).sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    let cron = parser.parse(line).map_err(|error| error.to_string())?;
    Ok(Rhythm::WallClock(Arc::new(WallClock { cron, zone, latest: Mutex::default() })))
}

/// The cron line of seven fields that means the same as `calendar`.
fn calendar_line(calendar: &Calendar) -> Result<String, String> {
    let fields = [
        ("second", &calendar.second, 0..=59, "0"),
        ("minute", &calendar.minute, 0..=59, "0"),
        ("hour", &calendar.hour, 0..=23, "0"),
        ("day_of_month", &calendar.day_of_month, 1..=31, "*"),
        ("month", &calendar.month, 1..=12, "*"),
        ("day_of_week", &calendar.day_of_week, 0..=6, "*"),
        ("year", &calendar.year, 1970..=3000, "*"),
    ];
    if fields.iter().all(|(_, ranges, ..)| ranges.is_empty()) {
        return Err("it needs at least one field, such as `hour`".into());
    }
    let fields = fields.into_iter().map(|(name, ranges, bounds, omitted)| {
        let mut values = std::collections::BTreeSet::new();
        for &calendar::Range { start, end, step } in ranges {
            let end = if end == 0 { start } else { end };
            let step =
                usize::try_from(step).ok().filter(|_| bounds.contains(&start) && bounds.contains(&end) && start <= end);
            let step = step
                .ok_or_else(|| format!("{name} needs rising ranges within {} to {}", bounds.start(), bounds.end()))?;
            values.extend((start..=end).step_by(step.max(1)));
        }
        Ok(if values.is_empty() {
            omitted.to_owned()
        } else {
            Vec::from_iter(values.iter().map(i32::to_string)).join(",")
        })
    });
    Ok(fields.collect::<Result<Vec<_>, String>>()?.join(" "))
}
