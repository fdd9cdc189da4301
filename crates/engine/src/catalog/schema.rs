//! What one task takes and gives.

use std::collections::BTreeMap;

use flowstate_api::rules::Breach;
use flowstate_api::{nearest, pb, quoted};

use super::{Field, FieldFault};
use crate::Input;

/// The schema of a task. To make one, start from [`TaskSchema::unchecked`] and set its fields.
#[derive(Clone, Debug)]
pub struct TaskSchema {
    /// The key that names it in a step.
    pub name: String,
    /// One sentence on what it does.
    pub summary: String,
    /// `None` accepts any inputs.
    pub inputs: Option<Vec<Field>>,
    /// `None` allows a reference to any output.
    pub outputs: Option<Vec<Field>>,
    /// An input named `outputs` replaces its outputs.
    pub shapes_outputs: bool,
    pub(super) input_message: &'static str,
    pub(super) output_message: &'static str,
}

impl TaskSchema {
    /// A task of which only the name is known.
    pub fn unchecked(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            summary: String::new(),
            inputs: None,
            outputs: None,
            shapes_outputs: false,
            input_message: "",
            output_message: "",
        }
    }

    /// The input with this name.
    pub fn input(&self, name: &str) -> Option<&Field> {
        self.inputs.iter().flatten().find(|input| input.name == name)
    }

    /// Checks the inputs of an attempt: that none is unknown, then each field in order.
    pub fn check_inputs(&self, given: &BTreeMap<String, Input>) -> Result<(), FieldFault> {
        let Some(fields) = &self.inputs else { return Ok(()) };
        if let Some(unknown) = given.keys().find(|name| self.input(name).is_none()) {
            return Err(FieldFault::Constraint(self.unknown_input(unknown, fields)));
        }
        fields.iter().try_for_each(|field| match given.get(&field.name) {
            Some(input) => field.check_input(input),
            None if field.required => Err(field.breach(&Breach::required())),
            None => Ok(()),
        })
    }

    fn unknown_input(&self, name: &str, fields: &[Field]) -> String {
        let names: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
        let remedy = match nearest(name, names.iter().copied()) {
            Some(near) => format!("did you mean {near:?}?"),
            None if names.is_empty() => "it takes none".to_owned(),
            None => format!("it takes {}", names.join(", ")),
        };
        format!("task {:?} has no input {}; {remedy}", self.name, quoted(name))
    }

    /// The task as the catalog shows it.
    pub fn describe(&self) -> pb::TaskDescription {
        let describe = |fields: &Option<Vec<Field>>| fields.iter().flatten().map(Field::describe).collect();
        let deferred_inputs = self.input_names(|input| input.deferred);
        pb::TaskDescription {
            name: self.name.clone(),
            summary: self.summary.clone(),
            inputs: describe(&self.inputs),
            outputs: describe(&self.outputs),
            needs_scope: !deferred_inputs.is_empty(),
            shapes_outputs: self.shapes_outputs,
            deferred_inputs,
            expression_inputs: self.input_names(|input| input.expression_only),
            input_message: self.input_message.to_owned(),
            output_message: self.output_message.to_owned(),
            ..Default::default()
        }
    }

    fn input_names(&self, wanted: impl Fn(&Field) -> bool) -> Vec<String> {
        let inputs = self.inputs.iter().flatten();
        let mut names: Vec<_> = inputs.filter(|input| wanted(input)).map(|input| input.name.clone()).collect();
        names.sort();
        names
    }
}
