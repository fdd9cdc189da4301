//! Making the secret providers that a profile names.

use std::collections::BTreeSet;
use std::env;

use flowstate_tasks::secrets::{
    Command, Directory, Env, Keychain, OnePassword, Provider, Providers, Tenancy, Vault, VaultLogin, VaultSettings,
};
use flowstate_tasks::{Endpoint, Secret};

use crate::files::Files;
use crate::{Error, SecretConfig, Setting, VaultSecrets};

/// The variable that holds Vault's token, unless a file does.
pub const VAULT_TOKEN_VARIABLE: &str = "FLOWSTATE_SECRET_VAULT_TOKEN";
const CREDENTIAL_FILE: &str = "a token or certificate file";
const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
/// The default name of the keychain's service and of 1Password's vault.
pub const DEFAULT_STORE_NAME: &str = "flowstate";

pub(crate) fn providers(config: SecretConfig, files: &mut Files) -> Result<Providers, Error> {
    let mut providers = Providers::default();
    if let Some(it) = config.env {
        if it.names.as_ref().map_or(it.namespaces.is_empty(), BTreeSet::is_empty) {
            return Err(Setting::EnvSecrets.refused("`names` is empty; list those that may be read"));
        }
        let provider = Env::new(it.names.unwrap_or_default(), &Vec::from_iter(it.namespaces), |name| env::var_os(name));
        add(&mut providers, "env", provider.map_err(|why| Setting::EnvSecrets.refused(why))?)?;
    }
    if let Some(it) = config.file {
        let provider = Directory::new(it.dir, tenancy(it.namespaced));
        add(&mut providers, "file", provider.map_err(|why| Setting::DirSecrets.refused(why))?)?;
    }
    if let Some(it) = config.command {
        let provider = Command::new(it.program.display().to_string(), it.arguments, tenancy(it.namespaced));
        add(&mut providers, "command", provider.map_err(|why| Setting::CommandSecrets.refused(why))?)?;
    }
    if let Some(it) = config.keychain {
        let service = it.service.unwrap_or(DEFAULT_STORE_NAME.into());
        add(&mut providers, "keychain", Keychain { service, tenancy: tenancy(it.namespaced) })?;
    }
    if let Some(it) = config.op {
        let vault = it.vault.unwrap_or(DEFAULT_STORE_NAME.into());
        add(&mut providers, "op", OnePassword { vault, tenancy: tenancy(it.namespaced) })?;
    }
    if let Some(it) = config.vault {
        add(&mut providers, "vault", vault(it, files)?)?;
    }
    if config.require_namespace {
        providers.require_tenant();
    }
    Ok(providers)
}

/// Only a plugin can claim a scheme that is taken.
pub(crate) fn add(providers: &mut Providers, scheme: &str, provider: impl Provider) -> Result<(), Error> {
    providers.add(scheme, provider).map_err(|why| Setting::Plugins.refused(why))
}

fn tenancy(is_namespaced: bool) -> Tenancy {
    if is_namespaced { Tenancy::Namespaced } else { Tenancy::Single }
}

fn vault(config: VaultSecrets, files: &mut Files) -> Result<Vault, Error> {
    let refused = |why| Setting::VaultSecrets.refused(why);
    let mut endpoint = Endpoint::parse(&config.addr).map_err(|why| Setting::VaultAddress.refused(why))?;
    if let Some(path) = &config.ca_file {
        endpoint = endpoint
            .trusting(&files.text(CREDENTIAL_FILE, path)?)
            .map_err(|why| refused(format!("{}: {why}", path.display())))?;
    }
    let token = |text: String| match text.trim() {
        "" => Err(Error::NoVaultLogin),
        token => Ok(Secret::new(token)),
    };
    let login = match (config.kubernetes_role, config.token_file, config.kubernetes_mount) {
        (Some(_), Some(_), _) => return Err(refused("give a token file or a Kubernetes role, not both".into())),
        (None, _, Some(_)) => return Err(refused("a Kubernetes mount does nothing without a Kubernetes role".into())),
        (Some(role), None, mount) => VaultLogin::Kubernetes {
            role,
            mount: mount.unwrap_or("kubernetes".into()),
            account: SERVICE_ACCOUNT.into(),
        },
        (None, Some(path), None) => {
            let token = token(files.text(CREDENTIAL_FILE, &path)?)?;
            // A pipe can be read only once.
            if path.is_file() { VaultLogin::TokenFile { token, path } } else { VaultLogin::Token(token) }
        }
        (None, None, None) => VaultLogin::Token(token(env::var(VAULT_TOKEN_VARIABLE).unwrap_or_default())?),
    };
    let settings = VaultSettings {
        endpoint,
        mount: config.mount.unwrap_or("secret".into()),
        path_prefix: config.path_prefix.unwrap_or_default(),
        namespace: config.namespace.unwrap_or_default(),
        login,
    };
    Vault::new(settings).map_err(|error| refused(error.0))
}
