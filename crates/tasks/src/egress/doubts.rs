//! What an egress policy may say, and its writer seldom means.

use flowstate_cel::{Expr, ExprKind};
use flowstate_yaml::Node;

use super::EgressPolicy;

impl EgressPolicy {
    /// The [`Doubter`](flowstate_yaml::Doubter) of egress policies: a comparison that letter case decides.
    pub fn doubt(key: &str, scalar: &Node) -> Option<String> {
        let rule = flowstate_cel::parse(scalar.as_str().filter(|_| matches!(key, "allow" | "deny"))?).ok()?;
        let mut doubt = None;
        rule.root.walk(&mut |expr| doubt = doubt.take().or_else(|| wrong_case(expr)));
        doubt
    }
}

fn wrong_case(expr: &Expr) -> Option<String> {
    let ExprKind::Call { function, .. } = &expr.kind else { return None };
    let operands = Vec::from_iter(expr.children());
    let name = operands.iter().find_map(|operand| operand.as_ident()).filter(|_| function != "matches")?;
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
