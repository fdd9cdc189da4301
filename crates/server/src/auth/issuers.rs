//! The issuers that one version of the auth policy trusts, and checking their JWTs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use flowstate_api::{Refusal, quoted};
use flowstate_engine::Identity;
use flowstate_service::CallerRole;
use tokio::time::Instant;

use super::keys::Keys;
use super::token::Token;
use super::{Fault, admit, claims, jwk};
use crate::AuthPolicy;
use crate::policy::Issuer;

/// By the `iss` of their tokens.
#[derive(Default)]
pub(super) struct Issuers(BTreeMap<String, Trusted>);

/// One issuer's keys, and its entries in written order.
struct Trusted {
    keys: Arc<Keys>,
    entries: Vec<Issuer>,
}

/// What a token must meet beside the policy.
#[derive(Clone, Copy, Default)]
pub(super) struct Demands<'a> {
    /// The name of the only entry that may admit it.
    pub(super) entry: Option<&'a str>,
    /// The protected resource that it must be for.
    pub(super) resource: Option<&'a str>,
}

impl Issuers {
    /// Those of `policy`. An issuer that `self` has too keeps its keys, so an edit does not depend on its being up.
    pub(super) fn under(&self, policy: &AuthPolicy) -> Result<Self, Refusal> {
        if let Some(name) = policy.mtls.first() {
            return Err(format!(
                "the issuer {name:?} has `kind: mtls`, but this build cannot take a client certificate as an identity; \
                 remove the entry"
            )
            .into());
        }
        let mut trusted = BTreeMap::new();
        for entry in &policy.issuers {
            let known =
                self.0.get(&entry.issuer).filter(|old| old.entries.iter().all(|old| old.jwks_url == entry.jwks_url));
            let keys = known.map_or_else(|| Arc::new(Keys::new(entry)), |old| old.keys.clone());
            let first = Trusted { keys, entries: Vec::new() };
            trusted.entry(entry.issuer.clone()).or_insert(first).entries.push(entry.clone());
        }
        Ok(Self(trusted))
    }

    pub(super) fn count(&self) -> usize {
        self.0.len()
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Issuer> {
        self.0.values().flat_map(|trusted| &trusted.entries)
    }

    pub(super) fn warm_up(&self) {
        for keys in self.0.values().map(|trusted| trusted.keys.clone()) {
            tokio::spawn(async move { drop(keys.get(None, Instant::now()).await) });
        }
    }

    /// Who holds the JWT `text`, with the claims `carried`, and their role.
    pub(super) async fn verify(
        &self,
        text: &str,
        demands: Demands<'_>,
        carried: &[String],
    ) -> Result<(Identity, CallerRole), Fault> {
        let token = Token::parse(text)?;
        let unknown = || Refusal(format!("the policy has no issuer {}", quoted(&token.issuer)));
        let Trusted { keys, entries } = self.0.get(&token.issuer).ok_or_else(unknown)?;
        let keys = keys.get(token.key_id.as_deref(), Instant::now()).await;
        jwk::verify(&keys.map_err(|error| Fault::Unchecked(error.0))?, &token)?;
        // The signature holds, so from here on a reason can say whose token it is.
        let entries = entries.iter().filter(|entry| demands.entry.is_none_or(|name| entry.name == name));
        let (tenant, role) = admit::admit(&token, entries, demands.resource, SystemTime::now())
            .map_err(|reason| reason.at(format_args!("the token of {}#{}", token.issuer, token.subject)))?;
        let mut identity =
            Identity { subject: token.subject, issuer: token.issuer, namespace: tenant.0, ..Identity::default() };
        claims::carry(&token.claims, carried.iter().map(String::as_str), &mut identity);
        Ok((identity, role))
    }
}
