//! The file of channels. Their URLs and keys are secrets, so only its owner can read it, and no error quotes it.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flowstate_api::{Refusal, pb};
use flowstate_backend::Topic;
use flowstate_cel::Timestamp;
use flowstate_tasks::Endpoint;
use serde::Deserialize;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::LinkKey;
use crate::files::{CHANNELS, Files};
use crate::{Config, Editor, Error, Parsed, random_key, replace_file, toml_text};

const MAX_CHANNELS: usize = 32;
const MAX_URL_BYTES: usize = 8192;
pub(super) const SIGNING_KEY_PREFIX: &str = "whsec_";

/// How a channel is sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelKind {
    /// This machine's desktop.
    Desktop,
    /// An incoming webhook of Slack.
    Slack,
    /// A topic of an ntfy server.
    Ntfy,
    /// Any URL, with messages that are signed as Standard Webhooks.
    Webhook,
}

impl ChannelKind {
    /// Its name in commands and in the file.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Desktop => "desktop",
            Self::Slack => "slack",
            Self::Ntfy => "ntfy",
            Self::Webhook => "webhook",
        }
    }
}

impl FromStr for ChannelKind {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let known = [Self::Desktop, Self::Slack, Self::Ntfy, Self::Webhook].into_iter().find(|it| it.as_str() == text);
        known.ok_or_else(|| "a channel is one of desktop, slack, ntfy and webhook".into())
    }
}

/// Every channel, by name.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Channels {
    link_key: Option<String>,
    pub(super) channels: BTreeMap<String, Channel>,
}

/// Where notifications go.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    pub(super) kind: Parsed<ChannelKind>,
    #[serde(default)]
    pub(super) url: String,
    #[serde(default)]
    pub(super) signing_key: String,
    on: Option<BTreeSet<Parsed<Topic>>>,
    /// In seconds since the Unix epoch. It is sent nothing from before.
    added: Option<f64>,
}

/// A channel as a person gives it.
pub struct NewChannel {
    /// By default, that of its kind.
    pub name: Option<String>,
    /// How it is sent to.
    pub kind: ChannelKind,
    /// Empty for the desktop.
    pub url: String,
    /// With none, it takes all but `run.completed`.
    pub topics: Vec<Topic>,
}

impl Channels {
    /// The channel of this name.
    pub fn get(&self, name: &str) -> Result<&Channel, Error> {
        self.channels.get(name).ok_or_else(|| no_such_channel(name))
    }

    /// Each channel, without its URL or key.
    pub fn listed(&self) -> Vec<pb::Channel> {
        let shown = |(name, channel): (&String, &Channel)| pb::Channel {
            name: name.clone(),
            kind: channel.kind.0.as_str().into(),
            host: url::Url::parse(&channel.url).ok().and_then(|it| it.host_str().map(String::from)).unwrap_or_default(),
            events: channel.topics().iter().map(Topic::to_string).collect(),
        };
        self.channels.iter().map(shown).collect()
    }

    /// The key that signs the links to gates. Adding a channel makes it.
    pub fn link_key(&self) -> Option<LinkKey> {
        self.link_key.as_deref().filter(|key| !key.is_empty()).map(LinkKey::new)
    }
}

impl Channel {
    pub(super) fn topics(&self) -> Vec<Topic> {
        let usual = || Topic::ALL.into_iter().filter(|&topic| topic != Topic::RunCompleted).collect();
        self.on.as_ref().map_or_else(usual, |on| on.iter().map(|topic| topic.0).collect())
    }

    pub(super) fn since(&self) -> Timestamp {
        let added = self.added.and_then(|seconds| Timestamp::from_unix_nanos((seconds * 1e9) as i128));
        added.unwrap_or_else(|| SystemTime::now().into())
    }
}

impl Config {
    /// The person's channels, as they are now.
    pub fn channels(&self) -> Result<Channels, Error> {
        self.parse_channels(&self.channels_text()?)
    }

    fn channels_text(&self) -> Result<String, Error> {
        Files::default().text_if_any("the file of channels", &self.beside(CHANNELS))
    }

