//! Recognises the trees that macros expand to, so that they can be written as macros again.
//!
//! It reads the tree alone, not `macro_calls`: the tree is what runs, and the two need not agree.

use super::macros::{SORT_INPUT, UNUSED};
use super::operators as op;
use super::{Comprehension, Expr, ExprKind};
use crate::Value;

/// `[target.]name(variables.., args..)`.
pub(super) struct MacroCall<'a> {
    pub target: Option<&'a Expr>,
    pub name: &'static str,
    pub variables: Vec<&'a str>,
    pub args: Vec<&'a Expr>,
}

/// The macro call that expands to `expr`, if there is one.
pub(super) fn recognize(expr: &Expr) -> Option<MacroCall<'_>> {
    match &expr.kind {
        ExprKind::Comprehension(fold) if is_binding(fold) => by_keys(fold).or_else(|| {
            let args = vec![&fold.accu_init, &fold.result];
            Some(MacroCall { target: None, name: "cel.bind", variables: vec![&fold.accu_var], args })
        }),
        ExprKind::Comprehension(fold) => reduce(fold).or_else(|| looping(fold)),
        _ => optional_map(expr).or_else(|| extreme(expr)),
    }
}

fn fold_of(expr: &Expr) -> Option<&Comprehension> {
    if let ExprKind::Comprehension(fold) = &expr.kind { Some(fold) } else { None }
}

fn receiver<'a>(expr: &'a Expr, method: &str) -> Option<(&'a Expr, &'a [Expr])> {
    match &expr.kind {
        ExprKind::Call { target: Some(target), function, args } if function == method => Some((target, args)),
        _ => None,
    }
}

fn is_binding(fold: &Comprehension) -> bool {
    fold.iter_var == UNUSED && matches!(fold.iter_range.as_plain_list(), Some([]))
}

fn reduce(fold: &Comprehension) -> Option<MacroCall<'_>> {
    let (list, _) = receiver(&fold.iter_range, op::REDUCE_INPUT)?;
    let [init] = fold.accu_init.as_call("dyn")? else { return None };
    let variables = vec![fold.accu_var.as_str(), &fold.iter_var];
    Some(MacroCall { target: Some(list), name: "reduce", variables, args: vec![init, &fold.loop_step] })
}

fn by_keys(fold: &Comprehension) -> Option<MacroCall<'_>> {
    let mut methods = [op::SORT_BY_KEYS, op::GROUP_BY_KEYS].into_iter();
    let (method, (_, [keys])) = methods.find_map(|method| Some((method, receiver(&fold.result, method)?)))? else {
        return None;
    };
    let keys = looping(fold_of(keys)?).filter(|keys| fold.accu_var == SORT_INPUT && keys.name == "map")?;
    Some(MacroCall { target: Some(&fold.accu_init), name: op::written_name(method), ..keys })
}

fn looping(fold: &Comprehension) -> Option<MacroCall<'_>> {
    let is_accumulator = |expr: &Expr| expr.as_ident() == Some(&fold.accu_var);
    let (filter, step) = match fold.loop_step.as_call(op::CONDITIONAL) {
        Some([filter, step, unchanged]) if is_accumulator(unchanged) => (Some(filter), step),
        _ => (None, &fold.loop_step),
    };
    let ExprKind::Call { target: None, function, args } = &step.kind else { return None };
    let operands = args.split_first().filter(|(first, _)| is_accumulator(first))?.1;
    let has_two = fold.iter_var2.is_some();
    let is_variable = |expr: &Expr| expr.as_ident() == Some(&fold.iter_var);
    let (name, body) = match (function.as_str(), operands, fold.accu_init.as_const()) {
        (op::AND, [test], Some(Value::Bool(true))) if filter.is_none() => ("all", Some(test)),
        (op::OR, [test], Some(Value::Bool(false))) if filter.is_none() => ("exists", Some(test)),
        (op::ADD, [_], Some(Value::Int(0))) if filter.is_some() && !is_accumulator(&fold.result) => {
            ("exists_one", None)
        }
        (op::ADD, [appended], None) => match appended.as_plain_list()? {
            [element] if has_two => ("transformList", Some(element)),
            [element] if filter.is_some() && is_variable(element) => ("filter", None),
            [element] => ("map", Some(element)),
            _ => return None,
        },
        (op::MAP_INSERT, [key, value], None) if has_two && is_variable(key) => ("transformMap", Some(value)),
        (op::MAP_INSERT, [entries], None) if has_two => ("transformMapEntry", Some(entries)),
        _ => return None,
    };
    let variables = std::iter::once(fold.iter_var.as_str()).chain(fold.iter_var2.as_deref()).collect();
    Some(MacroCall { target: Some(&fold.iter_range), name, variables, args: filter.into_iter().chain(body).collect() })
}

fn optional_map(expr: &Expr) -> Option<MacroCall<'_>> {
    let [present, mapped, absent] = expr.as_call(op::CONDITIONAL)? else { return None };
    absent.as_call("optional.none")?;
    let (name, binding) = match mapped.as_call("optional.of") {
        Some([binding]) => ("optMap", binding),
        _ => ("optFlatMap", mapped),
    };
    let fold = fold_of(binding).filter(|fold| is_binding(fold))?;
    let (optional, _) = receiver(present, "hasValue")?;
    receiver(&fold.accu_init, "value").filter(|(copy, _)| copy.same_as(optional))?;
    Some(MacroCall { target: Some(optional), name, variables: vec![&fold.accu_var], args: vec![&fold.result] })
}

fn extreme(expr: &Expr) -> Option<MacroCall<'_>> {
    let (function, args) = [op::MIN, op::MAX].into_iter().find_map(|name| Some((name, expr.as_call(name)?)))?;
    Some(MacroCall {
        target: None,
        name: op::written_name(function),
        variables: Vec::new(),
        args: args.iter().collect(),
    })
}
