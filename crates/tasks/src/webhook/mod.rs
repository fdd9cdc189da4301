//! What a webhook makes of a delivery: whether it is genuine, which run it is for, and that run's inputs.

mod delivery;
mod signature;

use flowstate_api::Refusal;
use flowstate_api::pb::value::{Kind, structure};
use flowstate_api::{expr, pb, value};

use flowstate_cel::{Map, Timestamp, Value};
use flowstate_engine::{Expression, SecretRef, Trigger};
use sha2::{Digest, Sha256};

pub use self::delivery::Delivery;
use self::signature::Scheme;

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
    /// The results of `with`, still to be bound to the workflow's inputs.
    pub inputs: Map,
    /// What the run sees as `trigger`.
    pub trigger: Trigger,
}

/// A declared webhook, ready for deliveries.
#[derive(Debug)]
pub struct Webhook {
    name: String,
    verify: Vec<(Scheme, SecretRef)>,
    key: Mapping,
    inputs: Vec<(String, Mapping)>,
    when: Option<Mapping>,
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
        let verify = written.verify.iter().map(|(scheme, key)| match &key.kind {
            Some(Kind::SecretRef(key)) => {
                Ok((scheme.parse()?, SecretRef { scheme: key.scheme.clone(), name: key.name.clone() }))
            }
            _ => Err(format!("the key of {scheme:?} must be a secret, as in `${{secret('env:KEY')}}`")),
        });
        let inputs = written.arguments.iter().map(|(name, value)| {
            Mapping::new(value)
                .map(|mapping| (name.clone(), mapping))
                .map_err(|fault| format!("`with.{name}`: {fault}"))
        });
        Ok(Self {
            name: written.name.clone(),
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

    /// The secrets that [`verify`](Self::verify) needs.
    pub fn keys(&self) -> impl Iterator<Item = &SecretRef> {
        self.verify.iter().map(|(_, key)| key)
    }

    /// Checks the delivery under every scheme. A key that `key` cannot give fails its scheme.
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
        let headers = delivery.headers.iter().map(|(name, value)| (name.as_str(), value.as_str().into()));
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

        let key = self.key.eval(&scope).and_then(|key| match key.as_str() {
            Some(text) if text.trim().is_empty() => Err("it is blank, and so cannot tell deliveries apart".into()),
            Some(text) => Ok(text.to_owned()),
            None => {
                Err(format!("it gave {} and must give a string; convert it with `string()`", key.type_name()).into())
            }
        });
        let key = key.map_err(|fault| unmappable("idempotency_key", fault))?;
        let inputs = self.inputs.iter().map(|(name, mapping)| {
            Ok((name.as_str(), mapping.eval(&scope).map_err(|fault| unmappable(&format!("with.{name}"), fault))?))
        });
        let delivery_id = hex::encode(&Sha256::digest(&key)[..DELIVERY_ID_BYTES]);
        let trigger =
            Trigger { kind: "webhook".into(), name: self.name.clone(), principal: String::new(), delivery_id };
        Ok(Admitted { inputs: inputs.collect::<Result<_, _>>()?, key, trigger })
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
