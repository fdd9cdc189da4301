//! Secret values, and where an attempt gets them.

use std::fmt;

use flowstate_engine::{SecretRef, TaskRequest};
use futures_util::future::BoxFuture;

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

/// The secrets of a process that was given no provider.
pub(crate) struct NoSecrets;

impl Secrets for NoSecrets {
    fn resolve<'a>(
        &'a self,
        _: &'a SecretRef,
        _: &'a TaskRequest,
        _: &'a Context,
    ) -> BoxFuture<'a, Result<Secret, SecretError>> {
        Box::pin(async { Err(SecretError::Denied("secret access is not configured on this worker".into())) })
    }
}
