//! The places that secrets come from, by scheme, and how tenants share each.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_engine::{Identity, SecretRef};
use futures_util::future::BoxFuture;

use super::{Secret, SecretError, USER_SCHEME, UserSecrets};

/// The largest value that a provider may give.
pub const MAX_SECRET_BYTES: usize = 1 << 20;

/// What a path calls the tenant that has no name. No tenant's own name starts with `_`.
pub(super) const DEFAULT_TENANT: &str = "_default";

/// One place that keeps secrets. Nothing that it gives is cached.
pub trait Provider: Send + Sync + 'static {
    /// The secret `name` of the tenant that `identity` acts in. The tenant's name is known to be well formed.
    fn resolve<'a>(&'a self, name: &'a str, identity: &'a Identity) -> BoxFuture<'a, Result<Secret, SecretError>>;

    /// The one spelling of `name` that access rules see, where several lead to the same secret.
    fn canonical(&self, name: &str) -> String {
        name.into()
    }
}

/// The providers of a process. They apply no access rules.
#[derive(Clone, Default)]
pub struct Providers {
    by_scheme: BTreeMap<String, Arc<dyn Provider>>,
    requires_tenant: bool,
    /// What serves `user:`, under a named profile.
    pub user: Option<UserSecrets>,
}

impl Providers {
    /// Serves the references of `scheme` from `provider`, unless another has that scheme.
    pub fn add(&mut self, scheme: &str, provider: impl Provider) -> Result<(), Refusal> {
        match self.by_scheme.insert(scheme.into(), Arc::new(provider)) {
            None => Ok(()),
            Some(_) => Err(format!("two providers claim the secret scheme {scheme:?}; leave one out").into()),
        }
    }

    /// Refuses the default tenant from now on.
    pub fn require_tenant(&mut self) {
        self.requires_tenant = true;
    }

    /// Whether there is no provider, apart from that of `user:`.
    pub fn is_empty(&self) -> bool {
        self.by_scheme.is_empty()
    }

    /// The value of `reference` in the tenant of `identity`. It is never empty.
    pub async fn resolve(&self, reference: &SecretRef, identity: &Identity) -> Result<Secret, SecretError> {
        if let Some(user) = self.user.as_ref().filter(|_| reference.scheme == USER_SCHEME) {
            self.check_tenant(&identity.namespace)?;
            return user.resolve(&reference.name, identity);
        }
        let provider = self.by_scheme.get(&reference.scheme).ok_or_else(|| self.no_provider(&reference.scheme))?;
        self.check_tenant(&identity.namespace)?;
        if reference.name.is_empty() || reference.name.contains(char::is_control) {
            return Err(SecretError::denied("a secret's name cannot be empty or hold a control character"));
        }
        let secret = provider.resolve(&reference.name, identity).await?;
        match secret.expose().len() {
            0 => Err(SecretError::empty()),
            1..=MAX_SECRET_BYTES => Ok(secret),
            _ => Err(SecretError::too_large()),
        }
    }

    pub(crate) fn has(&self, scheme: &str) -> bool {
        self.by_scheme.contains_key(scheme)
    }

    /// `reference` as access rules are to see it.
    pub(super) fn canonical(&self, SecretRef { scheme, name }: &SecretRef) -> SecretRef {
        let name = self.by_scheme.get(scheme).map_or_else(|| name.clone(), |provider| provider.canonical(name));
        SecretRef { scheme: scheme.clone(), name }
    }

    fn no_provider(&self, scheme: &str) -> SecretError {
        if self.is_empty() {
            return SecretError::unconfigured();
        }
        let schemes = Vec::from_iter(self.by_scheme.keys().map(String::as_str)).join(", ");
        SecretError::denied(format!("no provider has the scheme {scheme:?}; the operator has set up: {schemes}"))
    }

    fn check_tenant(&self, tenant: &str) -> Result<(), SecretError> {
        match tenant {
            "" if self.requires_tenant => {
                Err(SecretError::denied("this run has no tenant, and the operator gives secrets to named tenants only"))
            }
            "" => Ok(()),
            _ => check_tenant(tenant).map_err(SecretError::denied),
        }
    }
}

/// A tenant's name becomes part of paths, so it has a narrow form.
pub fn check_tenant(name: &str) -> Result<(), Refusal> {
    let is_spelled = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    if is_spelled && !name.starts_with('-') && (1..=63).contains(&name.len()) {
        return Ok(());
    }
    Err(format!("{name:?} is not a tenant's name; use up to 63 lower-case letters, digits and inner hyphens").into())
}

/// Whose secrets a provider keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tenancy {
    /// Only the default tenant's.
    Single,
    /// Each tenant's, under that tenant's name.
    Namespaced,
}

impl Tenancy {
    /// The name to look under, if any.
    pub(super) fn place(self, identity: &Identity) -> Result<Option<&str>, SecretError> {
        match (self, identity.namespace.as_str()) {
            (Self::Single, "") => Ok(None),
            (Self::Single, tenant) => Err(not_namespaced(tenant, "make it `namespaced`")),
            (Self::Namespaced, tenant) => Ok(Some(or_default(tenant))),
        }
    }
}

pub(super) fn or_default(name: &str) -> &str {
    if name.is_empty() { DEFAULT_TENANT } else { name }
}

pub(super) fn not_namespaced(tenant: &str, remedy: &str) -> SecretError {
    SecretError::denied(format!("this provider keeps no secrets for the tenant {tenant:?}; the operator must {remedy}"))
}

/// The secret in a file or in a program's output, without the line end that an editor or `echo` adds.
pub(super) fn from_bytes(bytes: &[u8]) -> Result<Secret, SecretError> {
    if bytes.len() > MAX_SECRET_BYTES {
        return Err(SecretError::too_large());
    }
    let (text, _, false) = encoding_rs::UTF_8.decode(bytes) else {
        return Err(SecretError::denied("the secret is not text; store it as UTF-8, or in base64"));
    };
    Ok(Secret::new(text.strip_suffix("\r\n").or_else(|| text.strip_suffix('\n')).unwrap_or(&text)))
}
