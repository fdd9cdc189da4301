//! The secret providers of a profile, as the configuration file has them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use flowstate_tasks::grants::HostPattern;
use serde::Deserialize;

use super::Parsed;

/// The secret providers, each under the name of its scheme.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SecretConfig {
    /// `user:NAME`: the secrets that `flow secret set` gave it, each with the hosts that it may be sent to.
    pub user: BTreeMap<String, Vec<Parsed<HostPattern>>>,
    /// `env:NAME`.
    pub env: Option<EnvSecrets>,
    /// `file:NAME`.
    pub file: Option<DirSecrets>,
    /// `command:NAME`.
    pub command: Option<CommandSecrets>,
    /// `keychain:NAME`.
    pub keychain: Option<KeychainSecrets>,
    /// `op:ITEM#FIELD`.
    pub op: Option<OnePasswordSecrets>,
    /// `vault:PATH#FIELD`.
    pub vault: Option<VaultSecrets>,
    /// Whether a run with no tenant gets no secret.
    pub require_namespace: bool,
}

/// Secrets in environment variables.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EnvSecrets {
    /// `env:NAME` may read `FLOWSTATE_SECRET_NAME` for each of these. With `namespaces` and no list, any name.
    pub names: Option<BTreeSet<String>>,
    /// Each tenant that has variables of its own, and their prefix.
    pub namespaces: BTreeMap<String, String>,
}

/// Secrets in the files of a directory.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DirSecrets {
    /// The directory.
    pub dir: PathBuf,
    /// Whether each tenant has a folder in it.
    #[serde(default)]
    pub namespaced: bool,
}

/// Secrets that a program prints.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandSecrets {
    /// The program: a name on `PATH`, or a path.
    pub program: PathBuf,
    /// Its arguments, with `{{name}}` in one.
    #[serde(default)]
    pub arguments: Vec<String>,
    /// Whether it serves every tenant, named by `{{namespace}}`.
    #[serde(default)]
    pub namespaced: bool,
}

/// Secrets in the macOS keychain.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KeychainSecrets {
    /// The items' service.
    pub service: Option<String>,
    /// Whether each tenant has the service `SERVICE/TENANT`.
    pub namespaced: bool,
}

/// Secrets in 1Password.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OnePasswordSecrets {
    /// The vault.
    pub vault: Option<String>,
    /// Whether each tenant has the vault of its own name.
    pub namespaced: bool,
}

/// Secrets in HashiCorp Vault.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VaultSecrets {
    /// The server's URL.
    pub addr: String,
    /// Where the KV version 2 engine is mounted.
    pub mount: Option<String>,
    /// What comes before the tenant in each path.
    pub path_prefix: Option<String>,
    /// Vault's own namespace.
    pub namespace: Option<String>,
    /// PEM certificates to trust, in place of the machine's.
    pub ca_file: Option<PathBuf>,
    /// A file that holds the token.
    pub token_file: Option<PathBuf>,
    /// The role to log in as, with the pod's service account.
    pub kubernetes_role: Option<String>,
    /// Where Kubernetes auth is mounted.
    pub kubernetes_mount: Option<String>,
}
