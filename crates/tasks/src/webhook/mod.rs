//! What a webhook makes of a delivery: whether it is genuine, which run it is for, and that run's inputs.

mod signature;

use std::collections::BTreeMap;

use flowstate_api::Refusal;
use flowstate_api::pb::value::{Kind, structure};
use flowstate_api::{expr, pb, value};
use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Map, Timestamp, Value};
use flowstate_engine::{Expression, SecretRef, Trigger};
use sha2::{Digest, Sha256};

use self::signature::Scheme;

/// How many bytes of its key's SHA-256 name a delivery.
const DELIVERY_ID_BYTES: usize = 16;

/// One request to a webhook.
#[derive(Clone, Debug)]
pub struct Delivery {
    headers: BTreeMap<String, String>,
    body: Vec<u8>,
}

impl Delivery {
    /// Header names may be in any case; the first value of each counts. `body` is the bytes that were signed.
    pub fn new(headers: impl IntoIterator<Item = (String, String)>, body: impl Into<Vec<u8>>) -> Self {
        let mut first = BTreeMap::new();
        for (name, value) in headers {
            first.entry(name.to_ascii_lowercase()).or_insert(value);
        }
        Self { headers: first, body: body.into() }
    }
}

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
    /// Its body is neither empty nor exactly one JSON value.
    #[error("the body is not one JSON value: {0}")]
    Malformed(String),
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
}

impl Webhook {
    /// Prepares a webhook, unless it could let an unverified delivery in or has no key to tell deliveries apart.
    pub fn new(written: &pb::WebhookTrigger) -> Result<Self, Refusal> {
        Self::prepare(written).map_err(|fault| Refusal(format!("webhook {:?}: {fault}", written.name)))
    }

    fn prepare(written: &pb::WebhookTrigger) -> Result<Self, Refusal> {
        if written.verify.is_empty() {
            return Err("`verify` names no scheme; add `hmac_sha256` or `stripe`".into());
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
            verify: verify.collect::<Result<_, _>>()?,
            key: Mapping::new(&written.idempotency_key).map_err(|fault| format!("`idempotency_key`: {fault}"))?,
            inputs: inputs.collect::<Result<_, _>>()?,
        })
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

    /// Evaluates `idempotency_key` and `with` over a delivery that has been verified. An empty body is null.
    pub fn admit(&self, delivery: &Delivery) -> Result<Admitted, Rejection> {
        let body = match delivery.body.trim_ascii() {
            [] => Value::Null,
            _ => json::parse(&delivery.body, Numbers::AsWritten)
                .map_err(|error| Rejection::Malformed(error.to_string()))?,
        };
        let headers = delivery.headers.iter().map(|(name, value)| (name.as_str(), value.as_str().into()));
        let event = Map::from_iter([("headers", Value::Map(headers.collect())), ("body", body)]);
        let scope = Map::from_iter([("event", Value::Map(event))]);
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
