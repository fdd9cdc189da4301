//! `--secret-*`: where secrets come from.

mod vault;

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_tasks::secrets::{Command, Directory, Env, Keychain, OnePassword, Provider, Providers, Tenancy};

use self::vault::VaultFlags;
use super::{Given, Settings, path_or, refuse_ignored, split_pair, switch_or, text_or, variable};
use crate::failure::{Failure, Outcome};
use crate::files::absolute;

const DEFAULT_NAME: &str = "flowstate";

// `-h` shows the two common providers, and `--help` all.
#[derive(Args)]
#[command(next_help_heading = "Secrets")]
pub(super) struct SecretFlags {
    /// Let `env:NAME` read the variable FLOWSTATE_SECRET_NAME [env: FLOWSTATE_SECRET_ENV_ALLOW]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    secret_env: Vec<String>,

    /// Give a tenant the variables that start with a prefix; repeat for more
    #[arg(long, value_name = "TENANT=PREFIX", value_delimiter = ',', hide_short_help = true)]
    secret_env_namespace: Vec<String>,

    /// Let `file:NAME` read the file DIR/NAME [env: FLOWSTATE_SECRET_DIR]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    secret_dir: Option<PathBuf>,

    /// Read DIR/TENANT/NAME instead
    #[arg(long, hide_short_help = true)]
    secret_dir_namespaced: bool,

    /// Let `command:NAME` run a program; repeat for each argument, with {{name}} in one [env: FLOWSTATE_SECRET_COMMAND]
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true, hide_short_help = true)]
    secret_command: Vec<String>,

    /// Serve every tenant, named by {{namespace}} in an argument
    #[arg(long, hide_short_help = true)]
    secret_command_namespaced: bool,

    /// Let `keychain:NAME` read the macOS keychain [env: FLOWSTATE_SECRET_KEYCHAIN]
    #[arg(long, hide_short_help = true)]
    secret_keychain: bool,

    /// The keychain items' service [env: FLOWSTATE_SECRET_KEYCHAIN_SERVICE] [default: flowstate]
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    secret_keychain_service: Option<String>,

    /// Use the service NAME/TENANT instead
    #[arg(long, hide_short_help = true)]
    secret_keychain_namespaced: bool,

    /// Let `op:ITEM#FIELD` read 1Password, through its `op` program [env: FLOWSTATE_SECRET_OP]
    #[arg(long, hide_short_help = true)]
    secret_op: bool,

    /// The 1Password vault [env: FLOWSTATE_SECRET_OP_VAULT] [default: flowstate]
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    secret_op_vault: Option<String>,

    /// Use the vault that has the tenant's name instead
    #[arg(long, hide_short_help = true)]
    secret_op_namespaced: bool,

    /// Give no secret to a run that has no tenant
    #[arg(long, hide_short_help = true)]
    secret_require_namespace: bool,

    #[command(flatten)]
    vault: Given<VaultFlags>,
}

impl SecretFlags {
    pub(super) fn load(&self, settings: &mut Settings) -> Outcome<Providers> {
        let mut providers = Providers::default();
        add(&mut providers, "env", self.env(settings)?)?;
        add(&mut providers, "file", self.directory(settings)?)?;
        add(&mut providers, "command", self.command(settings)?)?;
        add(&mut providers, "keychain", self.keychain(settings)?)?;
        add(&mut providers, "op", self.one_password(settings)?)?;
        let vault = self.vault.load(settings)?;
        if vault.is_none() {
            refuse_ignored(self.vault.typed(), "alone; also pass --secret-vault-addr")?;
        }
        add(&mut providers, "vault", vault)?;
        if self.secret_require_namespace {
            settings.flag(&["--secret-require-namespace"]);
            providers.require_tenant();
        }
        Ok(providers)
    }

    /// To be called with all the providers, plugins' included.
    pub(super) fn refuse_unused(&self, providers: &Providers) -> Outcome {
        let unused = (self.secret_require_namespace && providers.is_empty()).then_some("--secret-require-namespace");
        refuse_ignored(unused, "without secrets; also pass a provider, such as --secret-env")
    }

    fn env(&self, settings: &mut Settings) -> Outcome<Option<Env>> {
        let listed = Some(self.secret_env.join(",")).filter(|_| !self.secret_env.is_empty());
        let listed = text_or(listed.as_ref(), "FLOWSTATE_SECRET_ENV_ALLOW")?.unwrap_or_default();
        let names: BTreeSet<_> =
            listed.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect();
        let pairs = self.secret_env_namespace.iter().map(|pair| split_pair("--secret-env-namespace", pair));
        let pairs = pairs.map(|pair| pair.map(|(tenant, prefix)| (tenant.to_owned(), prefix.trim().to_owned())));
        let mut prefixes = pairs.collect::<Outcome<Vec<_>>>()?;
        if names.is_empty() && !self.secret_env.is_empty() {
            return Err(Failure::new("--secret-env is empty; list the names that may be read, or leave it out"));
        }
        if names.is_empty() && prefixes.is_empty() {
            return Ok(None);
        }
        prefixes.sort();
        names.iter().for_each(|name: &String| settings.flag(&["--secret-env", name]));
        for (tenant, prefix) in &prefixes {
            settings.flag(&["--secret-env-namespace", &format!("{tenant}={prefix}")]);
        }
        Env::new(names, &prefixes, |name| env::var_os(name)).map(Some).map_err(at("--secret-env"))
    }

