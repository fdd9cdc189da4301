//! The `secrets:` rules of an auth policy: which step of which run may read which secret.

use flowstate_api::Refusal;
use flowstate_cel::{Map, Type, Value};
use flowstate_engine::{SecretRef, TaskRequest};
use flowstate_yaml::{Node, Reader};
use futures_util::future::BoxFuture;

use super::providers::or_default;
use super::{Providers, Secret, SecretError, Secrets};
use crate::Context;
use crate::rules::{self, RuleDenial, Rules};

const TEXTS: [&str; 10] = [
    "secret.scheme",
    "secret.name",
    "workload.subject",
    "workload.namespace",
    "workload.deployment",
    "workload.workflow",
    "workload.run",
    "workload.step",
    "workload.on_behalf_of",
    "workload.on_behalf_of_issuer",
];

/// Access rules. They deny by default: unlike other policies, they permit only what an allow rule matches.
#[derive(Clone, Debug, Default)]
pub struct Access(Rules);

impl Access {
    /// Reads the value of `secrets:`.
    pub fn read(reader: &mut Reader, section: &Node) -> Self {
        let claims = Type::Map(Type::String.into(), Type::String.into());
        let checker = |_: &_| {
            let checker = rules::checker().declare("workload.claims", claims.clone());
            TEXTS.into_iter().fold(checker, |checker, name| checker.declare(name, Type::String))
        };
        let keys = reader.mapping(section, "`secrets`", &rules::KEYS);
        Self(keys.map(|keys| Rules::read(reader, keys, checker)).unwrap_or_default())
    }

    fn judge(&self, reference: &SecretRef, request: &TaskRequest, context: &Context) -> Result<(), Refusal> {
        if context.identity.subject.is_empty() || context.identity.issuer.is_empty() {
            return Err("the run has no subject or no issuer".into());
        }
        let verdict = self.0.judge(&scope(reference, request, context));
        let verdict = verdict.and(if self.0.has_allow_rules() { Ok(()) } else { Err(RuleDenial::NotAllowed) });
        verdict.map_err(|refusal| refusal.to_string()).map_err(Refusal::from)
    }
}

fn scope(reference: &SecretRef, request: &TaskRequest, context: &Context) -> Map {
    let identity = &context.identity;
    let namespace = or_default(&identity.namespace);
    let deployment = or_default(&identity.deployment);
    let local = if context.local { "_local/" } else { "" };
    let subject = format!("flowstate:{local}{namespace}/{deployment}/{}/{}", context.workflow, request.step);
    let record = |fields: &[(&str, &str)]| Map::from_iter(fields.iter().map(|&(name, text)| (name, text.into())));
    let mut workload = record(&[
        ("subject", &subject),
        ("namespace", namespace),
        ("deployment", deployment),
        ("workflow", &context.workflow),
        ("run", &context.run_id),
        ("step", &request.step),
        ("on_behalf_of", &identity.subject),
        ("on_behalf_of_issuer", &identity.issuer),
    ]);
    let claims = identity.claims.iter().map(|(name, value)| (name.as_str(), value.as_str().into()));
    workload.insert("claims", Value::Map(claims.collect()));
    Map::from_iter([
        ("secret", record(&[("scheme", &reference.scheme), ("name", &reference.name)]).into()),
        ("workload", workload.into()),
        ("identity", identity.to_value()),
    ])
}

/// Providers behind access rules. With no rules, a run may read all that its tenant has.
#[derive(Clone, Default)]
pub struct Guarded {
    /// Where the values are.
    pub providers: Providers,
    /// Who may have them.
    pub access: Option<Access>,
}

impl Secrets for Guarded {
    fn resolve<'a>(
        &'a self,
        reference: &'a SecretRef,
        request: &'a TaskRequest,
        context: &'a Context,
    ) -> BoxFuture<'a, Result<Secret, SecretError>> {
        Box::pin(async move {
            if let Some(access) =
                self.access.as_ref().filter(|_| !self.providers.is_empty() || reference.scheme == super::USER_SCHEME)
            {
                access.judge(&self.providers.canonical(reference), request, context).map_err(|why| {
                    SecretError::denied(format!(
                        "denied by secret access policy ({why}); the operator decides this under `secrets:` in the \
                         --auth-policy file"
                    ))
                })?;
            }
            self.providers.resolve(reference, &context.identity).await
        })
    }
}
