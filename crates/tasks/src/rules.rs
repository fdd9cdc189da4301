//! The `allow:` and `deny:` lists of CEL rules that every policy file has.

use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_cel::{Budget, Checker, Library, Map, Program, Type, Value};
use flowstate_yaml::{Mapping, Node, Reader, quote};

/// What one rule may cost to evaluate, unless its policy says otherwise.
const DEFAULT_RULE_COST: u64 = 50_000;

/// The most that a policy's `rule_cost_limit` may be.
const MAX_RULE_COST: u64 = 100_000_000;

/// The keys of a policy that is only rules.
pub const KEYS: [&str; 3] = ["allow", "deny", "rule_cost_limit"];

/// The names and functions that every rule has. A policy declares its own on top.
pub fn checker() -> Checker {
    Checker::closed(Library::StandardAndStrings)
        .declare("identity.subject", Type::String)
        .declare("identity.issuer", Type::String)
        .declare("identity.namespace", Type::String)
        .declare("identity.claims", Type::Map(Type::String.into(), Type::String.into()))
}

/// A boolean expression that was checked when its policy loaded.
#[derive(Clone, Debug)]
pub struct Rule {
    source: String,
    names: Vec<String>,
    program: Arc<Program>,
    cost_limit: u64,
    /// Whether it uses a claim as a list or a map. If not, it sees only the claims that are text. So
    /// `identity.claims.role != "guest"` fails, and refuses, when `role` is `["guest"]`.
    reads_structured_claims: bool,
}

impl Rule {
    /// Whether the rule reads the variable `name`.
    pub(crate) fn uses(&self, name: &str) -> bool {
        self.names.iter().any(|used| used == name)
    }

    fn compile(source: &str, cost_limit: u64, checker: &impl Fn(&Rule) -> Checker) -> Result<Self, Refusal> {
        let root = flowstate_cel::parse(source).map_err(|error| error.message)?.root;
        let names = root.references().into_iter().map(|reference| reference.name).collect();
        let program = Program::new(&root).map_err(|error| error.to_string())?;
        let mut rule = Self {
            source: source.trim().to_owned(),
            names,
            program: program.into(),
            cost_limit,
            reads_structured_claims: false,
        };
        let checked = checker(&rule).check(&root).or_else(|_| {
            rule.reads_structured_claims = true;
            checker(&rule).declare("identity.claims", Type::Map(Type::String.into(), Type::Dyn.into())).check(&root)
        });
        match checked.map_err(|error| error.message)? {
            Type::Bool => Ok(rule),
            other => Err(format!("it gives {other}, and a rule must give a bool").into()),
        }
    }

    fn matches(&self, scope: &Map) -> Result<bool, RuleDenial> {
        let narrowed = (!self.reads_structured_claims).then(|| with_text_claims(scope, None)).flatten();
        self.holds(narrowed.as_ref().unwrap_or(scope))
    }

    /// As a deny rule. One that reads claims as text is also tried with each element of a list in the list's place.
    fn denies(&self, scope: &Map) -> Result<bool, RuleDenial> {
        if self.matches(scope)? {
            return Ok(true);
        }
        let claims = claims_of(scope).filter(|_| !self.reads_structured_claims && self.uses("identity"));
        for (name, value) in claims.into_iter().flat_map(Map::iter) {
            let Value::List(elements) = value else { continue };
            for element in elements.iter() {
                if self.holds(with_text_claims(scope, Some((name, element))).as_ref().unwrap_or(scope))? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn holds(&self, scope: &Map) -> Result<bool, RuleDenial> {
        let failed = |why: &dyn std::fmt::Display| RuleDenial::Error(format!("{}: {why}", self.source));
        let value = self.program.eval(scope, &mut Budget::new(self.cost_limit)).map_err(|error| failed(&error))?;
        value.as_bool().ok_or_else(|| failed(&"the result is not a bool"))
    }
}

fn claims_of(scope: &Map) -> Option<&Map> {
    scope.field("identity")?.as_map()?.field("claims")?.as_map()
}

/// `scope` with the claim `added`, and without those that are not text. It is none if all of them are text.
fn with_text_claims(scope: &Map, added: Option<(&flowstate_cel::Key, &Value)>) -> Option<Map> {
    let claims = claims_of(scope)?;
    claims.iter().find(|(_, value)| value.as_str().is_none())?;
    let texts = claims.iter().chain(added).filter(|(_, value)| value.as_str().is_some());
    let mut identity = scope.field("identity")?.as_map()?.clone();
    identity.insert("claims", Value::Map(texts.map(|(name, value)| (name.clone(), value.clone())).collect()));
    let mut scope = scope.clone();
    scope.insert("identity", identity.into());
    Some(scope)
}

/// Why a rule list refused. It displays as `<reason>: <detail>`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum RuleDenial {
    /// The deny rule with this source matched.
    #[error("deny rule: {0}")]
    Denied(String),
    /// There are allow rules, and none matched.
    #[error("allow rules: no allow rule matched")]
    NotAllowed,
    /// A rule failed to evaluate.
    #[error("rule error: {0}")]
    Error(String),
}

/// Deny rules, of which none may match, and allow rules, of which one must if there are any.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    allow: Vec<Rule>,
    deny: Vec<Rule>,
}

impl Rules {
    /// Reads the [`KEYS`] of `policy`, checking each rule with what `checker` gives for it.
    pub fn read(reader: &mut Reader, policy: Mapping<'_>, checker: impl Fn(&Rule) -> Checker) -> Self {
        let written =
            policy.present("rule_cost_limit").and_then(|node| reader.int(node, "`rule_cost_limit`", 1, MAX_RULE_COST));
        let cost_limit = written.unwrap_or(DEFAULT_RULE_COST);
        refuse_empty(reader, policy, "allow");
        let mut compile = |key: &str| -> Vec<Rule> {
            let nodes = policy.present(key).and_then(|node| reader.list(node, &format!("`{key}`")));
            nodes.unwrap_or_default().iter().filter_map(|node| read_rule(reader, node, cost_limit, &checker)).collect()
        };
        Self { allow: compile("allow"), deny: compile("deny") }
    }

