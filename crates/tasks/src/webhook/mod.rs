//! What a webhook makes of a delivery: whether it is genuine, which run it is for, and that run's inputs.

mod delivery;
mod signature;

use std::time::Duration;

use flowstate_api::Refusal;
use flowstate_api::pb::value::{Kind, structure};
use flowstate_api::{expr, pb, time, value};

use flowstate_cel::{Map, Timestamp, Value};
use flowstate_engine::{Expression, SecretRef, Trigger};
use sha2::{Digest, Sha256};

pub use self::delivery::Delivery;
use self::signature::Scheme;

/// The one scheme that is no signature.
const JWT: &str = "jwt";
/// How many bytes of its key's SHA-256 name a delivery.
const DELIVERY_ID_BYTES: usize = 16;

/// Why a delivery starts no run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// It is not shown to come from a holder of the key. The reason is for the operator, never for the sender.
    #[error("`{scheme}` verification failed: {reason}")]
    Unverified {
        /// The key under `verify` that failed.
        scheme: &'static str,
        /// What was wrong.
        reason: String,
    },
    /// Its body cannot be read.
    #[error("{0}")]
    Malformed(String),
    /// Its body is over this many bytes once it is decompressed.
    #[error("decompressed, the body is over the limit of {0} bytes")]
    TooLarge(usize),
    /// It is genuine, and asks for no run.
    #[error("{0}")]
    Declined(&'static str),
    /// Slack is checking the URL, and wants this back.
    #[error("it is Slack's check of the URL")]
    Challenge(String),
    /// `when` cannot be evaluated over it. The reason is for the operator.
    #[error("`when`: {0}")]
    Undecided(String),
    /// `idempotency_key` or `with` cannot be evaluated over it.
    #[error("{0}")]
    Unmappable(String),
}

/// The run that a delivery asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Admitted {
    /// Deliveries with one key are for one run.
    pub key: String,
    /// The results of `with`, still to be bound to the workflow's inputs; or the signal's payload.
    pub inputs: Map,
    /// Set if it answers a gate, and starts no run.
    pub signal: Option<Signalled>,
    /// What the run sees as `trigger`.
    pub trigger: Trigger,
}

/// Where a delivery is sent as a signal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signalled {
    /// The signal's name.
    pub name: String,
    /// The run's entity key.
    pub entity_key: String,
}

/// A declared webhook, ready for deliveries.
#[derive(Debug)]
pub struct Webhook {
    name: String,
    verify: Vec<(Scheme, SecretRef)>,
    key: Mapping,
    inputs: Vec<(String, Mapping)>,
    when: Option<Mapping>,
    /// The signal's name, and `correlate`.
    signal: Option<(String, Mapping)>,
    issuer: Option<String>,
    respond_within: Option<Duration>,
}

impl Webhook {
    /// Prepares a webhook, unless it could let an unverified delivery in or has no key to tell deliveries apart.
    pub fn new(written: &pb::WebhookTrigger) -> Result<Self, Refusal> {
        Self::prepare(written).map_err(|fault| Refusal(format!("webhook {:?}: {fault}", written.name)))
    }

