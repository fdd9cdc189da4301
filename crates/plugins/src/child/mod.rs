//! What every process that serves tasks has in common.

mod relay;

use std::time::Duration;

pub(crate) use flowstate_tasks::process::{Group, command};

pub use self::relay::Log;
pub(crate) use self::relay::Relay;

const MINUTE: Duration = Duration::from_secs(60);
