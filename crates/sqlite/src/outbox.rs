//! The outbox, for the one process that sends its notifications.

use std::collections::HashMap;
use std::fs::File;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use flowstate_api::{Status, pb};
use flowstate_backend::{Outbox, RunRef, Subscription, Tenant, Topic, Unsent, is_unanswered};
use flowstate_cel::Timestamp;
use rusqlite::Connection;

use crate::Store;
use crate::error::Result;
use crate::locks::Locks;
use crate::store::{IfMissing, Shared};
use crate::tables::{outbox, runs, summaries};

/// A store's outbox. The process that holds its lock is the sender.
pub(crate) struct StoreOutbox {
    store: Store,
    lock: Mutex<Option<File>>,
    commits: tokio::sync::Mutex<tokio::sync::watch::Receiver<u64>>,
}

impl StoreOutbox {
    pub(crate) fn new(store: Store) -> Self {
        Self { commits: store.commits().into(), store, lock: Mutex::default() }
    }
}

#[async_trait]
impl Outbox for StoreOutbox {
    fn poll_interval(&self) -> Duration {
        Duration::from_millis(250)
    }

    async fn changed(&self) {
        let _the_store_outlives_this = self.commits.lock().await.changed().await;
    }

    async fn claim(&self) -> Result<bool, Status> {
        let mut lock = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        *lock = lock.take().or_else(|| Locks::beside(&self.store.shared.config.path).ok()?.lock_outbox());
        Ok(lock.is_some())
    }

    fn release(&self) {
        self.lock.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    async fn subscribe(&self, wanted: Vec<(String, Topic, Timestamp)>) -> Result<(), Status> {
        self.store.write(IfMissing::Skip, move |batch| outbox::subscribe(batch.db, &wanted)).await.map(drop)
    }

    async fn subscriptions(&self) -> Result<Vec<Subscription>, Status> {
        Ok(self.store.view(|db, _| outbox::subscriptions(db)).await?.unwrap_or_default())
    }

    async fn update_subscription(&self, subscription: Subscription) -> Result<(), Status> {
        self.store.write(IfMissing::Skip, move |batch| outbox::update(batch.db, &subscription)).await.map(drop)
    }

    async fn unsent(&self, subscription: &Subscription, listed: usize, only_open: bool) -> Result<Unsent, Status> {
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
                    if !only_open || !topic.is_question() || is_open(db, topic, &notification, &mut summaries)? {
                        unsent.add(id, notification, listed);
                    }
                }
            }
        };
        Ok(self.store.view(read).await?.unwrap_or_default())
    }

    async fn stuck_channels(&self) -> Result<Vec<pb::StuckChannel>, Status> {
        Ok(self.store.view(stuck).await?.unwrap_or_default())
    }
}

fn is_open(
    db: &Connection,
    topic: Topic,
    question: &pb::Notification,
    summaries: &mut HashMap<String, pb::RunSummary>,
) -> Result<bool> {
    let pb::Notification { tenant, workflow_id, run_id, .. } = question;
    if !summaries.contains_key(run_id) {
        let run =
            RunRef { tenant: Tenant(tenant.clone()), workflow_id: workflow_id.clone(), run_id: Some(run_id.clone()) };
        let summary = runs::find(db, &run)?.map(|key| summaries::one(db, key)).transpose()?;
        summaries.insert(run_id.clone(), summary.unwrap_or_default());
    }
    Ok(is_unanswered(topic, question, &summaries[run_id]))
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
