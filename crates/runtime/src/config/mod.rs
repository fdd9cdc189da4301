//! The configuration file: what each named profile permits.

mod secrets;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use flowstate_api::Refusal;
use flowstate_tasks::grants::{HostPattern, Rate};
use serde::{Deserialize, Deserializer};

pub use self::secrets::{
    CommandSecrets, DirSecrets, EnvSecrets, KeychainSecrets, OnePasswordSecrets, SecretConfig, VaultSecrets,
};
use crate::files::{CONFIG_FILE, Files};
use crate::notify::PublicUrl;
use crate::{CommandEntry, Error, ModelEntry, ProfileName, Words};

/// The user's configuration folder. On Windows `APPDATA` moves it, as `XDG_CONFIG_HOME` does on Linux.
pub fn config_folder() -> Option<PathBuf> {
    std::env::var_os("APPDATA").filter(|_| cfg!(windows)).map(PathBuf::from).or_else(dirs::config_dir)
}

/// `flowstate/config.toml` in the user's configuration folder.
pub fn default_config_path() -> Option<PathBuf> {
    Some(config_folder()?.join("flowstate").join("config.toml"))
}

/// The configuration file.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    profiles: BTreeMap<ProfileName, Permissions>,
    pub(crate) retention: Option<crate::retention::Retention>,
    public_url: Option<Parsed<PublicUrl>>,
    /// Where it is, or would be.
    #[serde(skip)]
    pub(crate) path: PathBuf,
}

/// A value that the file holds as text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map(Self).map_err(serde::de::Error::custom)
    }
}

/// How a profile may use one host.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HostEntry {
    /// The only methods. Left out, it is every method.
    pub methods: Option<BTreeSet<Parsed<Method>>>,
    /// The most requests, across all runs.
    pub rate: Option<Parsed<Rate>>,
    /// Whether its name may resolve to a private address.
    pub private: bool,
}

/// A method of the `http` task, in upper case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Method(pub String);

impl FromStr for Method {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
        let known = METHODS.into_iter().find(|method| method.eq_ignore_ascii_case(text.trim()));
        known
            .map(|method| Self(method.into()))
            .ok_or_else(|| format!("{text:?} is not one of {}", METHODS.join(", ")).into())
    }
}

/// What the runs of one profile may use. What is left out is the profile's default.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    /// What `http` steps may reach, apart from `hosts`.
    pub egress: Option<Egress>,
    /// The hosts that it was granted.
    pub hosts: BTreeMap<Parsed<HostPattern>, HostEntry>,
    /// The hosts that it does not reach, although `egress` or a wildcard would let it.
    pub revoked: Vec<Parsed<HostPattern>>,
    /// An egress policy file that every request must pass, whatever is granted.
    pub ceiling: Option<PathBuf>,
    /// The MCP servers that `flow tools add` gave it.
    pub tools: BTreeSet<String>,
    /// The commands that `flow allow --command` gave it.
    pub commands: BTreeMap<Parsed<Words>, CommandEntry>,
    /// The file that says what `exec` may run, in place of `commands`.
    pub exec_policy: Option<PathBuf>,
    /// The models that `flow model add` gave it.
    pub models: BTreeMap<String, ModelEntry>,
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

impl Config {
    pub(crate) fn has(&self, name: &ProfileName) -> bool {
        self.profiles.contains_key(name)
    }

    /// Reads the file at `path`, or else the default one, which need not exist.
    pub fn open(path: Option<&Path>) -> Result<Self, Error> {
        Self::read(path, &mut Files::default())
    }

    /// One that is empty, and knows only where the file and those beside it are.
    pub fn at(path: Option<&Path>) -> Self {
        let path = path.map(PathBuf::from).or_else(default_config_path).unwrap_or_default();
        Self { path: std::path::absolute(&path).unwrap_or(path), ..Self::default() }
    }

    /// Where it is, or would be.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where other devices reach the gates' pages.
    pub fn public_url(&self) -> Option<&PublicUrl> {
        self.public_url.as_ref().map(|url| &url.0)
    }

    pub(crate) fn read(path: Option<&Path>, files: &mut Files) -> Result<Self, Error> {
        let default = default_config_path();
        let path = match (path, &default) {
            (Some(path), _) => path,
            (None, Some(default)) if files.exists(default) => default,
            (None, _) => return Ok(Self { path: default.unwrap_or_default(), ..Self::default() }),
        };
        Self::parse(path, &files.text(CONFIG_FILE, path)?)
    }

