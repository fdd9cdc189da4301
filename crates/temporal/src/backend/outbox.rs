//! The outbox: one record for each namespace. Workers append notifications to it, and servers send them.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use flowstate_api::time::from_timestamp;
use flowstate_api::{Status, pb};
use flowstate_backend::{Outbox, RunRef, Subscription, Tenant, Topic, Unsent, is_unanswered};
use flowstate_cel::Timestamp;
use prost::Message;

use super::Cluster;
use crate::errands::Told;
use crate::records::{Change, Contents, RecordId, numbered};
use crate::rpc::found;
use crate::time;

/// Past this, the oldest notifications of the topic that has the most are dropped.
const MAX_OUTBOX_BYTES: usize = 1 << 20;
const LEASE: &str = "lease";
/// A server that dies while it sends holds up the others for this long.
const LEASE_LENGTH: Duration = Duration::from_secs(30);
/// What the key of a subscription starts with. Its topic and its channel follow.
const SUBSCRIPTION: &str = "to/";

/// Says which server sends. It is held only while something waits to be sent.
#[derive(Clone, PartialEq, Message)]
struct Lease {
    #[prost(string, tag = "1")]
    holder: String,
    #[prost(message, optional, tag = "2")]
    until: Option<prost_types::Timestamp>,
}

/// The fields of a [`Subscription`] that change.
#[derive(Clone, PartialEq, Message)]
struct Cursor {
    #[prost(int64, tag = "1")]
    sent: i64,
    #[prost(int64, optional, tag = "2")]
    sending: Option<i64>,
    #[prost(uint32, tag = "3")]
    level: u32,
    #[prost(message, optional, tag = "4")]
    sent_at: Option<prost_types::Timestamp>,
    #[prost(string, optional, tag = "5")]
    error: Option<String>,
}

/// An outbox as it was read.
struct View {
    notifications: Vec<(i64, Topic, Told)>,
    subscriptions: Vec<Subscription>,
}

impl View {
    fn of(contents: &Contents) -> Self {
        let notification = |key: &String| {
            let id = key.parse().ok()?;
            let told: Told = contents.get(key)?;
            Some((id, told.topic.parse().ok()?, told))
        };
        let notifications = Vec::from_iter(contents.items.keys().filter_map(notification));
        let subscription = |key: &String| {
            let (topic, channel) = key.strip_prefix(SUBSCRIPTION)?.split_once('/')?;
            let topic = topic.parse().ok()?;
            let Cursor { sent, sending, level, sent_at, error } = contents.get(key)?;
            let sent_at = time::read(sent_at).unwrap_or(Timestamp::UNIX_EPOCH);
            let has_more = notifications.iter().any(|(id, of, _)| *of == topic && *id > sent);
            Some(Subscription { channel: channel.into(), topic, sent, sending, level, sent_at, error, has_more })
        };
        Self { subscriptions: contents.items.keys().filter_map(subscription).collect(), notifications }
    }

    fn after(&self, topic: Topic, sent: i64) -> impl Iterator<Item = (i64, pb::Notification)> {
        let later = self.notifications.iter().filter(move |(id, of, _)| *of == topic && *id > sent);
        later.map(|(id, _, told)| (*id, told.notification()))
    }

    /// The keys of the notifications that no subscription waits for.
    fn finished(&self) -> Vec<String> {
        let is_awaited = |id, topic| self.subscriptions.iter().any(|it| it.topic == topic && it.sent < id);
        self.notifications.iter().filter(|(id, topic, _)| !is_awaited(*id, *topic)).map(|it| numbered(it.0)).collect()
    }

    /// The keys of the notifications to drop, to free `excess` bytes.
    fn surplus(&self, mut excess: usize) -> Vec<String> {
        let mut by_topic = BTreeMap::<_, Vec<_>>::new();
        self.notifications.iter().rev().for_each(|it| by_topic.entry(it.1).or_default().push(it));
        let mut keys = Vec::new();
        while excess > 0
            && let Some((id, _, told)) = by_topic.values_mut().max_by_key(|all| all.len()).and_then(Vec::pop)
        {
            excess = excess.saturating_sub(told.encoded_len());
            keys.push(numbered(*id));
        }
        keys
    }
}

