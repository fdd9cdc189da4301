//! The one engine behind every way of running a workflow. Internal to Flowstate: its API may change in any release.
//!
//! A [`Plan`] is a workflow made ready to run. A [`Run`] is a deterministic state machine over a plan, with no
//! clock and no I/O: a driver gives it [`Event`]s and carries out its [`Effect`]s.

mod address;
mod backlog;
pub mod catalog;
pub mod encodings;
mod expression;
pub mod inputs;
mod need;
mod origin;
mod plan;
mod protocol;
mod redact;
mod replay;
mod resume;
mod run;
mod signal;
mod snapshot;
mod task;
mod timers;
mod usage;

pub use address::Address;
pub use backlog::{Arrival, Backlog};
pub use catalog::{Catalog, Constraint, Field, FieldFault, FieldType, TaskSchema};
pub use expression::{Expression, storable};
pub use need::{CommandCall, Need, NeedKind};
pub use origin::{Identity, Origin, Trigger};
pub use plan::{Guarded, MAX_BATCH, OnDemand, Plan, Predicate, Step, StepIndex, StepKind, TaskUse, WEBHOOK_ISSUER};
pub use protocol::{Choice, Effect, Event, OpenGate, Poll, Rejection, Status, Timer, TimerKind, Trace, TraceKind};
pub use redact::Redactor;
pub use replay::{Journal, JournalEntry, Replay, Replayed, Review, Seen, Unreplayable};
pub use resume::{Blocker, Changes, Edit, Reason, Resumption, TaskFacts, Unresumable};
pub use run::{
    Attempt, CLOCK_TOLERANCE, Concurrency, Disclosure, Frame, MAX_GATES_SHOWN, MAX_IN_FLIGHT, MAX_STATE_BYTES,
    MAX_WORKFLOW_BYTES, Request, Run, StepScope, Verdict,
};
pub use signal::{Delivery, Sender};
pub use snapshot::{
    EffectDigest, Effects, LARGE_BYTES, LargeValues, SnapshotError, Unloadable, ValueDigest, ValueSource, format1,
    load_whole,
};
pub use task::{ErrorKind, Handling, Input, OutputsRead, Response, SecretRef, SideEffect, TaskError, TaskRequest};
pub use timers::Timers;
pub use usage::Usage;