    fn prepare(written: &pb::WebhookTrigger) -> Result<Self, Refusal> {
        if written.verify.is_empty() {
            return Err("`verify` names no scheme; add one, such as `hmac_sha256`".into());
        }
        let issuer = written.verify.get(JWT).map(|name| {
            value::from_literal(name)
                .ok()
                .and_then(|name| name.as_str().map(String::from))
                .ok_or("`jwt` takes the name of an issuer")
        });
        let signal = written.signal.as_option();
        let correlate = |signal: &pb::webhook_trigger::Signal| {
            Mapping::new(&signal.correlate).map(|key| (signal.name.clone(), key))
        };
        let verify = written.verify.iter().filter(|(scheme, _)| *scheme != JWT).map(|(scheme, key)| match &key.kind {
            Some(Kind::SecretRef(key)) => {
                Ok((scheme.parse()?, SecretRef { scheme: key.scheme.clone(), name: key.name.clone() }))
            }
            _ => Err(format!("the key of {scheme:?} must be a secret, as in `${{secret('env:KEY')}}`")),
        });
        let inputs = signal.map_or(&written.arguments, |signal| &signal.arguments).iter().map(|(name, value)| {
            Mapping::new(value)
                .map(|mapping| (name.clone(), mapping))
                .map_err(|fault| format!("`with.{name}`: {fault}"))
        });
        Ok(Self {
            name: written.name.clone(),
            issuer: issuer.transpose()?,
            signal: signal.map(correlate).transpose().map_err(|fault| format!("`correlate`: {fault}"))?,
            respond_within: written.respond_within.as_option().and_then(time::from_duration),
            when: written.when.as_option().map(Mapping::new).transpose().map_err(|fault| format!("`when`: {fault}"))?,
            verify: verify.collect::<Result<_, _>>()?,
            key: Mapping::new(&written.idempotency_key).map_err(|fault| format!("`idempotency_key`: {fault}"))?,
            inputs: inputs.collect::<Result<_, _>>()?,
        })
    }

    /// Whether its sender is Slack, which shows its user whatever a successful answer holds.
    pub fn is_slacks(&self) -> bool {
        self.verify.iter().any(|(scheme, _)| *scheme == Scheme::Slack)
    }

    /// The entry of the auth policy that must admit a delivery's bearer token. [`verify`](Self::verify) does not check that.
    pub fn issuer(&self) -> Option<&str> {
        self.issuer.as_deref()
    }

    /// Whether its deliveries answer gates, and start no runs.
    pub fn signals(&self) -> bool {
        self.signal.is_some()
    }

    /// How long the answer to a delivery waits for its run.
    pub fn respond_within(&self) -> Option<Duration> {
        self.respond_within
    }

    /// The secrets that [`verify`](Self::verify) needs.
    pub fn keys(&self) -> impl Iterator<Item = &SecretRef> {
        self.verify.iter().map(|(_, key)| key)
    }

    /// Checks the delivery under every scheme that is a signature. A key that `key` cannot give fails its scheme.
    pub fn verify<'k>(
        &self,
        delivery: &Delivery,
        key: impl Fn(&SecretRef) -> Option<&'k [u8]>,
        now: Timestamp,
    ) -> Result<(), Rejection> {
        self.verify.iter().try_for_each(|(scheme, reference)| {
            let key = key(reference)
                .filter(|key| !key.is_empty())
                .ok_or_else(|| Refusal(format!("the key {reference} is missing or empty")));
            let checked = key.and_then(|key| scheme.check(delivery, key, now));
            checked.map_err(|reason| Rejection::Unverified { scheme: scheme.name(), reason: reason.0 })
        })
    }

    /// Evaluates `when`, `idempotency_key` and `with` over a delivery that has been verified.
    pub fn admit(&self, delivery: &Delivery) -> Result<Admitted, Rejection> {
        if delivery.header("x-github-event") == Some("ping") {
            return Err(Rejection::Declined("it is GitHub's ping"));
        }
        let body = delivery.value(self.is_slacks())?;
        let text = |name| body.as_map()?.field(name)?.as_str();
        if let (true, Some("url_verification"), Some(challenge)) = (self.is_slacks(), text("type"), text("challenge")) {
            return Err(Rejection::Challenge(challenge.into()));
        }
        let is_shown = |(name, _): &(&String, _)| self.issuer.is_none() || *name != "authorization";
        let headers =
            delivery.headers.iter().filter(is_shown).map(|(name, value)| (name.as_str(), value.as_str().into()));
        let event = Map::from_iter([("headers", Value::Map(headers.collect())), ("body", body)]);
        let scope = Map::from_iter([("event", Value::Map(event))]);
        match self
            .when
            .as_ref()
            .map(|when| when.eval(&scope))
            .transpose()
            .map_err(|fault| Rejection::Undecided(fault.0))?
        {
            None | Some(Value::Bool(true)) => {}
            Some(Value::Bool(false)) => return Err(Rejection::Declined("its `when` is false")),
            Some(other) => {
                return Err(Rejection::Undecided(format!("it gave {} and must give a bool", other.type_name())));
            }
        }
        let unmappable = |what: &str, fault: Refusal| Rejection::Unmappable(format!("`{what}`: {fault}"));

        let key = self.key.text(&scope).map_err(|fault| unmappable("idempotency_key", fault))?;
        let signal = self
            .signal
            .as_ref()
            .map(|(name, key)| key.text(&scope).map(|entity_key| Signalled { name: name.clone(), entity_key }));
        let signal = signal.transpose().map_err(|fault| unmappable("correlate", fault))?;
        let inputs = self.inputs.iter().map(|(name, mapping)| {
            Ok((name.as_str(), mapping.eval(&scope).map_err(|fault| unmappable(&format!("with.{name}"), fault))?))
        });
        let delivery_id = hex::encode(&Sha256::digest(&key)[..DELIVERY_ID_BYTES]);
        let trigger = Trigger { kind: "webhook".into(), name: self.name.clone(), delivery_id, ..Trigger::default() };
        Ok(Admitted { inputs: inputs.collect::<Result<_, _>>()?, key, trigger, signal })
    }
}

