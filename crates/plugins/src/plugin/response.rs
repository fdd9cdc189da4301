//! A plugin's answer as a step's outputs, or its failure.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use connectrpc::{ConnectError, ErrorCode};
use flowstate_api::Refusal;
use flowstate_api::pb::plugin::ExecuteResponse;
use flowstate_api::pb::value::{Kind, structure};
use flowstate_api::pb::{self, MessageName};
use flowstate_api::{quoted, time, value, wire};
use flowstate_cel::{Map, Value};
use flowstate_engine::inputs::MAX_DEPTH;
use flowstate_engine::{ErrorKind, SideEffect, TaskError, TaskSchema};
use flowstate_tasks::Scrubber;

use super::connect::CallError;

/// Converts a response to outputs. `Tasks::attempt` scrubs the values later. Names that the schema does not declare
/// could hold a secret too, so they are scrubbed here.
pub(super) fn outputs(response: &ExecuteResponse, schema: &TaskSchema, scrubber: &Scrubber) -> Result<Map, TaskError> {
    let output = |(name, written): (&String, _)| {
        let is_declared = schema.outputs.iter().flatten().any(|output| output.name == *name);
        let name = if is_declared { name.clone() } else { scrubber.text(name) };
        match read(written, 0) {
            Ok(value) => Ok((name, value)),
            Err(fault) => {
                Err(TaskError::new(ErrorKind::InvalidInput, format!("its output {}: {fault}", quoted(&name))))
            }
        }
    };
    response
        .outputs
        .named_values
        .iter()
        .map(output)
        .collect::<Result<_, _>>()
        .map_err(|error| error.with_side_effect(SideEffect::Applied))
}

fn read(written: &pb::Value, depth: u32) -> Result<Value, Refusal> {
    let Some(Kind::Structure(collection)) = &written.kind else {
        return value::from_literal(written).map_err(|error| error.to_string()).map_err(Refusal::from);
    };
    match &collection.kind {
        _ if depth == MAX_DEPTH => Err(format!("it is nested more than {MAX_DEPTH} levels deep").into()),
        Some(structure::Kind::List(list)) => {
            list.values.iter().map(|item| read(item, depth + 1)).collect::<Result<_, _>>().map(Value::List)
        }
        Some(structure::Kind::Map(map)) => {
            let entries = map.entries.iter().map(|(key, entry)| Ok((key.as_str(), read(entry, depth + 1)?)));
            entries.collect::<Result<_, _>>().map(Value::Map)
        }
        None => Err("a structure is neither a list nor a map".into()),
    }
}

pub(super) fn failure(error: &CallError) -> TaskError {
    let (kind, retry_after) = match error {
        CallError::Down(_) => (ErrorKind::Upstream, None),
        CallError::Broken(_) => (ErrorKind::UpstreamUnknown, None),
        CallError::RequestTooLarge | CallError::AnswerTooLarge => (ErrorKind::LimitExceeded, None),
        CallError::Refused(error) => classify(error),
    };
    TaskError { retry_after, ..TaskError::new(kind, error.to_string()) }.with_side_effect(side_effect(error))
}

fn side_effect(error: &CallError) -> SideEffect {
    let is_unknown = match error {
        CallError::Down(_) | CallError::RequestTooLarge => false,
        CallError::Broken(_) | CallError::AnswerTooLarge => true,
        CallError::Refused(error) => match verdict(error) {
            Some(verdict) => verdict.unknown_outcome,
            None => may_have_acted(error.code),
        },
    };
    if is_unknown { SideEffect::Unknown } else { SideEffect::NotApplied }
}

/// These codes report work that went wrong, and not a refusal to begin it.
fn may_have_acted(code: ErrorCode) -> bool {
    matches!(
        code,
        ErrorCode::Internal
            | ErrorCode::Unknown
            | ErrorCode::DataLoss
            | ErrorCode::DeadlineExceeded
            | ErrorCode::Canceled
    )
}

/// Whether this code is a temporary failure, so that a call with no side effect is worth retrying.
pub(super) fn is_passing(code: ErrorCode) -> bool {
    matches!(code, ErrorCode::Unavailable | ErrorCode::DeadlineExceeded | ErrorCode::Aborted | ErrorCode::Canceled)
}

