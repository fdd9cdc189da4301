//! An attempt as a plugin is told of it.

use std::collections::BTreeMap;

use flowstate_api::pb::plugin::{ExecuteRequest, TaskManifest};
use flowstate_api::pb::value::{Kind, Structure, structure};
use flowstate_api::{expr, pb, value};
use flowstate_cel::{Map, PROFILE, Value};
use flowstate_engine::catalog::VALUE_ROOTS;
use flowstate_engine::{ErrorKind, Identity, Input, TaskError, TaskSchema};
use flowstate_tasks::Attempt;

pub(super) async fn execute(
    task: &TaskManifest,
    schema: &TaskSchema,
    attempt: &Attempt<'_>,
) -> Result<ExecuteRequest, TaskError> {
    let request = attempt.request();
    let who = &attempt.context().identity;
    let mut inputs = BTreeMap::new();
    for (name, input) in &request.inputs {
        let written = match input {
            Input::Secret(_) if task.secret_inputs.contains(name) => {
                Some(value::literal(&attempt.reveal(input).await?))
            }
            Input::Value(given) if let Some(field) = schema.input(name) => {
                let rounded = |fault| TaskError::new(ErrorKind::InvalidInput, format!("input {name:?}: {fault}"));
                field.ty.check_digits(given).map_err(rounded)?;
                Some(value::literal(&field.ty.with_integers(given)))
            }
            _ => without_secrets(input),
        };
        inputs.insert(name.clone(), written.ok_or_else(|| misplaced_secret(name, task))?);
    }
    Ok(ExecuteRequest {
        task: pb::Task { name: task.name.clone(), inputs, ..Default::default() }.into(),
        scope: task.needs_scope.then(|| scope(&request.scope, who)).into(),
        identity: identity(who).into(),
        namespace: who.namespace.clone(),
    })
}

fn without_secrets(input: &Input) -> Option<pb::Value> {
    let structured = |kind| Kind::Structure(Box::new(Structure { kind: Some(kind) }));
    let kind = match input {
        Input::Value(value) => return Some(value::literal(value)),
        Input::Secret(_) => return None,
        Input::Deferred(expression) => Kind::Expr(Box::new(expr::to_pb(expression.ast()))),
        Input::List(items) => {
            let values = items.iter().map(without_secrets).collect::<Option<_>>()?;
            structured(structure::Kind::List(Box::new(structure::List { values })))
        }
        Input::Map(entries) => {
            let entries = entries.iter().map(|(key, entry)| Some((key.clone(), without_secrets(entry)?)));
            structured(structure::Kind::Map(Box::new(structure::Map {
                entries: entries.collect::<Option<_>>()?,
                key_order: Vec::new(),
            })))
        }
    };
    Some(pb::Value { kind: Some(kind) })
}

fn misplaced_secret(input: &str, task: &TaskManifest) -> TaskError {
    let remedy = match task.secret_inputs.as_slice() {
        [] => "this task takes none".to_owned(),
        inputs => format!("a secret can only be the whole of {}", inputs.join(" or ")),
    };
    TaskError::new(ErrorKind::InvalidInput, format!("input {input:?} holds a secret reference; {remedy}"))
}

pub(super) fn identity(who: &Identity) -> pb::WorkloadIdentity {
    let Identity { subject, issuer, namespace, deployment, claims, .. } = who.clone();
    pb::WorkloadIdentity { subject, issuer, claims, namespace, deployment }
}

/// `names` is all that an expression in the step could read.
fn scope(names: &Map, who: &Identity) -> pb::Scope {
    let mut bare = names.clone();
    let [inputs, run, steps, trigger, vars] =
        VALUE_ROOTS.map(|root| bare.remove(root).as_ref().and_then(Value::as_map).cloned().unwrap_or_default());
    let text = |record: &Map, name| record.field(name).and_then(Value::as_str).unwrap_or_default().to_owned();
    let step_values = steps.iter().filter_map(|(id, outputs)| {
        Some((id.as_str()?.to_owned(), pb::node::Outputs { named_values: value::named(outputs.as_map()?) }))
    });
    pb::Scope {
        outputs: pb::workflow::StepOutputs { step_values: step_values.collect(), ..Default::default() }.into(),
        vars: value::named(&bare),
        profile: PROFILE.into(),
        ambient_vars: value::named(&vars),
        inputs: value::named(&inputs),
        identity: identity(who).into(),
        local: run.field("local").and_then(Value::as_bool).unwrap_or_default(),
        address: pb::scope::Address { workflow_id: text(&run, "workflow_id"), run_id: text(&run, "run_id") }.into(),
        trigger: pb::scope::Trigger {
            kind: text(&trigger, "kind"),
            name: text(&trigger, "name"),
            principal: text(&trigger, "principal"),
            delivery_id: text(&trigger, "delivery_id"),
        }
        .into(),
    }
}
