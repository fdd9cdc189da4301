//! `flow server` and `flow worker` on Temporal, and the flags that put them there.

mod server;
mod worker;

use std::path::PathBuf;

use clap::Args;
use flowstate_temporal::Target;

pub(crate) use self::server::{Placement, ServerFlags};
pub(crate) use self::worker::WorkerFlags;
use crate::failure::{Failure, Outcome};
use crate::flags::{text_or, variable};

const HEADING: &str = "Temporal";
const MAX_PREFIX_BYTES: usize = 128;

/// The flags that a server and its workers share.
#[derive(Args)]
#[group(skip)]
struct Shared {
    /// Use Temporal at this host and port, in place of the embedded store [env: TEMPORAL_ADDRESS] [default: localhost:7233]
    #[arg(long, value_name = "HOST:PORT", help_heading = HEADING)]
    temporal_address: Option<String>,

    /// The Temporal namespace [env: TEMPORAL_NAMESPACE] [default: default]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    temporal_namespace: Option<String>,

    /// A profile of temporal.toml, for the address, namespace, TLS and API key [env: TEMPORAL_PROFILE]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    temporal_profile: Option<String>,

    /// Give each tenant the task queue PREFIX_TENANT [env: FLOWSTATE_TASK_QUEUE_PREFIX]
    #[arg(long, value_name = "PREFIX", help_heading = HEADING)]
    task_queue_prefix: Option<String>,

    /// Keep large values in s3://BUCKET/PREFIX, or in a folder that all servers and workers share [env: FLOWSTATE_OBJECT_STORE]
    #[arg(long, value_name = "PLACE", help_heading = HEADING)]
    object_store: Option<String>,
}

impl Shared {
    /// Where Temporal is, if it was asked for. `given` names a flag of the command's own that needs it.
    fn target(&self, db: Option<&PathBuf>, given: Option<&str>) -> Outcome<Option<Target>> {
        let flags = [&self.temporal_address, &self.temporal_namespace, &self.temporal_profile];
        let is_asked = flags.iter().any(|flag| flag.is_some())
            || ["TEMPORAL_ADDRESS", "TEMPORAL_PROFILE"].into_iter().any(|name| variable(name).is_some());
        match given
            .or(self.object_store.as_ref().map(|_| "--object-store"))
            .or(self.task_queue_prefix.as_ref().map(|_| "--task-queue-prefix"))
        {
            Some(flag) if !is_asked => {
                Err(Failure::new(format!("{flag} is for Temporal; give --temporal-address too")))
            }
            _ if is_asked && db.is_some() => Err(Failure::new(
                "--db names an embedded store, but a --temporal-* flag, TEMPORAL_ADDRESS or TEMPORAL_PROFILE asks for \
                 Temporal; give one or the other",
            )),
            _ => {
                let [address, namespace, profile] = flags.map(Clone::clone);
                let object_store = text_or(self.object_store.as_ref(), "FLOWSTATE_OBJECT_STORE")?;
                Ok(is_asked.then_some(Target { address, namespace, profile, object_store }))
            }
        }
    }

    /// The prefix of the task queues. Neither it nor a tenant may contain `_`, so two different pairs never give the
    /// same queue name.
    fn prefix(&self) -> Outcome<Option<String>> {
        let is_valid = |prefix: &str| {
            (1..=MAX_PREFIX_BYTES).contains(&prefix.len())
                && prefix.chars().all(|letter| letter.is_ascii_alphanumeric() || "-.".contains(letter))
        };
        match text_or(self.task_queue_prefix.as_ref(), "FLOWSTATE_TASK_QUEUE_PREFIX")? {
            Some(prefix) if !is_valid(&prefix) => Err(Failure::new(format!(
                "the task queue prefix {prefix:?} must be 1 to {MAX_PREFIX_BYTES} letters, digits, `-` and `.`"
            ))),
            prefix => Ok(prefix),
        }
    }
}

impl From<flowstate_temporal::Error> for Failure {
    fn from(error: flowstate_temporal::Error) -> Self {
        Self::new(match error {
            flowstate_temporal::Error::Unreachable { .. } => format!("{error} (--temporal-address)"),
            flowstate_temporal::Error::Namespace(_) => format!("{error} with --temporal-namespace"),
            _ => error.to_string(),
        })
    }
}
