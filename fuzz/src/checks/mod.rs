//! One function for each fuzz target.

mod cel;
mod debugger;
mod flowfile;
mod model_reply;
mod running;
mod schedule;
mod settings;
mod snapshot;
mod source_tools;
mod test_file;
mod tool_call;
mod webhook;
mod workflow;

pub use cel::cel;
pub use debugger::debugger;
pub use flowfile::flowfile;
pub use model_reply::model_reply;
pub use schedule::schedule;
pub use settings::settings;
pub use snapshot::{migration, sample_run, snapshot, snapshot_input};
pub use source_tools::source_tools;
pub use test_file::test_file;
pub use tool_call::tool_call;
pub use webhook::webhook;
pub use workflow::workflow;

use flowstate_api::pb;

/// A report without the times that its cases took.
fn timeless(mut report: pb::TestReport) -> pb::TestReport {
    report.cases.iter_mut().for_each(|case| case.duration = Default::default());
    report
}
