//! `--rate 5/s`: spacing the requests to a host out, across all runs and processes.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flowstate_api::Refusal;
use tokio::sync::Mutex;

use super::counter::Counter;

/// So many requests in a second, a minute, an hour or a day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    count: u32,
    unit: char,
}

const UNITS: [(char, &[&str], u64); 4] = [
    ('s', &["s", "sec", "second"], 1),
    ('m', &["m", "min", "minute"], 60),
    ('h', &["h", "hour"], 3600),
    ('d', &["d", "day"], 86_400),
];

impl FromStr for Rate {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let rate = text.split_once('/').and_then(|(count, written)| {
            let (unit, ..) = UNITS.iter().find(|(_, names, _)| names.contains(&written.trim()))?;
            Some(Self { count: count.trim().parse().ok().filter(|&count| count > 0)?, unit: *unit })
        });
        rate.ok_or_else(|| {
            format!("{text:?} is not a rate; write a whole number and a unit, such as 5/s, 100/m or 5000/h").into()
        })
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.count, self.unit)
    }
}

/// Lets requests go at even intervals. A clone shares its queue.
#[derive(Clone, Debug)]
pub struct Limiter {
    pub(crate) interval: Duration,
    /// Holds the time of the latest request of any process.
    pub(crate) file: PathBuf,
    /// The time of this process's latest. Requests queue for this lock.
    latest: Arc<Mutex<Duration>>,
}

impl Limiter {
    /// The limiter of the host or the model `name`. Processes that name the same `folder` share it.
    pub fn new(rate: Rate, name: &str, folder: &Path) -> Self {
        let seconds = UNITS.iter().find(|(unit, ..)| *unit == rate.unit).map_or(1, |(.., seconds)| *seconds);
        let file = Counter::path(folder, name);
        Self { interval: Duration::from_secs(seconds) / rate.count, file, latest: Arc::default() }
    }

    /// Waits until one more request may go.
    pub(crate) async fn take_turn(&self) {
        let mut latest = self.latest.lock().await;
        loop {
            // If the folder cannot be written, the limit still holds within this process.
            let mut file = Counter::lock(&self.file).await.ok();
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let shared = file.as_mut().map(|file| Duration::from_micros(file.read::<1>()[0])).unwrap_or_default();
            // A time in the future is from before the clock was set back.
            let last = [*latest, shared].into_iter().filter(|time| *time <= now).max().unwrap_or_default();
            let wait = (last + self.interval).saturating_sub(now);
            if wait.is_zero() {
                *latest = now;
                let _only_for_other_processes = file.as_mut().map(|file| file.write(&[now.as_micros() as u64]));
                return;
            }
            drop(file);
            tokio::time::sleep(wait).await;
        }
    }
}
