//! Durations as flags take them.

use std::time::Duration;

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = flowstate_cel::parse_duration(text).ok().and_then(|duration| duration.to_std());
    parsed.ok_or("write a duration, such as 30s, 2m, 1h30m or 7d")
}

pub(crate) fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    duration(text)
        .ok()
        .filter(|duration| !duration.is_zero())
        .ok_or("write a duration above zero, such as 30s, 2m or 1h30m")
}
