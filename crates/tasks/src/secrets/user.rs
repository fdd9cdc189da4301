//! `user:NAME`: a secret that a person set, and that goes only to the hosts that they named.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_engine::Identity;
use url::Url;

use super::{Secret, SecretError, Tenancy};
use crate::egress::Origin;
use crate::grants::{Grantee, HostPattern};
use crate::is_loopback;

/// The scheme of the secrets that `flow secret set` keeps.
pub const USER_SCHEME: &str = "user";

/// The `user:` secrets of one profile.
#[derive(Clone)]
pub struct UserSecrets {
    grantee: Arc<Grantee>,
    by_name: BTreeMap<String, Secret>,
}

impl UserSecrets {
    /// Each secret is its name, its value and its hosts.
    pub fn new(grantee: Arc<Grantee>, secrets: impl IntoIterator<Item = (String, String, Vec<HostPattern>)>) -> Self {
        let bound = |(name, value, hosts): (_, _, Vec<_>)| (name, Secret { value, bound_to: vec![hosts.into()] });
        Self { grantee, by_name: secrets.into_iter().map(bound).collect() }
    }

    pub(super) fn resolve(&self, name: &str, identity: &Identity) -> Result<Secret, SecretError> {
        Tenancy::Single.place(identity)?;
        self.by_name.get(name).cloned().ok_or_else(|| SecretError::NotGranted(self.grantee.clone()))
    }

    /// The hosts of the secret `name`, if there is one.
    pub(crate) fn hosts_of(&self, name: &str) -> Option<&[HostPattern]> {
        Some(self.by_name.get(name)?.bound_to.first()?)
    }
}

impl Secret {
    /// The refusal follows the secret's name. It does not quote `url`, which may be a secret too.
    pub(crate) fn check_destination(&self, url: &Url) -> Result<(), Refusal> {
        let origin = Origin::of(url);
        for hosts in &self.bound_to {
            if !hosts.iter().any(|host| host.matches(&origin)) {
                let hosts = Vec::from_iter(hosts.iter().map(HostPattern::to_string)).join(", ");
                let hosts = if hosts.is_empty() { "no host".into() } else { format!("only {hosts}") };
                let remedy = "to send it there too, a person must set it again with `flow secret set --for`";
                return Err(format!("may be sent to {hosts}, and this request goes elsewhere; {remedy}").into());
            }
            if url.scheme() != "https" && !url.host().is_some_and(is_loopback) {
                return Err("is sent only over https, unless the host is this machine; change the URL".into());
            }
        }
        Ok(())
    }
}
