//! Durations as flags take them.

use std::time::Duration;

pub(crate) fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    let nanos = flowstate_cel::parse_duration(text)
        .ok()
        .and_then(|duration| u64::try_from(duration.as_nanos()).ok());
    nanos
        .filter(|nanos| *nanos > 0)
        .map(Duration::from_nanos)
        .ok_or("write a duration above zero, such as 30s, 2m or 1h30m")
}
