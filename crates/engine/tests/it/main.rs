//! The engine, driven through its public surface on a pretend clock.
#![allow(clippy::unwrap_used)]

mod approvals;
mod backlog;
mod bounds;
mod catalog;
mod clock;
mod concurrency;
mod endings;
mod harness;
mod inputs;
mod last_result;
mod plugins;
mod properties;
mod redaction;
mod redaction_encodings;
mod redaction_sources;
mod requests;
mod retries;
mod signals;
mod snapshots;
mod steps;
mod urls;
mod votes;
