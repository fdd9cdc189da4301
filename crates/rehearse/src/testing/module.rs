//! A case whose `workflow` is a module. It runs nothing, and tries the module's functions and scalar types.

use flowstate_api::{Refusal, pb};
use flowstate_cel::{Ast, Map, Value};
use flowstate_engine::inputs::{Declaration, MustCost, Records};
use flowstate_engine::{Expression, Redactor};

use super::case::Case;
use super::outline::advice;
use super::script::{Claim, Placed, TypeSample};
use super::secrecy::shown;

/// The claims and samples that do not hold. An error is a mistake in the case.
pub(super) fn failures(
    case: &Case,
    module: &pb::Workflow,
    redactor: &Redactor,
) -> Result<Vec<pb::Diagnostic>, Refusal> {
    let script = &*case.script;
    let gives_a_run =
        script.own_stubs + script.signals.len() + script.faults.len() + script.invariants.len() + script.inputs.len()
            > 0;
    if gives_a_run || script.start.is_some() || script.expect.is_about_a_run() {
        return Err(script
            .place
            .error("its workflow is a module, which does not run; keep only `expect.check` and `expect.types`")
            .into());
    }
    let scope = Map::from_iter([("vars", case.vars.values.clone().into())]);
    let mut failures = Vec::new();
    for (index, claim) in script.expect.claims.iter().enumerate() {
        let fault = judge(claim, module, &scope, redactor).map_err(|fault| claim.place.error(fault))?;
        failures.extend(fault.map(|fault| claim.place.finding(format!("expect.check[{index}]"), fault)));
    }
    for Placed { value: sample, place } in script.expect.types.iter().flat_map(|samples| &samples.value) {
        let fault =
            try_type(sample, module, redactor).map_err(|fault| place.error(format_args!("expect.types: {fault}")))?;
        failures.extend(fault.map(|fault| place.finding("expect.types", fault)));
    }
    Ok(failures)
}

fn judge(claim: &Claim, module: &pb::Workflow, scope: &Map, redactor: &Redactor) -> Result<Option<String>, Refusal> {
    let evaluate =
        |ast: &Ast| Ok::<_, Refusal>(Expression::new(flowstate_flowfile::inline_calls(module, ast)?)?.eval(scope));
    let ast = claim.expression.ast();
    let Some(mut message) = claim.fault(evaluate(ast)?) else { return Ok(None) };
    if let Some([left, _]) = ast.root.as_call("_==_").or(ast.root.as_call("_!=_"))
        && let Ok(value) = evaluate(&Ast { root: left.clone(), ..ast.clone() })?
    {
        message += &format!("\nits left side is {}", shown(redactor, &value));
    }
    Ok(Some(message))
}

fn try_type(
    TypeSample { ty, value, is_admitted }: &TypeSample,
    module: &pb::Workflow,
    redactor: &Redactor,
) -> Result<Option<String>, Refusal> {
    let scalars =
        module.declared_types.iter().filter(|declared| declared.base.is_some() && !declared.name.contains('.'));
    let Some(declared) = scalars.clone().find(|declared| declared.name == *ty) else {
        return Err(format!(
            "the module has no scalar type {ty:?}; {}",
            advice(ty, scalars.map(|it| it.name.as_str()))
        )
        .into());
    };
    let input = pb::InputDeclaration {
        name: ty.clone(),
        r#type: declared.base.unwrap_or_default(),
        must: declared.must.clone(),
        ..Default::default()
    };
    let shown = |value: &Value| shown(redactor, value);
    Ok(match (Declaration::new(&input, &Records::default())?.check(value, &MustCost::default()), is_admitted) {
        (Err(fault), true) => Some(format!("{ty} was to admit {}, and refuses it: {fault}", shown(value))),
        (Ok(()), false) => Some(format!("{ty} was to refuse {}, and admits it", shown(value))),
        _ => None,
    })
}
