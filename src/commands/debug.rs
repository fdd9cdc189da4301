//! `flow debug`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueHint};
use flowstate_engine::Plan;
use flowstate_rehearse::debug::{ScriptFault, check_script};

use super::run::Local;
use crate::console::Commands;
use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit};

const SCRIPT: Limit = Limit { what: "a debugger script", mebibytes: 1 };
const MAX_SCRIPT_LINES: usize = 100_000;
const MAX_REPORTED_FAULTS: usize = 50;

/// Debug a real run from a script; for a test case, use `flow test --debug`
///
/// To type the commands, use `flow test --debug` or `flow run local --debug`.
#[derive(Args)]
pub(crate) struct Debug {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Replay(Box<Replay>),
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
        let Action::Replay(replay) = self.action;
        replay.local.run_under(verbose, |plan| read_script(&replay.script, plan).map(Some))
    }
}

fn read_script(path: &Path, plan: &Plan) -> Outcome<Commands> {
    let file = File::read(path, SCRIPT)?;
    let (name, text) = (&file.name, file.text()?);
    if text.lines().nth(MAX_SCRIPT_LINES).is_some() {
        return Err(Failure::new(format!("{name} is over {MAX_SCRIPT_LINES} lines, the limit for {}", SCRIPT.what)));
    }
    let describe = |ScriptFault { line, column, message }| format!("{name}:{line}:{column}: {message}");
    let mut faults: Vec<_> = check_script(&text, plan).take(MAX_REPORTED_FAULTS + 1).map(describe).collect();
    if let Some(surplus) = faults.get_mut(MAX_REPORTED_FAULTS) {
        *surplus = format!("{name} has more faults; mend these {MAX_REPORTED_FAULTS} first");
    }
    if faults.is_empty() { Ok(Commands::Script(text.to_string())) } else { Err(Failure::Refused(faults)) }
}
