//! Checks what an expression selects from `inputs`, `vars`, `steps`, `run` and `trigger`.

use flowstate_cel::{Expr, Reference};
use flowstate_yaml::{Span, quote};

use super::Checker;
use super::expressions::Site;
use super::scope::VisibleStep;
use crate::finding::{Advice, Code, Edit, Finding};
use crate::names::is_selectable;
use crate::slot;
use crate::syntax::{Step, Work, descendants};

const RUN_FIELDS: [&str; 5] = ["identity", "local", "workflow_id", "run_id", "started_at"];
const IDENTITY_FIELDS: [&str; 5] = ["subject", "issuer", "namespace", "claims", "principal"];
const TRIGGER_FIELDS: [&str; 5] = ["kind", "name", "principal", "delivery_id", "scheduled_at"];
const TRIGGER_KINDS: [&str; 3] = ["manual", "webhook", "schedule"];

impl Checker<'_> {
    pub(super) fn references(&mut self, site: Site) {
        self.each_reference(site, |checker, reference| checker.reference(site, reference));
        self.trigger_kinds(site);
        self.compared_kinds(site);
    }

    pub(super) fn reference(&self, site: Site, reference: &Reference) -> Option<Finding> {
        let among = |index: usize, what: &str, fields: [&str; 5]| {
            let is_known = fields.contains(&reference.path.get(index - 1)?.as_str());
            (!is_known).then(|| unknown(site, reference, index, what, "fields", fields))
        };
        match (reference.name.as_str(), reference.path.first().map(String::as_str)) {
            ("inputs", Some(name)) if !self.inputs.contains_key(name) => Some(unknown(
                site,
                reference,
                1,
                "the workflow declares no input",
                "inputs",
                self.inputs.keys().copied(),
            )),
            ("vars", Some(name)) if !self.vars.contains_key(name) => Some(self.unknown_var(site, reference, name)),
            ("steps", Some(id)) => match self.steps.get(id) {
                Some(visible) => unknown_output(site, reference, visible),
                None => Some(self.unknown_step(site, reference, id)),
            },
            ("run", Some("identity")) => among(2, "`run.identity` has no field", IDENTITY_FIELDS),
            ("run", _) => among(1, "`run` has no field", RUN_FIELDS),
            ("trigger", _) => among(1, "`trigger` has no field", TRIGGER_FIELDS),
            ("inputs" | "vars" | "steps", _) => None,
            (name, _) => self.names.get(name).is_none().then(|| self.unbound(site, reference)),
        }
    }

    fn unknown_var(&self, site: Site, reference: &Reference, name: &str) -> Finding {
        if self.names.get(name).is_none() {
            return unknown(site, reference, 1, "there is no top-level var", "vars", self.vars.keys().copied());
        }
        let message = format!("{} belongs to a step, and is read by its bare name; drop the `vars.`", quote(name));
        site.about(reference, 1, Code::UnresolvedReference, message, None).edit(drop_name(site, reference, 0))
    }

    fn unknown_step(&self, site: Site, reference: &Reference, id: &str) -> Finding {
        let Some(step) = self.any_step(id) else {
            return unknown(site, reference, 1, "there is no step", "steps visible here", self.steps.names());
        };
        let holds = |outer: &Step, span: Span| outer.span.range().contains(&span.start);
        let here = site.fence.scalar.span;
        let hides = |outer: &&Step| {
            matches!(outer.work.value, Work::ForEach(_) | Work::Loop(_))
                && outer.span != step.span
                && holds(outer, step.span)
                && !holds(outer, here)
        };
        let why = match descendants(&self.file.steps).find(hides) {
            _ if holds(step, here) => "has not finished at this point; read it from a step after it".into(),
            Some(outer) => {
                format!("is visible only inside the body of {}; read `steps.{}.results`", quote(outer.id()), outer.id())
            }
            None if self.enclosing.last().is_some_and(|own| holds(own, step.span)) => {
                "is nested too deep in this step to be read here; copy its output into a \
                 `value` step of the body, or read it later"
                    .into()
            }
            None if step.span.start > here.start => {
                "comes later, or in another branch; move it before this step".into()
            }
            None => "is in another branch or case; read it after that block, or move it before \
                     the block"
                .into(),
        };
        site.about(reference, 1, Code::UnresolvedReference, format!("the step {} {why}", quote(id)), None)
    }

    fn trigger_kinds(&mut self, site: Site) {
        if !site.fence.source().contains("trigger") {
            return;
        }
        let root = &site.fence.ast.root;
        let free: std::collections::BTreeSet<_> = root
            .references()
            .into_iter()
            .filter(|reference| reference.name == "trigger")
            .map(|reference| reference.span.end)
            .collect();
        let is_kind = |side: &Expr| {
            slot::path(side) == Some(["trigger", "kind"])
                && free.range(side.span.start + 1..=side.span.end).next().is_some()
        };
        root.walk(&mut |expr| {
            let Some([left, right]) = expr.as_call("_==_").or(expr.as_call("_!=_")) else {
                return;
            };
            let other = if is_kind(left) {
                right
            } else if is_kind(right) {
                left
            } else {
                return;
            };
            let Some(kind) = other.as_const().and_then(|kind| kind.as_str()) else { return };
            if !TRIGGER_KINDS.contains(&kind) && !self.findings.is_cut {
                self.report(unknown_trigger_kind(site, other, kind));
            }
        });
    }
}

