//! Schedules: which are valid, and when they fire.
#![allow(clippy::unwrap_used)]

mod export;
mod refusals;
mod stored;
mod times;

use flowstate_api::json::from_json;
use flowstate_schedule::Cadence;
use serde_json::Value;

/// A new schedule as it is read back from where it was stored, or all its faults.
fn created(trigger: &Value) -> Result<Cadence, String> {
    let checked = Cadence::checked(&from_json(trigger).unwrap());
    let checked = checked.map_err(|faults| String::from_iter(faults.iter().map(|fault| fault.error.to_string())))?;
    Ok(Cadence::new(checked.trigger()).unwrap())
}

/// The first `count` times after `start`, without their seconds' zeros.
fn first_times(cadence: &Cadence, start: &str, count: usize) -> String {
    let times = cadence.times_after(format!("{start}:00Z").parse().unwrap()).take(count);
    Vec::from_iter(times.map(|time| time.to_string().replace(":00Z", ""))).join(" ")
}
