//! Signals: what a delivery is, and who may send one.

use std::collections::BTreeMap;

use flowstate_cel::{Map, Timestamp, Value};

use crate::Identity;
use crate::origin::record;

/// A signal on its way to a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    /// The name that a `wait_for_signal` step waits for.
    pub name: String,
    /// What the step sees as `payload`.
    pub payload: Map,
    /// Who sent it.
    pub sender: Sender,
    /// Whether it starts the next run if this one ends without reading it, as a signal of SignalWithStart does.
    pub starts_run: bool,
}

/// The sender of a signal, as whoever accepted it attests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sender {
    /// Who it was.
    pub identity: Identity,
    /// When the signal was accepted.
    pub accepted_at: Option<Timestamp>,
    /// Whether the identity was only claimed by a local process, and not authenticated.
    pub local: bool,
    /// Whether a model sent it unasked. It then answers no gate that has a prompt.
    pub is_agent: bool,
}

impl Sender {
    /// A sender that nobody authenticated.
    pub fn local(identity: Identity) -> Self {
        Self { identity, accepted_at: None, local: true, is_agent: false }
    }

    pub(crate) fn to_value(&self) -> Value {
        const NANOS_PER_SECOND: i128 = 1_000_000_000;
        let whole_second = self
            .accepted_at
            .and_then(|at| Timestamp::from_unix_nanos(at.unix_nanos().div_euclid(NANOS_PER_SECOND) * NANOS_PER_SECOND));
        let identity = record([
            ("subject", self.identity.subject.as_str().into()),
            ("issuer", self.identity.issuer.as_str().into()),
            ("namespace", self.identity.namespace.as_str().into()),
            ("deployment", self.identity.deployment.as_str().into()),
        ]);
        record([
            ("identity", identity),
            ("accepted_at", whole_second.map(|at| at.to_string()).unwrap_or_default().into()),
            ("local", self.local.into()),
        ])
    }
}

/// Who may send one signal. A run's policy has every computed subject filled in. The default admits nobody.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    pub(crate) allow: Vec<Rule>,
    pub(crate) distinct_from_starter: bool,
}

/// Matches a sender if every field that the rule sets matches.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(crate) subject: String,
    pub(crate) namespace: String,
    pub(crate) claims: BTreeMap<String, String>,
}

impl Policy {
    /// Says why `sender` is refused, without telling who would be admitted.
    pub(crate) fn judge(&self, sender: &Identity, starter: Option<&Identity>) -> Result<(), &'static str> {
        if !self.allow.iter().any(|rule| rule.matches(sender)) {
            return Err("no `allow` rule matches the sender");
        }
        match starter {
            _ if !self.distinct_from_starter => Ok(()),
            None => Err("the sender must differ from the run's starter, and no starter was recorded"),
            Some(starter) if starter.principal() == sender.principal() => {
                Err("the sender started the run, and `distinct_from_starter` asks for somebody else")
            }
            Some(_) => Ok(()),
        }
    }
}

impl Rule {
    pub(crate) fn is_empty(&self) -> bool {
        self.subject.is_empty() && self.namespace.is_empty() && self.claims.is_empty()
    }

    fn matches(&self, sender: &Identity) -> bool {
        !self.is_empty()
            && (self.subject.is_empty() || self.subject == sender.principal())
            && (self.namespace.is_empty() || self.namespace == sender.namespace)
            && self.claims.iter().all(|(name, value)| sender.claims.get(name) == Some(value))
    }
}
