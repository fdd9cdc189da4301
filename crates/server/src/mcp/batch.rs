//! Answers a JSON-RPC batch. rmcp takes none, so each of its messages is passed on as a request of its own.

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use flowstate_mcp::internal::Batch;
use flowstate_service::Caller;
use futures_util::future::join_all;
use http::request::Parts;
use http::{StatusCode, header};
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use serde_json::{Value, json};

use super::McpEndpoint;
use crate::HttpRefusal;

/// Far more than one answer, with the progress that comes before it.
const MAX_STREAM_BYTES: usize = 16 << 20;

impl McpEndpoint {
    /// A batch is let in as one request is. Its requests then wait their turns under the session's limit.
    pub(super) async fn serve_batch(
        &self,
        head: &Parts,
        session: &str,
        caller: &Caller,
        batch: Result<Batch, ErrorData>,
    ) -> Result<Response, HttpRefusal> {
        if self.sessions.takes_batches(session).is_none() {
            return Ok((StatusCode::NOT_FOUND, "the session has ended; open another with initialize").into_response());
        }
        let Batch { messages, faults } = match batch {
            Ok(batch) => batch,
            Err(error) => {
                return Ok((StatusCode::BAD_REQUEST, as_json(&json!(ServerJsonRpcMessage::error(error, None))))
                    .into_response());
            }
        };
        if messages.iter().any(|message| matches!(message, JsonRpcMessage::Request(_))) {
            self.sessions.admit(Some(session), caller)?;
        }
        let mut answers = Vec::from_iter(faults.iter().map(|fault| json!(fault)));
        for answer in join_all(messages.iter().map(|message| self.answer_one(head, session, message))).await {
            match answer {
                Ok(answer) => answers.extend(answer),
                Err(refusal) => return Ok(*refusal),
            }
        }
        Ok(if answers.is_empty() { StatusCode::ACCEPTED.into_response() } else { as_json(&answers.into()) })
    }

    /// A refusal is for the headers or the session, and so holds for the whole batch.
    async fn answer_one(
        &self,
        head: &Parts,
        session: &str,
        message: &ClientJsonRpcMessage,
    ) -> Result<Option<Value>, Box<Response>> {
        let mut request = Request::from_parts(head.clone(), Body::from(json!(message).to_string()));
        request.headers_mut().remove(header::CONTENT_LENGTH);
        if matches!(message, JsonRpcMessage::Request(_)) {
            request.extensions_mut().insert(self.sessions.admit_in_turn(session).await);
        }
        let response = self.forward(request).await;
        if !response.status().is_success() {
            return Err(response.into());
        }
        let body = to_bytes(response.into_body(), MAX_STREAM_BYTES).await.unwrap_or_default();
        // rmcp writes each message on one line, of an event or alone.
        let lines = body.split(|byte| *byte == b'\n').map(|line| line.strip_prefix(b"data:").unwrap_or(line));
        let mut sent = lines.filter_map(|line| serde_json::from_slice::<Value>(line).ok());
        Ok(sent.find(|message| message.get("result").or(message.get("error")).is_some()))
    }
}

fn as_json(body: &Value) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}
