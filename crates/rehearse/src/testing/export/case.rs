//! Writing an exported case: what it gives its run, and what it expects.

use std::collections::BTreeSet;

use flowstate_api::pb;
use flowstate_cel::{Map, Value, format_duration, json};
use flowstate_engine::{Identity, Input, Plan, Run, Status};

use super::PLACEHOLDER;
use super::fixtures::{Fixtures, plain};
use super::yaml::Yaml;
use crate::Redaction;
use crate::redaction::MARKER_START;
use crate::testing::difference::Difference;
use crate::testing::outline::Outline;
use crate::testing::script::Signal;
use crate::testing::template::unfenced;

/// The most of a run's error that a case expects.
const MAX_ERROR_BYTES: usize = 1024;

/// Writes the parts of a case in which `${vars.x}` stands for a var.
#[derive(Default)]
pub(super) struct CaseWriter {
    /// The file's `vars`. A text that itself looks like `${vars.x}` is put in a var, so that it is not read as a reference.
    pub(super) vars: Vec<(String, Yaml)>,
}

impl CaseWriter {
    pub(super) fn text(&mut self, text: &str) -> Yaml {
        if !unfenced(text).is_some_and(|source| source.trim().starts_with("vars.")) {
            return Yaml::text(text);
        }
        let name = format!("text_{}", self.vars.len() + 1);
        self.vars.push((name.clone(), Yaml::text(&format!("${{{}}}", Value::from(text)))));
        Yaml::text(&format!("${{vars.{name}}}"))
    }

    /// `value` is [`plain`].
    fn value(&mut self, value: &Value) -> Yaml {
        Yaml::of(value, &mut |text| self.text(text.as_str().unwrap_or_default()))
    }

    fn texts<'a>(&mut self, entries: impl IntoIterator<Item = (&'a str, &'a String)>) -> Vec<(&'a str, Yaml)> {
        entries.into_iter().filter(|(_, text)| !text.is_empty()).map(|(key, text)| (key, self.text(text))).collect()
    }

    pub(super) fn inputs(&mut self, fixtures: &Fixtures) -> Yaml {
        Yaml::map(fixtures.inputs.iter().filter_map(|(name, value)| {
            let name = name.as_str()?;
            Some((name, self.value(value).noted_if(fixtures.withheld_inputs.contains(name), PLACEHOLDER)))
        }))
    }

    pub(super) fn identity(
        &mut self,
        Identity { subject, issuer, namespace, claims, json_claims, .. }: &Identity,
    ) -> Yaml {
        let mut entries = self.texts([("subject", subject), ("issuer", issuer), ("namespace", namespace)]);
        let mut claims = self.texts(claims.iter().map(|(name, value)| (name.as_str(), value)));
        for (name, text) in json_claims {
            claims.extend(
                json::parse(text.as_bytes(), json::Numbers::AsWritten)
                    .ok()
                    .map(|claim| (name.as_str(), self.value(&claim))),
            );
        }
        entries.push(("claims", Yaml::map(claims)));
        without_empty(entries)
    }

    pub(super) fn trigger(&mut self, fixtures: &Fixtures) -> Yaml {
        let flowstate_engine::Trigger { kind, name, principal, delivery_id, scheduled_at } = &fixtures.trigger;
        let scheduled_at = scheduled_at.map(|at| at.to_string()).unwrap_or_default();
        Yaml::map(self.texts([
            ("kind", kind),
            ("name", name),
            ("principal", principal),
            ("delivery_id", delivery_id),
            ("scheduled_at", &scheduled_at),
        ]))
    }

    pub(super) fn signal(&mut self, signal: &Signal) -> Yaml {
        let mut entries = vec![("name", self.text(&signal.name))];
        entries.extend(signal.gate.as_ref().map(|gate| ("gate", Yaml::text(gate.as_str()))));
        entries.extend(self.texts([("delivery_id", &signal.delivery_id)]));
        let at = signal.at.as_ref().ok().filter(|at| !at.is_zero());
        entries.extend(at.map(|at| ("at", Yaml::text(&format_duration(*at)))));
        entries.push(("payload", self.value(&signal.payload.clone().into())));
        entries.extend(signal.sender.as_deref().map(|sender| ("sender", self.identity(sender))));
        without_empty(entries)
    }

    /// The `expect` that describes how `run` ended. If its outputs are left out, also returns why.
    pub(super) fn expect(
        &mut self,
        (run, compensated): (&Run, &BTreeSet<String>),
        workflow: &pb::Workflow,
        redaction: &Redaction,
    ) -> (Yaml, Option<&'static str>) {
        let mut entries = Vec::new();
        let mut omission = None;
        if let Some(verdict) = run.verdict().or(run.held()).filter(|verdict| verdict.status == Status::Failed) {
            let error = redaction.text(&verdict.message);
            let error = error.split(MARKER_START).next().unwrap_or_default();
            entries.push(("failed", Yaml::Scalar("true".into())));
            entries.push(("error_contains", self.text(&error[..error.floor_char_boundary(MAX_ERROR_BYTES)])));
        }
        if let Some(outputs) = run.outputs() {
            match expected_outputs(outputs, workflow, redaction) {
                Ok(outputs) => entries.push(("outputs", self.value(&outputs))),
                Err(why) => omission = Some(why),
            }
        }
        let plan = run.plan();
        let transcript = run.transcript();
        let outline = Outline::new(workflow, plan);
        let mut listed = BTreeSet::new();
        let ids = plan.steps().filter(|(_, step)| !step.in_callee()).map(|(_, step)| step.id());
        let ran =
            ids.filter(|id| transcript.field(id).is_some() && outline.check_nameable(id).is_ok() && listed.insert(*id));
        entries.push(("ran", Yaml::List(ran.map(Yaml::text).collect())));
        entries.extend((run.status() == Status::Completed).then(|| ("others", Yaml::text("skipped"))));
        entries.push(("compensated", Yaml::List(compensated.iter().map(|id| Yaml::text(id)).collect())));
        (without_empty(entries), omission)
    }
}

fn expected_outputs(outputs: &Map, workflow: &pb::Workflow, redaction: &Redaction) -> Result<Value, &'static str> {
    let outputs = Value::Map(outputs.clone());
    let written = plain(&outputs);
    if workflow.declared_outputs.iter().any(|output| output.sensitive) || redaction.value(&outputs) != outputs {
        Err("`expect` has no `outputs`, because one of them is or holds a sensitive value.")
    } else if Difference::between(&written, &outputs).is_some() {
        Err("`expect` has no `outputs`, because YAML has no type for one of them, such as a timestamp or bytes.")
    } else {
        Ok(written)
    }
}

/// A stand-in for each secret that a task of `plan` takes.
pub(super) fn secrets(plan: &Plan) -> Yaml {
    fn gather(input: &Input, references: &mut BTreeSet<String>) {
        match input {
            Input::Secret(reference) => drop(references.insert(reference.to_string())),
            Input::List(items) => items.iter().for_each(|item| gather(item, references)),
            Input::Map(entries) => entries.iter().for_each(|(_, entry)| gather(entry, references)),
            Input::Value(_) | Input::Deferred(_) => {}
        }
    }
    let mut references = BTreeSet::new();
    plan.fixed_inputs().for_each(|input| gather(input, &mut references));
    Yaml::map(references.iter().map(|name| (name.as_str(), Yaml::text("not-the-secret").noted_if(true, PLACEHOLDER))))
}

pub(super) fn without_empty<'a>(entries: impl IntoIterator<Item = (&'a str, Yaml)>) -> Yaml {
    Yaml::map(entries.into_iter().filter(|(_, value)| !value.is_empty()))
}
