//! Emptying an outbox into the channels. A message is marked as sent only after it was, so a crash may repeat
//! one, and loses none.

use std::collections::BTreeMap;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flowstate_api::Status;
use flowstate_backend::{FileWatch, Outbox, Subscription};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::message::{Message, Places};
use super::pace::Pace;
use super::send::MAX_LISTED;
use super::{Channel, ChannelKind, Channels, Undelivered};
use crate::files::CHANNELS;
use crate::{Config, Error};

/// The pause after a failure starts at a second, and doubles up to this.
const MAX_BACKOFF: Duration = Duration::from_mins(5);
const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);

/// Sends the notifications of one outbox.
pub struct Sender {
    /// The outbox.
    pub outbox: Arc<dyn Outbox>,
    /// The configuration file, unless it is the default one.
    pub config: Option<PathBuf>,
    /// Where this process serves the console and the gates' pages.
    pub url: String,
    /// Hears what goes wrong, once for each cause.
    pub warn: Arc<dyn Fn(String) + Send + Sync>,
}

/// What the sender knows between two looks at the outbox.
#[derive(Default)]
struct State {
    channels: Channels,
    public_url: Option<String>,
    /// Whether the outbox's subscriptions are those of `channels`.
    is_subscribed: bool,

    lines: BTreeMap<String, Line>,
    trouble: Option<String>,
}

/// The sending to one channel. Each has its own task, so that a slow one delays no other.
#[derive(Default)]
struct Line {
    task: Option<JoinHandle<Result<(), Undelivered>>>,
    failures: u32,
    retry_at: Option<Instant>,
}

impl Sender {
    /// Sends until `stop` is cancelled.
    pub async fn run(self, stop: CancellationToken) {
        let mut state = State::default();
        let config = Config::at(self.config.as_deref());
        let watch = FileWatch::new([config.beside(CHANNELS), config.path]);
        while !stop.is_cancelled() {
            // After a broken edit, it goes on with the channels that it had.
            let read = self.read_channels(&mut state).await.map_err(|error| error.to_string());
            let is_known = read.is_ok() || state.is_subscribed;
            let sent = if is_known { self.turn(&mut state).await.map_err(|status| status.message) } else { Ok(true) };
            let is_settled = sent == Ok(true);
            let trouble = read.and(sent).err();
            if trouble != state.trouble {
                trouble.iter().for_each(|cause| (self.warn)(format!("trouble with notifications: {cause}")));
                state.trouble = trouble;
            }
            let pause = async {
                tokio::time::sleep(self.outbox.poll_interval()).await;
                if is_settled {
                    tokio::select! {
                        () = self.outbox.changed() => {}
                        () = watch.changed() => {}
                    }
                }
            };
            stop.run_until_cancelled(pause).await;
        }
        state.lines.into_values().filter_map(|line| line.task).for_each(|task| task.abort());
        self.outbox.release();
    }

    async fn read_channels(&self, state: &mut State) -> Result<(), Error> {
        let path = self.config.clone();
        let reading = tokio::task::spawn_blocking(move || {
            let config = Config::open(path.as_deref());
            (
                config.map(|config| config.public_url().map(|url| url.to_string())),
                Config::at(path.as_deref()).channels(),
            )
        });
        let Ok((public_url, channels)) = reading.await else { return Ok(()) };
        let channels = channels?;
        if channels != state.channels {
            state.channels = channels;
            state.is_subscribed = false;
            state.lines.values_mut().for_each(|line| (line.failures, line.retry_at) = (0, None));
        }
        // The process itself reports a broken configuration.
        if let Ok(public_url) = public_url {
            state.public_url = public_url;
        }
        Ok(())
    }

