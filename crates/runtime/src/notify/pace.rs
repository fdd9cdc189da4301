//! How often a channel is sent to. The first few events each get a message. After that the pauses grow, and one message
//! sums up all that came during a pause.

use std::time::Duration;

use flowstate_backend::{Subscription, Topic};
use flowstate_cel::Timestamp;

use super::ChannelKind;

#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// How many messages go with no pause.
    at_once: u32,
    /// The seconds before each later one. The last repeats.
    pauses: &'static [u64],
}

impl Pace {
    pub(super) fn of(kind: ChannelKind, topic: Topic) -> Self {
        match kind {
            _ if topic.is_question() => Self { at_once: 10, pauses: &[10, 60] },
            ChannelKind::Webhook => Self { at_once: 3, pauses: &[2, 10] },
            _ => Self { at_once: 3, pauses: &[10, 60, 5 * 60, 30 * 60] },
        }
    }

    /// How many messages may go now, one after another.
    pub(super) fn allowance(self, subscription: &Subscription, now: Timestamp) -> usize {
        let (level, quiet) = self.level(subscription, now);
        match level.checked_sub(self.at_once) {
            None => (self.at_once - level) as usize,
            Some(nth) => usize::from(self.pauses.get(nth as usize).is_none_or(|&pause| quiet.as_secs() >= pause)),
        }
    }

    pub(super) fn note_sent(self, subscription: &mut Subscription, now: Timestamp) {
        let highest = self.at_once + self.pauses.len() as u32 - 1;
        subscription.level = (self.level(subscription, now).0 + 1).min(highest);
        subscription.sent_at = now;
    }

    /// The level, which falls by one for each of the longest pauses that has passed, and the time since the last message.
    fn level(self, subscription: &Subscription, now: Timestamp) -> (u32, Duration) {
        // After the clock was set back, nothing is known of the time that has passed.
        let quiet = if now < subscription.sent_at { Duration::MAX } else { now.since(subscription.sent_at) };
        let fallen = quiet.as_secs() / self.pauses[self.pauses.len() - 1];
        (subscription.level.saturating_sub(fallen.try_into().unwrap_or(u32::MAX)), quiet)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which messages go, if events come at these.
    fn messages(topic: Topic, events: impl IntoIterator<Item = i128>) -> Vec<i128> {
        let pace = Pace::of(ChannelKind::Slack, topic);
        let events = Vec::from_iter(events);
        let at = |second: i128| Timestamp::from_unix_nanos((1_700_000_000 + second) * 1_000_000_000).unwrap();
        let mut subscription = Subscription {
            channel: String::new(),
            topic,
            sent: 0,
            sending: None,
            level: 0,
            sent_at: Timestamp::UNIX_EPOCH,
            error: None,
            has_more: false,
        };
        let mut sent = Vec::new();
        for second in 0..events[events.len() - 1] + 3600 {
            subscription.has_more |= events.binary_search(&second).is_ok();
            if subscription.has_more && pace.allowance(&subscription, at(second)) > 0 {
                pace.note_sent(&mut subscription, at(second));
                subscription.has_more = false;
                sent.push(second);
            }
        }
        sent
    }

    #[test]
    fn a_storm_makes_a_few_messages_and_the_last_event_is_told() {
        assert_eq!(messages(Topic::RunFailed, 0..1000), [0, 1, 2, 12, 72, 372, 2172]);
        let all_night = messages(Topic::RunFailed, (0..1000).map(|nth| nth * 29));
        assert_eq!((all_night.len(), all_night[21] > 999 * 29), (22, true));
    }

    #[test]
    fn events_that_are_rare_are_never_delayed() {
        let hourly = Vec::from_iter((0..24).map(|nth| nth * 3600));
        assert_eq!(messages(Topic::RunFailed, hourly.clone()), hourly);
        let questions = Vec::from_iter((0..100).map(|nth| nth * 61));
        assert_eq!(messages(Topic::GateOpened, questions.clone()), questions);
    }
}
