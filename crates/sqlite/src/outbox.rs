//! The outbox, for the one process that sends its notifications.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::time::Duration;

use flowstate_api::{Status, pb};
use flowstate_backend::{RunRef, Tenant, Topic};
use flowstate_cel::Timestamp;
use flowstate_engine::MAX_GATES_SHOWN;
use rusqlite::Connection;

use crate::Store;
use crate::error::Result;
use crate::locks::Locks;
use crate::store::{IfMissing, Shared};
use crate::tables::{outbox, runs, summaries};

/// How long a notification that cannot be sent is kept.
pub const OUTBOX_LIFE: Duration = Duration::from_hours(30 * 24);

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
}

impl Store {
    /// The lock that makes this process the sender, unless another has it or there is no store.
    pub fn lock_outbox(&self) -> Option<File> {
        Locks::beside(&self.shared.config.path).ok()?.lock_outbox()
    }

    /// Makes these the only subscriptions: each a channel, a topic, and the time that a new one begins at.
    pub async fn subscribe(&self, wanted: Vec<(String, Topic, Timestamp)>) -> Result<(), Status> {
        self.write(IfMissing::Skip, move |batch| outbox::subscribe(batch.db, &wanted)).await.map(drop)
    }

    /// Every subscription.
    pub async fn subscriptions(&self) -> Result<Vec<Subscription>, Status> {
        Ok(self.view(|db, _| outbox::subscriptions(db)).await?.unwrap_or_default())
    }

    /// Writes down how far `subscription` has got.
    pub async fn update_subscription(&self, subscription: Subscription) -> Result<(), Status> {
        self.write(IfMissing::Skip, move |batch| outbox::update(batch.db, &subscription)).await.map(drop)
    }

    /// What comes after `sent`, as far as `sending`. With `only_open`, a question that nobody need answer now is left out.
    pub async fn unsent(&self, subscription: &Subscription, listed: usize, only_open: bool) -> Result<Unsent, Status> {
        let Subscription { topic, sent, sending, .. } = *subscription;
        let read = move |db: &Connection, _: &Shared| {
            let mut unsent = Unsent { last: sent, ..Unsent::default() };
            loop {
                let page = outbox::page(db, topic, unsent.last, sending.unwrap_or(i64::MAX))?;
                if page.is_empty() {
                    return Ok(Unsent { last: sending.unwrap_or(unsent.last), ..unsent });
                }
                let mut summaries = HashMap::new();
                for (id, notification) in page {
                    unsent.last = id;
                    if only_open && topic.is_question() && !is_open(db, topic, &notification, &mut summaries)? {
                        continue;
                    }
                    *unsent.counts.entry(notification.workflow.clone()).or_default() += 1;
                    if unsent.listed.len() < listed {
                        unsent.listed.push((id, notification));
                    }
                }
            }
        };
        Ok(self.view(read).await?.unwrap_or_default())
    }

    /// The channels whose notifications are not getting through.
    pub async fn stuck_channels(&self) -> Result<Vec<pb::StuckChannel>, Status> {
        Ok(self.view(stuck).await?.unwrap_or_default())
    }
}

fn is_open(
    db: &Connection,
    topic: Topic,
    question: &pb::Notification,
    summaries: &mut HashMap<String, pb::RunSummary>,
) -> Result<bool> {
    let pb::Notification { tenant, workflow_id, run_id, address, .. } = question;
    if !summaries.contains_key(run_id) {
        let run =
            RunRef { tenant: Tenant(tenant.clone()), workflow_id: workflow_id.clone(), run_id: Some(run_id.clone()) };
        let summary = runs::find(db, &run)?.map(|key| summaries::one(db, key)).transpose()?;
        summaries.insert(run_id.clone(), summary.unwrap_or_default());
    }
    let pb::RunSummary { pending_waits: gates, pending_permissions: requests, .. } = &summaries[run_id];
    Ok(match topic {
        Topic::GateOpened => gates.len() == MAX_GATES_SHOWN || gates.iter().any(|gate| gate.address == *address),
        _ => !requests.is_empty(),
    })
}

pub(crate) fn stuck(db: &Connection, shared: &Shared) -> Result<Vec<pb::StuckChannel>> {
    let mut channels = outbox::backlogs(db)?;
    if !channels.is_empty() && !Locks::beside(&shared.config.path)?.is_outbox_locked() {
        let error = format!("nothing is sending them; start the service with `{}`", shared.config.service_command);
        channels.iter_mut().for_each(|channel| channel.error.clone_from(&error));
    }
    channels.retain(|channel| !channel.error.is_empty());
    Ok(channels)
}
