//! `flow adopt`.

use clap::{ArgGroup, Args};
use flowstate_backend::ScheduleRef;
use flowstate_runtime::{Adopted, Adoption, ExecutorMode, Role};
use serde_json::json;

use crate::deployment::{Embedded, Purpose, insist_on_store};
use crate::failure::Outcome;
use crate::flags::{Format, Given, Output, Policy, StoreFlags};
use crate::terminal;

/// Move open runs and schedules to the profile of this command
///
/// A run is executed only under the profile that accepted it. Adopting it gives it this one instead, which may permit
/// more: read what it does first, with `flow get ID --include source`.
#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true))]
#[command(after_help = "Examples:
  flow adopt ID --egress-policy egress.yaml
  flow adopt --all --profile agent")]
pub(crate) struct Adopt {
    /// The workflow ids of open runs
    #[arg(value_name = "ID", group = "what")]
    runs: Vec<String>,

    /// A schedule; repeat for more. The runs that it has already started keep their profile
    #[arg(long, value_name = "NAME", group = "what")]
    schedule: Vec<String>,

    /// Every open run and every schedule
    #[arg(long, group = "what", conflicts_with_all = ["runs", "schedule"])]
    all: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    policy: Policy,

    #[command(flatten)]
    store: Given<StoreFlags>,
}

impl Adopt {
    pub(crate) fn run(self) -> Outcome {
        insist_on_store("adopt", &self.store)?;
        let purpose = Purpose::with(self.policy.start(Role::Terminal)?, ExecutorMode::None);
        let Adopted { runs, schedules } = Embedded::with(&self.store, purpose, async |embedded| {
            let runs = self.runs.iter().map(|id| Adoption::Run(embedded.run_ref(id, None)));
            let schedules =
                self.schedule.iter().map(|name| ScheduleRef { tenant: embedded.tenant(), name: name.clone() });
            let all = self.all.then(|| Adoption::All(embedded.tenant()));
            Ok(embedded.store.adopt(runs.chain(schedules.map(Adoption::Schedule)).chain(all).collect()).await?)
        })?;
        match self.output.format {
            Format::Text => terminal::answer(format_args!(
                "adopted {} and {}",
                terminal::count(runs, "run"),
                terminal::count(schedules, "schedule")
            )),
            format => format.print(&json!({"runs": runs, "schedules": schedules})),
        }
    }
}
