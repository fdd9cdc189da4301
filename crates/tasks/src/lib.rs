//! Runs one attempt of a task, for any driver, and holds the built-in tasks.
//!
//! [`Tasks::attempt`] does what every task needs: it applies the task policy, checks the inputs, enforces the deadline and
//! cancellation, survives a panic, scrubs secrets and bounds the outputs. A [`Task`] does the rest.
//!
//! This crate is internal to Flowstate and has no stable API.

mod attempt;
mod capacity;
mod causes;
mod egress;
mod endpoint;
pub mod exec;
pub mod files;
pub mod grants;
mod http;
mod inputs;
mod live;
pub mod llm;
mod log;
mod needs;
mod policy;
pub mod process;
mod provider;
mod resume;
pub mod rules;
mod runner;
mod scrub;
pub mod secrets;
pub mod state;
mod task;
mod tenant_limits;
pub mod webhook;

pub use attempt::{Attempt, Context, Progress};
pub use capacity::{Capacity, Place, open_files};
pub use causes::{cause_of, describe, innermost};
pub use egress::{AddressClass, Denial, EgressPolicy};
pub use endpoint::{Endpoint, EndpointError, is_loopback};
pub use http::{HttpResponse, Network, ResponseBody, parse_retry_after};
pub use live::Live;
pub use log::{Level, LogRecord};
pub use policy::TaskPolicy;
pub use provider::{Catalogs, TaskProvider, TaskSet, Unavailable};
pub use runner::Tasks;
pub use scrub::Scrubber;
pub use secrets::{Secret, SecretError, Secrets};
pub use task::Task;
pub use tenant_limits::{TenantLimit, TenantLimits};
pub use tokio_util::sync::CancellationToken;
