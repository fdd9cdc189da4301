//! Reads `functions`, and puts them into the expressions that call them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use flowstate_api::pb;
use flowstate_cel::{Ast, Expr};
use flowstate_yaml::{Node, Span, quote};

use super::Reader;
use super::mappings::{Mapping, Shape};
use crate::finding::{Code, Finding};
use crate::slot::Slot;
use crate::syntax::{Condition, Function, Named, Text};
use crate::{functions, names};

const MAX_FUNCTIONS: usize = 64;
const MAX_PARAMS: usize = 16;
const MAX_BODY_NODES: usize = 4096;
pub(super) const FUNCTION: Shape = Shape::new("a function", &["params", "returns", "body", "description"]).synonyms(&[
    ("parameters", "params"),
    ("args", "params"),
    ("value", "body"),
]);

/// A function whose signature is still to be read.
pub(super) struct Body<'a> {
    mapping: Mapping<'a>,
    slot: Slot<'a>,
}

impl<'a> Reader<'a, '_, '_> {
    /// Reads the bodies, after which any expression may call them.
    pub(super) fn function_bodies(&mut self, node: &'a Node) -> Option<Vec<Named<'a, Body<'a>>>> {
        if node.as_map().is_some_and(|own| own.len() + self.functions.len() > MAX_FUNCTIONS) {
            return self.refuse(Finding::new(
                node.span,
                format!("there are over {MAX_FUNCTIONS} functions, with those of modules; declare fewer"),
            ));
        }
        // A body is read as it is written. Its own calls are replaced below, each after those of the function that it calls.
        let imported = std::mem::take(&mut self.functions);
        let bodies = self.entries(node, |r, node| {
            let mapping = r.mapping(node, &FUNCTION)?;
            Some(Body { mapping, slot: r.required(mapping, "body", Self::expression)? })
        });
        self.functions = imported;
        let mut bodies = bodies?;
        bodies.retain(|body| self.function_name(body).is_some());
        let by_name = BTreeMap::from_iter(bodies.iter().map(|body| (body.name, &body.value)));
        let mut done = BTreeSet::new();
        for body in &bodies {
            self.define(body.name, &by_name, &mut Vec::new(), &mut done);
        }
        Some(bodies)
    }

    fn function_name(&mut self, Named { name, key, .. }: &Named<Body>) -> Option<()> {
        let is_taken = || {
            matches!(*name, "secret" | "credential")
                || names::is_reserved(name)
                || flowstate_cel::functions().iter().any(|known| known.name == *name)
        };
        let fault = match names::is_lower_camel(name, 64) {
            true if is_taken() => "is a function or a word of CEL; choose another name",
            true => return Some(()),
            false => {
                "cannot name a function; start with a small letter, and use up to 64 letters and digits, as in `netPrice`"
            }
        };
        self.refuse(Finding::new(*key, format!("{} {fault}", quote(name))).value(*name))
    }

    /// Makes `name` callable, after the functions that it calls. `open` has those that are waiting for it.
    fn define(
        &mut self,
        name: &'a str,
        bodies: &BTreeMap<&'a str, &Body<'a>>,
        open: &mut Vec<&'a str>,
        done: &mut BTreeSet<&'a str>,
    ) -> Option<()> {
        let Body { mapping, slot } = bodies[name];
        if let Some(first) = open.iter().position(|outer| *outer == name) {
            let cycle = [&open[first..], &[name]].concat().join(" -> ");
            return self.refuse(
                Finding::new(
                    slot.span(),
                    format!("a function cannot call itself, as in {cycle}; use `reduce`, or a `loop` step"),
                )
                .value(name),
            );
        }
        done.insert(name).then_some(())?;
        let written = slot.ast().cloned().or_else(|| flowstate_cel::parse(&slot.term.to_string()).ok())?;
        if functions::size(&written.root) > MAX_BODY_NODES {
            return self.refuse(Finding::new(
                slot.span(),
                format!("this body has over {MAX_BODY_NODES} nodes; move its data to `vars`, and pass that in"),
            ));
        }
        let mut called = BTreeSet::new();
        written.root.walk(&mut |part| {
            called.extend(part.called_name().and_then(|name| bodies.get_key_value(&*name)).map(|(name, _)| *name))
        });
        open.push(name);
        called.into_iter().for_each(|callee| _ = self.define(callee, bodies, open, done));
        open.pop();
        let body = self.inline(&written.root, slot.span())?.unwrap_or(written);
        let params = mapping.node.get("params").and_then(Node::as_map).unwrap_or_default().iter().take(MAX_PARAMS);
        self.functions.insert(
            name.into(),
            Rc::new(functions::Function::new(params.map(|param| param.key.clone()).collect(), body)),
        );
        Some(())
    }

