//! A task as the engine sees it: a request, with its inputs.

mod error;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_cel::{Map, Value};

pub use self::error::{ErrorKind, Response, SideEffect, TaskError};
use crate::catalog::TOOL;
use crate::{Address, Expression};

/// One attempt that a driver is to make.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskRequest {
    /// Which occurrence of which step this is.
    pub address: Address,
    /// The step's id.
    pub step: Arc<str>,
    /// Whether this is the step's compensation.
    pub is_undo: bool,
    /// Whether the step belongs to a called workflow.
    pub in_callee: bool,
    /// The task's name.
    pub task: Arc<str>,
    /// The very plugin that must serve it, if the workflow lists that under `plugins`.
    pub plugin: Option<Arc<pb::ResolvedPlugin>>,
    /// Which attempt this is, from 1.
    pub attempt: u32,
    /// The inputs that the step wrote.
    pub inputs: BTreeMap<String, Input>,
    /// The names that the deferred inputs read; every name, for a task that needs the scope.
    pub scope: Map,
    /// How long the attempt may take.
    pub timeout: Duration,
    /// What the step does with the result.
    pub handling: Handling,
}

impl TaskRequest {
    /// Reads all of its values that are still in the store.
    pub fn load_whole(&self) {
        self.inputs.values().for_each(Input::load_whole);
        crate::load_whole(&self.scope.clone().into());
    }

    /// The call that it stands for: that of the named MCP tool for the task `tool`, and else itself.
    pub fn resolved(&self) -> Cow<'_, Self> {
        let value = |name| match self.inputs.get(name) {
            Some(Input::Value(value)) => Some(value),
            _ => None,
        };
        let name = value("name").filter(|_| *self.task == *TOOL).and_then(Value::as_str);
        let Some(name) = name.filter(|name| name.contains('.')) else { return Cow::Borrowed(self) };
        let arguments = value("arguments").and_then(Value::as_map).into_iter().flat_map(Map::iter);
        let inputs = arguments.filter_map(|(key, value)| Some((key.as_str()?.into(), Input::Value(value.clone()))));
        Cow::Owned(Self { task: name.into(), inputs: inputs.collect(), ..self.clone() })
    }
}

/// What a step does with its task's result, as far as the attempt needs to know.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Handling {
    /// The step writes `retry`, so it expects failures that pass.
    pub has_written_retry: bool,
    /// The step's `outputs`, for a task that does not evaluate that itself.
    pub shape: Option<Input>,
    /// None if any output may be read.
    pub outputs_read: Option<OutputsRead>,
}

/// Lets a task that gives one result in several forms leave out those that nothing reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OutputsRead {
    /// The outputs that some expression may read.
    pub names: Vec<String>,
    /// Outputs of up to this many bytes in all are kept anyway, for whoever looks at the run.
    pub keep_all_up_to: u64,
}

/// An input of a task. `List` and `Map` are only for collections with a secret or a deferred expression inside. Others
/// are a `Value`.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// An evaluated value.
    Value(Value),
    /// A secret, for the attempt to resolve.
    Secret(SecretRef),
    /// An expression, for the task to evaluate.
    Deferred(Arc<Expression>),
    /// A list with a secret or a deferred expression inside.
    List(Vec<Input>),
    /// A map with a secret or a deferred expression inside, in written order.
    Map(Vec<(String, Input)>),
}

impl Input {
    fn load_whole(&self) {
        match self {
            Self::Value(value) => crate::load_whole(value),
            Self::List(items) => items.iter().for_each(Self::load_whole),
            Self::Map(entries) => entries.iter().for_each(|(_, entry)| entry.load_whole()),
            Self::Secret(_) | Self::Deferred(_) => {}
        }
    }

    /// The secrets that it holds, at any depth.
    pub fn secrets(&self) -> Vec<&SecretRef> {
        match self {
            Self::Secret(reference) => vec![reference],
            Self::List(items) => items.iter().flat_map(Self::secrets).collect(),
            Self::Map(entries) => entries.iter().flat_map(|(_, entry)| entry.secrets()).collect(),
            Self::Value(_) | Self::Deferred(_) => Vec::new(),
        }
    }
}

const MAX_SCHEME_BYTES: usize = 32;
const MAX_SECRET_NAME_BYTES: usize = 1024;

/// Names a secret without holding it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SecretRef {
    /// The provider.
    pub scheme: String,
    /// The secret's name at that provider.
    pub name: String,
}

impl SecretRef {
    /// Reads `scheme:name`. The caller puts the quoted text before the error.
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let (scheme, name) = text.split_once(':').ok_or("has no scheme; write `scheme:name`, as in `env:NAME`")?;
        Self::check_scheme(scheme).map_err(|rule| format!("has a bad scheme; before the colon write {rule}"))?;
        if !(1..=MAX_SECRET_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
            let rule = format!("1 to {MAX_SECRET_NAME_BYTES} bytes without control characters");
            return Err(format!("has a bad name; after the colon write {rule}").into());
        }
        Ok(Self { scheme: scheme.into(), name: name.into() })
    }

    /// The error says what a scheme is made of.
    pub fn check_scheme(scheme: &str) -> Result<(), Refusal> {
        let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        if (1..=MAX_SCHEME_BYTES).contains(&scheme.len()) && scheme.bytes().all(is_allowed) {
            return Ok(());
        }
        Err(format!("1 to {MAX_SCHEME_BYTES} lower-case letters, digits and dashes").into())
    }
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.scheme, self.name)
    }
}
