//! A Rust function as a task.

use std::fmt::{self, Display};

use flowstate_cel::Map;
use flowstate_cel::json::{Numbers, from_json, to_json};
use flowstate_engine::{ErrorKind, Field, FieldType, SideEffect, TaskError, TaskRequest, TaskSchema};
use flowstate_tasks::{Progress, Task};
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Error;

type Body = Box<dyn Fn(Value, Attempt) -> BoxFuture<'static, Result<Value, TaskError>> + Send + Sync>;

/// An async function that steps can run as a task, with retries, timeouts, `undo` and stubs like any other. Give it to
/// [`Tasks::with`](crate::Tasks::with).
///
/// ```
/// use flowstate_mcp::{EgressPolicy, Failure, Function, Tasks, Type};
/// use serde_json::{Value, json};
///
/// let shout = Function::new("text.shout", "Put a text in capitals.", async |inputs: Value, _attempt| {
///     let text = inputs["text"].as_str().ok_or(Failure::permanent("there is no text"))?;
///     Ok(json!({"text": text.to_uppercase()}))
/// })?;
/// let shout = shout.input("text", Type::String, "What to shout.").output("text", Type::String, "").repeatable();
/// let tasks = Tasks::new(EgressPolicy::deny_all()).with(shout);
/// # Ok::<(), flowstate_mcp::Error>(())
/// ```
#[must_use]
pub struct Function {
    schema: TaskSchema,
    is_repeatable: bool,
    body: Body,
}

/// The type of an input or an output of a [`Function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// Any value.
    Any,
    /// A string.
    String,
    /// An integer.
    Int,
    /// A number, whole or not.
    Float,
    /// A boolean.
    Bool,
    /// A list.
    List,
    /// A map whose keys are strings.
    Map,
}

impl Function {
    /// The task `name`, such as `stock.reserve`, which the catalog describes by `summary`.
    ///
    /// `body` gets the step's inputs as an object, in any type that they fit, and returns its outputs as anything that
    /// serializes to an object, or `()`. Its future is dropped at the step's timeout or when the run is cancelled, so it
    /// must not block.
    ///
    /// # Errors
    /// If `name` is not two words of letters, digits, `_` and `-` with a dot between them.
    pub fn new<In, Out, Running>(
        name: &str,
        summary: &str,
        body: impl Fn(In, Attempt) -> Running + Send + Sync + 'static,
    ) -> Result<Self, Error>
    where
        In: DeserializeOwned,
        Out: Serialize,
        Running: Future<Output = Result<Out, Failure>> + Send + 'static,
    {
        let is_word = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_alphabetic())
                && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
        };
        if !name.split_once('.').is_some_and(|(area, action)| is_word(area) && is_word(action)) {
            return Err(Error::invalid(format!("{name:?} cannot name a task; write two words, as in `stock.reserve`")));
        }
        let body: Body = Box::new(move |inputs, attempt| {
            let running = serde_json::from_value(inputs).map(|inputs| body(inputs, attempt));
            Box::pin(async move {
                let unfit = |error| Failure::permanent(format_args!("the inputs do not fit: {error}")).0;
                let outputs = running.map_err(unfit)?.await.map_err(|failure| failure.0)?;
                serde_json::to_value(outputs).map_err(bad_outputs)
            })
        });
        let mut schema = TaskSchema::unchecked(name);
        schema.summary = summary.into();
        Ok(Self { schema, is_repeatable: false, body })
    }

    /// Declares an input that a step must give. Once any input is declared, validation refuses those that are not.
    pub fn input(mut self, name: &str, ty: Type, description: &str) -> Self {
        self.schema.inputs.get_or_insert_default().push(field(name, ty, description, true));
        self
    }

    /// Declares an input that a step may leave out.
    pub fn optional_input(mut self, name: &str, ty: Type, description: &str) -> Self {
        self.schema.inputs.get_or_insert_default().push(field(name, ty, description, false));
        self
    }

    /// Declares an output. Once any is declared, validation refuses a reference to one that is not.
    pub fn output(mut self, name: &str, ty: Type, description: &str) -> Self {
        self.schema.outputs.get_or_insert_default().push(field(name, ty, description, false));
        self
    }

    /// Says that running it twice does no harm, so an attempt that a crash or a timeout cut short is made again.
    /// Otherwise such a step fails as `UpstreamUnknown`.
    pub fn repeatable(self) -> Self {
        Self { is_repeatable: true, ..self }
    }
}

