//! `--secret-*`: where secrets come from.

mod vault;

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_runtime::{
    CommandSecrets, DEFAULT_STORE_NAME, DirSecrets, EnvSecrets, KeychainSecrets, OnePasswordSecrets, SecretConfig,
};
use flowstate_tasks::secrets::Providers;

use self::vault::VaultFlags;
use super::{Given, PolicyWords, path_or, refuse_ignored, split_pair, switch_or, text_or, variable};
use crate::failure::{Failure, Outcome};
use crate::files::absolute;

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
    pub(super) fn config(&self, words: &mut PolicyWords) -> Outcome<SecretConfig> {
        let config = SecretConfig {
            user: Default::default(),
            env: self.env(words)?,
            file: self.directory(words)?,
            command: self.command(words)?,
            keychain: self.keychain(words)?,
            op: self.one_password(words)?,
            vault: self.vault.config(words)?,
            require_namespace: self.secret_require_namespace,
        };
        if config.vault.is_none() {
            refuse_ignored(self.vault.typed(), "alone; also pass --secret-vault-addr")?;
        }
        words.add(self.secret_require_namespace.then_some("--secret-require-namespace").as_slice());
        Ok(config)
    }

    /// To be called with all the providers, plugins' included.
    pub(super) fn refuse_unused(&self, providers: &Providers) -> Outcome {
        let unused = (self.secret_require_namespace && providers.is_empty()).then_some("--secret-require-namespace");
        refuse_ignored(unused, "without secrets; also pass a provider, such as --secret-env")
    }

    fn env(&self, words: &mut PolicyWords) -> Outcome<Option<EnvSecrets>> {
        let listed = Some(self.secret_env.join(",")).filter(|_| !self.secret_env.is_empty());
        let listed = text_or(listed.as_ref(), "FLOWSTATE_SECRET_ENV_ALLOW")?.unwrap_or_default();
        let names: BTreeSet<String> =
            listed.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect();
        if names.is_empty() && !self.secret_env.is_empty() {
            return Err(Failure::new("--secret-env is empty; list the names that may be read, or leave it out"));
        }
        let mut namespaces = BTreeMap::new();
        for pair in &self.secret_env_namespace {
            let (tenant, prefix) = split_pair("--secret-env-namespace", pair)?;
            if namespaces.insert(tenant.to_owned(), prefix.trim().to_owned()).is_some() {
                return Err(Failure::new(format!("--secret-env: the tenant {tenant:?} has two prefixes; give it one")));
            }
        }
        names.iter().for_each(|name| words.add(&["--secret-env", name]));
        for (tenant, prefix) in &namespaces {
            words.add(&["--secret-env-namespace", &format!("{tenant}={prefix}")]);
        }
        let names = (!names.is_empty()).then_some(names);
        Ok((names.is_some() || !namespaces.is_empty()).then_some(EnvSecrets { names, namespaces }))
    }

    fn directory(&self, words: &mut PolicyWords) -> Outcome<Option<DirSecrets>> {
        let root = path_or(self.secret_dir.as_ref(), "FLOWSTATE_SECRET_DIR").map(|root| absolute(&root));
        let namespaced = namespaced("--secret-dir", root.is_some(), self.secret_dir_namespaced, words)?;
        Ok(root.map(|root| DirSecrets { dir: words.add_path("--secret-dir", root.as_ref()), namespaced }))
    }

    fn command(&self, words: &mut PolicyWords) -> Outcome<Option<CommandSecrets>> {
        let mut arguments = match variable("FLOWSTATE_SECRET_COMMAND") {
            Some(joined) if self.secret_command.is_empty() => {
                env::split_paths(&joined).map(|word| word.display().to_string()).collect()
            }
            _ => self.secret_command.clone(),
        };
        let namespaced = namespaced("--secret-command", !arguments.is_empty(), self.secret_command_namespaced, words)?;
        let Some(program) = arguments.first_mut() else { return Ok(None) };
        if Path::new(program).components().count() > 1 {
            *program = absolute(Path::new(program));
        }
        arguments.iter().for_each(|word| words.add(&["--secret-command", word]));
        Ok(Some(CommandSecrets { program: arguments.remove(0).into(), arguments, namespaced }))
    }

    fn keychain(&self, words: &mut PolicyWords) -> Outcome<Option<KeychainSecrets>> {
        let is_on = switch_or(self.secret_keychain, "FLOWSTATE_SECRET_KEYCHAIN")?;
        let namespaced = namespaced("--secret-keychain", is_on, self.secret_keychain_namespaced, words)?;
        if !is_on {
            let unused = self.secret_keychain_service.as_ref().map(|_| "--secret-keychain-service");
            return refuse_ignored(unused, "alone; also pass --secret-keychain").map(|()| None);
        }
        let service = text_or(self.secret_keychain_service.as_ref(), "FLOWSTATE_SECRET_KEYCHAIN_SERVICE")?;
        words.add(&[
            "--secret-keychain",
            "--secret-keychain-service",
            service.as_deref().unwrap_or(DEFAULT_STORE_NAME),
        ]);
        Ok(Some(KeychainSecrets { service, namespaced }))
    }

    fn one_password(&self, words: &mut PolicyWords) -> Outcome<Option<OnePasswordSecrets>> {
        let is_on = switch_or(self.secret_op, "FLOWSTATE_SECRET_OP")?;
        let namespaced = namespaced("--secret-op", is_on, self.secret_op_namespaced, words)?;
        let typed_vault = self.secret_op_vault.as_ref().map(|_| "--secret-op-vault");
        if !is_on {
            return refuse_ignored(typed_vault, "alone; also pass --secret-op").map(|()| None);
        }
        if namespaced && self.secret_op_vault.as_ref().is_some_and(|vault| vault != DEFAULT_STORE_NAME) {
            refuse_ignored(typed_vault, "with --secret-op-namespaced, which uses each tenant's vault; leave one out")?;
        }
        let vault = text_or(self.secret_op_vault.as_ref(), "FLOWSTATE_SECRET_OP_VAULT")?;
        words.add(&["--secret-op", "--secret-op-vault", vault.as_deref().unwrap_or(DEFAULT_STORE_NAME)]);
        Ok(Some(OnePasswordSecrets { vault, namespaced }))
    }
}

/// Reads the `-namespaced` companion of the flag that turns a provider on.
fn namespaced(flag: &str, is_on: bool, is_namespaced: bool, words: &mut PolicyWords) -> Outcome<bool> {
    if is_namespaced && !is_on {
        return Err(Failure::new(format!("{flag}-namespaced does nothing alone; also pass {flag}")));
    }
    if is_namespaced {
        words.add(&[&format!("{flag}-namespaced")]);
    }
    Ok(is_namespaced)
}
