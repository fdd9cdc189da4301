//! The rewrites from edition v2026.3: its name, three type names, and policies as one condition each.

use flowstate_cel::Value;
use flowstate_yaml::{Document, Kind, Node, Pair, Span, Style};

use super::Change;
use crate::finding::{Finding, quoted_string};
use crate::tools::format::plain_if_safe;
use crate::tools::line_before;
use crate::{EDITION, names};

const PRINCIPAL: &str = "sender.identity.principal";
const TYPES: [(&str, &str); 3] = [("list", "list(dyn)"), ("struct", "map(string, dyn)"), ("float", "double")];

type Refusable<T> = Result<T, Box<Finding>>;

pub(super) fn new_edition(root: &Node) -> Option<Change> {
    let old = root.get("edition").filter(|edition| edition.as_str() == Some("v2026.3"))?;
    Some(Change { span: old.span, text: EDITION.into(), message: format!("the edition is now {EDITION}") })
}

pub(super) fn rewrites(text: &str) -> Refusable<Vec<Change>> {
    let Document { root, comments, errors, .. } = Document::parse(text);
    if !errors.is_empty() {
        return Ok(Vec::new());
    }
    let entries = |key| root.get(key).and_then(Node::as_map).unwrap_or_default().iter().map(|pair| &pair.value);
    let mut changes = Vec::from_iter(new_edition(&root));
    if !changes.is_empty() {
        changes.extend(entries("inputs").chain(entries("outputs")).filter_map(new_type));
    }
    let triggers = root.get("triggers").into_iter().flat_map(|all| all.as_list().unwrap_or(std::slice::from_ref(all)));
    let manual = triggers.filter_map(|trigger| trigger.get("manual"));
    for policy in entries("signals").chain(root.get("debug")).chain(manual) {
        if let Some((old, condition)) = condition_of(policy)? {
            changes.extend(replace(text, &comments, policy, &old, &condition));
        }
    }
    Ok(changes)
}

fn new_type(declaration: &Node) -> Option<Change> {
    let written = declaration.get("type")?;
    let (old, new) = TYPES.into_iter().find(|(old, _)| written.as_str() == Some(old))?;
    let text = if declaration.style == Style::Plain && new.contains(',') { quoted_string(new) } else { new.into() };
    Some(Change { span: written.span, text, message: format!("the type `{old}` is now `{new}`") })
}

/// The entries of a policy that are in the old form, and the one condition that means the same.
fn condition_of(policy: &Node) -> Refusable<Option<(Vec<&Pair>, String)>> {
    let pair = |key: &str| policy.as_map()?.iter().find(|pair| pair.key == key);
    if let (Some(listed), None) = (pair("allowed_principals"), pair("allow")) {
        let all = listed.value.as_list().unwrap_or(std::slice::from_ref(&listed.value));
        let all = all.iter().map(principal).collect::<Refusable<Vec<_>>>()?;
        return Ok(Some((vec![listed], format!("{PRINCIPAL} in [{}]", all.join(", ")))));
    }
    let Some((allow, rules)) = pair("allow").and_then(|allow| Some((allow, allow.value.as_list()?))) else {
        return Ok(None);
    };
    let rules = rules.iter().map(rule).collect::<Refusable<Vec<_>>>()?;
    let grouped = |terms: &Vec<String>| {
        if rules.len() > 1 && terms.len() > 1 { format!("({})", terms.join(" && ")) } else { terms.join(" && ") }
    };
    let mut condition = Vec::from_iter(rules.iter().map(grouped)).join(" || ");
    let distinct = pair("distinct_from_starter");
    if distinct.is_some_and(|flag| flag.value.kind == Kind::Bool(true)) {
        let any = if rules.len() > 1 { format!("({condition})") } else { condition };
        condition = format!("{any} && {PRINCIPAL} != run.identity.principal");
    }
    Ok(Some(([allow].into_iter().chain(distinct).collect(), condition)))
}

