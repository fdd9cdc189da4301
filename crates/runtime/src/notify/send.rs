//! One try at sending a message, in the form that its channel takes.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flowstate_api::json::to_sparse_json;
use flowstate_backend::Topic;
use flowstate_tasks::{Endpoint, innermost};
use hmac::Mac;
use serde_json::{Value, json};
use url::Url;

use super::channels::SIGNING_KEY_PREFIX;
use super::links::hmac;
use super::message::Message;
use super::{Channel, ChannelKind, desktop};

pub(super) const TIME_LIMIT: Duration = Duration::from_secs(15);
/// How many events a summary lists. ntfy takes 4,096 bytes, and each link has about 250.
pub(super) const MAX_LISTED: usize = 50;
const SLACK_LISTED: usize = 10;
const NTFY_LISTED: usize = 5;
const NTFY_BYTES: usize = 3500;
/// Slack takes 3,000 characters in a section.
const SLACK_CHARACTERS: usize = 2900;

/// Why a message was not sent. It holds nothing of the channel's URL, or of the answer's body, which may repeat that.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Undelivered {
    reason: String,
    pub(super) retry_after: Option<Duration>,
}

impl Undelivered {
    pub(super) fn new(reason: impl ToString) -> Self {
        Self { reason: reason.to_string(), retry_after: None }
    }
}

impl Channel {
    /// Sends a message that says that the channel works.
    pub async fn test(&self) -> Result<(), Undelivered> {
        self.send(&Message::test()).await
    }

    pub(super) async fn send(&self, message: &Message) -> Result<(), Undelivered> {
        if self.kind.0 == ChannelKind::Desktop {
            return desktop::show(message).await;
        }
        let endpoint =
            Endpoint::parse(&self.url).map_err(|why| Undelivered::new(format!("its URL cannot be used: {why}")))?;
        let mut url = endpoint.url().clone();
        let body = match self.kind.0 {
            ChannelKind::Slack => slack(message),
            ChannelKind::Ntfy => ntfy(message, &take_topic(&mut url)),
            _ => webhook(message),
        };
        let body = body.to_string();
        let client = endpoint.client().await.map_err(Undelivered::new)?;
        let mut request = client.post(url).timeout(TIME_LIMIT).header("content-type", "application/json");
        if self.kind.0 == ChannelKind::Webhook {
            request =
                self.signature(message, &body)?.into_iter().fold(request, |it, (name, value)| it.header(name, value));
        }
        let response = request.body(body).send().await;
        let response = response.map_err(|error| {
            Undelivered::new(format!("its server cannot be reached: {}", innermost(&error.without_url())))
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let is_lasting = !status.is_server_error() && !matches!(status.as_u16(), 408 | 429);
        let advice = if is_lasting { "; check its URL, and add the channel again" } else { "" };
        let seconds = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Undelivered {
            reason: format!("its server answered {status}{advice}"),
            retry_after: seconds.map(Duration::from_secs),
        })
    }

    /// The headers of Standard Webhooks. A retry has the same id, which is that of the message's first event.
    fn signature(&self, message: &Message, body: &str) -> Result<[(&'static str, String); 3], Undelivered> {
        let key = self.signing_key.strip_prefix(SIGNING_KEY_PREFIX).and_then(|key| BASE64_STANDARD.decode(key).ok());
        let key = key.ok_or_else(|| Undelivered::new("it has no signing key; remove the channel and add it again"))?;
        let id = format!("msg_{}", message.events.first().map_or("", |(event, _)| &event.id));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let signature = hmac(&key, format!("{id}.{now}.{body}").as_bytes()).finalize().into_bytes();
        let signature = format!("v1,{}", BASE64_STANDARD.encode(signature));
        Ok([("webhook-id", id), ("webhook-timestamp", now.to_string()), ("webhook-signature", signature)])
    }
}

fn webhook(message: &Message) -> Value {
    let events = message.events.iter().map(|(event, link)| {
        let mut event = to_sparse_json(event);
        link.iter().for_each(|link| event["url"] = link.as_str().into());
        event
    });
    let events = Vec::from_iter(events);
    json!({
        "type": message.topic.map_or("test", Topic::as_str),
        "timestamp": events.first().map(|event| &event["time"]),
        "data": {"title": message.title(), "count": message.count(), "events": events},
    })
}

/// Users' text is only ever in `plain_text` blocks, and only our own links are in markup.
fn slack(message: &Message) -> Value {
    let plain = |text: &str| {
        let mut text = escape_markup(text);
        if let Some((end, _)) = text.char_indices().nth(SLACK_CHARACTERS) {
            text.replace_range(end.., "…");
        }
        json!({"type": "section", "text": {"type": "plain_text", "text": text, "emoji": false}})
    };
    let label = if message.topic == Some(Topic::GateOpened) { "Answer" } else { "Open the console" };
    let title = message.title();
    let mut blocks = vec![plain(&title)];
    for (text, link) in message.paragraphs(SLACK_LISTED) {
        blocks.push(plain(&text));
        let link = link.map(|link| format!("<{}|{label}>", escape_markup(link)));
        blocks.extend(link.map(|link| json!({"type": "section", "text": {"type": "mrkdwn", "text": link}})));
    }
    json!({"text": escape_markup(&title), "mrkdwn": false, "unfurl_links": false, "blocks": blocks})
}

/// For Slack, and for Linux desktops, which both read these three characters as markup.
pub(super) fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// As JSON, and not in headers, so that any text can be sent. A phone cannot reach the console, so only gates have links.
fn ntfy(message: &Message, topic: &str) -> Value {
    let is_gate = message.topic == Some(Topic::GateOpened);
    let paragraphs = message.paragraphs(NTFY_LISTED);
    let mut body = json!({"topic": topic, "title": message.title(), "markdown": false});
    let mut text = match &paragraphs[..] {
        [(text, Some(link))] if is_gate => {
            body["click"] = (*link).into();
            body["actions"] = json!([{"action": "view", "label": "Answer", "url": link}]);
            text.clone()
        }
        _ => {
            let with_link = |(text, link): &(String, Option<&str>)| match link {
                Some(link) if is_gate => format!("{text}\n{link}"),
                _ => text.clone(),
            };
            Vec::from_iter(paragraphs.iter().map(with_link)).join("\n\n")
        }
    };
    text.truncate(text.floor_char_boundary(NTFY_BYTES));
    body["message"] = text.into();
    body
}

/// ntfy takes JSON at the URL above the topic.
fn take_topic(url: &mut Url) -> String {
    let path = url.path().trim_end_matches('/').to_owned();
    let (root, topic) = path.rsplit_once('/').unwrap_or_default();
    url.set_path(&format!("{root}/"));
    topic.into()
}
