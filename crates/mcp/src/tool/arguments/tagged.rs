//! Inputs that a client of the reference sends tagged, as in `{"literal": {"int64Value": "42"}}`.
//!
//! Arguments are first read as plain JSON. An object of that shape is then taken for its tagged value in two cases: the
//! call has a compiled `workflow`, as each of the reference's has, or the input's type has no room for an object.

use flowstate_api::pb::input_declaration::Type;
use flowstate_api::{WorkflowService, json, pb, value};
use flowstate_service::SOURCE_NAME;
use serde_json::{Value, json};

/// Replaces those `inputs` of `request` that are tagged values by the values that they stand for.
pub(crate) async fn read_tagged_inputs(request: &mut Value, service: &dyn WorkflowService) {
    let inputs = request["inputs"].as_object().into_iter().flatten();
    let mut tagged = Vec::from_iter(inputs.filter_map(|(name, input)| Some((name.clone(), as_tagged(input)?))));
    if !tagged.is_empty() && request["workflow"].is_null() {
        let declared = declared_inputs(request, service).await.unwrap_or_default();
        tagged.retain(|(name, _)| !declared.iter().any(|input| input.name == *name && takes_objects(input)));
    }
    for (name, input) in tagged {
        request["inputs"][name] = input;
    }
}

/// The argument from which `input` was read, if that is a tagged value.
fn as_tagged(input: &Value) -> Option<Value> {
    if input.pointer("/literal/mapValue/entries/0/key/stringValue")? != "literal" {
        return None;
    }
    let given = flowstate_cel::json::to_json(&value::from_literal(&json::from_json(input).ok()?).ok()?)?;
    value::from_literal(&json::from_json(&given).ok()?).is_ok().then_some(given)
}

/// None if the workflow cannot be had. The request itself then says why.
async fn declared_inputs(request: &Value, service: &dyn WorkflowService) -> Option<Vec<pb::InputDeclaration>> {
    if let Some(name) = request["workflowName"].as_str().filter(|name| !name.is_empty()) {
        let saved = service.get_workflow(pb::GetWorkflowRequest { name: name.into(), version: 0 }).await;
        return Some(saved.ok()?.declared_inputs);
    }
    let file = pb::SourceFile { name: SOURCE_NAME.into(), source: request["source"].as_str()?.into() };
    let callees: pb::CompileRequest = json::from_json(&json!({"files": request["files"]})).ok()?;
    let compiled = service.compile(pb::CompileRequest { file: file.into(), ..callees }).await.ok()?;
    Some(compiled.workflow.into_option()?.declared_inputs)
}

fn takes_objects(input: &pb::InputDeclaration) -> bool {
    matches!(input.r#type.as_known(), Some(Type::TYPE_STRUCT | Type::TYPE_UNSPECIFIED))
}
