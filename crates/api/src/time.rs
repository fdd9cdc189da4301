//! Converts times and durations to and from their well-known messages.

use flowstate_cel as cel;

use crate::pb::{self, Message, MessageName};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// The longest `google.protobuf.Duration`: 10,000 years.
const MAX_DURATION_SECONDS: i64 = 315_576_000_000;

/// The message for a time.
pub fn timestamp(time: cel::Timestamp) -> pb::Timestamp {
    let nanos = time.unix_nanos();
    pb::Timestamp {
        seconds: nanos.div_euclid(NANOS_PER_SECOND) as i64,
        nanos: nanos.rem_euclid(NANOS_PER_SECOND) as i32,
        ..Default::default()
    }
}

/// The time in a message, unless it is malformed or outside the years 1 to 9999.
pub fn from_timestamp(time: &pb::Timestamp) -> Option<cel::Timestamp> {
    let nanos = Some(i128::from(time.nanos)).filter(|nanos| (0..NANOS_PER_SECOND).contains(nanos))?;
    cel::Timestamp::from_unix_nanos(i128::from(time.seconds) * NANOS_PER_SECOND + nanos)
}

/// The message for a length of time, which is cut to the 10,000 years that the message can hold.
pub fn duration(length: std::time::Duration) -> pb::Duration {
    signed_duration(length.as_nanos().cast_signed().min(i128::from(MAX_DURATION_SECONDS) * NANOS_PER_SECOND))
}

/// The length of time in a message, unless it is malformed or negative.
pub fn from_duration(length: &pb::Duration) -> Option<std::time::Duration> {
    Some(std::time::Duration::from_nanos_u128(duration_nanos(length)?.try_into().ok()?))
}

pub(crate) fn signed_duration(nanos: i128) -> pb::Duration {
    let seconds = nanos / NANOS_PER_SECOND;
    let nanos = nanos % NANOS_PER_SECOND;
    pb::Duration { seconds: seconds as i64, nanos: nanos as i32, ..Default::default() }
}

/// The nanoseconds in a message, unless it is malformed.
pub(crate) fn duration_nanos(length: &pb::Duration) -> Option<i128> {
    let seconds = i128::from(length.seconds);
    let nanos = i128::from(length.nanos);
    let in_range = seconds.abs() <= MAX_DURATION_SECONDS.into() && nanos.abs() < NANOS_PER_SECOND;
    (in_range && seconds.signum() * nanos.signum() >= 0).then_some(seconds * NANOS_PER_SECOND + nanos)
}

/// What a `google.protobuf.Any` may wrap in this schema.
pub(crate) enum Wrapped {
    Timestamp(pb::Timestamp),
    Duration(pb::Duration),
}

impl Wrapped {
    pub(crate) fn pack(&self) -> pb::Any {
        match self {
            Self::Timestamp(time) => pb::Any::pack(time, pb::Timestamp::TYPE_URL),
            Self::Duration(length) => pb::Any::pack(length, pb::Duration::TYPE_URL),
        }
    }

    pub(crate) fn unpack(any: &pb::Any) -> Option<Self> {
        match wrapped_type(&any.type_url) {
            pb::Timestamp::FULL_NAME => Message::decode_from_slice(&any.value).ok().map(Self::Timestamp),
            pb::Duration::FULL_NAME => Message::decode_from_slice(&any.value).ok().map(Self::Duration),
            _ => None,
        }
    }
}

/// The full name in a type URL, whose host means nothing.
pub(crate) fn wrapped_type(type_url: &str) -> &str {
    type_url.rsplit_once('/').map_or(type_url, |(_, name)| name)
}
