//! The tasks that a workflow may name, and what each takes and gives.

mod answer;
mod builtin;
mod choices;
mod constraint;
mod field;
mod field_type;
mod plugins;
mod schema;
pub mod shape;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use flowstate_api::pb;
use flowstate_cel::FunctionDoc;

pub use self::answer::AnswerSchema;
pub use self::builtin::{AGENT, LLM, TOOL, fields};
pub use self::choices::ChoiceBudget;
pub use self::constraint::Constraint;
pub use self::field::{Field, FieldFault};
pub use self::field_type::FieldType;
pub use self::schema::{TaskSchema, ToolSchema};

/// The names that a reference can start with.
pub const VALUE_ROOTS: [&str; 5] = ["inputs", "run", "steps", "trigger", "vars"];

/// The meaning of the flags and input lists in a task's description. Clients compare it for equality.
pub const CLAIMS_SCHEMA_VERSION: u32 = 1;

/// Advice lists the tasks only if there are no more than this.
const MAX_NAMED: usize = 12;

/// Task schemas by name. A clone shares them.
#[derive(Clone, Debug)]
pub struct Catalog {
    tasks: Arc<BTreeMap<String, Arc<TaskSchema>>>,
    /// Why there are no tasks under a prefix that should have some.
    absences: Arc<BTreeMap<String, String>>,
    plugins: Option<Arc<pb::PluginCatalog>>,
}

impl Catalog {
    /// The tasks that every process has.
    pub fn builtin() -> Self {
        static BUILTIN: LazyLock<Catalog> = LazyLock::new(|| {
            let empty = Catalog { tasks: Arc::default(), absences: Arc::default(), plugins: None };
            builtin::all().into_iter().fold(empty, Catalog::with)
        });
        BUILTIN.clone()
    }

    /// Adds a task, in place of any that has its name.
    #[must_use]
    pub fn with(mut self, task: impl Into<Arc<TaskSchema>>) -> Self {
        let task = task.into();
        Arc::make_mut(&mut self.tasks).insert(task.name.clone(), task);
        self
    }

    /// Notes why the tasks named `prefix.*` are missing.
    #[must_use]
    pub fn without(mut self, prefix: &str, reason: String) -> Self {
        Arc::make_mut(&mut self.absences).insert(prefix.into(), reason);
        self
    }

    /// Why the task `name` is missing, if whatever serves its prefix could not be reached.
    pub fn absence(&self, name: &str) -> Option<&str> {
        self.absences.get(name.split_once('.')?.0).map(String::as_str)
    }

    /// What to tell someone who asked for the task `name`, which is not here.
    pub fn advice(&self, name: &str) -> String {
        let names = || self.tasks.keys().map(String::as_str);
        match (self.absence(name), flowstate_cel::nearest(name, names())) {
            (Some(reason), _) => reason.into(),
            (None, Some(near)) => format!("did you mean {near:?}?"),
            (None, None) if self.tasks.len() > MAX_NAMED => "the catalog lists the tasks".into(),
            (None, None) => format!("the tasks are {}", Vec::from_iter(names()).join(", ")),
        }
    }

    /// Why any tasks are missing.
    pub fn absences(&self) -> impl Iterator<Item = &str> {
        self.absences.values().map(String::as_str)
    }

    /// The task with this name.
    pub fn task(&self, name: &str) -> Option<&TaskSchema> {
        self.tasks.get(name).map(Arc::as_ref)
    }

    /// Every task, in name order.
    pub fn tasks(&self) -> impl Iterator<Item = &TaskSchema> + Clone {
        self.tasks.values().map(Arc::as_ref)
    }

    /// The MCP tools that `pattern` stands for: the one of that name, or with a final `*`, those that start with the rest.
    pub fn tools<'a>(&'a self, pattern: &str) -> impl Iterator<Item = (&'a TaskSchema, &'a ToolSchema)> {
        let is_meant =
            move |name: &str| pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start));
        let meant = self.tasks().filter(move |task| pattern.contains('.') && is_meant(&task.name));
        meant.filter_map(|task| Some((task, task.tool.as_deref()?)))
    }

    /// Everything that an author can use: these tasks, and the functions and names of expressions.
    pub fn describe(&self) -> pb::TaskCatalog {
        let strings = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
        // The compiler turns an `agent` into other steps, but it is written as a task is.
        let mut tasks = Vec::from_iter(self.tasks().chain([&builtin::agent()]).map(TaskSchema::describe));
        tasks.sort_by(|one, other| one.name.cmp(&other.name));
        tasks.dedup_by(|one, other| one.name == other.name);
        pb::TaskCatalog {
            tasks,
            cel_libraries: strings(flowstate_cel::LIBRARIES),
            duration_units: strings(flowstate_cel::DURATION_UNITS),
            now_identifier: "now".to_owned(),
            value_roots: strings(&VALUE_ROOTS),
            cel_functions: flowstate_cel::functions().into_iter().map(describe_function).collect(),
            claims_schema_version: CLAIMS_SCHEMA_VERSION,
            absent: (*self.absences).clone(),
        }
    }
}

fn describe_function(function: FunctionDoc) -> pb::CELFunction {
    let FunctionDoc { name, library, is_macro, example, signatures } = function;
    pb::CELFunction { name, library, r#macro: is_macro, example, signature: signatures }
}
