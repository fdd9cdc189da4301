//! What a workflow is seen to reach before it runs: its tasks, the hosts of their URLs, and its secrets.

use std::collections::BTreeMap;

use flowstate_cel::{ExprKind, Map, Value};

use super::{Named, Operand, Plan, TaskCall, TaskInput, Work, Workflow};
use crate::catalog::{LLM, TOOL};
use crate::{CommandCall, Input, SecretRef};

/// One call of a task, as far as it is known before the run.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskUse {
    /// The task's name.
    pub task: String,
    /// The start of its `url`, if that includes the whole host.
    pub url: Option<String>,
    /// Its `method`. It is empty if that is left out, and none if it is not known.
    pub method: Option<String>,
    /// The secrets among its inputs.
    pub secrets: Vec<SecretRef>,
    /// The `model` of `llm`, or the `name` of `tool`.
    pub name: Option<String>,
    /// The MCP tools that `llm` offers.
    pub tools: Vec<String>,
    /// What `exec` runs. Its `dir` is empty if that is not known.
    pub command: Option<CommandCall>,
    /// Whether that command may have further arguments.
    pub has_more_arguments: bool,
}

impl Plan {
    /// Each call of a task or a compensation. `inputs` has those that are known, and are not sensitive.
    pub fn uses(&self, inputs: &Map) -> Vec<TaskUse> {
        let scope_of = |workflow: &Workflow, inputs: Map| {
            let mut scope = Map::from_iter([("inputs", inputs.into())]);
            scope.insert("vars", all_known(&workflow.vars, &scope).into());
            scope
        };
        let of_root = scope_of(self.root(), inputs.clone());
        let mut of_callees = BTreeMap::new();
        let mut uses = Vec::new();
        // A call comes before its callee's steps.
        for (_, step) in self.steps() {
            let scope = if step.in_callee() {
                of_callees.get(&step.workflow.0).cloned().unwrap_or_default()
            } else {
                of_root.clone()
            };
            match &step.work {
                Work::Task(task) => uses.extend(task.undo.iter().chain([&task.call]).map(|call| use_of(call, &scope))),
                Work::Call(call) => {
                    let callee = &self[call.workflow];
                    let mut arguments = all_known(&call.arguments, &scope);
                    callee
                        .inputs
                        .iter()
                        .filter(|input| input.is_sensitive())
                        .for_each(|input| drop(arguments.remove(input.name())));
                    of_callees.insert(call.workflow.0, scope_of(callee, arguments));
                }
                _ => {}
            }
        }
        uses
    }
}

fn all_known(operands: &Named, scope: &Map) -> Map {
    operands.iter().filter_map(|(name, operand)| Some((&**name, known(operand, scope)?))).collect()
}

fn use_of(call: &TaskCall, scope: &Map) -> TaskUse {
    let input = |wanted: &str| call.inputs.iter().find(|(name, _)| **name == *wanted).map(|(_, input)| input);
    let value = |input: &TaskInput| match input {
        TaskInput::Fixed(Input::Value(value)) => Some(value.clone()),
        TaskInput::Computed(operand) => known(operand, scope),
        TaskInput::Url(template) => template.known_start(&|operand| known(operand, scope)).map(Value::from),
        _ => None,
    };
    let text = |input: &TaskInput| value(input)?.as_str().map(String::from);
    let texts = |name| match value(input(name)?)? {
        Value::List(items) => Some(Vec::from_iter(items.iter().filter_map(Value::as_str).map(String::from))),
        Value::Map(entries) => Some(entries.iter().filter_map(|(key, _)| key.as_str().map(String::from)).collect()),
        _ => None,
    };
    let is = |task: &str| *call.name == *task;
    let command = || CommandCall {
        argv: texts("argv").or_else(|| input("argv").map(written_texts)).unwrap_or_default(),
        dir: input("dir").and_then(text).unwrap_or_default(),
        variables: texts("env").or_else(|| input("env").map(written_texts)).unwrap_or_default(),
    };
    let secrets = call.inputs.iter().filter_map(|(_, input)| input.written()).flat_map(Input::secrets);
    TaskUse {
        task: call.name.to_string(),
        url: input("url").and_then(text),
        method: input("method").map_or(Some(String::new()), text),
        secrets: secrets.cloned().collect(),
        name: input(if is(LLM) { "model" } else { "name" }).filter(|_| is(LLM) || is(TOOL)).and_then(text),
        tools: is(LLM).then(|| texts("tools")).flatten().unwrap_or_default(),
        command: is("exec").then(command),
        has_more_arguments: is("exec") && texts("argv").is_none(),
    }
}

/// The texts that a written list starts with, or the keys of a written map.
fn written_texts(input: &TaskInput) -> Vec<String> {
    let TaskInput::Computed(Operand::Expression(expression)) = input else { return Vec::new() };
    let parts = match &expression.ast().root.kind {
        ExprKind::List { elements, .. } => Vec::from_iter(elements),
        ExprKind::Map { entries } => entries.iter().map(|entry| &entry.key).collect(),
        _ => Vec::new(),
    };
    parts.into_iter().map_while(|part| part.as_const()?.as_str().map(String::from)).collect()
}

/// The value of `operand`, if it is cheap and reads nothing but `scope`.
fn known(operand: &Operand, scope: &Map) -> Option<Value> {
    const COST: u64 = 1000;
    match operand {
        Operand::Literal(value) => Some(value.clone()),
        Operand::Expression(expression) => expression.eval_within(scope, &mut flowstate_cel::Budget::new(COST)).ok(),
        Operand::List(_) | Operand::Map(_) => None,
    }
}