/// A value that is computed from `event`.
#[derive(Debug)]
enum Mapping {
    Literal(Value),
    Computed(Expression),
    List(Vec<Mapping>),
    Map(Vec<(String, Mapping)>),
}

impl Mapping {
    fn new(written: &pb::Value) -> Result<Self, Refusal> {
        let members = match &written.kind {
            Some(Kind::Literal(literal)) => {
                return value::from_cel_pb(literal)
                    .map(Self::Literal)
                    .map_err(|error| error.to_string())
                    .map_err(Refusal::from);
            }
            Some(Kind::Expr(parsed)) => {
                let ast = expr::from_pb(parsed).map_err(|error| error.to_string())?;
                return Expression::new(ast).map(Self::Computed);
            }
            Some(Kind::Structure(structure)) => structure.kind.as_ref(),
            _ => None,
        };
        match members {
            Some(structure::Kind::List(list)) => {
                list.values.iter().map(Self::new).collect::<Result<_, _>>().map(Self::List)
            }
            Some(structure::Kind::Map(map)) => {
                let entries = map.entries.iter().map(|(name, entry)| Ok((name.clone(), Self::new(entry)?)));
                entries.collect::<Result<_, _>>().map(Self::Map)
            }
            None => Err("it must be a literal or an expression over `event`".into()),
        }
    }

    fn text(&self, scope: &Map) -> Result<String, Refusal> {
        let value = self.eval(scope)?;
        match value.as_str() {
            Some(text) if text.trim().is_empty() => Err("it is blank, and so cannot tell deliveries apart".into()),
            Some(text) => Ok(text.to_owned()),
            None => {
                Err(format!("it gave {} and must give a string; convert it with `string()`", value.type_name()).into())
            }
        }
    }

    fn eval(&self, scope: &Map) -> Result<Value, Refusal> {
        match self {
            Self::Literal(value) => Ok(value.clone()),
            Self::Computed(expression) => {
                let value = expression.eval(scope).map_err(|error| error.to_string())?;
                flowstate_engine::storable(value).map_err(str::to_owned).map_err(Refusal::from)
            }
            Self::List(items) => items.iter().map(|item| item.eval(scope)).collect::<Result<_, _>>().map(Value::List),
            Self::Map(entries) => {
                let entries = entries.iter().map(|(name, entry)| Ok((name.as_str(), entry.eval(scope)?)));
                entries.collect::<Result<_, _>>().map(Value::Map)
            }
        }
    }
}
