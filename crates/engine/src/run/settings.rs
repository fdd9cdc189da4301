//! What a workflow's settings come to for one run: its concurrency key, its labels, and who may debug it.

use std::collections::BTreeMap;

use flowstate_api::Refusal;
use flowstate_api::pb::concurrency::OnConflict;
use flowstate_cel::{Budget, Map, Value};

use crate::plan::Operand;
use crate::{Run, Sender, storable};

const MAX_KEY_BYTES: usize = 1024;
const MAX_LABEL_CHARS: usize = 256;

/// What keeps a run from overlapping with others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Concurrency {
    /// It may come from a sensitive input, so store only its digest.
    pub key: String,
    /// What the run does while another has the key.
    pub on_conflict: OnConflict,
}

impl Run {
    /// Its concurrency key, if its workflow has one. That of a durable run was computed when the run was made.
    pub fn concurrency(&self) -> Result<Option<Concurrency>, Refusal> {
        let Some((key, on_conflict)) = &self.plan.settings.concurrency else { return Ok(None) };
        let key = self.text_of(key, "the concurrency key")?;
        if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
            return Err(
                format!("the concurrency key has {} bytes; it must have 1 to {MAX_KEY_BYTES}", key.len()).into()
            );
        }
        let on_conflict = match on_conflict {
            OnConflict::ON_CONFLICT_UNSPECIFIED => OnConflict::ON_CONFLICT_REJECT,
            other => *other,
        };
        Ok(Some(Concurrency { key, on_conflict }))
    }

    /// The labels that come from its inputs, without those that are empty. A long one is cut, and ends in `…`.
    pub fn computed_labels(&self) -> Result<BTreeMap<String, String>, Refusal> {
        let mut labels = BTreeMap::new();
        for (name, operand) in &self.plan.settings.labels {
            let mut text = self.redactor().text(&self.text_of(operand, &format!("the label {name:?}"))?);
            if text.chars().count() > MAX_LABEL_CHARS {
                text = text.chars().take(MAX_LABEL_CHARS - 1).chain(['…']).collect();
            }
            labels.extend((!text.is_empty()).then(|| (name.to_string(), text)));
        }
        Ok(labels)
    }

    /// Says why the workflow's `debug` refuses `caller`.
    pub fn check_debugger(&self, caller: &Sender) -> Result<(), &'static str> {
        let Some(policy) = &self.plan.settings.debug else { return Ok(()) };
        policy.judge(caller, self.origin().starter.as_ref(), Some(self.inputs()))
    }

    fn text_of(&self, operand: &Operand, what: &str) -> Result<String, Refusal> {
        let scope = Map::from_iter([("inputs", Value::Map(self.inputs().clone()))]);
        let refuse = |fault: &str| Refusal(format!("{what} cannot be computed: {}", self.redactor().text(fault)));
        let value = operand.evaluate(&scope, &mut Budget::default()).map_err(|error| refuse(&error.to_string()))?;
        let value = storable(value).map_err(refuse)?;
        value.to_text().map_err(|_| refuse(&format!("it must be text, and is of type {}", value.type_name())))
    }
}
