//! `--secret-vault-*`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_tasks::secrets::{Vault, VaultLogin, VaultSettings};
use flowstate_tasks::{Endpoint, Secret};

use super::at;
use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit, absolute};
use crate::flags::{Settings, path_or, refuse_ignored, text_or};

const TOKEN: &str = "FLOWSTATE_SECRET_VAULT_TOKEN";
const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
const CREDENTIAL_FILE: Limit = Limit { what: "a token or certificate file", mebibytes: 1 };

#[derive(Args)]
#[command(
    next_help_heading = "Secrets in Vault (each flag defaults from its variable, such as FLOWSTATE_SECRET_VAULT_ADDR)"
)]
pub(super) struct VaultFlags {
    /// Let `vault:PATH#FIELD` read MOUNT/data/PREFIX/TENANT/PATH from this server
    #[arg(long = "secret-vault-addr", value_name = "URL", hide_short_help = true)]
    vault_addr: Option<String>,

    /// Where the KV version 2 engine is mounted [default: secret]
    #[arg(long = "secret-vault-mount", value_name = "MOUNT", hide_short_help = true)]
    vault_mount: Option<String>,

    /// What comes before the tenant in each path
    #[arg(long = "secret-vault-path-prefix", value_name = "PREFIX", hide_short_help = true)]
    vault_path_prefix: Option<String>,

    /// Vault's own namespace
    #[arg(long = "secret-vault-namespace", value_name = "NAME", hide_short_help = true)]
    vault_namespace: Option<String>,

    /// Trust these PEM certificates, in place of the machine's
    #[arg(long = "secret-vault-ca-file", value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    vault_ca_file: Option<PathBuf>,

    /// A file that holds the token; without it, the token is FLOWSTATE_SECRET_VAULT_TOKEN
    #[arg(long = "secret-vault-token-file", value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    vault_token_file: Option<PathBuf>,

    /// Log in with the pod's service account, as this role
    #[arg(long = "secret-vault-kubernetes-role", value_name = "ROLE", hide_short_help = true)]
    vault_kubernetes_role: Option<String>,

    /// Where Kubernetes auth is mounted [default: kubernetes]
    #[arg(long = "secret-vault-kubernetes-mount", value_name = "MOUNT", hide_short_help = true)]
    vault_kubernetes_mount: Option<String>,
}

impl VaultFlags {
    pub(super) fn load(&self, settings: &mut Settings) -> Outcome<Option<Vault>> {
        let Some(address) = text(&self.vault_addr, "addr", settings)? else { return Ok(None) };
        let mut endpoint = Endpoint::parse(&address).map_err(at("--secret-vault-addr"))?;
        if let Some(path) = path_or(self.vault_ca_file.as_ref(), &variable_of("ca-file")) {
            let certificates = read("--secret-vault-ca-file", &path, settings)?;
            endpoint = endpoint.trusting(&certificates).map_err(at(&path.display().to_string()))?;
        }
        let vault = VaultSettings {
            endpoint,
            mount: text(&self.vault_mount, "mount", settings)?.unwrap_or("secret".into()),
            path_prefix: text(&self.vault_path_prefix, "path-prefix", settings)?.unwrap_or_default(),
            namespace: text(&self.vault_namespace, "namespace", settings)?.unwrap_or_default(),
            login: self.login(settings)?,
        };
        Vault::new(vault).map(Some).map_err(at("--secret-vault-*"))
    }

    fn login(&self, settings: &mut Settings) -> Outcome<VaultLogin> {
        let file = path_or(self.vault_token_file.as_ref(), &variable_of("token-file"));
        let token = match (text(&self.vault_kubernetes_role, "kubernetes-role", settings)?, file) {
            (Some(_), Some(_)) => {
                return Err(Failure::new("give --secret-vault-token-file or --secret-vault-kubernetes-role, not both"));
            }
            (Some(role), None) => {
                let mount = text(&self.vault_kubernetes_mount, "kubernetes-mount", settings)?;
                let mount = mount.unwrap_or("kubernetes".into());
                return Ok(VaultLogin::Kubernetes { role, mount, account: SERVICE_ACCOUNT.into() });
            }
            (None, Some(path)) => read("--secret-vault-token-file", &path, settings)?,
            (None, None) => text_or(None, TOKEN)?.unwrap_or_default(),
        };
        let mount = self.vault_kubernetes_mount.as_ref().map(|_| "--secret-vault-kubernetes-mount");
        refuse_ignored(mount, "on a login with a token; also pass --secret-vault-kubernetes-role")?;
        match token.trim() {
            "" => Err(Failure::new(format!(
                "there is no token for the vault; put one in {TOKEN} or in --secret-vault-token-file, or pass \
                 --secret-vault-kubernetes-role"
            ))),
            token => Ok(VaultLogin::Token(Secret::new(token))),
        }
    }
}

/// The value of `--secret-vault-<name>`, or of its variable.
fn text(flag: &Option<String>, name: &str, settings: &mut Settings) -> Outcome<Option<String>> {
    let value = text_or(flag.as_ref(), &variable_of(name))?;
    Ok(value.inspect(|value| settings.flag(&[&format!("--secret-vault-{name}"), value])))
}

fn variable_of(name: &str) -> String {
    format!("FLOWSTATE_SECRET_VAULT_{}", name.to_uppercase().replace('-', "_"))
}

/// Its contents are no setting: a token or a certificate is replaced from time to time.
fn read(flag: &str, path: &Path, settings: &mut Settings) -> Outcome<String> {
    settings.flag(&[flag, &absolute(path)]);
    Ok(File::open(path, CREDENTIAL_FILE)?.text()?.into_owned())
}
