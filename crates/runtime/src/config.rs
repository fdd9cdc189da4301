//! The configuration file: what each named profile permits.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::files::Files;
use crate::{Error, ProfileName};

/// `flowstate/config.toml` in the user's configuration folder.
pub fn default_config_path() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("flowstate").join("config.toml"))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    profiles: BTreeMap<ProfileName, Permissions>,
    pub(crate) retention: Option<crate::retention::Retention>,
}

/// What the runs of one profile may use. What is left out is the profile's default.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    /// What `http` steps may reach.
    pub egress: Option<Egress>,
    /// The file that says who may use which task.
    pub task_policy: Option<PathBuf>,
    /// The file whose `secrets:` say who may read which secret.
    pub auth_policy: Option<PathBuf>,
    /// Where secrets come from.
    pub secrets: SecretConfig,
    /// Which plugins to start.
    pub plugins: Option<PluginConfig>,
    /// The `mcpServers` file whose tools are tasks.
    pub mcp_config: Option<PathBuf>,
}

/// What `http` steps may reach.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Egress {
    /// Nothing.
    None,
    /// Public addresses.
    Public,
    /// Public addresses and this machine.
    PublicAndLoopback,
    /// What this egress policy file allows.
    Policy(PathBuf),
}

/// Which plugins to start.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginConfig {
    /// Where to look. Of two plugins with one name, the first is used.
    pub dirs: Vec<PathBuf>,
    /// The only plugins to start.
    pub only: Option<Vec<String>>,
    /// The only secret schemes that they may claim.
    pub schemes: Option<Vec<String>>,
    /// Whether to accept plugins and directories that other users can write to.
    #[serde(default)]
    pub allow_insecure: bool,
}

/// The secret providers, each under the name of its scheme.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SecretConfig {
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

impl Config {
    pub(crate) fn has(&self, name: &ProfileName) -> bool {
        self.profiles.contains_key(name)
    }

    /// Reads the file at `path`, or else the default one, which need not exist.
    pub(crate) fn read(path: Option<&Path>, files: &mut Files) -> Result<Self, Error> {
        let default = default_config_path();
        let path = match (path, &default) {
            (Some(path), _) => path,
            (None, Some(default)) if files.exists(default) => default,
            (None, _) => return Ok(Self::default()),
        };
        let text = files.text("a configuration file", path)?;
        let mut config: Self = toml::from_str(&text).map_err(|error| Error::in_toml(path, &text, &error))?;
        let folder = std::path::absolute(path).unwrap_or_else(|_| path.into()).with_file_name("");
        config.profiles.values_mut().flat_map(Permissions::paths).for_each(|path| *path = resolve(path, &folder));
        Ok(config)
    }

    pub(crate) fn profile(&self, name: &ProfileName) -> Permissions {
        self.profiles.get(name).cloned().unwrap_or_default()
    }
}

/// A path in the file is relative to the file's folder, or starts with `~` for the home folder.
fn resolve(path: &Path, folder: &Path) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

impl Permissions {
    /// These permissions, with those of `base` for each setting and secret provider that they leave out.
    pub(crate) fn or(self, base: Self) -> Self {
        let secrets = SecretConfig {
            env: self.secrets.env.or(base.secrets.env),
            file: self.secrets.file.or(base.secrets.file),
            command: self.secrets.command.or(base.secrets.command),
            keychain: self.secrets.keychain.or(base.secrets.keychain),
            op: self.secrets.op.or(base.secrets.op),
            vault: self.secrets.vault.or(base.secrets.vault),
            require_namespace: self.secrets.require_namespace || base.secrets.require_namespace,
        };
        Self {
            egress: self.egress.or(base.egress),
            task_policy: self.task_policy.or(base.task_policy),
            auth_policy: self.auth_policy.or(base.auth_policy),
            secrets,
            plugins: self.plugins.or(base.plugins),
            mcp_config: self.mcp_config.or(base.mcp_config),
        }
    }

    fn paths(&mut self) -> Vec<&mut PathBuf> {
        let mut paths = Vec::new();
        if let Some(Egress::Policy(path)) = &mut self.egress {
            paths.push(path);
        }
        paths.extend([&mut self.task_policy, &mut self.auth_policy, &mut self.mcp_config].into_iter().flatten());
        paths.extend(self.plugins.iter_mut().flat_map(|plugins| &mut plugins.dirs));
        let SecretConfig { file, command, vault, .. } = &mut self.secrets;
        paths.extend(file.as_mut().map(|file| &mut file.dir));
        paths.extend(command.as_mut().map(|it| &mut it.program).filter(|program| program.components().count() > 1));
        paths.extend(vault.iter_mut().flat_map(|vault| [&mut vault.ca_file, &mut vault.token_file]).flatten());
        paths
    }
}
