//! Keeps and executes runs on Temporal. Internal to Flowstate: its API may change in any release.
//!
//! A run is a chain of Temporal executions, its *segments*, joined by continue-as-new. What a segment does is a
//! pure function of its history. A [`Worker`] computes that function to answer Temporal, and a [`Cluster`] computes
//! it again to read a run, so reading needs no worker.
//!
//! What outlives a run, such as saved workflows and `state`, is kept in Temporal too, in *records*.

mod backend;
mod connection;
mod errands;
mod error;
mod layout;
mod memo;
mod objects;
mod payloads;
mod records;
mod rpc;
mod segment;
mod time;
mod worker;

pub use backend::{Cluster, DroppedFirings};
pub use connection::{Connection, Target};
pub use error::Error;
pub use layout::{DEFAULT_MAX_STEPS, DEFAULT_TASK_QUEUE, Layout, task_queue};
pub use worker::{Replayed, Version, Worker, WorkerOptions, replay};

/// The parts of Temporal's protocol that are used here.
mod protos {
    pub(crate) use temporalio_common::protos::coresdk::*;
    pub(crate) use temporalio_common::protos::temporal::api::{
        command::v1 as command, common::v1 as common, enums::v1 as enums, failure::v1 as failure,
        history::v1 as history, schedule::v1 as schedule, sdk::v1 as sdk, taskqueue::v1 as taskqueue,
        workflow::v1 as workflow, workflowservice::v1 as rpc,
    };
}
