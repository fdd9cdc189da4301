//! What a resume asks of the tasks, and the response that a failed attempt keeps for it.

use flowstate_cel::{Map, Value};
use flowstate_engine::{Response, TaskError, TaskFacts, TaskRequest};

use crate::Tasks;

/// How much of its response a failure keeps, and one that is retried.
const MAX_KEPT_BYTES: u64 = 1 << 20;
const MAX_RETRIED_BYTES: u64 = 16 << 10;

impl TaskFacts for Tasks {
    fn has_effect(&self, request: &TaskRequest) -> bool {
        let request = request.resolved();
        self.known(&request.task).is_none_or(|provided| provided.task.has_effect(&request))
    }

    fn is_repeatable(&self, request: &TaskRequest) -> bool {
        Tasks::is_repeatable(self, request)
    }

    fn reread(&self, old: &TaskRequest, new: &TaskRequest, response: &Map) -> Option<Map> {
        let outputs = match &new.handling.shape {
            _ if old.task != new.task => return None,
            None if &*new.task == "http" => crate::http::reread(old, new, response)?,
            _ if old.inputs != new.inputs => return None,
            None => response.clone(),
            Some(shape) => crate::runner::shape_response(shape, new, response).ok()?,
        };
        crate::runner::bounded(outputs).ok()
    }
}

/// Adds `response`, which has been scrubbed, to `error`.
pub(crate) fn with_response(error: TaskError, response: Map) -> TaskError {
    let limit = if error.kind.is_retried() { MAX_RETRIED_BYTES } else { MAX_KEPT_BYTES };
    let is_whole = response.measure().bytes <= limit;
    // A large field is left out, not cut, since half of a sensitive value would escape redaction.
    let mut room = limit;
    let fits = |(_, value): &(_, &Value)| room.checked_sub(value.measure().bytes).map(|left| room = left).is_some();
    let fields = response.iter().filter(fits).map(|(name, value)| (name.clone(), value.clone())).collect();
    TaskError { response: Some(Response { fields, is_whole }.into()), ..error }
}
