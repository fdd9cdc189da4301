//! What one task takes and gives.

use std::collections::BTreeMap;
use std::sync::Arc;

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
    /// If `inputs` is `None`, the inputs that still need special treatment.
    pub special_inputs: Vec<Field>,
    /// `None` allows a reference to any output.
    pub outputs: Option<Vec<Field>>,
    /// An input named `outputs` replaces its outputs.
    pub shapes_outputs: bool,
    /// An attempt gets every name in the step's scope, and not only the names that its deferred inputs read.
    pub needs_scope: bool,
    /// The task validates its own inputs at run time, so we check only the values that are written in a workflow.
    pub judges_values: bool,
    /// The full name of the message that describes its inputs, if one does.
    pub input_message: String,
    /// The same for its outputs.
    pub output_message: String,
    /// Set for the tool of an MCP server.
    #[doc(hidden)]
    pub tool: Option<Arc<ToolSchema>>,
}

/// What a model is told of a tool.
#[derive(Debug)]
pub struct ToolSchema {
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: serde_json::Value,
    /// Whether its server says that it changes nothing.
    pub is_read_only: bool,
}

impl TaskSchema {
    /// A task of which only the name is known.
    pub fn unchecked(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            summary: String::new(),
            inputs: None,
            special_inputs: Vec::new(),
            outputs: None,
            shapes_outputs: false,
            needs_scope: false,
            judges_values: false,
            input_message: String::new(),
            output_message: String::new(),
            tool: None,
        }
    }

    /// The input with this name.
    pub fn input(&self, name: &str) -> Option<&Field> {
        self.known_inputs().find(|input| input.name == name)
    }

    fn known_inputs(&self) -> impl Iterator<Item = &Field> {
        self.inputs.iter().flatten().chain(&self.special_inputs)
    }

    /// What a plan must know of the task.
    pub fn claims(&self) -> pb::task::Claims {
        pb::task::Claims { deferred_inputs: self.input_names(|input| input.deferred), needs_scope: self.needs_scope }
    }

    /// Checks the inputs of an attempt: that none is unknown, then each field in order.
    pub fn check_inputs(&self, given: &BTreeMap<String, Input>) -> Result<(), FieldFault> {
        let Some(fields) = &self.inputs else { return Ok(()) };
        if let Some(unknown) = given.keys().find(|name| self.input(name).is_none()) {
            return Err(FieldFault::Constraint(self.unknown_input(unknown, fields)));
        }
        fields.iter().try_for_each(|field| match given.get(&field.name) {
            Some(Input::Value(_)) if self.judges_values => Ok(()),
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
        pb::TaskDescription {
            name: self.name.clone(),
            summary: self.summary.clone(),
            inputs: self.known_inputs().map(Field::describe).collect(),
            outputs: self.outputs.iter().flatten().map(Field::describe).collect(),
            needs_scope: self.needs_scope || self.known_inputs().any(|input| input.deferred && input.is_builtin),
            secret_inputs: self.input_names(|input| input.takes_secret),
            shapes_outputs: self.shapes_outputs,
            deferred_inputs: self.input_names(|input| input.deferred),
            expression_inputs: self.input_names(|input| input.expression_only),
            input_message: self.input_message.clone(),
            output_message: self.output_message.clone(),
            ..Default::default()
        }
    }

    fn input_names(&self, wanted: impl Fn(&Field) -> bool) -> Vec<String> {
        let mut names: Vec<_> =
            self.known_inputs().filter(|input| wanted(input)).map(|input| input.name.clone()).collect();
        names.sort();
        names
    }
}
