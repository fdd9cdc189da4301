//! The two ways in which a question reaches a host.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, ClientResult, ElicitRequest, ElicitResult, ElicitationAction, InputRequest,
    InputRequiredResult, ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Question, Reply, Topic};

/// A call in which the server asks ends by then, since most hosts give up on a call after a minute.
const CALL_TIME: Duration = Duration::from_secs(52);
/// With less time left than this, nobody could answer.
const LEAST_TIME: Duration = Duration::from_secs(5);
/// How long a client may take to repeat a call, and how many may be waiting for that.
const REPEAT_TIME: Duration = Duration::from_hours(1);
const MAX_OPEN: usize = 64;
const KEY: &str = "question";

/// The questions whose calls a client has yet to repeat, by `requestState`.
///
/// That state is a random key to this table. So it cannot be forged or changed, and it works once.
#[derive(Default)]
pub(crate) struct OpenQuestions(Mutex<HashMap<String, Open>>);

struct Open {
    tool: String,
    topic: Topic,
    asked_at: Instant,
}

impl OpenQuestions {
    /// The result that has the client ask `question`, and repeat its call of `tool`.
    pub(crate) fn hand_over(&self, tool: &str, question: Question) -> Result<InputRequiredResult, ErrorData> {
        let requests = [(KEY.to_owned(), InputRequest::Elicitation(question.request()?))].into();
        let state = uuid::Uuid::new_v4().simple().to_string();
        let mut open = self.lock();
        if open.len() >= MAX_OPEN
            && let Some(oldest) = open.iter().min_by_key(|(_, it)| it.asked_at).map(|(state, _)| state.clone())
        {
            open.remove(&oldest);
        }
        open.insert(state.clone(), Open { tool: tool.into(), topic: question.topic, asked_at: Instant::now() });
        Ok(InputRequiredResult::new(Some(requests), Some(state)))
    }

    /// The reply that a repeated call carries, if `request` is one.
    pub(crate) fn take_reply(&self, request: &CallToolRequestParams) -> Result<Option<Reply>, ErrorData> {
        let Some(state) = &request.request_state else { return Ok(None) };
        let open =
            self.lock().remove(state).filter(|open| open.tool == request.name && open.asked_at.elapsed() < REPEAT_TIME);
        let lapsed =
            "this `requestState` is unknown, used or too old; the first call stands, so read or list what it made";
        let Open { topic, .. } = open.ok_or_else(|| ErrorData::invalid_params(lapsed, None))?;
        let result = request.input_responses.as_ref().and_then(|responses| responses.get(KEY));
        Ok(Some(Reply {
            topic,
            content: result.and_then(|result| serde_json::from_value(result.clone()).ok()).and_then(accepted),
        }))
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Open>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Question {
    /// Asks in the middle of a call that began at `began`.
    pub(crate) async fn ask_now(self, began: Instant, context: &RequestContext<RoleServer>) -> Reply {
        let asking = async {
            let left = Some(CALL_TIME.saturating_sub(began.elapsed())).filter(|left| *left >= LEAST_TIME)?;
            let mut options = PeerRequestOptions::no_options();
            options.timeout = Some(left);
            let sent = context
                .peer
                .send_request_with_option(ServerRequest::ElicitRequest(self.request().ok()?), options)
                .await;
            match sent.ok()?.await_response().await.ok()? {
                ClientResult::ElicitResult(result) => accepted(result),
                _ => None,
            }
        };
        Reply { content: context.ct.run_until_cancelled(asking).await.flatten(), topic: self.topic }
    }

    fn request(&self) -> Result<ElicitRequest, ErrorData> {
        let params =
            serde_json::from_value(json!({"mode": "form", "message": self.message, "requestedSchema": self.form}));
        params.map(ElicitRequest::new).map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }
}

fn accepted(result: ElicitResult) -> Option<Value> {
    result.content.filter(|_| result.action == ElicitationAction::Accept)
}
