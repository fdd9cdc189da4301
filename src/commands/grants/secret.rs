//! `flow secret`.

use std::io::{self, IsTerminal};
use std::path::Path;

use clap::{Args, Subcommand};
use flowstate_runtime::{secret_name, secret_value};
use flowstate_tasks::grants::HostPattern;

use super::permissions::Listing;
use crate::failure::{Failure, Outcome};
use crate::files::{File, Limit};
use crate::flags::Grantees;
use crate::terminal;

const STDIN: Limit = Limit { what: "a secret", mebibytes: 1 };

/// Keep a token for workflows, which goes only to the hosts that you name
///
/// A workflow reads it as ${secret('user:NAME')}. It is kept in a file beside the configuration that only you can read,
/// and never in the store.
#[derive(Args)]
pub(crate) struct Secret {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Set(Set),
    /// List the secrets' names and hosts
    List(Listing),
    /// Delete a secret; its hosts stay allowed
    Remove(Remove),
}

/// Set a secret, and allow its hosts. It asks for the value, or reads stdin
#[derive(Args)]
#[command(after_help = "Examples:
  flow secret set GITHUB_TOKEN --for api.github.com
  gh auth token | flow secret set GITHUB_TOKEN")]
struct Set {
    /// Its name, such as GITHUB_TOKEN
    name: String,

    /// A host that it may be sent to; repeat for more [default: the hosts that it has, or none for a webhook's key]
    #[arg(long = "for", value_name = "HOST")]
    hosts: Vec<HostPattern>,

    /// Let those names resolve to an address on this machine or a private network
    #[arg(long, requires = "hosts")]
    private: bool,

    /// Taken so that the refusal need not repeat it.
    #[arg(hide = true)]
    value: Option<String>,

    #[command(flatten)]
    grantees: Grantees,
}

#[derive(Args)]
struct Remove {
    /// Its name
    name: String,

    #[command(flatten)]
    grantees: Grantees,
}

impl Secret {
    pub(crate) fn run(self) -> Outcome {
        match self.action {
            Action::Set(command) => command.run(),
            Action::List(listing) => listing.run("secret"),
            Action::Remove(Remove { name, grantees }) => {
                let mut editor = grantees.config.edit()?;
                if !editor.remove_secret(&grantees.profiles(), &name)? {
                    let profiles = grantees.listed();
                    return Err(Failure::new(format!(
                        "there is no secret {name:?} for {profiles}; see `flow secret list`"
                    )));
                }
                editor.save()?;
                terminal::answer(terminal::Safe(&format!("removed {name} for {}", grantees.listed())))
            }
        }
    }
}

impl Set {
    fn run(&self) -> Outcome {
        let name = self.checked_name()?;
        // A broken configuration is reported before the value is typed, and nobody waits for its lock meanwhile.
        drop(self.grantees.config.edit()?);
        let value = read_value(name)?;

        let mut editor = self.grantees.config.edit()?;
        let is_granted = editor.keep_secret(self.grantees.named(), name, &value, &self.hosts, self.private)?;
        editor.save()?;

        let hosts = Vec::from_iter(self.hosts.iter().map(HostPattern::to_string)).join(", ");
        match () {
            () if !is_granted => terminal::answer(format_args!("set {name}; its hosts are as before")),
            () if hosts.is_empty() => terminal::answer(format_args!(
                "set {name} for {}; it is sent to no host, so it suits only a webhook's key. --for names hosts",
                self.grantees.listed()
            )),
            () => terminal::answer(format_args!("set {name} and allowed {hosts} for {}", self.grantees.listed())),
        }
    }

    fn checked_name(&self) -> Outcome<&str> {
        if self.value.is_some() || self.name.contains('=') {
            return Err(Failure::new(
                "a value on the command line stays in your shell's history; give only the name, and then type the \
                 value or pipe it in",
            ));
        }
        Ok(secret_name(&self.name)?)
    }
}

pub(crate) fn read_value(name: &str) -> Outcome<String> {
    let value = if io::stdin().is_terminal() {
        rpassword::prompt_password(format!("Value of {name} (not shown): "))
            .map_err(|error| Failure::new(format!("cannot read the terminal: {error}; pipe the value in")))?
    } else {
        let bytes = File::read(Path::new("-"), STDIN)?.bytes;
        let text =
            flowstate_yaml::decode(&bytes).map_err(|_| Failure::new("the value is not text; encode it as base64"));
        text?.into_owned()
    };
    Ok(secret_value(&value)?.into())
}