    pub(crate) fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        let mut config: Self = toml::from_str(text).map_err(|error| Error::in_toml(path, text, &error))?;
        config.path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let folder = config.beside("");
        config.profiles.values_mut().flat_map(Permissions::paths).for_each(|path| *path = resolve(path, &folder));
        for (name, profile) in &config.profiles {
            let unsafe_model = |(name, model): (_, &ModelEntry)| {
                Some(format!("has the model {name:?}, but {}", model.settings().host().err()?))
            };
            if let Some(fault) =
                profile.contradiction().map(String::from).or_else(|| profile.models.iter().find_map(unsafe_model))
            {
                return Err(Error::Unusable(format!("{}: [profiles.{name}] {fault}", path.display())));
            }
        }
        Ok(config)
    }

    /// The file of this name in the same folder.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.path.with_file_name(name)
    }

    /// `agent`, `terminal`, and each other profile that has a section.
    pub fn names(&self) -> BTreeSet<ProfileName> {
        self.profiles.keys().cloned().chain(ProfileName::usual()).collect()
    }

    /// What the file says of a profile.
    pub fn profile(&self, name: &ProfileName) -> Permissions {
        self.profiles.get(name).cloned().unwrap_or_default()
    }

    /// What a profile reaches with no grant.
    pub fn egress(&self, name: &ProfileName) -> Egress {
        self.profile(name).egress.unwrap_or_else(|| crate::profiles::default_egress(name))
    }
}

/// A path in the file is relative to the file's folder, or starts with `~` for the home folder.
fn resolve(path: &Path, folder: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

impl Permissions {
    /// These permissions, with those of `base` for each setting and secret provider that they leave out.
    pub(crate) fn or(self, base: Self) -> Self {
        // A flag that says what `http` may reach takes the place of all that the file grants.
        let takes_hosts = self.egress.is_none();
        // A command or a model would reach the network.
        let is_open = !matches!(self.egress, Some(Egress::None));
        let secrets = SecretConfig {
            user: base.secrets.user.into_iter().chain(self.secrets.user).collect(),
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
            hosts: base.hosts.into_iter().filter(|_| takes_hosts).chain(self.hosts).collect(),
            revoked: base.revoked.into_iter().filter(|_| takes_hosts).chain(self.revoked).collect(),
            ceiling: self.ceiling.or(base.ceiling.filter(|_| takes_hosts)),
            tools: base.tools.into_iter().chain(self.tools).collect(),
            commands: base.commands.into_iter().filter(|_| is_open).chain(self.commands).collect(),
            exec_policy: self.exec_policy.or(base.exec_policy.filter(|_| is_open)),
            models: base.models.into_iter().filter(|_| is_open).chain(self.models).collect(),
            task_policy: self.task_policy.or(base.task_policy),
            auth_policy: self.auth_policy.or(base.auth_policy),
            secrets,
            plugins: self.plugins.or(base.plugins),
            mcp_config: self.mcp_config.or(base.mcp_config),
        }
    }

    fn contradiction(&self) -> Option<&'static str> {
        let has_grants = !self.hosts.is_empty() || !self.revoked.is_empty() || self.ceiling.is_some();
        if has_grants && matches!(self.egress, Some(Egress::Policy(_))) {
            return Some(
                "takes its hosts from `egress.policy`, so it has no `hosts`, `revoked` or `ceiling`; name that file as `ceiling` instead",
            );
        }
        if self.exec_policy.is_some() && !self.commands.is_empty() {
            return Some("takes its commands from `exec_policy`, so it has no `commands`; edit that file instead");
        }
        let is_empty = |host: &HostEntry| host.methods.as_ref().is_some_and(BTreeSet::is_empty);
        self.hosts.values().any(is_empty).then_some("has a host whose `methods` is empty; list some, or leave it out")
    }

    fn paths(&mut self) -> Vec<&mut PathBuf> {
        let mut paths = Vec::new();
        if let Some(Egress::Policy(path)) = &mut self.egress {
            paths.push(path);
        }
        paths.extend(
            [
                &mut self.ceiling,
                &mut self.exec_policy,
                &mut self.task_policy,
                &mut self.auth_policy,
                &mut self.mcp_config,
            ]
            .into_iter()
            .flatten(),
        );
        paths.extend(self.commands.values_mut().flat_map(|it| it.roots.iter_mut().chain([&mut it.program])));
        paths.extend(self.plugins.iter_mut().flat_map(|plugins| &mut plugins.dirs));
        let SecretConfig { file, command, vault, .. } = &mut self.secrets;
        paths.extend(file.as_mut().map(|file| &mut file.dir));
        paths.extend(command.as_mut().map(|it| &mut it.program).filter(|program| program.components().count() > 1));
        paths.extend(vault.iter_mut().flat_map(|vault| [&mut vault.ca_file, &mut vault.token_file]).flatten());
        paths
    }
}
