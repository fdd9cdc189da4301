//! `flow run local`.

use std::path::PathBuf;
use std::time::SystemTime;

use clap::{Args, ValueHint};
use flowstate_engine::{Catalog, Event, Origin, Plan, Rejection, Run};
use flowstate_rehearse::LocalRun;

use crate::console::{self, Commands};
use crate::failure::{Failure, Outcome};
use crate::files::claim_stdin;
use crate::flags::{Db, IdentityFlags, Inputs, Output, Policy, Signals, View};
use crate::{flowfile, runtime, terminal};

/// Run a workflow here and now, with nothing stored
///
/// Its tasks really run and its waits take real time. Logs and the outcome go to stderr; stdout gets the
/// outputs as JSON. Ctrl-C cancels the run and undoes its steps, and a second Ctrl-C exits at once.
///
/// With no egress policy, `http` steps reach public addresses only. FLOWSTATE_ALLOW_LOOPBACK_EGRESS=true
/// admits this machine too.
#[derive(Args)]
#[command(after_help = r#"Examples:
  flow run local workflow.yaml --input region=north
  flow run local workflow.yaml --signal 'approval={"approved": true}'
  flow run local workflow.yaml --input-file inputs.json -o json | jq .runOutputs"#)]
pub(crate) struct Local {
    /// The Flowfile; `-` is stdin
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    /// Hold the run at each step, and read debugger commands from stdin; `help` lists them
    #[arg(long)]
    debug: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    inputs: Inputs,

    #[command(flatten)]
    signals: Signals,

    #[command(flatten)]
    policy: Policy,

    #[command(flatten)]
    view: View,

    #[command(flatten)]
    identity: IdentityFlags,
}

impl Local {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        if self.debug {
            claim_stdin("the commands of --debug")?;
        }
        self.run_under(verbose, |_| Ok(self.debug.then_some(Commands::Stdin)))
    }

    /// Runs the workflow, under the debugger if `commands` gives some for its plan.
    pub(crate) fn run_under(
        &self,
        verbose: bool,
        commands: impl FnOnce(&Plan) -> Outcome<Option<Commands>>,
    ) -> Outcome {
        let tasks = self.policy.start_local()?.local_tasks(&Db::default());
        let run = self.prepare(&flowfile::catalog_for(&self.file, tasks.get().catalogs())?)?;
        let commands = commands(run.plan())?;
        let disclosure = self.view.reveal.disclosure();
        let run = runtime::block_on(async {
            let driver = LocalRun { tasks, timeout: None, cancel: runtime::cancel_on_interrupt()?, disclosure };
            let report = |progress| terminal::show_progress(&progress, verbose);
            match commands {
                Some(commands) => console::debug_local(driver, run, report, commands),
                None => Ok(driver.drive(run, report).await),
            }
        })?;
        terminal::show_run(run.plan().name(), &run.response(disclosure), self.output.format, &self.view)
    }

    /// The run before its start, with its inputs bound and its signals queued.
    fn prepare(&self, catalog: &Catalog) -> Outcome<Run> {
        let mut workflow = flowfile::load(&self.file, catalog)?;
        catalog.admit(&mut workflow)?;
        let origin = Origin::local(self.identity.identity()?);
        let mut run = Run::new(Plan::new(&workflow, catalog)?, &self.inputs.values(&workflow)?, origin)?;
        for delivery in self.signals.deliveries()? {
            run.apply(SystemTime::now().into(), Event::Signal(delivery)).map_err(|rejection| match rejection {
                Rejection::Denied { .. } => {
                    Failure::new(format!("{rejection}; name the sender with the --signal-as-* flags"))
                }
                _ => Failure::new(rejection),
            })?;
        }
        Ok(run)
    }
}
