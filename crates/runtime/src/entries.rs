//! The commands and models of a profile, as the configuration file has them.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use flowstate_api::{Refusal, posix_word};
use flowstate_engine::SecretRef;
use flowstate_tasks::exec::{CommandGrant, check_variable, is_program_name};
use flowstate_tasks::grants::Rate;
use flowstate_tasks::llm::{Api, ModelSettings};
use flowstate_tasks::secrets::USER_SCHEME;
use serde::Deserialize;
use url::Url;

use crate::Parsed;

/// A program's name and its first arguments, quoted as in a shell: `git status`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Words(pub Vec<String>);

impl FromStr for Words {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let words = shlex::split(text).ok_or("a quote in the command is not closed")?;
        match words.first() {
            Some(name) if is_program_name(name) => Ok(Self(words)),
            _ => Err("a command starts with a program's bare name, such as `git`; put its folder on PATH".into()),
        }
    }
}

impl fmt::Display for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(|word| posix_word(word))).join(" "))
    }
}

/// The name of a variable that a step may set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variable(pub String);

impl FromStr for Variable {
    type Err = Refusal;

    fn from_str(name: &str) -> Result<Self, Refusal> {
        check_variable(name).map(|()| Self(name.into()))
    }
}

/// How a profile may run one command.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandEntry {
    /// The program's file.
    pub program: PathBuf,
    /// The directories that it may run in, and below.
    #[serde(rename = "in")]
    pub roots: Vec<PathBuf>,
    /// The variables that a step may set.
    #[serde(default)]
    pub env: BTreeSet<Parsed<Variable>>,
    /// Its `PATH`.
    pub path: Option<String>,
}

impl CommandEntry {
    pub(crate) fn grant(&self, words: &Words) -> CommandGrant {
        CommandGrant {
            words: words.0.clone(),
            program: self.program.clone(),
            roots: self.roots.clone(),
            variables: self.env.iter().map(|name| name.0.0.clone()).collect(),
            path: self.path.clone(),
        }
    }
}

/// A model's key: `NAME` for a `user:` secret, or `scheme:name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyName(pub SecretRef);

impl FromStr for KeyName {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let reference = if text.contains(':') { text.into() } else { format!("{USER_SCHEME}:{text}") };
        SecretRef::parse(&reference).map(Self).map_err(|fault| format!("the secret {fault}").into())
    }
}

/// One model of a profile.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelEntry {
    /// The protocol.
    pub api: Parsed<Api>,
    /// The base URL.
    pub url: Parsed<Url>,
    /// The server's own name for it.
    pub id: String,
    /// The secret that holds its key.
    pub key: Option<Parsed<KeyName>>,
    /// Whether its host's name may resolve to a private address.
    #[serde(default)]
    pub private: bool,
    /// The most requests, across all runs.
    pub rate: Option<Parsed<Rate>>,
    /// The most tokens in one day.
    pub daily_tokens: Option<u32>,
}

impl ModelEntry {
    /// The same, as the task takes it.
    pub fn settings(&self) -> ModelSettings {
        ModelSettings {
            api: self.api.0,
            url: self.url.0.clone(),
            id: self.id.clone(),
            key: self.key.as_ref().map(|key| key.0.0.clone()),
            is_private: self.private,
            rate: self.rate.as_ref().map(|rate| rate.0),
            daily_tokens: self.daily_tokens.map(u64::from),
        }
    }
}
