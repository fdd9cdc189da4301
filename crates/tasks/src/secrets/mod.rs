//! Secret values, and where an attempt gets them.

mod access;
mod env;
mod file;
mod program;
mod providers;
mod vault;

use std::fmt;

use flowstate_engine::{SecretRef, TaskRequest};
use futures_util::future::BoxFuture;

pub use self::access::{Access, Guarded};
pub use self::env::Env;
pub use self::file::Directory;
pub use self::program::{Command, Keychain, OnePassword};
pub use self::providers::{MAX_SECRET_BYTES, Provider, Providers, Tenancy, check_tenant};
pub use self::vault::{Vault, VaultLogin, VaultSettings};
use crate::Context;

/// A secret's value. It has no `Display`, and its `Debug` shows nothing.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// Wraps a value that a provider has read.
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    /// The value, to be put where it is needed and nowhere else.
    pub fn expose(&self) -> &str {
        &self.0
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
}

impl SecretError {
    fn denied(why: impl Into<String>) -> Self {
        Self::Denied(why.into())
    }

    fn unconfigured() -> Self {
        Self::denied(
            "secret access is not configured on this worker; the operator must name a provider, with a flag such as \
             --secret-env",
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
