//! What the tasks of a run may do.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_tasks::{EgressPolicy, Tasks};
use flowstate_yaml::Problem;

use super::variable;
use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit};
use crate::unsupported::{AUTH_POLICY, PLUGINS, SECRETS, TASK_POLICY};

const POLICY_FILE: Limit = Limit { what: "a policy file", mebibytes: 1 };

#[derive(Args)]
#[command(next_help_heading = "Network")]
pub(crate) struct Policy {
    /// A YAML file that says what `http` steps may reach [env: FLOWSTATE_EGRESS_POLICY]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    egress_policy: Option<PathBuf>,

    /// Deny every `http` request
    #[arg(long, conflicts_with = "egress_policy")]
    no_egress: bool,
}

/// What `http` steps may reach when no policy is named.
#[derive(Clone, Copy)]
pub(crate) enum DefaultEgress {
    PublicHosts,
    Nothing,
}

impl Policy {
    /// The tasks, under these flags and the environment.
    pub(crate) fn tasks(&self, default: DefaultEgress) -> Outcome<Tasks> {
        [TASK_POLICY, AUTH_POLICY, SECRETS, PLUGINS]
            .iter()
            .try_for_each(|feature| feature.refuse_variables())?;
        let egress = match (self.egress_file(), default) {
            (Some(path), _) => read_egress(&path)?,
            (None, DefaultEgress::PublicHosts) if !self.no_egress => {
                EgressPolicy::public_only(allows_loopback())
            }
            (None, _) => EgressPolicy::deny_all(),
        };
        Ok(Tasks::new(egress))
    }

    /// The egress policy file in force.
    pub(crate) fn egress_file(&self) -> Option<PathBuf> {
        let named = self
            .egress_policy
            .clone()
            .or_else(|| variable("FLOWSTATE_EGRESS_POLICY").map(PathBuf::from));
        named.filter(|_| !self.no_egress)
    }
}

fn read_egress(path: &Path) -> Outcome<EgressPolicy> {
    // Not stdin: for `flow mcp` that is the protocol.
    let file = File::open(path, POLICY_FILE)?;
    let describe = |Problem { position, message }| format!("{}:{position}: {message}", file.name);
    EgressPolicy::parse(&file.bytes)
        .map_err(|faults| Failure::Refused(faults.0.into_iter().map(describe).collect()))
}

fn allows_loopback() -> bool {
    const NAME: &str = "FLOWSTATE_ALLOW_LOOPBACK_EGRESS";
    let value = variable(NAME);
    if let Some(value) = value.as_ref().filter(|value| *value != "true" && *value != "false") {
        crate::terminal::note(&format!(
            "{NAME} is {value:?}, so loopback stays denied; only \"true\" admits it"
        ));
    }
    value.is_some_and(|value| value == "true")
}
