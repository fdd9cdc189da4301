//! A test file's `vars`: computing them, and putting them in place of `${vars.x}`.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_api::Refusal;
use flowstate_cel::{Budget, Map, Scope, Value};
use flowstate_yaml::{Kind, Node, Pair, Span, Style, quote};

use super::reading::{Reading, value_of};
use crate::testing::outline::advice;
use crate::testing::script::Vars;
use crate::testing::template::{Mixed, Template, unfenced};

const MAX_VARS: usize = 1000;
const MAX_VAR_BYTES: u64 = 1 << 20;
const MAX_VAR_DEPTH: u32 = 64;
/// What a file's vars may cost together, in CEL's units.
const MAX_COST: u64 = 10_000_000;
/// The most that `${vars.x}` may stand for in one file, every use counted.
const MAX_SUBSTITUTED_BYTES: u64 = 4 << 20;

struct Definition {
    /// Which of the documents wrote it.
    document: usize,
    span: Span,
    template: Template,
    reads: BTreeSet<String>,
}

/// Computes the vars of `documents`, of which the later win. `in_secrets` are those that `secrets` name.
pub(super) fn settle(mut documents: [(&mut Reading<'_>, &Node); 2], in_secrets: &BTreeSet<String>) -> Vars {
    let mut definitions = BTreeMap::new();
    for (document, (reading, root)) in documents.iter_mut().enumerate() {
        for Pair { key, value, .. } in reading.pairs(root, "vars", MAX_VARS) {
            let (template, reads) = define(value).unwrap_or_else(|fault| {
                reading.error(value.span, format!("var {}: {fault}", quote(key)));
                (Template::Literal(Value::Null), BTreeSet::new())
            });
            definitions.insert(key.as_str(), Definition { document, span: value.span, template, reads });
        }
    }
    let mut refuse = |name: &str, fault: &str| {
        let Definition { document, span, .. } = definitions[name];
        documents[document].0.error(span, format!("var {}: {fault}", quote(name)));
    };
    let order = in_order(&definitions);
    let secret = secret_names(&definitions, in_secrets);
    let mut values = Values::default();
    let mut budget = Budget::new(MAX_COST);
    for &name in &order {
        let value = compute(name, &definitions, &values, secret.contains(name), &mut budget);
        values.0.insert(name, value.inspect_err(|fault| refuse(name, &fault.0)).unwrap_or(Value::Null));
    }
    for name in definitions.keys() {
        values.0.entry(name).or_insert_with(|| {
            refuse(name, "it is in a cycle of vars that read each other, or reads one; give one of them a plain value");
            Value::Null
        });
    }
    let secret = secret.iter().filter_map(|name| values.0.get(name).cloned()).collect();
    Vars { values: values.0.into_iter().collect(), secret }
}

fn define(node: &Node) -> Result<(Template, BTreeSet<String>), Refusal> {
    let template = Template::new(&value_of(node), Mixed::Text)?;
    let references = template.expressions().into_iter().flat_map(|expression| expression.ast().root.references());
    let reads = references.map(|reference| match reference.path.into_iter().next() {
        Some(var) if reference.name == "vars" => Ok(var),
        _ => Err(format!("it reads {}, and a var may read only other vars, as `vars.name`", quote(&reference.name))),
    });
    let reads = reads.collect::<Result<_, _>>()?;
    Ok((template, reads))
}

/// Each var after those that it reads. Vars that wait on a cycle are left out.
fn in_order<'n>(definitions: &BTreeMap<&'n str, Definition>) -> Vec<&'n str> {
    let known_reads =
        |var: &Definition| var.reads.iter().filter(|read| definitions.contains_key(read.as_str())).count();
    let mut waiting: BTreeMap<_, _> = definitions.iter().map(|(name, var)| (*name, known_reads(var))).collect();
    let mut ready: Vec<_> = waiting.iter().filter(|(_, reads)| **reads == 0).map(|(name, _)| *name).collect();
    let mut order = Vec::new();
    while let Some(name) = ready.pop() {
        order.push(name);
        for (reader, reads) in waiting.iter_mut().filter(|(reader, _)| definitions[**reader].reads.contains(name)) {
            *reads -= 1;
            ready.extend((*reads == 0).then_some(*reader));
        }
    }
    order
}

/// The vars that a secret is computed from, and the vars that are computed from any of those.
fn secret_names<'n>(
    definitions: &'n BTreeMap<&str, Definition>,
    in_secrets: &'n BTreeSet<String>,
) -> BTreeSet<&'n str> {
    let spread = |from: Vec<&'n str>, next: &dyn Fn(&str) -> Vec<&'n str>| {
        let mut found = BTreeSet::new();
        let mut unseen = from;
        while let Some(name) = unseen.pop() {
            if found.insert(name) {
                unseen.extend(next(name));
            }
        }
        found
    };
    let read_by =
        |name: &str| definitions.get(name).into_iter().flat_map(|var| &var.reads).map(String::as_str).collect();
    let readers =
        |name: &str| definitions.iter().filter(|(_, var)| var.reads.contains(name)).map(|(name, _)| *name).collect();
    let sources = spread(in_secrets.iter().map(String::as_str).collect(), &read_by);
    spread(sources.into_iter().collect(), &readers)
}

