//! What the tasks of a run may do.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_tasks::{EgressPolicy, Tasks};
use flowstate_yaml::Problem;
use sha2::{Digest, Sha256};

use super::variable;
use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit};
use crate::terminal::shell_word;
use crate::unsupported::{AUTH_POLICY, PLUGINS, SECRETS, TASK_POLICY};

const ALLOW_LOOPBACK: &str = "FLOWSTATE_ALLOW_LOOPBACK_EGRESS";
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

/// What a process lets its runs do.
pub(crate) struct Rights {
    pub(crate) tasks: Tasks,
    /// Stored with each durable run, so the same settings must give the same digest in every release.
    pub(crate) digest: String,
    /// The variables and flags that give `flow worker` the same rights.
    pub(crate) variables: Vec<String>,
    pub(crate) flags: Vec<String>,
}

impl Rights {
    /// `settings` is all that decided `egress`.
    fn new(egress: EgressPolicy, settings: &[u8]) -> Self {
        let digest = Sha256::digest(settings).iter().take(16).map(|byte| format!("{byte:02x}")).collect();
        Self { tasks: Tasks::new(egress), digest, variables: Vec::new(), flags: Vec::new() }
    }

    pub(crate) fn no_egress() -> Self {
        Self { flags: vec!["--no-egress".into()], ..Self::new(EgressPolicy::deny_all(), b"egress: none") }
    }
}

impl Policy {
    /// The tasks, under these flags and the environment.
    pub(crate) fn tasks(&self, default: DefaultEgress) -> Outcome<Tasks> {
        self.rights(default).map(|rights| rights.tasks)
    }

    pub(crate) fn rights(&self, default: DefaultEgress) -> Outcome<Rights> {
        [TASK_POLICY, AUTH_POLICY, SECRETS, PLUGINS].iter().try_for_each(|feature| feature.refuse_variables())?;
        Ok(match (self.egress_file(), default) {
            (Some(path), _) => read_egress(&path)?,
            (None, DefaultEgress::Nothing) => Rights::no_egress(),
            (None, DefaultEgress::PublicHosts) if self.no_egress => Rights::no_egress(),
            (None, DefaultEgress::PublicHosts) if allows_loopback() => Rights {
                variables: vec![format!("{ALLOW_LOOPBACK}=true")],
                ..Rights::new(EgressPolicy::public_only(true), b"egress: public and loopback")
            },
            (None, DefaultEgress::PublicHosts) => Rights::new(EgressPolicy::public_only(false), b"egress: public"),
        })
    }

    /// The egress policy file in force.
    pub(crate) fn egress_file(&self) -> Option<PathBuf> {
        let named = self.egress_policy.clone().or_else(|| variable("FLOWSTATE_EGRESS_POLICY").map(PathBuf::from));
        named.filter(|_| !self.no_egress)
    }
}

fn read_egress(path: &Path) -> Outcome<Rights> {
    // Not stdin: for `flow mcp` that is the protocol.
    let file = File::open(path, POLICY_FILE)?;
    let describe = |Problem { position, message }| format!("{}:{position}: {message}", file.name);
    let egress = EgressPolicy::parse(&file.bytes)
        .map_err(|faults| Failure::Refused(faults.0.into_iter().map(describe).collect()))?;
    let settings = format!("egress: file\n{}", file.text()?.replace("\r\n", "\n"));
    let path = std::path::absolute(path).map_or(file.name, |path| path.display().to_string());
    Ok(Rights { flags: vec!["--egress-policy".into(), shell_word(&path)], ..Rights::new(egress, settings.as_bytes()) })
}

fn allows_loopback() -> bool {
    let value = variable(ALLOW_LOOPBACK);
    if let Some(value) = value.as_ref().filter(|value| *value != "true" && *value != "false") {
        crate::terminal::note(&format!(
            "{ALLOW_LOOPBACK} is {value:?}, so loopback stays denied; only \"true\" admits it"
        ));
    }
    value.is_some_and(|value| value == "true")
}
