//! `needs`: what a workflow is seen to use, and its profile lacks.

use flowstate_api::{pb, value};
use flowstate_backend::Saver;
use flowstate_cel::Map;
use flowstate_engine::{Catalog, Plan, SecretRef, TaskUse};

use crate::durable::Durable;

impl Durable {
    /// `given` has the inputs that are known. The others count with their defaults.
    pub(crate) async fn needs(
        &self,
        workflow: &pb::Workflow,
        plan: &Plan,
        given: &Map,
        saver: Option<&Saver>,
    ) -> Vec<pb::Need> {
        self.backend.needs(&uses(workflow, plan, given), &self.caller.identity, saver).await
    }

    /// The needs of files that were validated. A file with faults shows only the MCP servers that it lacks.
    pub(crate) async fn needs_of_files(
        &self,
        workflows: &[pb::Workflow],
        report: &pb::ValidationReport,
        catalog: &Catalog,
    ) -> Vec<pb::Need> {
        let faults =
            report.files.iter().flat_map(|file| &file.diagnostics).filter(|fault| fault.code == "unknown-task");
        let mut all = Vec::from_iter(faults.map(|fault| TaskUse { task: fault.value.clone(), ..TaskUse::default() }));
        for workflow in workflows {
            all.extend(
                Plan::new(workflow, catalog).into_iter().flat_map(|plan| uses(workflow, &plan, &Map::default())),
            );
        }
        self.backend.needs(&all, &self.caller.identity, None).await
    }
}

pub(crate) fn uses(workflow: &pb::Workflow, plan: &Plan, given: &Map) -> Vec<TaskUse> {
    let inputs = workflow.declared_inputs.iter().filter(|input| !input.sensitive).filter_map(|input| {
        Some((input.name.as_str(), given.field(&input.name).cloned().or_else(|| default_of(input))?))
    });
    let mut uses = plan.uses(&inputs.collect());
    let keys = workflow.triggers.webhooks.iter().flat_map(|webhook| webhook.verify.values());
    let secrets = keys.filter_map(|key| match &key.kind {
        Some(pb::value::Kind::SecretRef(key)) => Some(SecretRef { scheme: key.scheme.clone(), name: key.name.clone() }),
        _ => None,
    });
    uses.push(TaskUse { secrets: secrets.collect(), ..TaskUse::default() });
    uses
}

pub(crate) fn default_of(input: &pb::InputDeclaration) -> Option<flowstate_cel::Value> {
    let named = [(input.name.clone(), input.default.as_option()?.clone())].into();
    value::from_named(&named).ok()?.field(&input.name).cloned()
}