fn key(topic: Topic, channel: &str) -> String {
    format!("{SUBSCRIPTION}{topic}/{channel}")
}

fn record(namespace: String) -> RecordId {
    RecordId::new(namespace, &["outbox"])
}

impl Cluster {
    /// Adds the notifications that some channel takes. A second call with the same `id` adds none.
    pub(super) async fn notify(&self, tenant: &Tenant, notifications: &[Told], id: &[u8]) -> Result<(), Status> {
        if notifications.is_empty() {
            return Ok(());
        }
        let mut edit = self.records.edit(record(self.namespace(tenant))).await;
        let view = View::of(edit.read().await?);
        let mut change = Change { id: id.into(), ..Default::default() };
        for (index, told) in notifications.iter().enumerate() {
            if let Some(subscription) = view.subscriptions.iter().find(|it| it.topic.as_str() == told.topic) {
                let notification =
                    pb::Notification { id: format!("{}-{index}", hex::encode(id)), ..told.notification() };
                change.appends.push(Told::new(subscription.topic, &notification).encode_to_vec());
            }
        }
        if change.is_empty() {
            return Ok(());
        }
        change.deletes = view.surplus((edit.contents().size() + change.encoded_len()).saturating_sub(MAX_OUTBOX_BYTES));
        if !change.deletes.is_empty() {
            tracing::warn!(
                dropped = change.deletes.len(),
                "the outbox is full; check the channels, and that a server is up"
            );
        }
        edit.write(change).await
    }
}

pub(super) struct NamespaceOutbox {
    cluster: Cluster,
    record: RecordId,
    has_subscribed: AtomicBool,
}

impl NamespaceOutbox {
    pub(super) fn new(cluster: Cluster, namespace: String) -> Self {
        Self { cluster, record: record(namespace), has_subscribed: AtomicBool::new(false) }
    }

    async fn view(&self) -> Result<View, Status> {
        Ok(View::of(&self.cluster.records.read(&self.record).await?))
    }
}

#[async_trait]
impl Outbox for NamespaceOutbox {
    fn poll_interval(&self) -> Duration {
        Duration::from_secs(1)
    }

    /// The lease is taken in `subscriptions`, once there is something to send.
    async fn claim(&self) -> Result<bool, Status> {
        Ok(true)
    }

    async fn subscribe(&self, wanted: Vec<(String, Topic, Timestamp)>) -> Result<(), Status> {
        let wants_completions = wanted.iter().any(|(_, topic, _)| *topic == Topic::RunCompleted);
        self.cluster.memory.wants_completions.store(wants_completions, Ordering::Relaxed);
        // A server that has never had a channel leaves the others' alone.
        if !self.has_subscribed.fetch_or(!wanted.is_empty(), Ordering::Relaxed) && wanted.is_empty() {
            return Ok(());
        }
        let mut edit = self.cluster.records.edit(self.record.clone()).await;
        loop {
            let contents = edit.read().await?;
            let mut view = View::of(contents);
            let mut change = Change::default();
            for (channel, topic, since) in wanted.iter().filter(|it| !contents.items.contains_key(&key(it.1, &it.0))) {
                let first = view.after(*topic, 0).find(|(_, it)| from_timestamp(&it.time) >= Some(*since));
                let sent = first.map_or(contents.appended, |(id, _)| id - 1);
                change.put(key(*topic, channel), &Cursor { sent, ..Default::default() });
            }
            let is_wanted = |it: &Subscription| {
                wanted.iter().any(|(channel, topic, _)| (channel, *topic) == (&it.channel, it.topic))
            };
            change
                .deletes
                .extend(view.subscriptions.extract_if(.., |it| !is_wanted(it)).map(|it| key(it.topic, &it.channel)));
            let orphans = view.notifications.iter().filter(|(_, topic, _)| wanted.iter().all(|it| it.1 != *topic));
            change.deletes.extend(orphans.map(|(id, ..)| numbered(*id)));
            change.deletes.extend((wanted.is_empty() && contents.items.contains_key(LEASE)).then(|| LEASE.into()));
            if change.is_empty() || edit.try_write(change).await? {
                return Ok(());
            }
        }
    }

