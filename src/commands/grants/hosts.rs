//! `flow allow`, `flow deny` and `flow revoke`.

use clap::Args;
use flowstate_runtime::{Egress, HostEntry, Method, Parsed, is_revoked_with};
use flowstate_tasks::grants::{HostPattern, Rate};

use super::commands::{self, CommandFlags};
use crate::deployment::{Embedded, Purpose, insist_on_store};
use crate::failure::{Failure, Outcome};
use crate::flags::{Given, Grantees, StoreFlags, refuse_ignored};
use crate::terminal::{self, Safe};

/// Let workflows send requests to a host, or run a command
///
/// Every process follows within a second, and the runs that wait for the host go on. With no port, a host stands for
/// ports 80 and 443.
#[derive(Args)]
#[command(after_help = "Examples:
  flow allow api.github.com
  flow allow '*.example.com' --method GET --rate 5/s
  flow allow 127.0.0.1:8080
  flow allow --command 'git status' --in ~/src
  flow allow --run ID")]
pub(crate) struct Allow {
    /// HOST, HOST:PORT or *.DOMAIN
    #[arg(value_name = "HOST", required_unless_present_any = ["run", "command"])]
    hosts: Vec<HostPattern>,

    /// Allow only this method; repeat for more
    #[arg(long, value_delimiter = ',')]
    method: Vec<Method>,

    /// The most requests, across all runs, such as 5/s or 1000/h
    #[arg(long)]
    rate: Option<Rate>,

    /// Let the name resolve to an address on this machine or a private network
    #[arg(long)]
    private: bool,

    /// Grant the hosts that this run waits for, to this run alone
    #[arg(long, value_name = "ID", conflicts_with_all = ["hosts", "method", "rate", "private", "profile"])]
    run: Option<String>,

    #[command(flatten)]
    command: CommandFlags,

    #[command(flatten)]
    grantees: Grantees,

    #[command(flatten)]
    store: Given<StoreFlags>,
}

impl Allow {
    pub(crate) fn run(self) -> Outcome {
        if let Some(workflow_id) = &self.run {
            return decide("allow --run", &self.store, workflow_id, true);
        }
        refuse_ignored(
            self.store.typed(),
            "without --run, since a profile's grants hold for every store; leave it out",
        )?;
        if self.command.are_given() {
            return self.command.allow(&self.grantees);
        }
        let entry = HostEntry {
            methods: (!self.method.is_empty()).then(|| self.method.iter().cloned().map(Parsed).collect()),
            rate: self.rate.map(Parsed),
            private: self.private,
        };
        let mut editor = self.grantees.config.edit()?;
        let mut notes = Vec::new();
        for profile in self.grantees.profiles() {
            self.hosts.iter().try_for_each(|host| editor.allow(&profile, host, &entry))?;
            let is_open = !matches!(editor.config().egress(&profile), Egress::None);
            if is_open && entry.methods.is_some() && !self.private && self.hosts.iter().any(|it| it.class().is_none()) {
                notes.push(format!(
                    "the profile `{profile}` reaches public hosts anyway, so --method does not limit it"
                ));
            }
            if let Some(ceiling) = editor.config().profile(&profile).ceiling {
                notes.push(format!("the requests of `{profile}` must also pass its ceiling, {}", ceiling.display()));
            }
        }
        editor.save()?;
        notes.iter().for_each(|note| terminal::note(note));
        let profiles = self.grantees.listed();
        self.hosts.iter().try_for_each(|host| terminal::answer(format_args!("allowed {host} for {profiles}")))
    }
}

/// Refuse what a run waits for, so that its steps fail as PolicyDenied
#[derive(Args)]
pub(crate) struct Deny {
    /// The run's workflow id, as `flow permissions` shows it
    #[arg(value_name = "ID")]
    workflow_id: String,

    #[command(flatten)]
    store: Given<StoreFlags>,
}

impl Deny {
    pub(crate) fn run(self) -> Outcome {
        decide("deny", &self.store, &self.workflow_id, false)
    }
}

fn decide(command: &str, store: &Given<StoreFlags>, workflow_id: &str, is_granted: bool) -> Outcome {
    insist_on_store(command, store)?;
    Embedded::with(store, Purpose::client()?, async |embedded| {
        let [decided, left] = embedded.store.decide(&embedded.run_ref(workflow_id, None), None, is_granted).await?;
        let verb = if is_granted { "allowed" } else { "denied" };
        decided.iter().try_for_each(|need| terminal::answer(Safe(&format!("{verb} {need} for {workflow_id}"))))?;
        if decided.is_empty() && left.is_empty() {
            return Err(Failure::new(format!(
                "run {workflow_id:?} waits for no permission; `flow permissions` lists the runs that do"
            )));
        }
        embedded.deployment().tell_notice(workflow_id).await;
        let refusals =
            left.iter().map(|need| format!("{need} cannot be given to one run; to grant it: {}", need.command));
        if left.is_empty() { Ok(()) } else { Err(Failure::Refused(refusals.collect())) }
    })
}

/// Stop workflows from reaching a host, or running a command
///
/// It holds from the next attempt, in runs that are under way too. Those then wait for the host, as a new run would.
#[derive(Args)]
pub(crate) struct Revoke {
    /// HOST, HOST:PORT or *.DOMAIN
    #[arg(value_name = "HOST", required_unless_present = "command")]
    hosts: Vec<HostPattern>,

    /// Take back the commands that start with these words
    #[arg(long, value_name = "WORDS", num_args = 1.., conflicts_with = "hosts")]
    command: Vec<String>,

    #[command(flatten)]
    grantees: Grantees,

    #[command(flatten)]
    store: StoreFlags,
}

impl Revoke {
    pub(crate) fn run(self) -> Outcome {
        if !self.command.is_empty() {
            return commands::revoke(&self.command, &self.grantees);
        }
        let profiles = self.grantees.profiles();
        let mut editor = self.grantees.config.edit()?;
        let mut is_changed = false;
        let mut warnings = Vec::new();
        for profile in &profiles {
            if let Egress::Policy(path) = editor.config().egress(profile) {
                warnings.push(format!("the profile `{profile}` takes its hosts from {}; edit that", path.display()));
            }
            self.hosts.iter().for_each(|host| is_changed |= editor.revoke(profile, host));
        }

        // The store comes first, so that nothing changes if it is busy.
        let is_revoked = is_revoked_with(profiles, self.hosts.clone());
        is_changed |= Embedded::with(&self.store, Purpose::client()?, async |embedded| {
            Ok(embedded.store.revoke_run_grants(is_revoked).await? > 0)
        })?;
        editor.save()?;
        if !warnings.is_empty() {
            return Err(Failure::Refused(warnings));
        }

        let hosts = Vec::from_iter(self.hosts.iter().map(HostPattern::to_string)).join(", ");
        if !is_changed {
            return Err(Failure::new(format!(
                "{hosts} was not allowed for {}, so nothing changed; `flow permissions` lists what is",
                self.grantees.listed()
            )));
        }
        terminal::answer(format_args!("revoked {hosts} for {}", self.grantees.listed()))
    }
}
