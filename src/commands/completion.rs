//! `flow completion`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::failure::Outcome;
use crate::terminal;

/// Print a script that teaches a shell to complete commands and flags
#[derive(Args)]
#[command(after_help = "\
Add one of these to your shell's start-up file:
  source <(flow completion bash)
  source <(flow completion zsh)
  flow completion fish | source")]
pub(crate) struct Completion {
    /// The shell to write it for
    shell: Shell,
}

impl Completion {
    pub(crate) fn run(self) -> Outcome {
        // The generator panics when a write fails, so it is not given stdout.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "flow", &mut script);
        terminal::answer_bytes(&script)
    }
}
