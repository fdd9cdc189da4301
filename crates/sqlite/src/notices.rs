//! What a reader is told of work that nothing is executing, with the command that mends it.

use flowstate_backend::StoredRun;

use rusqlite::Connection;

use crate::error::{self, Result};
use crate::locks::Locks;
use crate::tables::runs::Header;
use crate::tables::{RunKey, executors, inbox, slots, summaries};
use crate::{Actor, Config, ExecutorMode, SERVER_PROFILE, is_named_profile};

pub(crate) fn of_run(db: &Connection, config: &Config, run: &Header) -> Result<String> {
    if run.is_closed() {
        return Ok(String::new());
    }
    if let Some(cause) = &run.state.stalled {
        return Ok(error::stalled(cause));
    }
    if run.is_held && inbox::is_empty(db, run.key)? {
        return Ok(StoredRun::HELD.into());
    }
    let holder = run.slot.filter(|_| run.is_queued).map(|slot| slots::holder(db, &slot)).transpose()?.flatten();
    if let Some(holder) = holder.filter(|_| inbox::is_empty(db, run.key).unwrap_or(true)) {
        return Ok(StoredRun::queued_behind(&summaries::one(db, holder)?.workflow_id));
    }
    let Some(remedy) = remedy(db, config, &run.rights.profile, Some(run.key))? else { return Ok(String::new()) };
    let is_cancelled = inbox::has_cancel(db, run.key).unwrap_or(false);
    let asked = if is_cancelled { "it has been asked to stop, but " } else { "" };
    Ok(format!("{asked}nothing is executing this run. {remedy}"))
}

pub(crate) fn of_schedule(db: &Connection, config: &Config, profile: &str) -> Result<String> {
    let notice =
        remedy(db, config, profile, None)?.map(|remedy| format!("nothing is executing this schedule. {remedy}"));
    Ok(notice.unwrap_or_default())
}

/// What to start, if no live executor would execute `run`. With no `run`, the same for all the work of `profile`.
pub(crate) fn remedy(db: &Connection, config: &Config, profile: &str, run: Option<RunKey>) -> Result<Option<String>> {
    // This process may not have registered yet.
    if config.mode == ExecutorMode::All && config.may_load(profile) {
        return Ok(None);
    }
    let locks = Locks::beside(&config.path)?;
    if executors::willing(db, profile, run)?.into_iter().any(|executor| locks.is_alive(executor)) {
        return Ok(None);
    }
    Ok(Some(match (profile, config.profile.name.as_str()) {
        (SERVER_PROFILE, _) => "A server accepted it: start `flow server` or `flow worker` on this store".into(),
        // Do not quote the command line. It has the server's paths and profile, which its callers must not see.
        (_, SERVER_PROFILE) => {
            "It was started on the server's machine, not through the server; ask the operator".into()
        }
        _ if is_named_profile(profile) => format!(
            "Start the service with `{}`, or start `{}` for as long as you need it",
            config.service_command,
            executors::worker_command(db, profile)?
        ),
        _ => format!(
            "It goes on once a process with its profile is up: start `{}`, or give it another profile with `flow adopt`",
            executors::worker_command(db, profile)?
        ),
    }))
}

pub(crate) fn is_service_up(db: &Connection, config: &Config) -> Result<bool> {
    let locks = Locks::beside(&config.path)?;
    Ok(executors::services(db)?.into_iter().any(|executor| locks.is_alive(executor)))
}

/// For work that goes on after a request, if the service would see it through and is not up.
pub(crate) fn of_later_work(db: &Connection, config: &Config) -> Result<String> {
    let own = &config.profile.name;
    if !matches!(config.actor, Actor::Agent | Actor::Person) || !is_named_profile(own) || is_service_up(db, config)? {
        return Ok(String::new());
    }
    let until = if config.actor == Actor::Agent {
        "this stops when the agent's host quits"
    } else {
        "this needs a process to stay up"
    };
    Ok(format!("the service is not up, so {until}; to keep it going, the user must run `{}`", config.service_command))
}
