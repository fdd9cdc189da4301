//! Times as Temporal's messages hold them.

use std::time::{Duration, SystemTime};

use flowstate_cel::Timestamp;

const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// Temporal holds a duration as 64 bits of nanoseconds, and adds it to the present.
const LONGEST: Duration = Duration::from_hours(100 * 365 * 24);

pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}

pub(crate) fn read(moment: Option<prost_types::Timestamp>) -> Option<Timestamp> {
    let prost_types::Timestamp { seconds, nanos } = moment?;
    Timestamp::from_unix_nanos(i128::from(seconds) * NANOS_PER_SECOND + i128::from(nanos))
}

pub(crate) fn write(moment: Timestamp) -> prost_types::Timestamp {
    let nanos = moment.unix_nanos().rem_euclid(NANOS_PER_SECOND) as i32;
    prost_types::Timestamp { seconds: moment.unix_seconds(), nanos }
}

/// The same moment, for an answer of ours.
pub(crate) fn shown(moment: Option<prost_types::Timestamp>) -> Option<flowstate_api::pb::Timestamp> {
    read(moment).map(flowstate_api::time::timestamp)
}

pub(crate) fn length(length: Duration) -> Option<prost_types::Duration> {
    length.min(LONGEST).try_into().ok()
}

/// `length` before `moment`, or `moment` itself if that is out of range.
pub(crate) fn before(moment: Timestamp, length: Duration) -> Timestamp {
    Timestamp::from_unix_nanos(moment.unix_nanos() - length.as_nanos().cast_signed()).unwrap_or(moment)
}