fn compute(
    name: &str,
    definitions: &BTreeMap<&str, Definition>,
    values: &Values<'_>,
    is_secret: bool,
    budget: &mut Budget,
) -> Result<Value, Refusal> {
    let Definition { template, reads, .. } = &definitions[name];
    if let Some(unknown) = reads.iter().find(|read| !definitions.contains_key(read.as_str())) {
        return Err(unknown_var(unknown, definitions.keys().copied()).into());
    }
    let value = template.eval(values, budget).map_err(|fault| match is_secret {
        true => "its expression fails; the error is withheld, as it could show a secret".into(),
        false => fault,
    })?;
    let size = value.measure();
    if size.bytes > MAX_VAR_BYTES || size.depth > MAX_VAR_DEPTH {
        return Err(format!("it is over {MAX_VAR_BYTES} bytes or {MAX_VAR_DEPTH} levels deep; make it smaller").into());
    }
    Ok(value)
}

fn unknown_var<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    format!("the test file has no var {}; {}", quote(name), advice(name, known))
}

/// The vars computed so far, as the root `vars`.
#[derive(Default)]
struct Values<'n>(BTreeMap<&'n str, Value>);

impl Scope for Values<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        (name == "vars").then(|| Map::from_iter(self.0.clone()).into())
    }

    fn select(&self, name: &str, field: &str) -> Option<Option<Value>> {
        (name == "vars").then(|| self.0.get(field).cloned())
    }
}

/// `a.b` of a node that is wholly `${vars.a.b}`.
pub(super) fn var_path(node: &Node) -> Option<&str> {
    let path = unfenced(node.as_str()?)?.trim().strip_prefix("vars.")?;
    path.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.')).then_some(path)
}

impl Reading<'_> {
    /// A copy of the mapping `node`, with each whole `${vars.x}` replaced in all but the entries `verbatim`, which
    /// are left out.
    pub(super) fn with_vars(&mut self, node: &Node, verbatim: &[&str]) -> Node {
        let fixtures = node.as_map().unwrap_or_default().iter().filter(|pair| !verbatim.contains(&pair.key.as_str()));
        let mut copy = Node { span: node.span, style: node.style, kind: Kind::Map(fixtures.cloned().collect()) };
        self.substitute(&mut copy);
        copy
    }

    fn substitute(&mut self, node: &mut Node) {
        if let Some(path) = var_path(node) {
            node.kind = self.var(path).and_then(|value| kind_of(&value, node.span)).unwrap_or_else(|fault| {
                self.error(node.span, fault);
                Kind::Null
            });
            return;
        }
        match &mut node.kind {
            Kind::List(items) => items.iter_mut().for_each(|item| self.substitute(item)),
            Kind::Map(pairs) => pairs.iter_mut().for_each(|pair| self.substitute(&mut pair.value)),
            _ => {}
        }
    }

    fn var(&mut self, path: &str) -> Result<Value, Refusal> {
        let mut names = path.split('.');
        let name = names.next().unwrap_or_default();
        let known = || Vec::from_iter(self.vars.iter().filter_map(|(name, _)| name.as_str()));
        let var = self.vars.field(name).ok_or_else(|| unknown_var(name, known().into_iter()))?;
        let value = names.try_fold(var, |value, field| value.as_map()?.field(field));
        let value = value.ok_or_else(|| format!("var {} holds nothing at {}", quote(name), quote(path)))?;
        self.substituted += value.measure().bytes;
        if self.substituted > MAX_SUBSTITUTED_BYTES {
            return Err(
                format!("the uses of vars add up to more than {MAX_SUBSTITUTED_BYTES} bytes; split the file").into()
            );
        }
        Ok(value.clone())
    }
}

fn kind_of(value: &Value, span: Span) -> Result<Kind, Refusal> {
    let node = |value| Ok(Node { span, style: Style::Plain, kind: kind_of(value, span)? });
    let unwritable =
        || format!("this var holds a {} that a test file cannot; convert it with `string()`", value.type_name());
    Ok(match value {
        Value::Null => Kind::Null,
        Value::Bool(value) => Kind::Bool(*value),
        Value::Int(value) => Kind::Int(*value),
        Value::Uint(value) => Kind::Uint(*value),
        Value::Double(value) => Kind::Double(*value),
        Value::String(text) => Kind::String(text.to_string()),
        Value::List(items) => Kind::List(items.iter().map(node).collect::<Result<_, Refusal>>()?),
        Value::Map(map) => {
            let pairs = map.iter().map(|(key, value)| {
                let key = key.as_str().ok_or_else(unwritable)?.to_owned();
                Ok(Pair { key, key_span: span, key_style: Style::Plain, value: node(value)? })
            });
            Kind::Map(pairs.collect::<Result<_, Refusal>>()?)
        }
        _ => return Err(unwritable().into()),
    })
}
