//! Compares what callers and importers rely on: inputs, outputs, and a module's declarations.

use std::collections::BTreeSet;

use flowstate_api::pb::input_declaration::Type as Outline;
use flowstate_api::pb::r#type::{Kind, Map, Scalar};
use flowstate_api::pb::{self, EnumValue};
use flowstate_yaml::quote;

use super::{Break, Place};

/// Which way values pass.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flow {
    /// From users to the file, which must go on taking all that it took.
    In,
    /// From the file to users, who must get nothing new.
    Out,
}

struct Comparison<'a> {
    old: &'a pb::Workflow,
    new: &'a pb::Workflow,
    /// The pairs of records that have been compared, since a record can hold itself.
    seen: BTreeSet<(String, String, Flow)>,
}

pub(super) fn compare(old: &pb::Workflow, new: &pb::Workflow) -> Vec<Break> {
    let fresh = || Comparison { old, new, seen: BTreeSet::new() };
    let mut breaks = Vec::new();
    let mut report = |section: &'static str, name: &str, faults: Vec<String>| {
        let (noun, remedy) = match section {
            "inputs" => ("input", "keep taking what it took, or update its callers"),
            "outputs" => ("output", "keep giving what it gave, or update its readers"),
            other => (other.trim_end_matches('s'), "add a new one beside it, or update the files that use it"),
        };
        let message = |fault| format!("the {noun} {} {fault}; {remedy}", quote(name));
        breaks.extend(
            faults
                .into_iter()
                .map(|fault| Break { place: Place::Entry(section, name.into()), message: message(fault) }),
        );
    };
    let outputs = |workflow: &pb::Workflow| Vec::from_iter(workflow.declared_outputs.iter().map(as_field));
    fresh()
        .fields(&old.declared_inputs, &new.declared_inputs, Flow::In)
        .into_iter()
        .for_each(|(name, fault)| report("inputs", &name, vec![fault]));
    fresh()
        .fields(&outputs(old), &outputs(new), Flow::Out)
        .into_iter()
        .for_each(|(name, fault)| report("outputs", &name, vec![fault]));
    if !old.steps.is_empty() {
        return breaks;
    }
    let is_own = |name: &str| !name.contains('.');
    let removed = || vec![REMOVED.to_owned()];
    for before in old.declared_types.iter().filter(|it| is_own(&it.name)) {
        let after = new.declared_types.iter().find(|it| it.name == before.name);
        report("types", &before.name, after.map_or_else(removed, |after| fresh().declared_type(before, after)));
    }
    for before in old.declared_functions.iter().filter(|it| is_own(&it.name)) {
        let after = new.declared_functions.iter().find(|it| it.name == before.name);
        report("functions", &before.name, after.map_or_else(removed, |after| fresh().function(before, after)));
    }
    for before in old
        .declared_errors
        .iter()
        .filter(|it| is_own(&it.name) && new.declared_errors.iter().all(|after| after.name != it.name))
    {
        report("errors", &before.name, removed());
    }
    breaks
}

const REMOVED: &str = "was removed";

