//! An `allow` expression, which says who may send a signal, debug a run or start one.

use std::collections::BTreeSet;

use flowstate_api::{Refusal, pb, quoted};
use flowstate_cel::{Budget, Checker, Expr, Fields, Library, Map, Type, Value};

use super::Plan;
use crate::origin::record;
use crate::{Expression, Identity, Sender, inputs};

const MAX_CHARS: usize = 8192;
const MAX_COST: u64 = 50_000;
/// The issuer of the identity that a webhook acts as.
pub const WEBHOOK_ISSUER: &str = "flowstate://webhook";

/// What a [`Predicate`] admits somebody to.
#[derive(Clone, Copy, Debug)]
pub enum Guarded<'a> {
    /// A run of a workflow that has these inputs.
    Run(&'a [pb::InputDeclaration]),
    /// Starting one.
    Start,
}

/// An `allow` that has been checked.
#[derive(Debug)]
pub struct Predicate {
    pub(super) expression: Expression,
    reads_inputs: bool,
}

impl Predicate {
    /// Prepares CEL text over `sender`, `run` and `inputs`.
    pub fn new(text: &str, guarded: Guarded) -> Result<Self, Refusal> {
        if text.chars().count() > MAX_CHARS {
            return Err(
                format!("`allow` has over {MAX_CHARS} characters, with its functions put in; shorten it").into()
            );
        }
        let expression = Expression::parse(text)?;
        let root = &expression.ast().root;
        let who = Type::record("the caller", Fields::Closed(BTreeSet::new()), [("identity", identity_type())]);
        let mut checker = Checker::closed(Library::Profile).declare("sender", who.clone()).declare("inputs", Type::Dyn);
        if let Guarded::Run(_) = guarded {
            checker = checker.declare("run", who);
        }
        let inferred = checker
            .infer(root, &())
            .and_then(|inferred| inferred.warnings.into_iter().next().map_or(Ok(inferred.ty), Err));
        match inferred.map_err(|error| format!("`allow` does not check: {error}"))? {
            Type::Bool | Type::Dyn => {}
            other => return Err(format!("`allow` must be true or false, and has the type {other}").into()),
        }
        let references = root.references();
        let reads_inputs = references.iter().any(|read| read.name == "inputs");
        if reads_inputs && !mentions_claims_or_starter(root) {
            return Err("whoever starts the run chooses its `inputs`, and could name themselves; also test \
`sender.identity.claims`, or compare with `run.identity`"
                .into());
        }
        if let Guarded::Run(declared) = guarded {
            let named = inputs::named_in(root).ok_or("`allow` must name each input that it reads, as `inputs.NAME`")?;
            for name in named {
                match declared.iter().find(|input| input.name == name) {
                    None => {
                        return Err(format!("`allow` reads the input {}, which is not declared", quoted(&name)).into());
                    }
                    Some(input) if input.sensitive => {
                        return Err(format!(
                            "`allow` cannot read the sensitive input {name:?}: its answers would give that away"
                        )
                        .into());
                    }
                    Some(_) => {}
                }
            }
        }
        Ok(Self { expression, reads_inputs })
    }

    pub(crate) fn reads_inputs(&self) -> bool {
        self.reads_inputs
    }

    /// Says why `sender` is refused, without telling who would be admitted.
    pub fn judge(&self, sender: &Sender, starter: Option<&Identity>, inputs: &Map) -> Result<(), &'static str> {
        let names = [("sender", caller(&sender.identity, sender.is_agent)), ("inputs", inputs.clone().into())];
        let scope = Map::from_iter(names.into_iter().chain(starter.map(|starter| ("run", caller(starter, false)))));
        match self.expression.eval_within(&scope, &mut Budget::new(MAX_COST)) {
            Ok(Value::Bool(true)) => Ok(()),
            Ok(_) => Err("`allow` is not true of the sender"),
            Err(_) => Err("`allow` could not be evaluated, as when the sender lacks a claim that it reads"),
        }
    }
}

impl Plan {
    /// All whom a policy could admit, if it names them.
    pub fn principals_of(policy: &pb::SignalPolicy) -> Option<BTreeSet<String>> {
        if policy.predicate.is_empty() {
            return policy.allow.iter().map(|rule| (!rule.subject.is_empty()).then(|| rule.subject.clone())).collect();
        }
        principals(&flowstate_cel::parse(&policy.predicate).ok()?.root)
    }
}

fn principals(expr: &Expr) -> Option<BTreeSet<String>> {
    let is_sender = |side: &Expr| side.dotted_name().as_deref() == Some("sender.identity.principal");
    let texts = |sides: &[Expr]| sides.iter().map(|side| Some(side.as_const()?.as_str()?.to_owned())).collect();
    if let Some([left, right]) = expr.as_call("_||_") {
        return Some(&principals(left)? | &principals(right)?);
    }
    if let Some([left, right]) = expr.as_call("_&&_") {
        return match (principals(left), principals(right)) {
            (Some(left), Some(right)) => Some(&left & &right),
            (left, right) => left.or(right),
        };
    }
    match (expr.as_call("_==_"), expr.as_call("@in")) {
        (Some([who, other]), _) | (Some([other, who]), _) if is_sender(who) => texts(std::slice::from_ref(other)),
        (_, Some([who, list])) if is_sender(who) => texts(list.as_plain_list()?),
        _ => None,
    }
}

/// Whether it tests something that the starter does not choose. A function's parameter may stand for the identity.
fn mentions_claims_or_starter(root: &Expr) -> bool {
    let mut is_found = root.references().iter().any(|read| read.name == "run");
    root.walk(&mut |part| {
        is_found |= part.dotted_name().is_some_and(|name| name.ends_with(".claims") && !name.starts_with("inputs."))
    });
    is_found
}

fn identity_type() -> Type {
    let texts = ["principal", "subject", "issuer", "namespace", "kind"].map(|name| (name, Type::String));
    let others = [
        ("claims", Type::map_of(Type::Dyn)),
        ("actions", Type::list_of(Type::String)),
        ("actors", Type::list_of(Type::Dyn)),
        ("delegated", Type::Bool),
    ];
    Type::record("an identity", Fields::Closed(BTreeSet::new()), texts.into_iter().chain(others))
}

fn caller(identity: &Identity, is_agent: bool) -> Value {
    let mut fields = identity.fields();
    let claim = |name| fields.field("claims").and_then(|claims| claims.as_map()?.field(name)).cloned();
    let kind = match identity.issuer.as_str() {
        _ if is_agent => "agent",
        WEBHOOK_ISSUER => "workload",
        _ => "",
    };
    let scopes =
        identity.claims.get("scope").into_iter().flat_map(|scope| scope.split_whitespace()).map(Value::from).collect();
    // Each actor of RFC 8693 holds the one before it.
    let chain = std::iter::successors(claim("act"), |actor| actor.as_map()?.field("act").cloned());
    let actors = Vec::from_iter(chain.map(|actor| {
        let part = |name| actor.as_map().and_then(|actor| actor.field(name)).cloned().unwrap_or("".into());
        record([("issuer", part("iss")), ("subject", part("sub"))])
    }));
    fields.insert("principal", identity.whole_principal().into());
    fields.insert("kind", kind.into());
    fields.insert("actions", Value::List(scopes));
    fields.insert("delegated", (!actors.is_empty()).into());
    fields.insert("actors", actors.into());
    record([("identity", fields.into())])
}
