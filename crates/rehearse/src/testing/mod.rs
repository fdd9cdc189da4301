//! Test files: cases that run a workflow on the real engine, with stubs for tasks and a virtual clock.

mod answer;
mod case;
mod case_run;
mod claims;
mod clock;
mod coverage;
mod difference;
mod export;
mod file;
mod judge;
mod orders;
mod outline;
mod replay;
mod response;
mod runner;
mod script;
mod secrecy;
mod source;
mod story;
mod suite;
mod template;
mod workflow;

pub use case::Case;
pub(crate) use case_run::MAX_MOVES;
pub use case_run::{Advance, CaseRun};
pub(crate) use coverage::Reached;
pub use export::{Export, Exported};
pub use file::{Refused, SHARED_DEFAULTS, refusal_text};
pub use orders::MAX_SEEDS;
pub use runner::{Results, Stories, TestOptions};
pub use source::{SUBMITTED, Source, Submitted};
pub use suite::Suite;
