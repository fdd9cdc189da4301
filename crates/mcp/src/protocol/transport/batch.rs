//! JSON-RPC batches, which only revision 2025-03-26 of the protocol has.

use std::collections::HashSet;

use rmcp::ErrorData;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, JsonRpcMessage, ProtocolVersion, RequestId, ServerJsonRpcMessage,
};
use serde_json::value::RawValue;

use super::line::parse_message;

const MAX_BATCH_MESSAGES: usize = 128;

/// A batch, taken apart.
#[derive(Debug, Default)]
pub struct Batch {
    /// Its requests and notifications.
    pub messages: Vec<ClientJsonRpcMessage>,
    /// The errors that answer its other elements.
    pub faults: Vec<ServerJsonRpcMessage>,
}

impl Batch {
    /// Whether `request` opens a session in which batches may be sent.
    pub fn is_agreed_by(request: &ClientRequest) -> bool {
        matches!(request, ClientRequest::InitializeRequest(it) if it.params.protocol_version == ProtocolVersion::V_2025_03_26)
    }

    /// Reads `json`, or gives nothing if it is no array.
    pub fn parse(json: &[u8]) -> Option<Result<Self, ErrorData>> {
        if !json.trim_ascii_start().starts_with(b"[") || flowstate_api::json::check_count(json).is_err() {
            return None;
        }
        let elements: Vec<&RawValue> = serde_json::from_slice(json).ok()?;
        if !(1..=MAX_BATCH_MESSAGES).contains(&elements.len()) {
            let reason = format!("a batch holds 1 to {MAX_BATCH_MESSAGES} messages, not {}", elements.len());
            return Some(Err(ErrorData::invalid_request(reason, None)));
        }
        let mut batch = Self::default();
        let mut ids = HashSet::new();
        for element in elements {
            match parse_message(element.get().as_bytes()) {
                Ok(JsonRpcMessage::Request(it)) if matches!(it.request, ClientRequest::InitializeRequest(_)) => {
                    batch.refuse(it.id, "`initialize` cannot be part of a batch; send it alone");
                }
                Ok(JsonRpcMessage::Request(it)) if !ids.insert(it.id.clone()) => {
                    batch.refuse(it.id, "another request of the batch has this id; give each its own");
                }
                Ok(message @ (JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_))) => {
                    batch.messages.push(message);
                }
                // This server asks nothing, so a response is a stray.
                Ok(_) => {}
                Err(fault) => batch.faults.push(JsonRpcMessage::error(fault.error, fault.id)),
            }
        }
        Some(Ok(batch))
    }

    fn refuse(&mut self, id: RequestId, reason: &'static str) {
        self.faults.push(JsonRpcMessage::error(ErrorData::invalid_request(reason, None), Some(id)));
    }
}

/// What the writer of a stream is told, in order.
pub(super) enum Outgoing {
    Message(Box<ServerJsonRpcMessage>),
    /// A batch has come, and its answers are to be written together.
    Batch(Answers),
    /// This request will get no answer.
    Cancelled(RequestId),
}

impl From<ServerJsonRpcMessage> for Outgoing {
    fn from(message: ServerJsonRpcMessage) -> Self {
        Self::Message(message.into())
    }
}

/// The answers to one batch, as far as they have come.
pub(super) struct Answers {
    awaited: HashSet<RequestId>,
    ready: Vec<ServerJsonRpcMessage>,
}

impl Answers {
    pub(super) fn new(messages: &[ClientJsonRpcMessage], faults: Vec<ServerJsonRpcMessage>) -> Self {
        let id = |message: &ClientJsonRpcMessage| match message {
            JsonRpcMessage::Request(request) => Some(request.id.clone()),
            _ => None,
        };
        Self { awaited: messages.iter().filter_map(id).collect(), ready: faults }
    }
}

/// The batches that are not yet answered in full.
#[derive(Default)]
pub(super) struct OpenBatches(Vec<Answers>);

impl OpenBatches {
    /// The JSON to write now, if there is any.
    pub(super) fn take(&mut self, outgoing: Outgoing) -> serde_json::Result<Option<Vec<u8>>> {
        match outgoing {
            Outgoing::Batch(answers) => self.0.push(answers),
            Outgoing::Cancelled(id) => _ = self.settle(&id),
            Outgoing::Message(message) => {
                let id = match &*message {
                    JsonRpcMessage::Response(response) => Some(&response.id),
                    JsonRpcMessage::Error(error) => error.id.as_ref(),
                    _ => None,
                };
                match id.and_then(|id| self.settle(id)) {
                    Some(answers) => answers.ready.push(*message),
                    None => return serde_json::to_vec(&message).map(Some),
                }
            }
        }
        let complete = self.0.extract_if(.., |answers| answers.awaited.is_empty()).next();
        complete
            .filter(|answers| !answers.ready.is_empty())
            .map(|answers| serde_json::to_vec(&answers.ready))
            .transpose()
    }

    fn settle(&mut self, id: &RequestId) -> Option<&mut Answers> {
        self.0.iter_mut().find_map(|answers| answers.awaited.remove(id).then_some(answers))
    }
}
