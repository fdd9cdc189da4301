//! Secret values, and where an attempt gets them.

mod access;
mod env;
mod file;
mod program;
mod providers;
mod user;
mod vault;

use std::fmt;
use std::sync::Arc;

use flowstate_engine::{SecretRef, TaskRequest};
use futures_util::future::BoxFuture;

pub use self::access::{Access, Guarded};
pub use self::env::Env;
pub use self::file::Directory;
pub use self::program::{Command, Keychain, OnePassword};
pub use self::providers::{MAX_SECRET_BYTES, Provider, Providers, Tenancy, check_tenant};
pub use self::user::{USER_SCHEME, UserSecrets};
pub use self::vault::{Vault, VaultLogin, VaultSettings};
use crate::Context;
use crate::grants::{Grantee, HostPattern};

/// A secret's value. It has no `Display`, and its `Debug` shows nothing.
#[derive(Clone)]
pub struct Secret {
    value: String,
    /// It goes only to a host that is in each of these lists.
    bound_to: Vec<Arc<[HostPattern]>>,
}

impl Secret {
    /// Wraps a value that a provider has read.
    pub fn new(value: impl Into<String>) -> Self {
        Self { value: value.into(), bound_to: Vec::new() }
    }

    /// The value, to be put where it is needed and nowhere else.
    pub fn expose(&self) -> &str {
        &self.value
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// Why a secret was not obtained.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SecretError {
    /// It does not exist or is not allowed. Trying again will not help.
    #[error("{0}")]
    Denied(String),
    /// Its provider cannot be reached for now.
    #[error("{0}")]
    Unavailable(String),
    /// It is a `user:` secret that nobody has given this profile.
    #[error("the profile `{}` has no such secret; set it with `flow secret set`", .0.profile)]
    NotGranted(Arc<Grantee>),
}

impl SecretError {
    fn denied(why: impl Into<String>) -> Self {
        Self::Denied(why.into())
    }

    fn unconfigured() -> Self {
        Self::denied(
            "secret access is not configured on this worker; the operator must name a provider, with a flag such as \
             --secret-env. A secret that `flow secret set` keeps is read as `user:NAME`, under a named profile",
        )
    }

    pub(crate) fn empty() -> Self {
        Self::denied("the secret is empty; give it a value")
    }

    fn too_large() -> Self {
        Self::denied(format!("the secret is over the limit of {MAX_SECRET_BYTES} bytes"))
    }
}

/// Resolves references to secrets. Each attempt asks afresh.
pub trait Secrets: Send + Sync + 'static {
    /// The value of `reference`, if this step of this run may have it.
    fn resolve<'a>(
        &'a self,
        reference: &'a SecretRef,
        request: &'a TaskRequest,
        context: &'a Context,
    ) -> BoxFuture<'a, Result<Secret, SecretError>>;
}

/// The secrets that two profiles both have, with the same value.
pub(crate) struct Shared(pub(crate) Arc<dyn Secrets>, pub(crate) Arc<dyn Secrets>);

impl Secrets for Shared {
    fn resolve<'a>(
        &'a self,
        reference: &'a SecretRef,
        request: &'a TaskRequest,
        context: &'a Context,
    ) -> BoxFuture<'a, Result<Secret, SecretError>> {
        Box::pin(async move {
            let other = self.1.resolve(reference, request, context).await?;
            let mut secret = self.0.resolve(reference, request, context).await?;
            if secret.value != other.value {
                return Err(SecretError::denied("the run's profile and the saved workflow's give it different values"));
            }
            secret.bound_to.extend(other.bound_to);
            Ok(secret)
        })
    }
}