fn field(name: &str, ty: Type, description: &str, required: bool) -> Field {
    let ty = match ty {
        Type::Any => FieldType::Any,
        Type::String => FieldType::String,
        Type::Int => FieldType::Int,
        Type::Float => FieldType::Double,
        Type::Bool => FieldType::Bool,
        Type::List => FieldType::List(Box::new(FieldType::Any)),
        Type::Map => FieldType::Map(Box::new(FieldType::Any)),
    };
    let mut field = Field::new(name, ty);
    (field.description, field.required) = (description.into(), required);
    field
}

/// The error for outputs that cannot be used. It is not retried, because the function has already done its work.
fn bad_outputs(cause: impl Display) -> TaskError {
    TaskError::new(ErrorKind::from("InvalidOutput"), format!("the function's outputs cannot be kept: {cause}"))
        .with_side_effect(SideEffect::Applied)
}

#[doc(hidden)]
impl Task for Function {
    fn schema(&self) -> TaskSchema {
        self.schema.clone()
    }

    fn is_repeatable(&self, _: &TaskRequest) -> bool {
        self.is_repeatable
    }

    async fn run(&self, attempt: &flowstate_tasks::Attempt<'_>) -> Result<Map, TaskError> {
        let request = attempt.request();
        let context = attempt.context();
        attempt.set_progress(Progress::NotApplied);
        let mut inputs = serde_json::Map::new();
        for (name, input) in &request.inputs {
            let no_json = || Failure::permanent(format_args!("the input {name:?} holds a value that JSON cannot")).0;
            let value = attempt.reveal(input).await?;
            if let Some(field) = self.schema.input(name) {
                let rounded = |fault| Failure::permanent(format_args!("input {name:?}: {fault}")).0;
                field.ty.check_digits(&value).map_err(rounded)?;
            }
            inputs.insert(name.clone(), to_json(&value).ok_or_else(no_json)?);
        }
        // The address already marks an undo, so this suffix is redundant. It stays because the keys of open runs must
        // not change.
        let undo = if request.is_undo { "#undo" } else { "" };
        let key = (!context.local).then(|| format!("{}/{}{undo}", context.run_id, request.address));
        attempt.set_progress(Progress::default());
        match (self.body)(inputs.into(), Attempt { number: request.attempt, key }).await? {
            Value::Null => Ok(Map::default()),
            outputs => (from_json(&outputs, Numbers::AsWritten).as_map().cloned())
                .ok_or_else(|| bad_outputs("they are not an object; return a struct, a map or `()`")),
        }
    }
}

/// What a [`Function`] knows of the attempt that it makes.
#[derive(Clone, Debug)]
pub struct Attempt {
    number: u32,
    key: Option<String>,
}

impl Attempt {
    /// Which attempt at the step this is, from 1.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The same for each attempt at one occurrence of a step, across restarts too, and for nothing else. Pass it to a
    /// system that drops repeats. A run that is not durable has none.
    pub fn idempotency_key(&self) -> Option<&str> {
        self.key.as_deref()
    }
}

/// Why an attempt of a [`Function`] failed, and so what the run does next.
#[derive(Clone, Debug)]
pub struct Failure(TaskError);

impl Failure {
    /// Nothing was done, and it may work later. The step is retried by its `retry` policy; the kind is `Upstream`.
    pub fn temporary(cause: impl Display) -> Self {
        Self(TaskError::new(ErrorKind::Upstream, cause.to_string()))
    }

    /// It will never work with these inputs. The step is not retried; the kind is `InvalidInput`.
    pub fn permanent(cause: impl Display) -> Self {
        Self(TaskError::new(ErrorKind::InvalidInput, cause.to_string()))
    }

    /// It may or may not have taken effect. The step is not retried; the kind is `UpstreamUnknown`.
    pub fn unknown_outcome(cause: impl Display) -> Self {
        Self(TaskError::new(ErrorKind::UpstreamUnknown, cause.to_string()))
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Failure {}
