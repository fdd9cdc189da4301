//! What a workflow is seen to reach before it runs: its tasks, the hosts of their URLs, and its secrets.

use flowstate_cel::{Map, Value};

use super::{Operand, Plan, TaskCall, TaskInput, Work};
use crate::{Input, SecretRef};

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
}

impl Plan {
    /// Each call of a task or a compensation. `inputs` has those that are known, and are not sensitive.
    pub fn uses(&self, inputs: &Map) -> Vec<TaskUse> {
        let mut scope = Map::from_iter([("inputs", inputs.clone().into())]);
        let vars = self.root().vars.iter().filter_map(|(name, operand)| Some((&**name, known(operand, &scope)?)));
        let vars = Map::from_iter(vars);
        scope.insert("vars", vars.into());
        let of_callee = Map::default();
        let mut uses = Vec::new();
        for (_, step) in self.steps() {
            let Work::Task(task) = &step.work else { continue };
            let scope = if step.in_callee() { &of_callee } else { &scope };
            uses.extend(task.undo.iter().chain([&task.call]).map(|call| use_of(call, scope)));
        }
        uses
    }
}

fn use_of(call: &TaskCall, scope: &Map) -> TaskUse {
    let input = |wanted: &str| call.inputs.iter().find(|(name, _)| **name == *wanted).map(|(_, input)| input);
    let text = |input: &TaskInput| match input {
        TaskInput::Fixed(Input::Value(value)) => value.as_str().map(String::from),
        TaskInput::Computed(operand) => known(operand, scope)?.as_str().map(String::from),
        TaskInput::Url(template) => template.known_start(&|operand| known(operand, scope)),
        _ => None,
    };
    let secrets = call.inputs.iter().filter_map(|(_, input)| input.written()).flat_map(Input::secrets);
    TaskUse {
        task: call.name.to_string(),
        url: input("url").and_then(text),
        method: input("method").map_or(Some(String::new()), text),
        secrets: secrets.cloned().collect(),
    }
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