    /// Reads the signatures.
    pub(super) fn functions(&mut self, bodies: Vec<Named<'a, Body<'a>>>) -> Vec<Named<'a, Function<'a>>> {
        let read = bodies.into_iter().filter_map(|Named { name, key, value: Body { mapping, slot } }| {
            let params = mapping.node.get("params").map_or(Some(Vec::new()), |node| self.params(node));
            let function = Function {
                description: self.optional(mapping, "description", Self::string),
                result: self.required(mapping, "returns", Self::signature_type)?,
                params: params?,
                body: slot,
                compiled: self.functions.get(name).cloned(),
            };
            Some(Named { name, key, value: function })
        });
        read.collect()
    }

    fn params(&mut self, node: &'a Node) -> Option<Vec<Named<'a, pb::Type>>> {
        let count = node.as_map().map_or(0, <[_]>::len);
        if count > MAX_PARAMS {
            return self
                .refuse(Finding::new(node.span, format!("there are over {MAX_PARAMS} parameters; pass a record")));
        }
        let params = self.entries(node, Self::signature_type).filter(|params| params.len() == count)?;
        match params
            .iter()
            .find(|param| !names::is_identifier(param.name) || names::is_reserved(param.name) || param.name.len() > 64)
        {
            Some(Named { name, key, .. }) => self.refuse(
                Finding::new(
                    *key,
                    format!(
                        "{} cannot name a parameter; use up to 64 letters, digits and `_`, and no word of CEL",
                        quote(name)
                    ),
                )
                .value(*name),
            ),
            None => Some(params),
        }
    }

    /// `expr` with the file's functions put in, if it calls any.
    pub(super) fn inline(&mut self, expr: &Expr, span: Span) -> Option<Option<Ast>> {
        let is_reported = self.session.expansion.is_spent() && !self.findings.list.is_empty();
        match self.session.expansion.inline(expr, &self.functions) {
            Ok(inlined) => Some(inlined),
            Err(_) if is_reported => None,
            Err(fault) => self.refuse(Finding::new(span, fault)),
        }
    }

    /// The same for CEL that is kept as text. Its other faults are left for pass 2.
    pub(super) fn condition(&mut self, Text { span, value }: Text) -> Option<Condition> {
        let parsed = (!self.functions.is_empty()).then(|| flowstate_cel::parse(&value).ok()).flatten();
        let Some(ast) = parsed else { return Some(Condition { span, value, source: None }) };
        let mut miscounted = None;
        ast.root.walk(&mut |part| {
            if let Some((name, function)) = part.called_name().and_then(|name| self.functions.get_key_value(&*name))
                && let flowstate_cel::ExprKind::Call { args, .. } = &part.kind
                && args.len() != function.inlinable.params.len()
            {
                miscounted = Some(format!(
                    "`{name}` takes {} argument(s), and is given {}",
                    function.inlinable.params.len(),
                    args.len()
                ));
            }
        });
        if let Some(message) = miscounted {
            return self.refuse(Finding::new(span, message).code(Code::TypeMismatch));
        }
        Some(match self.inline(&ast.root, span)? {
            Some(inlined) => Condition { span, value: inlined.to_string(), source: Some(value) },
            None => Condition { span, value, source: None },
        })
    }
}
