//! Putting messages into Temporal's payloads, and reading them back in any format.

mod messages;

use std::collections::HashMap;

use flowstate_engine::SnapshotError;
use prost::Message;

pub(crate) use self::messages::{Call, Dropped, Ending, Parked, Report, SegmentInput, SignalInput, Successor};
use crate::protos::common::{Payload, Payloads};
use crate::protos::failure::failure::FailureInfo;
use crate::protos::failure::{ApplicationFailureInfo, Failure};

/// Temporal's limit of 2 MiB, less room for what surrounds a payload.
pub(crate) const MAX_PAYLOAD_BYTES: usize = (2 << 20) - (16 << 10);

/// The limit in its place if there is an object store. It is above all that a run may keep.
const MAX_OBJECT_BYTES: usize = 1 << 30;
/// With an object store, a larger payload goes there.
pub(crate) const MAX_INLINE_BYTES: usize = 128 << 10;
/// Names the object that holds a payload's data.
pub(crate) const OBJECT_KEY: &str = "flowstate-object";
pub(crate) const FORMAT_KEY: &str = "flowstate-format";
const FORMAT: &[u8] = b"2";
/// The same messages, holding snapshots, events and task requests in the engine's format 1.
const FORMAT_1: &[u8] = b"1";

/// Why something in a history cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("a later release of `flow` wrote it; upgrade")]
    Newer,
    #[error("it keeps large values in an object store; give every server and worker the same --object-store")]
    NoObjects,
    #[error("{0}")]
    Damaged(String),
}

/// How large a payload of a run may be.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub(crate) has_objects: bool,
}

impl Limit {
    pub(crate) fn bytes(self) -> usize {
        if self.has_objects { MAX_OBJECT_BYTES } else { MAX_PAYLOAD_BYTES }
    }

    /// The most that a payload of `size` adds to a history.
    pub(crate) fn in_history(self, size: usize) -> usize {
        if self.has_objects { size.min(MAX_INLINE_BYTES) } else { size }
    }
}

/// Completes "… is so many bytes, over ".
impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.has_objects {
            true => write!(f, "the limit of {MAX_OBJECT_BYTES}"),
            false => write!(
                f,
                "Temporal's limit of {MAX_PAYLOAD_BYTES}, which --object-store on the servers and workers would lift"
            ),
        }
    }
}

impl Unreadable {
    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

impl From<SnapshotError> for Unreadable {
    fn from(error: SnapshotError) -> Self {
        if error == SnapshotError::Newer { Self::Newer } else { Self::damaged(error) }
    }
}

/// A message that a history holds.
pub(crate) trait Stored: Message + Default {
    /// Converts the engine's bytes in it from format 1, if it existed then.
    fn upgrade(&mut self) -> Result<(), SnapshotError> {
        Ok(())
    }
}

pub(crate) fn pack(message: &impl Stored) -> Payload {
    pack_as(FORMAT, message)
}

fn pack_as(format: &[u8], message: &impl Stored) -> Payload {
    let metadata = HashMap::from([("encoding".into(), b"binary/plain".into()), (FORMAT_KEY.into(), format.into())]);
    Payload { metadata, data: message.encode_to_vec(), ..Default::default() }
}

pub(crate) fn is_format_1(payload: &Payload) -> bool {
    payload.metadata.get(FORMAT_KEY).is_some_and(|format| format == FORMAT_1)
}

pub(crate) fn unpack<M: Stored>(payload: Option<&Payload>) -> Result<M, Unreadable> {
    if payload.is_some_and(|payload| payload.metadata.contains_key(OBJECT_KEY)) {
        return Err(Unreadable::NoObjects);
    }
    match payload.and_then(|payload| Some((payload.metadata.get(FORMAT_KEY)?.as_slice(), payload.data.as_slice()))) {
        Some((FORMAT, data)) => M::decode(data).map_err(Unreadable::damaged),
        Some((FORMAT_1, data)) => {
            let mut message = M::decode(data).map_err(Unreadable::damaged)?;
            message.upgrade()?;
            Ok(message)
        }
        Some(_) => Err(Unreadable::Newer),
        None => Err(Unreadable::damaged("`flow` did not write it; go through a `flow server`")),
    }
}

pub(crate) fn one(payload: Payload) -> Option<Payloads> {
    Some(Payloads { payloads: vec![payload] })
}

pub(crate) fn first(payloads: Option<Payloads>) -> Option<Payload> {
    payloads?.payloads.into_iter().next()
}

/// The payload that a failure of ours carries, wherever Temporal has put that among the causes.
pub(crate) fn details(failure: Option<Failure>) -> Option<Payload> {
    let failure = failure?;
    match failure.failure_info {
        Some(FailureInfo::ApplicationFailureInfo(info)) => first(info.details),
        _ => details(failure.cause.map(|cause| *cause)),
    }
}

/// A failure that Temporal does not retry.
pub(crate) fn failure(kind: &str, message: &str, details: Option<Payload>) -> Failure {
    let info = ApplicationFailureInfo {
        r#type: cut(kind).into(),
        non_retryable: true,
        details: details.and_then(one),
        ..Default::default()
    };
    Failure {
        message: cut(message).into(),
        failure_info: Some(FailureInfo::ApplicationFailureInfo(info)),
        ..Default::default()
    }
}

/// Text for Temporal to show, within its limit on ids and names.
pub(crate) fn cut(text: &str) -> &str {
    const MAX_TEXT_BYTES: usize = 900;
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}