    /// Splits the rules into those that pass `test` and the rest.
    pub(crate) fn partition(self, test: impl Fn(&Rule) -> bool) -> (Self, Self) {
        let (allow, other_allow) = self.allow.into_iter().partition(&test);
        let (deny, other_deny) = self.deny.into_iter().partition(&test);
        (Self { allow, deny }, Self { allow: other_allow, deny: other_deny })
    }

    /// Whether there is no rule at all.
    pub(crate) fn is_empty(&self) -> bool {
        self.allow.is_empty() && self.deny.is_empty()
    }

    /// Whether any rule is an allow rule.
    pub(crate) fn has_allow_rules(&self) -> bool {
        !self.allow.is_empty()
    }

    /// Judges the variables in `scope`. A rule that fails to evaluate refuses.
    pub(crate) fn judge(&self, scope: &Map) -> Result<(), RuleDenial> {
        for rule in &self.deny {
            if rule.denies(scope)? {
                return Err(RuleDenial::Denied(rule.source.clone()));
            }
        }
        for rule in &self.allow {
            if rule.matches(scope)? {
                return Ok(());
            }
        }
        if self.allow.is_empty() { Ok(()) } else { Err(RuleDenial::NotAllowed) }
    }
}

/// Refuses a list that is blank or `[]`, which reads as "allow nothing" and would otherwise allow everything.
pub fn refuse_empty(reader: &mut Reader, keys: Mapping<'_>, key: &str) {
    let is_empty = keys.present(key).is_none_or(|node| node.as_list() == Some(&[]));
    if is_empty && let Some(node) = keys.get(key) {
        reader.error(node.span, format!("`{key}` is empty; list what is allowed, or remove the key"));
    }
}

fn read_rule(reader: &mut Reader, node: &Node, cost_limit: u64, checker: &impl Fn(&Rule) -> Checker) -> Option<Rule> {
    let source = reader.text(node, "a rule")?;
    let report = |why| reader.error(node.span, format!("the rule {} is invalid: {why}", quote(source)));
    Rule::compile(source, cost_limit, checker).map_err(report).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deny_rule_about_a_text_claim_matches_an_element_of_a_list() {
        let checker = |_: &Rule| checker();
        for source in [
            "has(identity.claims.kind) && identity.claims.kind == 'guest'",
            "'kind' in identity.claims && identity.claims['kind'] == 'guest'",
        ] {
            let rules =
                Rules { allow: Vec::new(), deny: vec![Rule::compile(source, DEFAULT_RULE_COST, &checker).unwrap()] };
            let judge = |kinds: &[&str]| {
                let kind = Value::List(kinds.iter().map(|&kind| Value::from(kind)).collect());
                let identity = Map::from_iter([("claims", Map::from_iter([("kind", kind)]).into())]);
                rules.judge(&Map::from_iter([("identity", identity.into())]))
            };
            assert_eq!(judge(&["staff", "guest"]), Err(RuleDenial::Denied(source.into())));
            assert_eq!(judge(&["staff"]), Ok(()));
        }
    }
}
