//! `env:` secrets, from this process's environment.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use flowstate_api::Refusal;
use flowstate_engine::Identity;
use futures_util::future::BoxFuture;

use super::providers::{check_tenant, not_namespaced};
use super::{Provider, Secret, SecretError};
use crate::process::is_variable_name;

const DEFAULT_PREFIX: &str = "FLOWSTATE_SECRET_";

/// What follows [`DEFAULT_PREFIX`] in the variable that holds Vault's token, which opens every tenant's secrets.
const VAULT_TOKEN: &str = "VAULT_TOKEN";

/// Reads `env:NAME` from the variable that is its tenant's prefix and `NAME`.
pub struct Env {
    /// If empty, any name.
    allowed: BTreeSet<String>,
    prefixes: BTreeMap<String, String>,
    read: fn(&str) -> Option<OsString>,
}

impl Env {
    /// Serves the `allowed` names, or all if there are none. Only tenants in `prefixes`, and the default, have any.
    pub fn new(
        allowed: BTreeSet<String>,
        prefixes: &[(String, String)],
        read: fn(&str) -> Option<OsString>,
    ) -> Result<Self, Refusal> {
        allowed.iter().try_for_each(|name| check_name(name))?;
        for (index, (tenant, prefix)) in prefixes.iter().enumerate() {
            check_tenant(tenant)?;
            check_name(prefix)?;
            if prefixes[..index].iter().any(|(other, _)| other == tenant) {
                return Err(format!("the tenant {tenant:?} has two prefixes; give it one").into());
            }
            let others = prefixes.iter().filter(|(other, _)| other != tenant).map(|(_, other)| other.as_str());
            if let Some(longer) = others.chain([DEFAULT_PREFIX]).find(|other| other.starts_with(prefix)) {
                return Err(format!(
                    "the prefix {prefix} begins {longer}, so {tenant:?} could read another tenant's secrets; change it"
                )
                .into());
            }
        }
        Ok(Self { allowed, prefixes: prefixes.iter().cloned().collect(), read })
    }

    fn variable(&self, name: &str, tenant: &str) -> Result<String, SecretError> {
        check_name(name).map_err(SecretError::denied)?;
        let own = self.prefixes.get(tenant);
        if own.is_none() && !tenant.is_empty() {
            return Err(not_namespaced(tenant, "give that tenant a prefix for its variables"));
        }
        let variable = format!("{}{name}", own.map_or(DEFAULT_PREFIX, String::as_str));
        let is_anothers = own.is_none() && self.prefixes.values().any(|prefix| variable.starts_with(prefix));
        let is_open = self.allowed.is_empty() && variable.strip_prefix(DEFAULT_PREFIX) != Some(VAULT_TOKEN);
        if is_anothers || !(is_open || self.allowed.contains(name)) {
            return Err(SecretError::denied(format!(
                "{name} is not among the names that the operator allows for `env:` secrets"
            )));
        }
        Ok(variable)
    }
}

impl Provider for Env {
    fn resolve<'a>(&'a self, name: &'a str, identity: &'a Identity) -> BoxFuture<'a, Result<Secret, SecretError>> {
        Box::pin(async move {
            let variable = self.variable(name, &identity.namespace)?;
            match (self.read)(&variable).map(OsString::into_string) {
                Some(Ok(value)) => Ok(Secret::new(value)),
                Some(Err(_)) => Err(SecretError::denied(format!("{variable} is not UTF-8; set it to text"))),
                None => Err(SecretError::denied(format!("{variable} is not set; set it where `flow` is started"))),
            }
        })
    }
}

fn check_name(name: &str) -> Result<(), Refusal> {
    if is_variable_name(name) {
        // Windows finds a variable in any letter case, so a second spelling would get past the rules.
        let is_ambiguous = cfg!(windows) && name.contains(|letter: char| letter.is_ascii_lowercase());
        return if is_ambiguous { Err(format!("write the variable {name} in upper case").into()) } else { Ok(()) };
    }
    // Do not show what follows an `=`, which is probably the secret itself.
    let shown = name.split_inclusive('=').next().unwrap_or_default();
    Err(format!("{shown:?} is not a variable's name; use letters, digits and `_`, and do not start with a digit")
        .into())
}
