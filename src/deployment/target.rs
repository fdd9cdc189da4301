//! The choice between the store and a server. A flag that belongs to the other is refused, never ignored.

use std::path::Path;

use clap::Args;
use flowstate_engine::Catalog;
use flowstate_runtime::Role;
use flowstate_server::Client;
use flowstate_tasks::{Catalogs, Live, Tasks};

use crate::failure::{Failure, Outcome};
use crate::flags::{ADDRESS, ClientFlags, Given, IdentityFlags, Policy, StoreFlags, variable};
use crate::profile::Profile;
use crate::{flowfile, runtime};

#[derive(Args)]
pub(crate) struct TargetFlags {
    #[command(flatten)]
    store: Given<StoreFlags>,

    #[command(flatten)]
    client: Given<ClientFlags>,
}

/// Where a command's runs and schedules are.
pub(crate) enum Target<'a> {
    Store(&'a StoreFlags),
    Server(Client, &'a ClientFlags),
}

impl TargetFlags {
    pub(crate) fn choose(&self) -> Outcome<Target<'_>> {
        self.decide(|_| false)
    }

    /// As [`Self::choose`], for a command that also runs workflows itself, and as whom it does that.
    pub(crate) fn choose_with_identity(&self) -> Outcome<(Target<'_>, &IdentityFlags)> {
        Ok((self.decide(|flag| flag.starts_with("--as-"))?, &self.store.identity))
    }

    fn decide(&self, has_other_use: fn(&str) -> bool) -> Outcome<Target<'_>> {
        let Some(client) = self.client.client()? else {
            return match self.client.typed().next() {
                Some(flag) => Err(Failure::new(format!("{flag} is for a server; name one with --address"))),
                None => Ok(Target::Store(&self.store)),
            };
        };
        match self.store.typed().find(|flag| !has_other_use(flag)) {
            Some("--db") => Err(no_effect("--db", &client, "which keeps the runs")),
            Some(flag) => Err(no_effect(flag, &client, "which knows you by your token")),
            None => Ok(Target::Server(client, &self.client)),
        }
    }
}

impl Target<'_> {
    /// What the runs that this command accepts or executes may do. With a server there are none.
    pub(crate) fn profile(&self, policy: &Given<Policy>, role: Role) -> Outcome<Profile> {
        match (self, policy.typed().next()) {
            (Self::Store(_), _) => policy.start(role),
            (Self::Server(client, _), Some(flag)) => Err(no_effect(flag, client, "which decides what its runs may do")),
            (Self::Server(..), None) => Profile::closed(),
        }
    }

    /// The tasks of local runs. Their `state` starts as the store has it, or with a server, empty.
    pub(crate) fn local_tasks(&self, profile: &Profile) -> Live<Tasks> {
        match self {
            Self::Store(store) => profile.local_tasks(&store.db),
            Self::Server(..) => profile.tasks(),
        }
    }

    /// A catalog that is enough for the Flowfile at `path`. A server is asked only if the built-in tasks are not.
    pub(crate) fn catalog_for(&self, path: &Path, profile: &Profile) -> Outcome<Catalog> {
        if matches!(self, Self::Server(..)) && flowfile::needs_only_builtins(path) {
            return Ok(Catalog::builtin());
        }
        flowfile::catalog_for(path, &self.catalogs(profile)?)
    }

    /// The tasks of the runs that it would accept.
    pub(crate) fn catalogs(&self, profile: &Profile) -> Outcome<Catalogs> {
        match self {
            Self::Store(_) => Ok(profile.tasks().get().catalogs().clone()),
            Self::Server(client, _) => runtime::block_on(async { Ok(client.catalog().await?.into()) }),
        }
    }
}

/// Refuses a command that works only on the local store if the user's settings point to a server.
pub(crate) fn insist_on_store(command: &str, store: &Given<StoreFlags>) -> Outcome {
    insist_on_db(command, store.typed().any(|flag| flag == "--db"))
}

/// The same, for a command whose only flag of the store is `--db`.
pub(crate) fn insist_on_db(command: &str, is_typed: bool) -> Outcome {
    if variable(ADDRESS).is_none() || is_typed {
        return Ok(());
    }
    Err(Failure::new(format!(
        "{ADDRESS} names a server, and `flow {command}` works only on a store; name the store with --db"
    )))
}

fn no_effect(flag: &str, client: &Client, why: &str) -> Failure {
    Failure::new(format!(
        "{flag} has no effect on the server at {}, {why}; leave it out, or use the store, without --address and {ADDRESS}",
        client.url()
    ))
}