    fn directory(&self, settings: &mut Settings) -> Outcome<Option<Directory>> {
        let root = path_or(self.secret_dir.as_ref(), "FLOWSTATE_SECRET_DIR").map(|root| absolute(&root));
        let tenancy = tenancy("--secret-dir", root.is_some(), self.secret_dir_namespaced, settings)?;
        let Some(root) = root else { return Ok(None) };
        settings.flag(&["--secret-dir", &root]);
        Directory::new(root.into(), tenancy).map(Some).map_err(at("--secret-dir"))
    }

    fn command(&self, settings: &mut Settings) -> Outcome<Option<Command>> {
        let mut words = match variable("FLOWSTATE_SECRET_COMMAND") {
            Some(joined) if self.secret_command.is_empty() => {
                env::split_paths(&joined).map(|word| word.display().to_string()).collect()
            }
            _ => self.secret_command.clone(),
        };
        let tenancy = tenancy("--secret-command", !words.is_empty(), self.secret_command_namespaced, settings)?;
        let Some(program) = words.first_mut() else { return Ok(None) };
        if Path::new(program).components().count() > 1 {
            *program = absolute(Path::new(program));
        }
        words.iter().for_each(|word| settings.flag(&["--secret-command", word]));
        Command::new(words.remove(0), words, tenancy).map(Some).map_err(at("--secret-command"))
    }

    fn keychain(&self, settings: &mut Settings) -> Outcome<Option<Keychain>> {
        let is_on = switch_or(self.secret_keychain, "FLOWSTATE_SECRET_KEYCHAIN")?;
        let tenancy = tenancy("--secret-keychain", is_on, self.secret_keychain_namespaced, settings)?;
        let service = text_or(self.secret_keychain_service.as_ref(), "FLOWSTATE_SECRET_KEYCHAIN_SERVICE")?;
        let service = service.unwrap_or(DEFAULT_NAME.into());
        if is_on {
            settings.flag(&["--secret-keychain", "--secret-keychain-service", &service]);
        } else if self.secret_keychain_service.is_some() {
            refuse_ignored(["--secret-keychain-service"], "alone; also pass --secret-keychain")?;
        }
        Ok(is_on.then_some(Keychain { service, tenancy }))
    }

    fn one_password(&self, settings: &mut Settings) -> Outcome<Option<OnePassword>> {
        let is_on = switch_or(self.secret_op, "FLOWSTATE_SECRET_OP")?;
        let tenancy = tenancy("--secret-op", is_on, self.secret_op_namespaced, settings)?;
        let vault = text_or(self.secret_op_vault.as_ref(), "FLOWSTATE_SECRET_OP_VAULT")?.unwrap_or(DEFAULT_NAME.into());
        let typed = self.secret_op_vault.as_ref().map(|_| "--secret-op-vault");
        if !is_on {
            refuse_ignored(typed, "alone; also pass --secret-op")?;
        } else if self.secret_op_namespaced {
            refuse_ignored(typed, "with --secret-op-namespaced, which uses each tenant's vault; leave one out")?;
            settings.note(["--secret-op", "--secret-op-vault", &vault].join("\n"));
            settings.repeat(&["--secret-op"]);
        } else {
            settings.flag(&["--secret-op", "--secret-op-vault", &vault]);
        }
        Ok(is_on.then_some(OnePassword { vault, tenancy }))
    }
}

fn add(providers: &mut Providers, scheme: &str, provider: Option<impl Provider>) -> Outcome {
    provider.map_or(Ok(()), |provider| providers.add(scheme, provider).map_err(Failure::new))
}

/// Reads the `-namespaced` companion of the flag that turns a provider on.
fn tenancy(flag: &str, is_on: bool, is_namespaced: bool, settings: &mut Settings) -> Outcome<Tenancy> {
    match (is_namespaced, is_on) {
        (false, _) => Ok(Tenancy::Single),
        (true, false) => Err(Failure::new(format!("{flag}-namespaced does nothing alone; also pass {flag}"))),
        (true, true) => {
            settings.flag(&[&format!("{flag}-namespaced")]);
            Ok(Tenancy::Namespaced)
        }
    }
}

fn at(flag: &str) -> impl Fn(String) -> Failure {
    move |why| Failure::new(format!("{flag}: {why}"))
}
