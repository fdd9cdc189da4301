//! `--egress-policy`: what `http` steps may reach.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_tasks::EgressPolicy;

use super::{Settings, path_or, variable};
use crate::failure::Outcome;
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
    /// The policy in force. With none named, that is public hosts if `is_open`, and else nothing.
    pub(super) fn load(&self, is_open: bool, settings: &mut Settings) -> Outcome<EgressPolicy> {
        match self.file() {
            Some(path) => settings.policy("--egress-policy", "egress", &path, EgressPolicy::parse),
            None if self.no_egress || !is_open => Ok(closed(settings)),
            None if allows_loopback() => {
                settings.note("egress: public and loopback");
                settings.variable(format!("{ALLOW_LOOPBACK}=true"));
                Ok(EgressPolicy::public_only(true))
            }
            None => {
                settings.note("egress: public");
                Ok(EgressPolicy::public_only(false))
            }
        }
    }

    pub(super) fn file(&self) -> Option<PathBuf> {
        path_or(self.egress_policy.as_ref(), "FLOWSTATE_EGRESS_POLICY").filter(|_| !self.no_egress)
    }
}

pub(super) fn closed(settings: &mut Settings) -> EgressPolicy {
    settings.note("egress: none");
    settings.repeat(&["--no-egress"]);
    EgressPolicy::deny_all()
}

fn allows_loopback() -> bool {
    let value = variable(ALLOW_LOOPBACK);
    if let Some(value) = value.as_ref().filter(|value| *value != "true" && *value != "false") {
        terminal::note(&format!("{ALLOW_LOOPBACK} is {value:?}, so loopback stays denied; only \"true\" admits it"));
    }
    value.is_some_and(|value| value == "true")
}