    fn parse_channels(&self, text: &str) -> Result<Channels, Error> {
        toml::from_str(text).map_err(|error: toml::de::Error| {
            let before = &text[..text.floor_char_boundary(error.span().unwrap_or_default().start)];
            Error::Unusable(format!(
                "{}:{}: this is not as `flow notify add` writes it; mend it, or delete the file and add the channels again",
                self.beside(CHANNELS).display(),
                before.matches('\n').count() + 1
            ))
        })
    }
}

impl Editor {
    /// Adds a channel at once, in place of any of its name. Gives its signing key, if it is a webhook.
    pub fn add_channel(&self, NewChannel { name, kind, url, topics }: NewChannel) -> Result<Option<String>, Error> {
        let name = name.unwrap_or_else(|| kind.as_str().into());
        crate::grants::check_name("a channel", &name)?;
        check_url(kind, &url).map_err(|why| Error::Unusable(format!("the URL cannot be used: {why}")))?;
        self.edit_channels(|old, document| {
            if old.channels.len() >= MAX_CHANNELS && !old.channels.contains_key(&name) {
                return Err(Error::Unusable(format!("there may be {MAX_CHANNELS} channels; remove one first")));
            }
            // A receiver that has the key goes on working, and what waits to be sent is not lost, when a URL is mended.
            let old_channel = old.channels.get(&name).filter(|old| old.kind.0 == kind);
            let old_key = old_channel.map(|old| old.signing_key.clone()).filter(|key| !key.is_empty());
            let new_key = || format!("{SIGNING_KEY_PREFIX}{}", BASE64_STANDARD.encode(random_key()));
            let signing_key = (kind == ChannelKind::Webhook).then(|| old_key.unwrap_or_else(new_key));
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();

            let mut written = Table::from_iter([("kind", value(kind.as_str()))]);
            written.extend((kind != ChannelKind::Desktop).then(|| ("url", url.trim())));
            written.extend(signing_key.as_ref().map(|key| ("signing_key", key)));
            written.extend((!topics.is_empty()).then(|| ("on", Array::from_iter(topics.iter().map(|it| it.as_str())))));
            written.insert("added", value(now));
            if old.link_key().is_none() {
                document.insert("link_key", value(hex::encode(random_key())));
            }
            toml_text::table(document.as_table_mut(), "channels").map(|all| all.insert(&name, Item::Table(written)));
            Ok(signing_key)
        })
    }

    /// Removes a channel at once.
    pub fn remove_channel(&self, name: &str) -> Result<(), Error> {
        self.edit_channels(|_, document| {
            let removed = toml_text::table(document.as_table_mut(), "channels").and_then(|all| all.remove(name));
            removed.map(drop).ok_or_else(|| no_such_channel(name))
        })
    }

    fn edit_channels<T>(&self, edit: impl FnOnce(&Channels, &mut DocumentMut) -> Result<T, Error>) -> Result<T, Error> {
        let config = self.config();
        let text = config.channels_text()?;
        let old = config.parse_channels(&text)?;
        let mut document = text.parse().unwrap_or_default();
        let done = edit(&old, &mut document)?;
        replace_file(&config.beside(CHANNELS), toml_text::written_like(&document, &text)).map(|()| done)
    }
}

fn check_url(kind: ChannelKind, url: &str) -> Result<(), Refusal> {
    if kind == ChannelKind::Desktop {
        return if url.is_empty() { Ok(()) } else { Err("the desktop takes none".into()) };
    }
    if url.len() > MAX_URL_BYTES {
        return Err(format!("it is over {MAX_URL_BYTES} bytes").into());
    }
    let endpoint = Endpoint::parse(url).map_err(|error| error.to_string())?;
    if kind == ChannelKind::Ntfy && endpoint.url().path().trim_matches('/').is_empty() {
        return Err("it must end in a topic, as in https://ntfy.sh/TOPIC".into());
    }
    Ok(())
}

fn no_such_channel(name: &str) -> Error {
    Error::Unusable(format!("there is no channel {name:?}; `flow notify list` shows those that there are"))
}
