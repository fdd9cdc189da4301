//! `--secret-vault-*`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_runtime::VaultSecrets;

use crate::failure::{Failure, Outcome};
use crate::flags::{PolicyWords, path_or, refuse_ignored, text_or};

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
    pub(super) fn config(&self, words: &mut PolicyWords) -> Outcome<Option<VaultSecrets>> {
        let Some(addr) = text(&self.vault_addr, "addr", words)? else { return Ok(None) };
        let mut config = VaultSecrets {
            addr,
            ca_file: file(&self.vault_ca_file, "ca-file", words),
            mount: text(&self.vault_mount, "mount", words)?,
            path_prefix: text(&self.vault_path_prefix, "path-prefix", words)?,
            namespace: text(&self.vault_namespace, "namespace", words)?,
            kubernetes_role: text(&self.vault_kubernetes_role, "kubernetes-role", words)?,
            token_file: file(&self.vault_token_file, "token-file", words),
            kubernetes_mount: None,
        };
        if config.kubernetes_role.is_none() {
            let mount = self.vault_kubernetes_mount.as_ref().map(|_| "--secret-vault-kubernetes-mount");
            refuse_ignored(mount, "on a login with a token; also pass --secret-vault-kubernetes-role")?;
        } else if config.token_file.is_some() {
            return Err(Failure::new("give --secret-vault-token-file or --secret-vault-kubernetes-role, not both"));
        } else {
            config.kubernetes_mount = text(&self.vault_kubernetes_mount, "kubernetes-mount", words)?;
        }
        Ok(Some(config))
    }
}

/// The value of `--secret-vault-<name>`, or of its variable.
fn text(flag: &Option<String>, name: &str, words: &mut PolicyWords) -> Outcome<Option<String>> {
    let value = text_or(flag.as_ref(), &variable_of(name))?;
    Ok(value.inspect(|value| words.add(&[&format!("--secret-vault-{name}"), value])))
}

fn file(flag: &Option<PathBuf>, name: &str, words: &mut PolicyWords) -> Option<PathBuf> {
    path_or(flag.as_ref(), &variable_of(name)).map(|path| words.add_path(&format!("--secret-vault-{name}"), &path))
}

fn variable_of(name: &str) -> String {
    format!("FLOWSTATE_SECRET_VAULT_{}", name.to_uppercase().replace('-', "_"))
}
