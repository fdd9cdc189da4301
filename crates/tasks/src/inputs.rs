//! Reads a request's inputs, which may hold secrets and expressions beside values.

use flowstate_cel::{Map, Value};
use flowstate_engine::{Expression, Input, SecretRef, TaskError, TaskRequest};

/// A part of an input that is not yet a value.
pub(crate) enum Leaf<'a> {
    Secret(&'a SecretRef),
    Deferred(&'a Expression),
}

/// The input `name`, if it is a plain value.
pub(crate) fn value<'a>(request: &'a TaskRequest, name: &str) -> Option<&'a Value> {
    match request.inputs.get(name)? {
        Input::Value(value) => Some(value),
        _ => None,
    }
}

/// `input` as one value, with what `resolve` gives for each leaf.
pub(crate) fn fold(input: &Input, resolve: &dyn Fn(Leaf<'_>) -> Result<Value, TaskError>) -> Result<Value, TaskError> {
    match input {
        Input::Value(value) => Ok(value.clone()),
        Input::Secret(reference) => resolve(Leaf::Secret(reference)),
        Input::Deferred(expression) => resolve(Leaf::Deferred(expression)),
        Input::List(items) => items.iter().map(|item| fold(item, resolve)).collect::<Result<_, _>>().map(Value::List),
        Input::Map(entries) => {
            let entries = entries.iter().map(|(key, entry)| Ok((key.as_str(), fold(entry, resolve)?)));
            Ok(Map::from_written(entries.collect::<Result<Vec<_>, TaskError>>()?).into())
        }
    }
}
