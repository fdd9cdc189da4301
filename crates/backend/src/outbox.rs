//! Where notifications wait until they have been sent.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use flowstate_api::{Status, pb};
use flowstate_cel::Timestamp;
use flowstate_engine::MAX_GATES_SHOWN;

use crate::Topic;

/// A back end's notifications, as their sender has them.
#[async_trait]
pub trait Outbox: Send + Sync {
    /// How often to look for new ones.
    fn poll_interval(&self) -> Duration;

    /// Waits until there may be new ones, since this last returned. An outbox that cannot tell returns at once.
    async fn changed(&self) {}

    /// Says whether this process is the one that is to send now. Ask before each look.
    async fn claim(&self) -> Result<bool, Status>;

    /// Lets another process send.
    fn release(&self) {}

    /// Makes these the only subscriptions: each a channel, a topic, and the time that a new one begins at.
    async fn subscribe(&self, wanted: Vec<(String, Topic, Timestamp)>) -> Result<(), Status>;

    /// Every subscription.
    async fn subscriptions(&self) -> Result<Vec<Subscription>, Status>;

    /// Writes down how far `subscription` has got, and forgets what every channel has been sent.
    async fn update_subscription(&self, subscription: Subscription) -> Result<(), Status>;

    /// What comes after `sent`, as far as `sending`. With `only_open`, a question that nobody need answer now is left out.
    async fn unsent(&self, subscription: &Subscription, listed: usize, only_open: bool) -> Result<Unsent, Status>;

    /// The channels whose notifications are not getting through.
    async fn stuck_channels(&self) -> Result<Vec<pb::StuckChannel>, Status>;
}

/// How far one channel has got with one topic.
#[derive(Clone, Debug)]
pub struct Subscription {
    /// The channel's name.
    pub channel: String,
    /// The kind of event.
    pub topic: Topic,
    /// The id of the last notification that the channel was sent.
    pub sent: i64,
    /// The id of the last one in the message that is being sent. So a retry, after a crash too, sends the same message.
    pub sending: Option<i64>,
    /// How many messages were sent lately. The sender slows down as this rises.
    pub level: u32,
    /// When the last was sent.
    pub sent_at: Timestamp,
    /// Why the latest try failed.
    pub error: Option<String>,
    /// Whether any notification comes after `sent`.
    pub has_more: bool,
}

/// The notifications that a subscription has yet to be sent.
#[derive(Clone, Debug, Default)]
pub struct Unsent {
    /// The first few, with their ids.
    pub listed: Vec<(i64, pb::Notification)>,
    /// How many there are of each workflow.
    pub counts: BTreeMap<String, usize>,
    /// The last id that was looked at.
    pub last: i64,
}

impl Unsent {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.counts.values().sum()
    }

    /// Counts a notification, and lists it if fewer than `listed` are.
    pub fn add(&mut self, id: i64, notification: pb::Notification, listed: usize) {
        *self.counts.entry(notification.workflow.clone()).or_default() += 1;
        if self.listed.len() < listed {
            self.listed.push((id, notification));
        }
    }
}

/// Whether `run` may still wait for an answer to `question`.
pub fn is_unanswered(topic: Topic, question: &pb::Notification, run: &pb::RunSummary) -> bool {
    let gates = &run.pending_waits;
    match topic {
        Topic::GateOpened => gates.len() == MAX_GATES_SHOWN || gates.iter().any(|it| it.address == question.address),
        _ => !run.pending_permissions.is_empty(),
    }
}
