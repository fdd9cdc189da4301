//! The schema of a plugin's task, from its manifest and the descriptors in that.

mod descriptors;
mod numbers;
mod rules;
mod strings;

use std::collections::BTreeSet;

use flowstate_api::Refusal;
use flowstate_api::pb::plugin::TaskManifest;
use flowstate_api::quoted;
use flowstate_engine::{Field, FieldType, TaskSchema};

/// The schema of `task`, which a step calls `name`.
pub(super) fn of(name: &str, task: &TaskManifest) -> Result<TaskSchema, Refusal> {
    let fields = |side, message: &str, descriptor| {
        let fields = (!message.is_empty()).then(|| descriptors::fields(message, descriptor)).transpose();
        fields.map_err(|fault| format!("the {side} of task {}: {fault}", quoted(name)))
    };
    let mut schema = TaskSchema {
        summary: task.summary.clone(),
        inputs: fields("inputs", &task.input_message, &task.input_descriptor)?,
        outputs: fields("outputs", &task.output_message, &task.output_descriptor)?,
        shapes_outputs: task.shapes_outputs,
        needs_scope: task.needs_scope,
        judges_values: true,
        input_message: task.input_message.clone(),
        output_message: task.output_message.clone(),
        ..TaskSchema::unchecked(name)
    };
    if schema.inputs.is_none() {
        let named: BTreeSet<_> =
            task.deferred_inputs.iter().chain(&task.expression_inputs).chain(&task.secret_inputs).collect();
        schema.special_inputs = named.into_iter().map(|name| Field::new(name, FieldType::Any)).collect();
    }
    for input in schema.inputs.iter_mut().flatten().chain(&mut schema.special_inputs) {
        input.deferred = task.deferred_inputs.contains(&input.name);
        input.expression_only = task.expression_inputs.contains(&input.name);
        input.takes_secret = task.secret_inputs.contains(&input.name);
    }
    Ok(schema)
}
