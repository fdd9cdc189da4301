//! `flow debug`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueHint};
use flowstate_engine::Plan;
use flowstate_rehearse::debug::{ScriptFault, check_script};

use super::run::Local;
use crate::console::{self, Commands};
use crate::deployment::{Embedded, Purpose, Target, TargetFlags};
use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit};
use crate::flags::WhichRun;

const SCRIPT: Limit = Limit { what: "a debugger script", mebibytes: 1 };
const MAX_SCRIPT_LINES: usize = 100_000;
const MAX_REPORTED_FAULTS: usize = 50;

/// Step through a durable run, or run a workflow under a debugger script
///
/// For a test case, use `flow test --debug`. To type commands to a local run, use `flow run local --debug`.
#[derive(Args)]
pub(crate) struct Debug {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Run(Box<Recorded>),
    Replay(Box<Replay>),
}

/// Step through what a durable run did, with debugger commands from stdin; `help` lists them
///
/// This replays the run's journal, so no task runs and the run is untouched. It ends in an autopsy at the failure, or
/// at the present for an open run. Expressions see sensitive values already redacted.
#[derive(Args)]
#[command(after_help = "Example:
  printf '%s\\n' continue 'inspect steps' | flow debug run ID")]
struct Recorded {
    #[command(flatten)]
    which: WhichRun,

    #[command(flatten)]
    target: TargetFlags,
}

/// Run a workflow here and now, under the debugger commands in a file
///
/// This is `flow run local --debug`, so its tasks really run. The whole script is checked first. The session goes
/// to stderr, and the outputs to stdout.
#[derive(Args)]
#[command(mut_arg("debug", |flag| flag.hide(true)))]
#[command(after_help = "Example:
  printf '%s\\n' 'until total' 'inspect steps' continue > look.txt
  flow debug replay look.txt workflow.yaml --input region=north")]
struct Replay {
    /// The commands, one to a line; `#` starts a comment
    #[arg(value_hint = ValueHint::FilePath)]
    script: PathBuf,

    #[command(flatten)]
    local: Local,
}

impl Debug {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        match self.action {
            Action::Run(recorded) => recorded.run(),
            Action::Replay(replay) => {
                replay.local.run_under(verbose, |plan| read_script(&replay.script, plan).map(Some))
            }
        }
    }
}

impl Recorded {
    fn run(self) -> Outcome {
        let Target::Store(store) = self.target.choose()? else {
            return Err(Failure::new(
                "a run's journal holds sensitive values and never leaves its server, so a session cannot be held here; \
                 send a script with `flowstate_debug` or the DebugRun RPC, debug what `flow test export` prints, or \
                 use this command on the server's machine with --db",
            ));
        };
        let WhichRun { workflow_id, run_id } = self.which;
        let replay = Embedded::with(store, Purpose::client()?, async |embedded| {
            Ok(embedded.service.replay(&workflow_id, &run_id.unwrap_or_default()).await?)
        })?;
        console::debug_on_stdin(replay);
        Ok(())
    }
}

fn read_script(path: &Path, plan: &Plan) -> Outcome<Commands> {
    let file = File::read(path, SCRIPT)?;
    let name = &file.name;
    let text = file.text()?.replace("\r\n", "\n").replace('\r', "\n");
    if text.lines().nth(MAX_SCRIPT_LINES).is_some() {
        return Err(Failure::new(format!("{name} is over {MAX_SCRIPT_LINES} lines, the limit for {}", SCRIPT.what)));
    }
    let describe = |ScriptFault { line, column, message }| format!("{name}:{line}:{column}: {message}");
    let mut faults: Vec<_> = check_script(&text, plan).take(MAX_REPORTED_FAULTS + 1).map(describe).collect();
    if let Some(surplus) = faults.get_mut(MAX_REPORTED_FAULTS) {
        *surplus = format!("{name} has more faults; mend these {MAX_REPORTED_FAULTS} first");
    }
    if faults.is_empty() { Ok(Commands::Script(text)) } else { Err(Failure::Refused(faults)) }
}