/// The fault of a name of `reference` that is not among `choices`.
fn unknown<'c>(
    site: Site,
    reference: &Reference,
    index: usize,
    lacks: &str,
    plural: &str,
    choices: impl IntoIterator<Item = &'c str, IntoIter: Clone>,
) -> Finding {
    let name = &reference.path[index - 1];
    let advice = Advice::new(name, plural, choices.into_iter().filter(|choice| is_selectable(choice)));
    site.about(reference, index, Code::UnresolvedReference, format!("{lacks} {}; {advice}", quote(name)), advice.near)
        .guess_if(advice.has_rival)
}

fn unknown_output(site: Site, reference: &Reference, visible: &VisibleStep) -> Option<Finding> {
    let name = reference.path.get(1)?;
    let outputs = visible.outputs.as_ref()?;
    if outputs.contains(name) {
        return None;
    }
    let id = visible.step.id();
    let lacks = format!("the step {} has no output", quote(id));
    let hinted = |hint: String| {
        site.about(reference, 2, Code::UnresolvedReference, format!("{lacks} {}; {hint}", quote(name)), None)
    };
    Some(match (name.as_str(), reference.path.get(2)) {
        ("outputs", Some(output)) if outputs.contains(output) => {
            hinted(format!("outputs stand right under the step: write `steps.{id}.{output}`"))
                .edit(drop_name(site, reference, 2))
        }
        ("error" | "failure", _) => hinted("it has one only with `continue_on_error: true`".into()),
        _ => unknown(site, reference, 2, &lacks, "outputs", outputs.iter()),
    })
}

/// The edit that takes one name, and the dot after it, out of `reference`.
fn drop_name(site: Site, reference: &Reference, index: usize) -> Option<Edit> {
    let span = Span { start: site.name_span(reference, index)?.start, end: site.name_span(reference, index + 1)?.end };
    Some(Edit::write(span, &reference.path[index]))
}

fn unknown_trigger_kind(site: Site, literal: &Expr, kind: &str) -> Finding {
    let advice = Advice::by_prefix(kind, "kinds", TRIGGER_KINDS);
    let written = slot::bytes(literal.span);
    let inside_quotes =
        site.fence.source().get(written.clone()).and_then(|source| source.rfind(kind)).map(|at| written.start + at);
    let spot = inside_quotes.and_then(|start| site.locate(start..start + kind.len()));
    let edit = spot.zip(advice.near).map(|(spot, near)| Edit::write(spot, near));
    let message = format!("`trigger.kind` is never {}; {advice}", quote(kind));
    site.finding(Code::UnresolvedReference, message).underline(site.locate(written)).value(kind).edit(edit)
}
