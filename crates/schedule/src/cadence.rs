//! When a schedule fires: the union of its cron lines, its interval and its calendars.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use croner::Cron;
use flowstate_api::pb::schedule_trigger::Overlap;
use flowstate_api::{pb, time};
use flowstate_cel::{Timestamp, parse_duration};
use jiff::tz::TimeZone;
use sha2::{Digest, Sha256};

use crate::cron::{self, Line};
use crate::{ScheduleError, calendar};

const DEFAULT_CATCHUP_WINDOW: Duration = Duration::from_hours(1);
const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// A schedule's trigger, ready to give its times.
#[derive(Clone, Debug)]
pub struct Cadence {
    trigger: pb::ScheduleTrigger,
    rhythms: Vec<Rhythm>,
}

#[derive(Clone, Debug)]
pub(crate) enum Rhythm {
    WallClock(Arc<WallClock>),
    /// Multiples of the interval since the Unix epoch, moved on by the offset. Both are in nanoseconds.
    Every {
        interval: i128,
        offset: i128,
    },
}

#[derive(Debug)]
pub(crate) struct WallClock {
    pub(crate) cron: Cron,
    pub(crate) zone: TimeZone,
    /// Caches the latest search: its start time and its result. Searching is slow for a line that matches rarely or never.
    latest: Mutex<Option<(i128, Option<i128>)>>,
}

impl Cadence {
    /// Reads the trigger of a stored schedule. For a new one, use [`Self::checked`].
    pub fn new(trigger: &pb::ScheduleTrigger) -> Result<Self, ScheduleError> {
        let zone = if trigger.time_zone.is_empty() { TimeZone::UTC } else { zone(&trigger.time_zone)? };
        let of_line = |line: &str| Rhythm::of_line(line, &zone).map_err(|error| error.in_cron(line));
        let mut rhythms = Vec::new();
        if trigger.resolved_cron.is_empty() {
            // These are for a trigger stored without `resolved_cron`. There, any `#` starts a comment, and `every`
            // counts from the Unix epoch.
            for line in &trigger.cron {
                rhythms.push(of_line(line.split_once('#').map_or(line, |(before, _comment)| before))?);
            }
            if let Some(every) = trigger.every.as_option() {
                let every = time::from_duration(every).unwrap_or_default();
                rhythms.push(Rhythm::every(every.as_nanos().cast_signed(), 0)?);
            }
        }
        for line in &trigger.resolved_cron {
            rhythms.push(of_line(line)?);
        }
        for written in &trigger.calendars {
            rhythms.push(Rhythm::wall_clock(&calendar::as_cron(written)?, zone.clone())?);
        }
        if rhythms.is_empty() {
            return Err(ScheduleError::Empty);
        }
        Ok(Self { trigger: trigger.clone(), rhythms })
    }

    pub(crate) fn rhythms(&self) -> &[Rhythm] {
        &self.rhythms
    }

    /// The trigger as it is stored.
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

    /// Its `end_at`.
    pub fn end(&self) -> Option<Timestamp> {
        self.bounds().1
    }

    fn bounds(&self) -> (Option<Timestamp>, Option<Timestamp>) {
        let bound = |written: Option<_>| written.and_then(time::from_timestamp);
        (bound(self.trigger.start_at.as_option()), bound(self.trigger.end_at.as_option()))
    }
}

impl Rhythm {
    pub(crate) fn of_line(text: &str, default_zone: &TimeZone) -> Result<Self, ScheduleError> {
        let line = Line::split(text);
        let zone = line.zone.map_or_else(|| Ok(default_zone.clone()), zone)?;
        let fields = Vec::from_iter(line.fields.iter().map(|&field| if field == "?" { "*" } else { field }));
        match fields[..] {
            [word, every] if word.eq_ignore_ascii_case("@every") => {
                let (interval, offset) = every.split_once('/').unwrap_or((every, "0s"));
                Self::every(interval_nanos(interval)?, interval_nanos(offset)?)
            }
            // The library would read six fields as seconds first; here the sixth is the year.
            _ if fields.len() == 6 => Self::wall_clock(&format!("0 {}", fields.join(" ")), zone),
            _ => Self::wall_clock(&fields.join(" "), zone),
        }
    }

    fn wall_clock(fields: &str, zone: TimeZone) -> Result<Self, ScheduleError> {
        Ok(Self::WallClock(Arc::new(WallClock { cron: cron::parse(fields)?, zone, latest: Mutex::default() })))
    }

    pub(crate) fn every(interval: i128, offset: i128) -> Result<Self, ScheduleError> {
        if interval < NANOS_PER_SECOND {
            return Err(ScheduleError::ShortInterval);
        }
        Ok(Self::Every { interval, offset })
    }

    fn next_after(&self, nanos: i128) -> Option<i128> {
        match self {
            Self::Every { interval, offset } => Some(((nanos - offset).div_euclid(*interval) + 1) * interval + offset),
            Self::WallClock(clock) => clock.next_after(nanos),
        }
    }
}

impl WallClock {
    pub(crate) fn next_after(&self, nanos: i128) -> Option<i128> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let still_holds = latest.filter(|&(from, found)| from <= nanos && found.is_none_or(|found| nanos < found));
        latest.insert(still_holds.unwrap_or_else(|| (nanos, self.search(nanos)))).1
    }

    fn search(&self, nanos: i128) -> Option<i128> {
        let second = jiff::Timestamp::from_second(nanos.div_euclid(NANOS_PER_SECOND).try_into().ok()?).ok()?;
        let next = self.cron.find_next_occurrence(&second.to_zoned_datetime(self.zone.clone()), false).ok()?;
        Some(next.timestamp().as_nanosecond())
    }
}

pub(crate) fn zone(name: &str) -> Result<TimeZone, ScheduleError> {
    TimeZone::get(name).map_err(|_| ScheduleError::UnknownZone(name.into()))
}

pub(crate) fn interval_nanos(text: &str) -> Result<i128, ScheduleError> {
    parse_duration(text)
        .map(|duration| duration.as_nanos())
        .map_err(|error| ScheduleError::BadInterval(error.to_string()))
}
