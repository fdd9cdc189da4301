//! The tasks that a workflow may name, and what each takes and gives.

mod builtin;
mod field;
mod field_type;
mod schema;

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use flowstate_api::pb;
use flowstate_cel::FunctionDoc;

pub use self::field::{Field, FieldFault};
pub use self::field_type::FieldType;
pub use self::schema::TaskSchema;

/// The names that a reference can start with.
const VALUE_ROOTS: [&str; 5] = ["inputs", "run", "steps", "trigger", "vars"];

/// The meaning of the flags and input lists in a task's description. Clients compare it for equality.
const CLAIMS_SCHEMA_VERSION: u32 = 1;

/// Task schemas by name. A clone shares them.
#[derive(Clone, Debug)]
pub struct Catalog(Arc<BTreeMap<String, TaskSchema>>);

impl Catalog {
    /// `http` and `log`.
    pub fn builtin() -> Self {
        static BUILTIN: LazyLock<Catalog> =
            LazyLock::new(|| Catalog(Arc::default()).with(builtin::http()).with(builtin::log()));
        BUILTIN.clone()
    }

    /// Adds a task, in place of any that has its name.
    #[must_use]
    pub fn with(mut self, task: TaskSchema) -> Self {
        Arc::make_mut(&mut self.0).insert(task.name.clone(), task);
        self
    }

    /// The task with this name.
    pub fn task(&self, name: &str) -> Option<&TaskSchema> {
        self.0.get(name)
    }

    /// Every task, in name order.
    pub fn tasks(&self) -> impl Iterator<Item = &TaskSchema> + Clone {
        self.0.values()
    }

    /// Everything that an author can use: these tasks, and the functions and names of expressions.
    pub fn describe(&self) -> pb::TaskCatalog {
        let strings = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
        pb::TaskCatalog {
            tasks: self.tasks().map(TaskSchema::describe).collect(),
            cel_libraries: strings(flowstate_cel::LIBRARIES),
            duration_units: strings(flowstate_cel::DURATION_UNITS),
            now_identifier: "now".to_owned(),
            value_roots: strings(&VALUE_ROOTS),
            cel_functions: flowstate_cel::functions().into_iter().map(describe_function).collect(),
            claims_schema_version: CLAIMS_SCHEMA_VERSION,
        }
    }
}

fn describe_function(function: FunctionDoc) -> pb::CELFunction {
    let FunctionDoc { name, library, is_macro, example, signatures } = function;
    pb::CELFunction { name, library, r#macro: is_macro, example, signature: signatures }
}
