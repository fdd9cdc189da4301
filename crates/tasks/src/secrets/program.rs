//! `command:`, `keychain:` and `op:` secrets, which a program prints. No shell is involved.

use std::process::Stdio;
use std::time::Duration;

use flowstate_api::Refusal;
use flowstate_cel::format_duration;
use flowstate_engine::Identity;
use futures_util::future::BoxFuture;
use tokio::io::AsyncReadExt;

use super::providers::{DEFAULT_TENANT, from_bytes};
use super::{MAX_SECRET_BYTES, Provider, Secret, SecretError, Tenancy};

const TIMEOUT: Duration = Duration::from_secs(10);

const NAME: &str = "{{name}}";
const NAMESPACE: &str = "{{namespace}}";

/// Runs the operator's own command, with `{{name}}` and `{{namespace}}` filled in.
pub struct Command {
    program: String,
    arguments: Vec<String>,
    tenancy: Tenancy,
}

impl Command {
    /// `program` is found on the `PATH` unless it has a `/`.
    pub fn new(program: String, arguments: Vec<String>, tenancy: Tenancy) -> Result<Self, Refusal> {
        if program.is_empty() || program.contains(NAME) {
            return Err("the first argument must name the program, which a workflow cannot choose".into());
        }
        if tenancy == Tenancy::Namespaced && !arguments.iter().any(|argument| argument.contains(NAMESPACE)) {
            return Err(
                format!("no argument has {NAMESPACE}, so every tenant would read the same secrets; add it").into()
            );
        }
        Ok(Self { program, arguments, tenancy })
    }
}

impl Provider for Command {
    fn resolve<'a>(&'a self, name: &'a str, identity: &'a Identity) -> BoxFuture<'a, Result<Secret, SecretError>> {
        Box::pin(async move {
            let tenant = self.tenancy.place(identity)?.unwrap_or(DEFAULT_TENANT);
            refuse_option(name)?;
            // The name often ends a path, in which it must neither leave its tenant nor have a second spelling.
            let path = name.split_once("://").map_or(name, |(_, path)| path);
            if name.split(['/', '\\']).any(|part| matches!(part, "." | "..")) || path.contains("//") {
                return Err(SecretError::denied("the name cannot have `..` or `.` as a part, or a doubled `/`"));
            }
            let fill = |argument: &String| argument.replace(NAMESPACE, tenant).replace(NAME, name);
            let arguments: Vec<_> = self.arguments.iter().map(fill).collect();
            from_bytes(&output(&self.program, &arguments).await?)
        })
    }
}

/// Reads generic passwords from the macOS keychain, through `security`.
pub struct Keychain {
    /// The service that the items are under.
    pub service: String,
    /// If namespaced, a tenant's service is `<service>/<tenant>`.
    pub tenancy: Tenancy,
}

impl Provider for Keychain {
    fn resolve<'a>(&'a self, name: &'a str, identity: &'a Identity) -> BoxFuture<'a, Result<Secret, SecretError>> {
        Box::pin(async move {
            let service = match self.tenancy.place(identity)? {
                Some(tenant) => format!("{}/{tenant}", self.service),
                None => self.service.clone(),
            };
            refuse_option(name)?;
            from_bytes(&output("security", &["find-generic-password", "-s", &service, "-a", name, "-w"]).await?)
        })
    }
}

/// Reads `item[#field]` from 1Password, through `op`.
pub struct OnePassword {
    /// The vault that the items are in.
    pub vault: String,
    /// If namespaced, a tenant's vault has the tenant's name instead.
    pub tenancy: Tenancy,
}

impl Provider for OnePassword {
    fn resolve<'a>(&'a self, name: &'a str, identity: &'a Identity) -> BoxFuture<'a, Result<Secret, SecretError>> {
        Box::pin(async move {
            let vault = self.tenancy.place(identity)?.unwrap_or(&self.vault);
            refuse_option(name)?;
            let (item, field) = name.split_once('#').unwrap_or((name, "password"));
            if item.is_empty() || field.is_empty() || name.contains('/') {
                return Err(SecretError::denied("the name must be `item` or `item#field`, with no `/`"));
            }
            from_bytes(&output("op", &["read", "--no-newline", "--", &format!("op://{vault}/{item}/{field}")]).await?)
        })
    }
}

fn refuse_option(name: &str) -> Result<(), SecretError> {
    if name.starts_with('-') {
        return Err(SecretError::denied("the name cannot start with `-`, which a program would take for an option"));
    }
    Ok(())
}

/// What `program` prints. What it writes to stderr may quote the secret, so that is never read.
async fn output(program: &str, arguments: &[impl AsRef<str>]) -> Result<Vec<u8>, SecretError> {
    let unavailable = |why: String| SecretError::Unavailable(format!("the program {program:?} {why}"));
    let mut child = tokio::process::Command::new(program)
        .args(arguments.iter().map(AsRef::as_ref))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| unavailable(format!("cannot be started: {error}; install it, or check the PATH")))?;
    let run = async {
        let broken = |error| unavailable(format!("cannot be read: {error}"));
        let mut bytes = Vec::new();
        if let Some(stdout) = child.stdout.take() {
            stdout.take(MAX_SECRET_BYTES as u64 + 1).read_to_end(&mut bytes).await.map_err(broken)?;
        }
        if bytes.len() > MAX_SECRET_BYTES {
            return Err(SecretError::too_large());
        }
        match child.wait().await.map_err(broken)? {
            status if status.success() => Ok(bytes),
            status => Err(SecretError::denied(format!(
                "the program {program:?} did not find it ({status}); run it by hand to see why"
            ))),
        }
    };
    let late = || unavailable(format!("gave no answer within {}", format_duration(TIMEOUT)));
    tokio::time::timeout(TIMEOUT, run).await.unwrap_or_else(|_| Err(late()))
}
