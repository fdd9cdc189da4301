//! `command:`, `keychain:` and `op:` secrets, which a program prints. No shell is involved.

use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use flowstate_api::Refusal;
use flowstate_cel::format_duration;
use flowstate_engine::Identity;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, FusedFuture};
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::time::timeout;

use super::providers::{DEFAULT_TENANT, from_bytes};
use super::{MAX_SECRET_BYTES, Provider, Secret, SecretError, Tenancy};

const TIMEOUT: Duration = Duration::from_secs(10);
/// How long stderr is still read once the program has ended, and how much of it is kept.
const LAST_WORDS: Duration = Duration::from_millis(200);
const MAX_STDERR_BYTES: usize = 16 << 10;

/// `op` ends with status 1 for every failure, so only its words tell them apart. It quotes the item's name, which could
/// hold any word, so those that mean a wrong name are looked for first.
const OP_WRONG_NAME: [&str; 5] = ["isn't a", "does not have a field", "more than one", "invalid secret ref", "(404)"];
const OP_OUT_OF_SERVICE: [&str; 22] = [
    "too many requests",
    "rate limit",
    "rate-limit",
    "(429)",
    "(500)",
    "(502)",
    "(503)",
    "(504)",
    "internal server error",
    "bad gateway",
    "unavailable",
    "try again",
    "timeout",
    "timed out",
    "deadline exceeded",
    "connect",
    "dial tcp",
    "no such host",
    "network",
    "unexpected eof",
    "temporar",
    "is locked",
];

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
            // The name often becomes the end of a path. It must not escape its tenant's folder, or reach one secret by
            // two spellings.
            let path = name.split_once("://").map_or(name, |(_, path)| path);
            if name.split(['/', '\\']).any(|part| matches!(part, "." | "..")) || path.contains("//") {
                return Err(SecretError::denied("the name cannot have `..` or `.` as a part, or a doubled `/`"));
            }
            let fill = |argument: &String| argument.replace(NAMESPACE, tenant).replace(NAME, name);
            let arguments: Vec<_> = self.arguments.iter().map(fill).collect();
            from_bytes(&run(&self.program, &arguments, Stdio::null()).await?.printed(&self.program)?)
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
            let find = async |form, stderr| {
                run("security", &["find-generic-password", "-s", &service, "-a", name, form], stderr).await
            };
            let printed = find("-w", Stdio::null()).await?.printed("security")?;
            let Some(decoded) = text_printed_as_hex(&printed) else { return from_bytes(&printed) };
            // The password may itself be hex. With `-g`, it is in quotes if so, and after `0x` if not.
            let described = find("-g", Stdio::piped()).await?;
            let is_literal = described.stderr.lines().any(|line| line.starts_with("password: \""));
            described.printed("security")?;
            from_bytes(if is_literal { &printed } else { decoded.as_bytes() })
        })
    }
}

/// `security` prints hex in place of a value that has anything but printable ASCII.
fn text_printed_as_hex(printed: &[u8]) -> Option<String> {
    let text = String::from_utf8(hex::decode(printed.trim_ascii_end()).ok()?).ok()?;
    text.contains(|c| !matches!(c, ' '..='~')).then_some(text)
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
            let reference = format!("op://{vault}/{item}/{field}");
            let ended = run("op", &["read", "--no-newline", "--", &reference], Stdio::piped()).await?;
            let said = ended.stderr.replace(&reference, "").to_lowercase();
            let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
            if !ended.status.success() && !says(&OP_WRONG_NAME) && says(&OP_OUT_OF_SERVICE) {
                let why = "1Password is out of service, locked or limiting requests; run `op` by hand to see which";
                return Err(SecretError::Unavailable(why.into()));
            }
            from_bytes(&ended.printed("op")?)
        })
    }
}

fn refuse_option(name: &str) -> Result<(), SecretError> {
    if name.starts_with('-') {
        return Err(SecretError::denied("the name cannot start with `-`, which a program would take for an option"));
    }
    Ok(())
}

/// What a program wrote. Its stderr may quote the secret, so that is never shown.
struct Ended {
    status: ExitStatus,
    stdout: Vec<u8>,
    stderr: String,
}

impl Ended {
    fn printed(self, program: &str) -> Result<Vec<u8>, SecretError> {
        let Self { status, stdout, .. } = self;
        let fault = || format!("the program {program:?} did not find it ({status}); run it by hand to see why");
        if status.success() { Ok(stdout) } else { Err(SecretError::denied(fault())) }
    }
}

async fn run(program: &str, arguments: &[impl AsRef<str>], stderr: Stdio) -> Result<Ended, SecretError> {
    let unavailable = |why: String| SecretError::Unavailable(format!("the program {program:?} {why}"));
    let mut child = tokio::process::Command::new(crate::process::find_program(program.as_ref(), None))
        .args(arguments.iter().map(AsRef::as_ref))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(stderr)
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| unavailable(format!("cannot be started: {error}; install it, or check the PATH")))?;
    let mut said = Vec::new();
    let stderr = child.stderr.take();
    let broken = |error| unavailable(format!("cannot be read: {error}"));
    let run = async {
        let mut stdout = Vec::new();
        if let Some(pipe) = child.stdout.take() {
            pipe.take(MAX_SECRET_BYTES as u64 + 1).read_to_end(&mut stdout).await.map_err(broken)?;
        }
        if stdout.len() > MAX_SECRET_BYTES {
            return Err(SecretError::too_large());
        }
        Ok((child.wait().await.map_err(broken)?, stdout))
    };
    let late = || unavailable(format!("gave no answer within {}", format_duration(TIMEOUT)));
    let (status, stdout) = {
        let mut listen = pin!(listen(stderr, &mut said).fuse());
        let listen_throughout = async {
            listen.as_mut().await;
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = timeout(TIMEOUT, run) => ended.unwrap_or_else(|_| Err(late()))?,
            never = listen_throughout => never,
        };
        if !listen.is_terminated() {
            let _held_open_by_a_daemon = timeout(LAST_WORDS, listen).await;
        }
        ended
    };
    Ok(Ended { status, stdout, stderr: String::from_utf8_lossy(&said).into() })
}

/// Keeps the start of what comes through `pipe`, and discards the rest.
async fn listen(pipe: Option<ChildStderr>, said: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    let mut chunk = [0; 4096];
    while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
        said.extend(chunk.iter().take(read.min(MAX_STDERR_BYTES - said.len())));
    }
}
