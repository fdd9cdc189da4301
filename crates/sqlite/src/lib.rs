//! The embedded store: runs and schedules in one SQLite file, and their executor.
//! Internal to Flowstate: its API may change in any release.
//!
//! Each process has one writer thread. It steps runs inside a transaction, many to a commit, and only after the
//! commit answers requests and starts tasks. So what is acknowledged is on disk, a task's result is on disk before
//! anything that follows it starts, and the file's write lock puts the events of all processes in one order.

mod attempts;
mod audit;
mod backend;
mod backup;
mod batch;
mod cache;
mod clock_watch;
mod config;
mod error;
mod file;
mod host;
mod large;
mod loaded;
mod locks;
mod migrate;
mod notices;
mod outbox;
mod overview;
mod permissions;
mod plans;
mod prune;
mod queue;
mod readers;
#[cfg(test)]
mod simulation;
mod state;
mod store;
mod tables;
mod turn;
mod watchers;
mod writer;

pub use backup::{BackupError, Copied, backup, restore};
pub use config::{
    Actor, Adopted, Adoption, Config, ExecutorMode, LoadRights, PROGRAM_PREFIX, Profile, Report, Rights,
    SERVER_PROFILE, is_named_profile,
};

pub use permissions::{Checked, OpenRequest, RunGrant};
pub use prune::Pruned;
pub use state::{StateKey, StateScope, state_reader};
pub use store::Store;
