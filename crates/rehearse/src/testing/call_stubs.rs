//! Stubs for `call` steps. Such a step becomes a task named `call.NAME`, and its callee does not run.

use std::collections::BTreeMap;

use flowstate_api::pb::node::Kind;
use flowstate_api::{Refusal, pb};
use flowstate_cel::{Map, Type};
use flowstate_engine::inputs::{Declaration, Must, MustCost, Records};
use flowstate_engine::{Catalog, Plan};

use super::script::{Reply, Script, Target};
use super::workflow::each_step;

/// The callees that stubs stand in for, without their steps, by task name.
pub(super) type Callees = BTreeMap<String, pb::Workflow>;

fn task_name(callee: &str) -> String {
    format!("call.{}", callee.replace('-', "_"))
}

pub(super) fn is_stubbed(script: &Script, id: &str, callee: &str) -> bool {
    script.stubs.iter().filter(|stub| !matches!(stub.reply, Reply::Turns(_))).any(|stub| match &stub.target {
        Target::Step(step) => step == id,
        Target::Task(task) => *task == task_name(callee),
    })
}

/// Turns each call that `script` stubs into a task.
pub(super) fn replace(workflow: &mut pb::Workflow, script: &Script) -> Result<Callees, Refusal> {
    let mut callees = Callees::new();
    each_step(&mut workflow.steps, &mut |node| {
        let Some(Kind::Call(call)) = node
            .kind
            .take_if(|kind| matches!(kind, Kind::Call(call) if is_stubbed(script, &node.id, &call.workflow.name)))
        else {
            return;
        };
        let name = task_name(&call.workflow.name);
        node.policy.get_or_insert_default().retry = pb::RetryPolicy { max_attempts: 1, ..Default::default() }.into();
        node.kind =
            Some(Kind::Task(pb::Task { name: name.clone(), inputs: call.arguments, ..Default::default() }.into()));
        callees.insert(name, call.workflow.into_option().unwrap_or_default());
    });
    for callee in callees.values_mut() {
        if Plan::new(callee, &Catalog::builtin())?.declares_sensitive() {
            return Err(format!(
                "the callee {:?} has sensitive values, which a stub would show; stub its tasks instead",
                callee.name
            )
            .into());
        }
        callee.steps.clear();
    }
    if script.expect.compensated.is_some() {
        return Err(
            "a stubbed `call` undoes nothing, so `expect.compensated` would mislead; stub the callee's tasks instead"
                .into(),
        );
    }
    Ok(callees)
}

/// What a stub `returns`, held to the outputs that `callee` declares.
pub(super) fn fit(callee: &pb::Workflow, returned: &Map) -> Result<Map, Refusal> {
    let declared = Vec::from_iter(callee.declared_outputs.iter().map(|output| output.name.as_str()));
    if returned.len() != declared.len() || declared.iter().any(|name| returned.field(name).is_none()) {
        return Err(format!("it must give exactly the outputs of {:?}: {declared:?}", callee.name).into());
    }
    let records = Records::new(&callee.declared_types)?;
    let cost = MustCost::default();
    let outputs = callee
        .declared_outputs
        .iter()
        .filter_map(|output| Some((output, returned.field(&output.name)?)))
        .map(|(output, value)| {
            let fitted = match (Declaration::of_output(output, &records)?, &output.must) {
                (Some(declaration), _) => declaration.fit_output(value, &cost),
                (None, Some(must)) => Must::new(must, Type::Dyn)?.check(value, false, &cost).map(|()| value.clone()),
                (None, None) => Ok(value.clone()),
            };
            Ok((output.name.as_str(), fitted.map_err(|fault| format!("output {:?} {fault}", output.name))?))
        });
    outputs.collect()
}
