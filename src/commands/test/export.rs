//! `flow test export`.

use std::ffi::OsString;
use std::path::Path;

use clap::{Args, Command, Subcommand};
use flowstate_api::{WorkflowService, pb};

use crate::deployment::{Deployment, TargetFlags};
use crate::failure::Outcome;
use crate::flags::WhichRun;
use crate::terminal;

#[derive(Subcommand)]
pub(super) enum Action {
    Export(Box<Export>),
}

/// Print a test file that reproduces a durable run
///
/// It has the run's inputs, a stub for each task result, its signals and its outcome. Sensitive values become
/// placeholders, and its header says where.
#[derive(Args)]
#[command(after_help = "Example:
  flow test export ID --workflow billing.yaml > billing.test.yaml")]
pub(super) struct Export {
    #[command(flatten)]
    which: WhichRun,

    /// The Flowfile's path, from where the test file will be
    #[arg(long, value_name = "PATH", default_value = "workflow.yaml")]
    workflow: String,

    #[command(flatten)]
    target: TargetFlags,
}

impl Export {
    pub(super) fn run(self) -> Outcome {
        let request = pb::ExportTestRequest {
            workflow_id: self.which.workflow_id,
            run_id: self.which.run_id.unwrap_or_default(),
            workflow_path: self.workflow,
        };
        let exported =
            Deployment::visit(&self.target, async |deployment| Ok(deployment.service.export_test(request).await?))?;
        exported.caveats.iter().for_each(|caveat| terminal::note(caveat));
        terminal::answer_bytes(exported.tests.as_bytes())
    }
}

/// If a path named `export` exists and no argument is a run's id, makes `flow test export` run the tests under that
/// path. It does so by renaming the subcommand.
pub(crate) fn yield_to_path(flow: Command) -> Command {
    let names_a_run = |argument: OsString| argument.to_str().is_some_and(|text| text.starts_with("flowstate-"));
    if !Path::new("export").exists() || std::env::args_os().skip(1).any(names_a_run) {
        return flow;
    }
    flow.mut_subcommand("test", |test| test.mut_subcommand("export", |export| export.name("export ID")))
}
