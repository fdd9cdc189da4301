//! DescribeWorkflow: what a saved workflow does, and what it can reach.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_api::{Status, pb, shell_word};
use flowstate_cel::Map;
use flowstate_engine::TaskUse;
use flowstate_engine::catalog::{LLM, TOOL};
use flowstate_tasks::grants::HostPattern;

use crate::durable::Durable;
use crate::needs::uses;
use crate::saved::redactor_of;

impl Durable {
    pub(crate) async fn describe_workflow(
        &self,
        request: pb::DescribeWorkflowRequest,
    ) -> Result<pb::DescribeWorkflowResponse, Status> {
        let id = self.workflow_ref(&request.name);
        let version = self.backend.saved_version(&id, Some(request.version).filter(|&number| number > 0)).await?;
        let redactor = redactor_of(&version);
        let workflow = &version.definition.workflow;
        let plan = &version.definition.plan;

        let mut steps = flowstate_flowfile::diagram(workflow);
        for pb::DiagramStep { summary, description, condition, undo, notes, inputs, .. } in &mut steps {
            let texts = [summary, description, condition, undo].into_iter().chain(notes).chain(inputs);
            texts.for_each(|text| *text = redactor.text(text));
        }
        let mut reach = reach(&plan.uses(&Map::default()), &uses(workflow, plan, &Map::default()));
        reach.iter_mut().for_each(|it| it.name = redactor.text(&it.name));
        let needs = self.needs(workflow, plan, &Map::default(), Some(&version.saver)).await;
        Ok(pb::DescribeWorkflowResponse { steps, reach, needs })
    }
}

/// `fixed` has the uses as they are with no input known, and `usual` the same ones with the inputs' defaults.
fn reach(fixed: &[TaskUse], usual: &[TaskUse]) -> Vec<pb::Reach> {
    let mut all = BTreeMap::<_, BTreeSet<String>>::new();
    for (index, used) in usual.iter().enumerate() {
        let certain = fixed.get(index).unwrap_or(used);
        for target in targets(used) {
            let by_default = !targets(certain).contains(&target);
            let methods = all.entry((target.0, target.1, by_default)).or_default();
            if target.0 == "host" {
                methods.insert(match certain.method.as_deref() {
                    None => "*".into(),
                    Some("") => "GET".into(),
                    Some(method) => method.to_ascii_uppercase(),
                });
            }
        }
    }
    let entry = |((kind, name, by_default), methods): ((&str, _, _), BTreeSet<_>)| pb::Reach {
        kind: kind.into(),
        name,
        by_default,
        methods: methods.into_iter().collect(),
    };
    all.into_iter().map(entry).collect()
}

/// Each kind and name. A name that is not known before the run is empty.
fn targets(used: &TaskUse) -> Vec<(&'static str, String)> {
    let name = || used.name.clone().unwrap_or_default();
    let own = match used.task.as_str() {
        "http" => {
            let host = used.url.as_deref().and_then(HostPattern::of_url);
            Some(("host", host.map(|host| host.to_string()).unwrap_or_default()))
        }
        LLM => Some(("model", name())),
        TOOL => Some(("tool", name())),
        task if task.contains('.') => Some(("tool", task.into())),
        _ => used.command.as_ref().map(|call| {
            let more = (used.has_more_arguments && !call.argv.is_empty()).then(|| "…".into());
            ("command", Vec::from_iter(call.argv.iter().map(|word| shell_word(word)).chain(more)).join(" "))
        }),
    };
    let tools = used.tools.iter().map(|tool| ("tool", tool.clone()));
    own.into_iter().chain(tools).chain(used.secrets.iter().map(|secret| ("secret", secret.to_string()))).collect()
}
