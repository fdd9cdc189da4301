//! The words of a message, apart from any channel's markup.

use std::collections::BTreeMap;

use flowstate_api::{is_active, pb, time};
use flowstate_backend::{Tenant, Topic, Unsent};
use flowstate_service::GateRef;

use url::Url;

use super::{GateLink, LinkKey};

/// How many workflows a summary names.
const MAX_NAMED: usize = 5;
/// How much of each event's text a summary has.
const MAX_LINE_BYTES: usize = 160;

/// Where links point.
pub(super) struct Places {
    /// This process's own URL, at which only this machine reaches the console.
    pub(super) own: String,
    pub(super) public: Option<String>,
    pub(super) key: Option<LinkKey>,
}

/// One event, or several of one topic.
pub(super) struct Message {
    /// None for a test.
    pub(super) topic: Option<Topic>,
    /// The first of the events, each with its link.
    pub(super) events: Vec<(pb::Notification, Option<String>)>,
    /// How many there are in all, by workflow.
    pub(super) counts: BTreeMap<String, usize>,
}

impl Places {
    fn link(&self, topic: Topic, event: &pb::Notification) -> Option<String> {
        let pb::Notification { tenant, workflow_id, run_id, address, .. } = event.clone();
        if topic == Topic::GateOpened {
            let link = GateLink {
                tenant: Tenant(tenant),
                gate: GateRef { workflow_id, run_id, address },
                receipt_until: None,
            };
            return Some(format!(
                "{}/gate/#{}",
                self.public.as_ref().unwrap_or(&self.own),
                self.key.as_ref()?.sign(&link)
            ));
        }
        let mut url = Url::parse(&self.own).ok()?;
        url.path_segments_mut().ok()?.clear().extend(match workflow_id.as_str() {
            "" => ["console", "workflows", &event.workflow],
            id => ["console", "runs", id],
        });
        Some(url.into())
    }
}

impl Message {
    pub(super) fn of(topic: Topic, Unsent { listed, counts, .. }: Unsent, places: &Places) -> Self {
        let with_link = |(_, event)| {
            let link = places.link(topic, &event);
            (event, link)
        };
        Self { topic: Some(topic), events: listed.into_iter().map(with_link).collect(), counts }
    }

    pub(super) fn test() -> Self {
        let event = pb::Notification {
            id: hex::encode(&crate::random_key()[..16]),
            time: time::timestamp(std::time::SystemTime::now().into()).into(),
            text: "This channel works.".into(),
            ..Default::default()
        };
        Self { topic: None, events: vec![(event, None)], counts: [(String::new(), 1)].into() }
    }

    pub(super) fn count(&self) -> usize {
        self.counts.values().sum()
    }

    pub(super) fn title(&self) -> String {
        let (of_one, of_several) = match self.topic {
            None => return "A test from Flowstate".into(),
            Some(Topic::GateOpened) => ("waits for your answer", "questions wait for your answer"),
            Some(Topic::PermissionRequested) => ("needs a permission", "requests wait for a permission"),
            Some(Topic::RunFailed) => ("failed", "runs failed"),
            Some(Topic::RunHeld) => ("failed, and is held", "runs failed, and are held"),
            Some(Topic::RunStalled) => ("is stalled", "runs are stalled"),
            Some(Topic::ScheduleMissed) => ("missed its schedule", "times, a schedule was missed"),
            Some(Topic::RunCompleted) => ("completed", "runs completed"),
        };
        match (self.count(), self.events.first()) {
            (1, Some((event, _))) => format!("{} {of_one}", event.workflow),
            (count, _) => format!("{count} {of_several}"),
        }
    }

    /// The body: plain text, and the link that goes with each paragraph. A summary has up to `listed` of its events.
    pub(super) fn paragraphs(&self, listed: usize) -> Vec<(String, Option<&str>)> {
        if let (1, [(event, link)]) = (self.count(), &self.events[..]) {
            return vec![(in_full(event), link.as_deref())];
        }
        let mut counts = Vec::from_iter(&self.counts);
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let named = counts.iter().take(MAX_NAMED).map(|(workflow, count)| format!("{count} of {workflow}"));
        let others =
            (counts.len() > MAX_NAMED).then(|| format!("and some of {} other workflows", counts.len() - MAX_NAMED));
        let mut paragraphs = vec![(Vec::from_iter(named.chain(others)).join(", ") + ".", None)];

        // Each question needs its own link. Of the rest, one of each wording is enough.
        let is_gate = self.topic == Some(Topic::GateOpened);
        for (event, link) in self.events.iter().filter(|(event, _)| !event.text.is_empty()) {
            let mut line = format!("{}: {}", event.workflow, harmless(&event.text).replace('\n', " "));
            if line.len() > MAX_LINE_BYTES {
                line.replace_range(line.floor_char_boundary(MAX_LINE_BYTES).., "…");
            }
            if paragraphs.len() <= listed && (is_gate || paragraphs.iter().all(|(earlier, _)| *earlier != line)) {
                paragraphs.push((line, link.as_deref()));
            }
        }
        paragraphs.push(("To see them all: flow open".into(), None));
        paragraphs
    }
}

fn in_full(event: &pb::Notification) -> String {
    let deadline = event.deadline.as_option().and_then(time::from_timestamp).map(|deadline| {
        let text = deadline.to_string().replace('T', " ");
        format!("It waits until {} UTC.", text.get(.."0000-00-00 00:00".len()).unwrap_or(&text))
    });
    let command = (!event.command.is_empty()).then(|| format!("To go on: {}", event.command));
    let text = if event.text.is_empty() { &event.workflow_id } else { &event.text };
    harmless(&Vec::from_iter([text.clone()].into_iter().chain(deadline).chain(command)).join("\n"))
}

/// Without the characters that could hide or reorder the rest.
fn harmless(text: &str) -> String {
    let shown = |c| match c {
        '\n' => Some(c),
        '\r' => None,
        '\t' => Some(' '),
        _ => Some(if is_active(c) { char::REPLACEMENT_CHARACTER } else { c }),
    };
    text.chars().filter_map(shown).collect()
}
