//! Refuses a rule that compares `host`, `scheme` or `method` with text in the wrong letter case. Such a `deny` rule would
//! deny nothing.

use flowstate_cel::{Expr, ExprKind};
use flowstate_yaml::{Mapping, Node, Reader};

const COMPARISONS: [&str; 6] = ["_==_", "_!=_", "@in", "startsWith", "endsWith", "contains"];

/// Checks the `allow` and `deny` rules of `policy`.
pub(super) fn check(reader: &mut Reader, policy: Mapping<'_>) {
    for node in ["allow", "deny"].into_iter().filter_map(|key| policy.get(key).and_then(Node::as_list)).flatten() {
        let Some(rule) = node.as_str().and_then(|source| flowstate_cel::parse(source).ok()) else { continue };
        let mut fault = None;
        rule.root.walk(&mut |expr| fault = fault.take().or_else(|| wrong_case(expr)));
        if let Some(fault) = fault {
            reader.error(node.span, fault);
        }
    }
}

fn wrong_case(expr: &Expr) -> Option<String> {
    let ExprKind::Call { function, .. } = &expr.kind else { return None };
    let operands = Vec::from_iter(expr.children());
    let name =
        operands.iter().find_map(|operand| operand.as_ident()).filter(|_| COMPARISONS.contains(&function.as_str()))?;
    let (case, is_other): (_, fn(char) -> bool) = match name {
        "host" | "scheme" => ("lower", char::is_uppercase),
        "method" => ("upper", char::is_lowercase),
        _ => return None,
    };
    let listed = operands.iter().filter(|operand| matches!(operand.kind, ExprKind::List { .. }));
    let compared = listed.flat_map(|list| list.children()).chain(operands.iter().copied());
    let mut texts = compared.filter_map(|operand| operand.as_const()?.as_str());
    texts
        .any(|text| text.contains(is_other))
        .then(|| format!("`{name}` is always in {case} case, so this text never matches it; write it in {case} case"))
}
