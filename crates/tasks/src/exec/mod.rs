//! The `exec` task: runs a program that a policy or a grant allows, with no shell.

mod grants;
mod policy;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};

use flowstate_api::Refusal;
use flowstate_cel::{Map, Value, format_duration};
use flowstate_engine::{CommandCall, ErrorKind, SideEffect, TaskError, TaskRequest, TaskSchema};
use tokio::io::{AsyncRead, AsyncReadExt};

pub use self::grants::CommandGrant;
pub use self::policy::ExecPolicy;
use crate::process::{self, Group};
use crate::task::{builtin_schema, invalid_input};
use crate::{Attempt, Progress, Task, Tasks};

/// The most that is kept of each of a program's two streams.
const MAX_OUTPUT_BYTES: u64 = 128 << 10;
/// How long its streams may stay open once its process group has been killed.
const DRAIN: Duration = Duration::from_secs(1);

/// What the `exec` steps of a profile may run.
#[derive(Clone, Debug)]
pub enum Commands {
    /// What a person has allowed with `flow allow --command`.
    Granted(Vec<CommandGrant>),
    /// What an operator's file allows.
    Policy(Box<ExecPolicy>),
}

/// How to run a call that was allowed.
struct Launch {
    program: PathBuf,
    sha256: Option<String>,
    /// These win over the step's own.
    env: BTreeMap<String, String>,
    timeout: Option<Duration>,
    max_output_bytes: u64,
}

pub(crate) struct Exec;

impl Task for Exec {
    fn schema(&self) -> TaskSchema {
        builtin_schema("exec")
    }

    fn is_repeatable(&self, _: &TaskRequest) -> bool {
        false
    }

    fn stopped(&self, is_out_of_time: bool) -> &'static str {
        if is_out_of_time { " (outcome=timed_out)" } else { " (outcome=cancelled)" }
    }

    async fn run(&self, attempt: &Attempt<'_>) -> Result<Map, TaskError> {
        attempt.set_progress(Progress::NotApplied);
        let (call, variables) = call_of(attempt)?;
        let launch = attempt.tasks.launch(&call, attempt)?;
        attempt.tasks.limit.as_ref().map(|other| other.launch(&call, attempt)).transpose()?;

        let name = &call.argv[0];
        let unstarted = |why: &dyn std::fmt::Display| {
            TaskError::new(
                ErrorKind::Upstream,
                format!("{name} could not be run in {}: {why} (outcome=did_not_start)", call.dir),
            )
        };
        let (program, sha256) = (launch.program.clone(), launch.sha256.clone());
        let checked = tokio::task::spawn_blocking(move || policy::check_file(&program, sha256.as_deref())).await;
        checked
            .map_err(|panic| unstarted(&panic))?
            .map_err(|why| denied(format!("{name} is no longer as it was allowed: {why}")))?;

        let mut command = process::command(&launch.program);
        process::name_program(&mut command, name);
        command.args(&call.argv[1..]).current_dir(&call.dir).envs(variables).envs(&launch.env);
        let group = Group::spawn_without_grace(&mut command).map_err(|error| unstarted(&error))?;
        attempt.set_progress(Progress::Unknown(format!("{name} was stopped part way, so what it did is unknown")));
        let ran = wait(group, launch.max_output_bytes);
        let ran = match launch.timeout {
            None => ran.await,
            Some(limit) => tokio::time::timeout(limit, ran).await.map_err(|_| {
                let cause = format!(
                    "{name} was killed after the exec policy's `timeout` of {} (outcome=timed_out)",
                    format_duration(limit)
                );
                TaskError::new(ErrorKind::LimitExceeded, cause).with_side_effect(SideEffect::Unknown)
            })?,
        };
        ran.map_err(|error| attempt.interrupted(ErrorKind::Upstream, &error.to_string()))
    }
}

impl Tasks {
    fn launch(&self, call: &CommandCall, attempt: &Attempt<'_>) -> Result<Launch, TaskError> {
        match &*self.commands {
            Commands::Policy(policy) => policy
                .judge(call, &attempt.context().identity)
                .map_err(|why| denied(format!("denied by the exec policy: {why}; the operator decides this"))),
            Commands::Granted(granted) => {
                granted.iter().find(|grant| grant.covers(call, false)).map(CommandGrant::launch).ok_or_else(|| {
                    match &self.grants {
                        Some((grantee, _)) if grantee.waits => {
                            grantee.lacks(grantee.command(call), " (or pass --exec-policy FILE)")
                        }
                        _ => denied(
                            "this process may not run that command; the operator must start it with --exec-policy FILE"
                                .into(),
                        ),
                    }
                })
            }
        }
    }
}