    /// Starts sending what is due. Returns true if nothing is left to do until the outbox or the channels change.
    async fn turn(&self, state: &mut State) -> Result<bool, Status> {
        let channels = &state.channels.channels;
        if channels.is_empty() && state.is_subscribed {
            // Another process of this outbox may have channels.
            self.outbox.release();
            return Ok(true);
        }
        if !self.outbox.claim().await? {
            return Ok(false);
        }
        if !state.is_subscribed {
            let wanted = channels.iter().flat_map(|(name, channel)| {
                channel.topics().into_iter().map(|topic| (name.clone(), topic, channel.since()))
            });
            self.outbox.subscribe(wanted.collect()).await?;
            state.is_subscribed = true;
        }
        for (name, line) in &mut state.lines {
            if let Some(failure) = line.collect().await.filter(|_| line.failures == 1) {
                (self.warn)(format!("the channel {name} will be tried again: {failure}"));
            }
        }

        let mut subscriptions = self.outbox.subscriptions().await?;
        subscriptions.retain(|subscription| subscription.has_more);
        subscriptions.sort_by_key(|subscription| subscription.topic);
        for (name, channel) in channels {
            let line = state.lines.entry(name.clone()).or_default();
            let due = Vec::from_iter(subscriptions.iter().filter(|it| it.channel == *name).cloned());
            if due.is_empty() || line.task.is_some() || line.retry_at.is_some_and(|at| at > Instant::now()) {
                continue;
            }
            let places =
                Places { own: self.url.clone(), public: state.public_url.clone(), key: state.channels.link_key() };
            line.task = Some(tokio::spawn(deliver_each(self.outbox.clone(), channel.clone(), places, due)));
        }
        Ok(subscriptions.is_empty() && state.lines.values().all(|line| line.task.is_none()))
    }
}

impl Line {
    /// Takes the outcome of its task, if that has ended, and gives it if it is a failure.
    async fn collect(&mut self) -> Option<Undelivered> {
        let task = self.task.take_if(|task| task.is_finished())?;
        let Err(failure) = task.await.unwrap_or_else(|panic| Err(Undelivered::new(panic))) else {
            *self = Self::default();
            return None;
        };
        let backoff = Duration::from_secs(1 << self.failures.min(16)).min(MAX_BACKOFF);
        self.retry_at =
            Some(Instant::now() + backoff.max(failure.retry_after.unwrap_or_default().min(MAX_RETRY_AFTER)));
        self.failures = self.failures.saturating_add(1);
        Some(failure)
    }
}

/// Tries every subscription, so that a message which the channel refuses holds up only those of its own topic.
async fn deliver_each(
    outbox: Arc<dyn Outbox>,
    channel: Channel,
    places: Places,
    due: Vec<Subscription>,
) -> Result<(), Undelivered> {
    let mut outcome = Ok(());
    for subscription in due {
        match deliver(&*outbox, &channel, &places, subscription).await {
            Err(failure) if failure.retry_after.is_some() => return Err(failure),
            delivered => outcome = outcome.and(delivered),
        }
    }
    outcome
}

/// Sends the next message of a subscription, if its time has come.
async fn deliver(
    outbox: &dyn Outbox,
    channel: &Channel,
    places: &Places,
    mut subscription: Subscription,
) -> Result<(), Undelivered> {
    let from_outbox = |status: Status| Undelivered::new(status.message);
    let pace = Pace::of(channel.kind.0, subscription.topic);
    let allowance = pace.allowance(&subscription, SystemTime::now().into());
    if allowance == 0 && subscription.sending.is_none() {
        return Ok(());
    }
    // A person need not hear of a question that has been answered. A program may want to.
    let only_open = channel.kind.0 != ChannelKind::Webhook;
    let mut unsent = outbox.unsent(&subscription, MAX_LISTED, only_open).await.map_err(from_outbox)?;
    if subscription.sending.is_none() && (2..=allowance).contains(&unsent.count()) {
        unsent.listed.truncate(1);
        unsent.last = unsent.listed[0].0;
        unsent.counts = [(unsent.listed[0].1.workflow.clone(), 1)].into();
    }
    let last = unsent.last;
    if unsent.count() > 0 {
        if subscription.sending.replace(last).is_none() {
            outbox.update_subscription(subscription.clone()).await.map_err(from_outbox)?;
        }
        if let Err(failure) = channel.send(&Message::of(subscription.topic, unsent, places)).await {
            let error = Some(failure.to_string());
            if error != subscription.error {
                outbox.update_subscription(Subscription { error, ..subscription }).await.map_err(from_outbox)?;
            }
            return Err(failure);
        }
        pace.note_sent(&mut subscription, SystemTime::now().into());
    }
    outbox
        .update_subscription(Subscription { sent: last, sending: None, error: None, ..subscription })
        .await
        .map_err(from_outbox)
}
