//! Large runs. The writer only copies their bytes, so that they delay no other run.
//!
//! A run is large from when it has a large input or result, or holds over [`LARGE_RUN_BYTES`]. All its events then go
//! through its inbox, and it takes each turn in a [`Job`]. Its large values are stored ahead of the commit that names
//! them, a few parts at a time.

mod copies;
mod job;
mod requests;
mod values;

pub(crate) use self::copies::Copies;
pub(crate) use self::job::{Job, JobId, Returned, Start};
pub(crate) use self::values::{Beginning, store_result};

/// By [`Run::size`](flowstate_engine::Run::size).
pub(crate) const LARGE_RUN_BYTES: u64 = 4 << 20;
/// How many large runs take a turn at once, which bounds the memory that they work with.
pub(crate) const MAX_JOBS: usize = 4;
/// After this many of the writer's patrols without use, a large run is dropped from memory. It is about ten seconds.
pub(crate) const IDLE_PATROLS: u32 = 25;
