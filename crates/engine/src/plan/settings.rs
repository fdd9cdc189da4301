//! What a workflow says about its runs as a whole. In a callee, none of it applies.

use flowstate_api::{Refusal, pb};

use super::build::{named, operand, within};
use super::{Guarded, Named, Operand, PolicyTemplate, Predicate, Reads};

#[derive(Debug, Default)]
pub(crate) struct Settings {
    pub(crate) holds_on_failure: bool,
    pub(crate) concurrency: Option<(Operand, pb::concurrency::OnConflict)>,
    pub(crate) labels: Named,
    pub(crate) debug: Option<PolicyTemplate>,
}

impl Settings {
    pub(super) fn new(workflow: &pb::Workflow) -> Result<Self, Refusal> {
        let mut reads = Reads::default();
        let concurrency = workflow.concurrency.as_option().map(|concurrency| {
            let on_conflict = concurrency.on_conflict.as_known().ok_or("`on_conflict` is unknown")?;
            Ok::<_, Refusal>((operand(&concurrency.key, "concurrency key", &mut reads)?, on_conflict))
        });
        let concurrency = concurrency.transpose()?;
        let labels = named(&workflow.computed_labels, "label", &mut reads)?;
        if reads.every_step || !reads.steps.is_empty() || reads.names.contains("vars") {
            return Err("a label and a concurrency key can read only `inputs`".into());
        }
        let allow = &workflow.triggers.manual.allow;
        if !allow.is_empty() {
            Predicate::new(allow, Guarded::Start).map_err(within("manual"))?;
        }
        let debug = workflow.debug.as_option().map(|policy| PolicyTemplate::new(policy, workflow));
        Ok(Self {
            holds_on_failure: workflow.holds_on_failure,
            concurrency,
            labels,
            debug: debug.transpose().map_err(within("debug"))?,
        })
    }
}
