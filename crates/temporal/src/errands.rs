//! The activities that a segment schedules for itself, and not for a step. Each is safe to repeat, so Temporal retries
//! it until it succeeds. Histories hold these messages: add fields, and change none.

use flowstate_api::pb::{self, Message as _};
use flowstate_backend::{Tenant, Topic};
use prost::Message;

use crate::payloads::Stored;

/// Asks whether a run may start. It takes an [`Ask`], and gives a [`Turn`]. No task has a colon in its name.
pub(crate) const ASK: &str = "flowstate:ask";
/// Passes on what a run has done. It takes a [`News`].
pub(crate) const TELL: &str = "flowstate:tell";
/// Brings a parked report into the history. It takes a `Parked`, and gives the `Report`.
pub(crate) const FETCH: &str = "flowstate:fetch";

/// The run that an errand is for.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Sender {
    #[prost(string, tag = "1")]
    pub(crate) tenant: String,
    #[prost(string, tag = "2")]
    pub(crate) workflow_id: String,
    #[prost(string, tag = "3")]
    pub(crate) run_id: String,
    /// As in its `SegmentInput`.
    #[prost(string, tag = "4")]
    pub(crate) ticket: String,
    /// The digest of its slot in hexadecimal, or nothing.
    #[prost(string, tag = "5")]
    pub(crate) slot: String,
    /// The name of the schedule that started it, or nothing.
    #[prost(string, tag = "6")]
    pub(crate) schedule: String,
    /// Its workflow's name.
    #[prost(string, tag = "7")]
    pub(crate) workflow: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Ask {
    #[prost(message, required, tag = "1")]
    pub(crate) run: Sender,
    /// A `Concurrency.OnConflict`.
    #[prost(int32, tag = "2")]
    pub(crate) on_conflict: i32,
    /// As in its `SegmentInput`.
    #[prost(int32, optional, tag = "3")]
    pub(crate) overlap: Option<i32>,
    /// Whether it has been told to wait, and so was not turned away.
    #[prost(bool, tag = "4")]
    pub(crate) has_waited: bool,
}

/// The default says to ask again.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Turn {
    #[prost(bool, tag = "1")]
    pub(crate) may_start: bool,
    /// Whether the run is to end without starting.
    #[prost(bool, tag = "2")]
    pub(crate) is_skipped: bool,
    /// Why it does not start now.
    #[prost(string, tag = "3")]
    pub(crate) notice: String,
    /// How many runs come before it.
    #[prost(uint32, tag = "4")]
    pub(crate) runs_ahead: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct News {
    #[prost(message, required, tag = "1")]
    pub(crate) run: Sender,
    #[prost(message, repeated, tag = "2")]
    pub(crate) notifications: Vec<Told>,
    /// Whether the run has ended, and gives up its slot.
    #[prost(bool, tag = "3")]
    pub(crate) has_ended: bool,
}

/// A notification, with its topic.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Told {
    #[prost(string, tag = "1")]
    pub(crate) topic: String,
    /// A `Notification`.
    #[prost(bytes = "vec", tag = "2")]
    notification: Vec<u8>,
}

impl Stored for Ask {}
impl Stored for Turn {}
impl Stored for News {}

impl Sender {
    pub(crate) fn tenant(&self) -> Tenant {
        Tenant(self.tenant.clone())
    }
}

impl Told {
    pub(crate) fn new(topic: Topic, notification: &pb::Notification) -> Self {
        Self { topic: topic.as_str().into(), notification: notification.encode_to_vec() }
    }

    pub(crate) fn notification(&self) -> pb::Notification {
        flowstate_api::wire::decode(&self.notification).unwrap_or_default()
    }
}
