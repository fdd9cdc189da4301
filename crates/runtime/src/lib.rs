//! Wires a Flowstate process: its configuration, the profiles that it works under, its child processes and its store.
//!
//! [`Runtime::start`] is the one way to do that, for every `flow` command and for an embedder. This crate is internal to
//! Flowstate and has no stable API.

mod audit;
mod children;
mod config;
mod console_token;
mod edit;
mod entries;
mod error;
mod files;
mod grants;
mod listing;
mod load;
pub mod notify;
mod operator;
mod profiles;
mod retention;
mod runtime;
mod secrets;
mod team_tokens;
pub mod toml_text;

pub use audit::keep_audit_log;
pub use config::{
    CommandSecrets, Config, DirSecrets, Egress, EnvSecrets, HostEntry, KeychainSecrets, Method, OnePasswordSecrets,
    Parsed, Permissions, PluginConfig, SecretConfig, VaultSecrets, config_folder, default_config_path,
};
use console_token::random_key;
pub use edit::{Editor, read_servers};
pub use entries::{CommandEntry, KeyName, ModelEntry, Variable, Words};
pub use error::{Error, Setting};
pub use files::{is_pipe, replace_file};
pub use flowstate_sqlite::{
    Adopted, Adoption, BackupError, Copied, ExecutorMode, OpenRequest, Pruned, Report, RunGrant, StateKey, StateScope,
    Store, backup, is_named_profile, restore,
};
pub use grants::{check_name, is_revoked_with, literal, parse_server, secret_name, secret_value};
pub use listing::listed_run_grant;
pub use load::AUTH_POLICY_KEYS;
pub use operator::{Operator, ServerFacts};
pub use profiles::{BadProfileName, CLOSED_PROFILE, ProfileName, Role, Selection};
pub use runtime::{Notice, Options, Runtime, StoreOptions};
pub use secrets::{DEFAULT_STORE_NAME, VAULT_TOKEN_VARIABLE};
pub use team_tokens::{Claim, NewToken, TOKEN_PREFIX, TeamToken, TeamTokens, TokenFile};
