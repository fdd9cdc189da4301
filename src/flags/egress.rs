//! `--egress-policy`: what `http` steps may reach.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_runtime::{CLOSED_PROFILE, Egress, Role};

use super::{PolicyWords, path_or, variable};
use crate::terminal;

const ALLOW_LOOPBACK: &str = "FLOWSTATE_ALLOW_LOOPBACK_EGRESS";

#[derive(Args)]
#[command(next_help_heading = "Policies")]
pub(super) struct EgressFlags {
    /// A YAML file that says what `http` steps may reach [env: FLOWSTATE_EGRESS_POLICY]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    egress_policy: Option<PathBuf>,

    /// Deny every `http` request
    #[arg(long, conflicts_with = "egress_policy")]
    no_egress: bool,
}

impl EgressFlags {
    /// What the flags or the environment ask for. An agent's process does not heed the variable for loopback.
    pub(super) fn egress(&self, role: Role, words: &mut PolicyWords) -> Option<Egress> {
        if self.no_egress {
            words.add(&[CLOSED_PROFILE]);
            Some(Egress::None)
        } else if let Some(path) = path_or(self.egress_policy.as_ref(), "FLOWSTATE_EGRESS_POLICY") {
            Some(Egress::Policy(words.add_path("--egress-policy", &path)))
        } else if role != Role::Agent && allows_loopback() {
            words.add_variable(&format!("{ALLOW_LOOPBACK}=true"));
            Some(Egress::PublicAndLoopback)
        } else {
            None
        }
    }
}

fn allows_loopback() -> bool {
    let value = variable(ALLOW_LOOPBACK);
    if let Some(value) = value.as_ref().filter(|value| *value != "true" && *value != "false") {
        terminal::note(&format!("{ALLOW_LOOPBACK} is {value:?}, so loopback stays denied; only \"true\" admits it"));
    }
    value.is_some_and(|value| value == "true")
}
