//! Signals: what a delivery is, and who may send one.

use std::collections::BTreeMap;

use flowstate_cel::{Map, Timestamp, Value};

use crate::origin::record;
use crate::plan::OnDemand;
use crate::{Identity, Plan};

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
    /// The same for each redelivery, so that the run takes only the first. Most signals have none.
    pub id: String,
}

impl Delivery {
    /// A signal that has no id, and starts no run.
    pub fn new(name: impl Into<String>, payload: Map, sender: Sender) -> Self {
        Self { name: name.into(), payload, sender, starts_run: false, id: String::new() }
    }

    /// Its `approved`, if that is a bool.
    pub(crate) fn approved(&self) -> Option<bool> {
        self.payload.field("approved")?.as_bool()
    }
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

    pub(crate) fn to_value(&self, plan: &Plan) -> Value {
        const NANOS_PER_SECOND: i128 = 1_000_000_000;
        let whole_second = self
            .accepted_at
            .and_then(|at| Timestamp::from_unix_nanos(at.unix_nanos().div_euclid(NANOS_PER_SECOND) * NANOS_PER_SECOND));
        let accepted_at = match plan.names(OnDemand::AcceptedAt) {
            true => whole_second.unwrap_or(Timestamp::UNIX_EPOCH).into(),
            false => whole_second.map(|at| at.to_string()).unwrap_or_default().into(),
        };
        let Identity { subject, issuer, namespace, deployment, .. } = &self.identity;
        let texts = [("subject", subject), ("issuer", issuer), ("namespace", namespace), ("deployment", deployment)];
        let mut identity = Map::from_iter(texts.map(|(name, text)| (name, text.as_str().into())));
        if plan.names(OnDemand::Principal) {
            identity.insert("principal", self.identity.whole_principal().into());
        }
        record([("identity", identity.into()), ("accepted_at", accepted_at), ("local", self.local.into())])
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
        if self.distinct_from_starter { check_distinct(sender, starter) } else { Ok(()) }
    }
}

pub(crate) fn check_distinct(sender: &Identity, starter: Option<&Identity>) -> Result<(), &'static str> {
    match starter {
        None => Err("the sender must differ from the run's starter, and no starter was recorded"),
        Some(starter) if starter.principal() == sender.principal() => {
            Err("the sender started the run, and `distinct_from_starter` asks for somebody else")
        }
        Some(_) => Ok(()),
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
            && self.claims.iter().all(|(name, value)| sender.has_claim(name, value))
    }
}