/// The conditions of one rule, which must all hold.
fn rule(rule: &Node) -> Refusable<Vec<String>> {
    let known = ["subject", "claims", "namespace"];
    if rule
        .as_map()
        .is_none_or(|pairs| pairs.is_empty() || pairs.iter().any(|pair| !known.contains(&pair.key.as_str())))
    {
        return Err(
            Finding::new(rule.span, "this rule has a fault; mend what `flow validate` shows, and fix again").into()
        );
    }
    let mut terms = Vec::new();
    if let Some(subject) = rule.get("subject") {
        match subject.as_str().and_then(|text| text.trim_end().strip_prefix("${")?.strip_suffix('}')) {
            Some(source) if source.contains('\n') => {
                return Err(Finding::new(subject.span, "write this subject on one line, and fix again").into());
            }
            Some(source) => {
                let is_simple =
                    source.trim().chars().all(|letter| letter.is_ascii_alphanumeric() || "._".contains(letter));
                let source = if is_simple { source.trim().into() } else { format!("({})", source.trim()) };
                terms.extend([format!("{PRINCIPAL}.split(\"#\").size() == 2"), format!("{PRINCIPAL} == {source}")]);
            }
            None => terms.push(format!("{PRINCIPAL} == {}", principal(subject)?)),
        }
    }
    for claim in rule.get("claims").and_then(Node::as_map).unwrap_or_default() {
        terms.push(has_claim(claim)?);
    }
    if let Some(namespace) = rule.get("namespace").filter(|namespace| namespace.as_str() != Some("")) {
        terms.push(format!("sender.identity.namespace == {}", literal(namespace)?));
    }
    Ok(terms)
}

/// A rule also matches a claim that is a list with the value in it, so the condition does too.
fn has_claim(Pair { key, value, .. }: &Pair) -> Refusable<String> {
    let wanted = literal(value)?;
    let is_not_only_text =
        value.as_str().is_some_and(|text| text.parse::<i64>().is_ok() || text.parse::<bool>().is_ok());
    if is_not_only_text || (key.contains('.') && !key.contains('/')) {
        let message = "this rule may match a nested claim, a number or a bool, and only you know which; write `allow: ${...}` by hand";
        return Err(Finding::new(value.span, message).into());
    }
    let claim = match names::is_identifier(key) && !names::is_reserved(key) {
        true => format!("sender.identity.claims.{key}"),
        false => format!("sender.identity.claims[{}]", Value::from(key.as_str())),
    };
    Ok(format!("({claim} == {wanted} || {wanted} in {claim})"))
}

fn principal(node: &Node) -> Refusable<String> {
    if !node.as_str().is_some_and(|text| text.contains('#')) {
        return Err(Finding::new(
            node.span,
            "a condition names a sender as `issuer#subject`; write both, and fix again",
        )
        .into());
    }
    literal(node)
}

fn literal(node: &Node) -> Refusable<String> {
    let text = node.as_str().ok_or_else(|| Finding::new(node.span, "this must be a string; put it in quotes"))?;
    Ok(Value::from(text.replace("$${", "${").as_str()).to_string())
}

/// Puts `allow: ${condition}` in place of the `old` entries of `policy`. The comments among them go above it.
fn replace(text: &str, comments: &[Span], policy: &Node, old: &[&Pair], condition: &str) -> Vec<Change> {
    let message = "the policy is now one condition".to_owned();
    let fence = format!("${{{condition}}}");
    let whole = |pair: &Pair| Span { start: pair.key_span.start, end: pair.value.span.end };
    let indent = " ".repeat(line_before(text, old[0].key_span.start).chars().count());
    let above = |spans: &[Span]| -> String {
        let inside = comments.iter().filter(|comment| spans.iter().any(|span| span.range().contains(&comment.start)));
        inside.map(|comment| format!("{}\n{indent}", &text[comment.range()])).collect()
    };
    if policy.style == Style::Plain {
        let kept = policy.as_map().unwrap_or_default().iter().filter(|pair| !old.contains(pair));
        let kept: String = kept.map(|pair| format!(", {}", &text[whole(pair).range()])).collect();
        let text = format!("{{{}allow: {}{kept}}}", above(&[policy.span]), quoted_string(&fence));
        return vec![Change { span: policy.span, text, message }];
    }
    let spans = Vec::from_iter(old.iter().map(|pair| whole(pair)));
    let line = format!("{}allow: {}", above(&spans), plain_if_safe(&fence));
    let removed = spans[1..].iter().map(|span| {
        // The line goes too, unless it ends in a comment.
        let rest = &text[span.end..];
        let span = match rest.trim_start_matches([' ', '\t']) {
            comment if comment.starts_with('#') => Span { end: text.len() - comment.len(), ..*span },
            _ => Span { start: text[..span.start].trim_end().len(), ..*span },
        };
        Change { span, text: String::new(), message: String::new() }
    });
    removed.chain([Change { span: spans[0], text: line, message }]).collect()
}