    /// None has more to send while another server holds the lease.
    async fn subscriptions(&self) -> Result<Vec<Subscription>, Status> {
        let mut edit = self.cluster.records.edit(self.record.clone()).await;
        let mut subscriptions = View::of(edit.read().await?).subscriptions;
        if !subscriptions.iter().any(|subscription| subscription.has_more) {
            return Ok(subscriptions);
        }
        let now = time::now();
        let own = self.cluster.identity();
        let lease: Lease = edit.contents().get(LEASE).unwrap_or_default();
        let left = time::read(lease.until).map_or(Duration::ZERO, |until| until.since(now));
        let is_sender = if lease.holder == own && left > LEASE_LENGTH * 2 / 3 {
            true
        } else if lease.holder == own || left.is_zero() {
            let mut change = Change::default();
            change.put(LEASE, &Lease { holder: own, until: Some(time::write(now.saturating_add(LEASE_LENGTH))) });
            edit.try_write(change).await?
        } else {
            false
        };
        subscriptions.iter_mut().for_each(|subscription| subscription.has_more &= is_sender);
        Ok(subscriptions)
    }

    async fn update_subscription(&self, subscription: Subscription) -> Result<(), Status> {
        let Subscription { channel, topic, sent, sending, level, sent_at, error, .. } = subscription;
        let cursor = Cursor { sent, sending, level, sent_at: Some(time::write(sent_at)), error };
        let mut edit = self.cluster.records.edit(self.record.clone()).await;
        loop {
            let mut view = View::of(edit.read().await?);
            let own = view.subscriptions.iter_mut().find(|it| (&it.channel, it.topic) == (&channel, topic));
            // The channel may have been removed, or another server may have got further.
            let Some(own) = own.filter(|own| own.sent <= sent) else { return Ok(()) };
            own.sent = sent;
            let mut change = Change { deletes: view.finished(), ..Default::default() };
            change.put(key(topic, &channel), &cursor);
            if edit.try_write(change).await? {
                return Ok(());
            }
        }
    }

    async fn unsent(&self, subscription: &Subscription, listed: usize, only_open: bool) -> Result<Unsent, Status> {
        let Subscription { topic, sent, sending, .. } = *subscription;
        let waiting =
            Vec::from_iter(self.view().await?.after(topic, sent).filter(|it| sending.is_none_or(|last| it.0 <= last)));
        let mut unsent =
            Unsent { last: sending.or(waiting.last().map(|it| it.0)).unwrap_or(sent), ..Unsent::default() };
        let mut runs = HashMap::new();
        for (id, notification) in waiting {
            let pb::Notification { tenant, workflow_id, run_id, .. } = notification.clone();
            let is_checked = only_open && topic.is_question();
            if is_checked && !runs.contains_key(&run_id) {
                let named = RunRef { tenant: Tenant(tenant), workflow_id, run_id: Some(run_id.clone()) };
                runs.insert(
                    run_id.clone(),
                    found(self.cluster.locate(&named).await)?.map(|it| it.summary).unwrap_or_default(),
                );
            }
            if !is_checked || is_unanswered(topic, &notification, &runs[&run_id]) {
                unsent.add(id, notification, listed);
            }
        }
        Ok(unsent)
    }

    async fn stuck_channels(&self) -> Result<Vec<pb::StuckChannel>, Status> {
        let view = self.view().await?;
        let mut stuck = BTreeMap::<_, pb::StuckChannel>::new();
        for Subscription { channel, topic, sent, error, .. } in &view.subscriptions {
            for (_, notification) in view.after(*topic, *sent) {
                let shown = stuck.entry(channel).or_insert_with(|| pb::StuckChannel {
                    name: channel.clone(),
                    since: notification.time,
                    ..Default::default()
                });
                shown.waiting += 1;
                error.iter().for_each(|error| shown.error.clone_from(error));
            }
        }
        Ok(stuck.into_values().filter(|channel| !channel.error.is_empty()).collect())
    }
}