fn as_field(output: &pb::OutputDeclaration) -> pb::InputDeclaration {
    let pb::OutputDeclaration { name, r#type, value_type, values, must, .. } = output.clone();
    pb::InputDeclaration { name, r#type, value_type, values, must, ..Default::default() }
}

impl Comparison<'_> {
    /// The faults of inputs, outputs or a record's fields, each with its name.
    fn fields(
        &mut self,
        old: &[pb::InputDeclaration],
        new: &[pb::InputDeclaration],
        flow: Flow,
    ) -> Vec<(String, String)> {
        let mut faults = Vec::new();
        for before in old {
            let found = new
                .iter()
                .find(|it| it.name == before.name)
                .map_or_else(|| vec![REMOVED.into()], |after| self.field(before, after, flow));
            faults.extend(found.into_iter().map(|fault| (before.name.clone(), fault)));
        }
        let added =
            new.iter().filter(|it| flow == Flow::In && it.required && old.iter().all(|before| before.name != it.name));
        faults.extend(added.map(|it| (it.name.clone(), "is new, and required".into())));
        faults
    }

    fn field(&mut self, old: &pb::InputDeclaration, new: &pb::InputDeclaration, flow: Flow) -> Vec<String> {
        let mut faults = self.types(&type_of(old.r#type, &old.value_type), &type_of(new.r#type, &new.value_type), flow);
        // All that `giver` allows, `taker` must allow.
        let (giver, taker) = if flow == Flow::In { (old, new) } else { (new, old) };
        let say = |inward: &str, outward: &str| if flow == Flow::In { inward.to_owned() } else { outward.to_owned() };
        if taker.required && !giver.required && (flow == Flow::In || giver.default.is_unset()) {
            faults.push(say("is now required", "may now be absent"));
        }
        let least = [("min_len", giver.min_len, taker.min_len), ("min_items", giver.min_items, taker.min_items)];
        let most = [("max_len", giver.max_len, taker.max_len), ("max_items", giver.max_items, taker.max_items)];
        let raised = least.into_iter().filter(|(_, given, taken)| taken.unwrap_or(0) > given.unwrap_or(0));
        let lowered =
            most.into_iter().filter(|(_, given, taken)| taken.unwrap_or(u64::MAX) < given.unwrap_or(u64::MAX));
        faults.extend(raised.chain(lowered).map(|(key, ..)| format!("has a {} `{key}`", say("tighter", "looser"))));
        let strays = giver.values.iter().filter(|value| !taker.values.is_empty() && !taker.values.contains(value));
        faults.extend(strays.map(|value| format!("{} {}", say("no longer takes", "may now be"), quote(value))));
        faults.extend(rule_fault(old.must.as_deref(), new.must.as_deref(), flow));
        faults
    }

    fn types(&mut self, old: &Kind, new: &Kind, flow: Flow) -> Vec<String> {
        let inner = |ty: &pb::Type| ty.kind.clone().unwrap_or(Kind::Dyn(true));
        let (giver, taker) = if flow == Flow::In { (old, new) } else { (new, old) };
        match (old, new) {
            (Kind::List(old), Kind::List(new)) => return self.types(&inner(old), &inner(new), flow),
            (Kind::Map(old), Kind::Map(new)) => return self.types(&inner(&old.value), &inner(&new.value), flow),
            (Kind::Message(old), Kind::Message(new)) => return self.records(old, new, flow),
            _ => {}
        }
        let fits = match (giver, taker) {
            (_, Kind::Dyn(_)) => true,
            (Kind::Message(_), Kind::Map(map)) => matches!(inner(&map.value), Kind::Dyn(_)),
            (Kind::Enum(_), Kind::Scalar(taken)) => *taken == Scalar::SCALAR_STRING,
            // A whole number is converted on the way in, and not on the way out.
            (Kind::Scalar(given), Kind::Scalar(taken)) if flow == Flow::In && *given == Scalar::SCALAR_INT => {
                given == taken || *taken == Scalar::SCALAR_DOUBLE
            }
            _ => giver == taker,
        };
        if fits { Vec::new() } else { vec![format!("changed from `{}` to `{}`", shown(old), shown(new))] }
    }

    fn records(&mut self, old: &str, new: &str, flow: Flow) -> Vec<String> {
        let before = self.old.declared_types.iter().find(|it| it.name == old);
        let Some((before, after)) = before.zip(self.new.declared_types.iter().find(|it| it.name == new)) else {
            return Vec::new();
        };
        if !self.seen.insert((old.into(), new.into(), flow)) {
            return Vec::new();
        }
        let fields = self.fields(&before.fields, &after.fields, flow).into_iter();
        let fields = fields.map(|(name, fault)| format!("has a field {} that {fault}", quote(&name)));
        fields.chain(rule_fault(before.must.as_deref(), after.must.as_deref(), flow)).collect()
    }

    fn declared_type(&mut self, old: &pb::TypeDeclaration, new: &pb::TypeDeclaration) -> Vec<String> {
        match (old.base, new.base) {
            (None, None) => {
                let mut faults = self.records(&old.name, &new.name, Flow::In);
                for fault in self.records(&old.name, &new.name, Flow::Out) {
                    faults.extend((!faults.contains(&fault)).then_some(fault));
                }
                faults
            }
            (Some(before), Some(after)) if before == after => {
                Vec::from_iter(rule_fault(old.must.as_deref(), new.must.as_deref(), Flow::In))
            }
            (Some(_), Some(_)) => vec!["has another base type".into()],
            _ => vec!["changed between a record and a scalar".into()],
        }
    }

    fn function(&mut self, old: &pb::FunctionDeclaration, new: &pb::FunctionDeclaration) -> Vec<String> {
        if old.parameters.len() != new.parameters.len() {
            return vec![format!("took {} parameter(s), and now takes {}", old.parameters.len(), new.parameters.len())];
        }
        let kind = |ty: &pb::Type| type_of(Outline::TYPE_UNSPECIFIED.into(), ty);
        let mut faults = Vec::new();
        for (before, after) in old.parameters.iter().zip(&new.parameters) {
            let found = self.types(&kind(&before.r#type), &kind(&after.r#type), Flow::In);
            faults.extend(found.iter().map(|fault| format!("has a parameter {} that {fault}", quote(&after.name))));
        }
        faults.extend(
            self.types(&kind(&old.result), &kind(&new.result), Flow::Out)
                .iter()
                .map(|fault| format!("has a result that {fault}")),
        );
        faults
    }
}

/// Rules are compared as trees, so spacing and quotes make no difference.
fn rule_fault(old: Option<&str>, new: Option<&str>, flow: Flow) -> Option<String> {
    let tree = |rule: &str| flowstate_cel::parse(rule).map_or_else(|_| rule.into(), |ast| ast.to_string());
    match (old.map(tree), new.map(tree), flow) {
        (Some(old), Some(new), _) if old != new => Some("has another `must`".into()),
        (None, Some(_), Flow::In) => Some("has a new `must`".into()),
        (Some(_), None, Flow::Out) => Some("lost its `must`".into()),
        _ => None,
    }
}

fn type_of(outline: EnumValue<Outline>, full: &pb::Type) -> Kind {
    let scalar = |scalar: Scalar| Kind::Scalar(scalar.into());
    full.kind.clone().unwrap_or_else(|| match outline.as_known().unwrap_or_default() {
        Outline::TYPE_STRING => scalar(Scalar::SCALAR_STRING),
        Outline::TYPE_INT => scalar(Scalar::SCALAR_INT),
        Outline::TYPE_FLOAT => scalar(Scalar::SCALAR_DOUBLE),
        Outline::TYPE_BOOL => scalar(Scalar::SCALAR_BOOL),
        Outline::TYPE_TIMESTAMP => scalar(Scalar::SCALAR_TIMESTAMP),
        Outline::TYPE_DURATION => scalar(Scalar::SCALAR_DURATION),
        Outline::TYPE_BYTES => scalar(Scalar::SCALAR_BYTES),
        Outline::TYPE_ENUM => Kind::Enum(true),
        Outline::TYPE_LIST => Kind::List(Box::default()),
        Outline::TYPE_STRUCT => Kind::Map(Map::default().into()),
        Outline::TYPE_UNSPECIFIED => Kind::Dyn(true),
    })
}

/// The type of an input, as a Flowfile writes it.
pub fn input_type(input: &pb::InputDeclaration) -> String {
    shown(&type_of(input.r#type, &input.value_type))
}

fn shown(kind: &Kind) -> String {
    let inner = |ty: &pb::Type| ty.kind.as_ref().map_or("dyn".into(), shown);
    match kind {
        Kind::Scalar(scalar) => scalar.to_string().trim_start_matches("SCALAR_").to_lowercase(),
        Kind::List(item) => format!("list({})", inner(item)),
        Kind::Map(map) => format!("map(string, {})", inner(&map.value)),
        Kind::Enum(_) => "enum".into(),
        Kind::Message(name) => name.clone(),
        Kind::Dyn(_) => "dyn".into(),
    }
}