fn denied(cause: String) -> TaskError {
    TaskError::new(ErrorKind::PolicyDenied, cause)
}

/// What the step asks for, with its directory resolved, and the variables that it gives.
fn call_of<'a>(attempt: &Attempt<'a>) -> Result<(CommandCall, BTreeMap<&'a str, &'a str>), TaskError> {
    let argv = match attempt.value("argv") {
        Some(Value::List(words)) => Vec::from_iter(words.iter().filter_map(Value::as_str).map(String::from)),
        _ => Vec::new(),
    };
    let env = attempt.value("env").and_then(Value::as_map).into_iter().flat_map(Map::iter);
    let env = BTreeMap::from_iter(env.filter_map(|(name, value)| name.as_str().zip(value.as_str())));
    let dir = attempt.value("dir").and_then(Value::as_str).unwrap_or_default();
    if argv.first().is_none_or(|name| !is_program_name(name)) {
        return Err(invalid_input("argv must start with a program's bare name, such as `git`"));
    }
    if argv.iter().map(String::as_str).chain(env.values().copied()).chain([dir]).any(|text| text.contains('\0')) {
        return Err(invalid_input("argv, dir and env cannot hold a NUL character"));
    }
    let dir = resolved(dir).map_err(|why| invalid_input(why.0))?;
    let variables = env.keys().map(|name| (*name).into()).collect();
    Ok((CommandCall { argv, dir, variables }, env))
}

/// `dir` without symbolic links. One that does not exist stays as it is, so that a denial does not tell which do.
fn resolved(dir: &str) -> Result<String, Refusal> {
    let path = Path::new(dir);
    if !path.is_absolute() {
        return Err("dir must be an absolute path".into());
    }
    let missing = || Some(path.into()).filter(|_| path.components().all(|part| part != Component::ParentDir));
    let found =
        dunce::canonicalize(path).ok().or_else(missing).and_then(|path| path.into_os_string().into_string().ok());
    found.ok_or_else(|| "dir cannot be resolved; write it without `..`".into())
}

/// Whether `name` can be the first word of a command.
pub fn is_program_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c))
}

/// Refuses a name that is no variable's, or that would make a program load other code.
pub fn check_variable(name: &str) -> Result<(), Refusal> {
    if !process::is_variable_name(name) {
        return Err(format!("{name:?} is not a variable's name; use letters, digits and `_`").into());
    }
    if name.starts_with("LD_") || name.starts_with("DYLD_") {
        return Err(format!("{name} would let a program load other code; remove it").into());
    }
    Ok(())
}

/// Waits for the program's end, and gives the step's outputs.
async fn wait(mut group: Group, max_output_bytes: u64) -> std::io::Result<Map> {
    let began = Instant::now();
    let (mut stdout, mut stderr) = (Captured::default(), Captured::default());
    let (out_pipe, err_pipe) = (group.leader.stdout.take(), group.leader.stderr.take());
    let (status, is_complete) = {
        let both =
            async { tokio::join!(stdout.read(out_pipe, max_output_bytes), stderr.read(err_pipe, max_output_bytes)) };
        tokio::pin!(both);
        tokio::select! {
        status = group.ended() => (status?, tokio::time::timeout(DRAIN, both).await.is_ok()),
        _ = &mut both => (group.ended().await?, true),
        }
    };
    Ok(Map::from_iter([
        ("exit_code", i64::from(status.code().unwrap_or(-1)).into()),
        ("signal", process::signal_of(status).unwrap_or_default().into()),
        ("stdout", String::from_utf8_lossy(&stdout.bytes).into_owned().into()),
        ("stderr", String::from_utf8_lossy(&stderr.bytes).into_owned().into()),
        ("stdout_truncated", stdout.is_truncated.into()),
        ("stderr_truncated", stderr.is_truncated.into()),
        ("duration_ms", i64::try_from(began.elapsed().as_millis()).unwrap_or(i64::MAX).into()),
        ("outcome", "ran".into()),
        ("capture_incomplete", (!is_complete).into()),
    ]))
}

#[derive(Default)]
struct Captured {
    bytes: Vec<u8>,
    is_truncated: bool,
}

impl Captured {
    /// Keeps the first `limit` bytes, and reads the rest so that the program is not blocked.
    async fn read(&mut self, pipe: Option<impl AsyncRead + Unpin>, limit: u64) {
        let Some(mut pipe) = pipe else { return };
        let mut chunk = vec![0; 64 << 10];
        while let Ok(count @ 1..) = pipe.read(&mut chunk).await {
            let kept = count.min(limit as usize - self.bytes.len());
            self.bytes.extend(&chunk[..kept]);
            self.is_truncated |= kept < count;
        }
    }
}