fn classify(error: &ConnectError) -> (ErrorKind, Option<Duration>) {
    let by_code = match error.code {
        ErrorCode::InvalidArgument | ErrorCode::FailedPrecondition | ErrorCode::OutOfRange => ErrorKind::InvalidInput,
        ErrorCode::PermissionDenied | ErrorCode::Unauthenticated => ErrorKind::PolicyDenied,
        ErrorCode::NotFound | ErrorCode::Unimplemented => ErrorKind::UnknownTask,
        code if code == ErrorCode::ResourceExhausted || is_passing(code) => ErrorKind::Upstream,
        ErrorCode::AlreadyExists => ErrorKind::InvalidInput,
        _ => ErrorKind::Internal,
    };
    match verdict(error) {
        Some(verdict) if verdict.unknown_outcome => (ErrorKind::UpstreamUnknown, None),
        Some(verdict) if verdict.retryable => {
            let delay = verdict.retry_after.as_option().and_then(time::from_duration).filter(|delay| !delay.is_zero());
            (ErrorKind::Upstream, delay)
        }
        Some(_) if by_code.is_retried() => (ErrorKind::InvalidInput, None),
        None if may_have_acted(error.code) => (ErrorKind::UpstreamUnknown, None),
        _ => (by_code, None),
    }
}

/// The plugin's own word on whether to try again.
fn verdict(error: &ConnectError) -> Option<ExecuteResponse> {
    let detail =
        error.details.iter().find(|detail| detail.type_url.rsplit('/').next() == Some(ExecuteResponse::FULL_NAME))?;
    let bytes = STANDARD_NO_PAD.decode(detail.value.as_deref().unwrap_or_default().trim_end_matches('=')).ok()?;
    wire::decode(&bytes).ok()
}

#[cfg(test)]
mod tests {
    use connectrpc::ErrorDetail;

    use super::*;

    #[test]
    fn a_code_gives_a_kind_and_a_detail_overrides_it() {
        let later = |seconds| time::duration(Duration::from_secs(seconds)).into();
        let unknown = ExecuteResponse { unknown_outcome: true, retryable: true, ..Default::default() };
        let retry = |seconds| ExecuteResponse { retryable: true, retry_after: later(seconds), ..Default::default() };
        let cases = [
            ("out_of_range", None, "InvalidInput", None),
            ("already_exists", None, "InvalidInput", None),
            ("unauthenticated", None, "PolicyDenied", None),
            ("not_found", None, "UnknownTask", None),
            ("aborted", None, "Upstream", None),
            ("resource_exhausted", None, "Upstream", None),
            ("unavailable", None, "Upstream", None),
            ("data_loss", None, "UpstreamUnknown", None),
            ("internal", None, "UpstreamUnknown", None),
            ("unknown", None, "UpstreamUnknown", None),
            ("deadline_exceeded", None, "UpstreamUnknown", None),
            ("canceled", None, "UpstreamUnknown", None),
            ("unavailable", Some(unknown), "UpstreamUnknown", None),
            ("invalid_argument", Some(retry(0)), "Upstream", None),
            ("internal", Some(retry(7)), "Upstream", Some(7)),
            ("internal", Some(retry(3600)), "Upstream", Some(3600)),
            ("internal", Some(ExecuteResponse::default()), "InvalidInput", None),
            ("unavailable", Some(ExecuteResponse::default()), "InvalidInput", None),
            ("permission_denied", Some(ExecuteResponse::default()), "PolicyDenied", None),
        ];
        for (code, detail, kind, seconds) in cases {
            let mut error = ConnectError::new(code.parse().unwrap(), "no");
            error
                .details
                .extend(detail.iter().map(|detail| ErrorDetail::from_message(ExecuteResponse::FULL_NAME, detail)));
            assert_eq!(classify(&error), (kind.into(), seconds.map(Duration::from_secs)), "{code} with {detail:?}");
        }
    }

    #[test]
    fn a_failure_says_whether_the_plugin_may_have_acted() {
        let refused = |code| CallError::Refused(Box::new(ConnectError::new(code, "no")));
        let cases = [
            (CallError::Down("stopped".into()), SideEffect::NotApplied),
            (CallError::RequestTooLarge, SideEffect::NotApplied),
            (refused(ErrorCode::InvalidArgument), SideEffect::NotApplied),
            (refused(ErrorCode::Internal), SideEffect::Unknown),
            (refused(ErrorCode::DeadlineExceeded), SideEffect::Unknown),
            (CallError::AnswerTooLarge, SideEffect::Unknown),
        ];
        for (error, expected) in cases {
            assert_eq!(failure(&error).side_effect, expected, "{error}");
        }
    }
}
