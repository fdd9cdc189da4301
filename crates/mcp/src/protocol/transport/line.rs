//! Reads one line of bounded length, and makes a message of it or an error for its sender.

use std::io;

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, RequestId};
use serde_json::error::Category;
use tokio::io::{AsyncBufRead, AsyncBufReadExt};

use super::batch::Batch;
use super::outline::Outline;
use super::repair::repair_message;

const MAX_LINE_BYTES: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub(super) enum Line {
    Whole(Vec<u8>),
    Overlong(Box<Outline>),
}

/// Why a line is no message, and which request it was, if that can be told.
pub(super) struct Fault {
    pub(super) error: ErrorData,
    pub(super) id: Option<RequestId>,
}

impl Line {
    /// The next line, which at the end of the input needs no newline.
    pub(super) async fn read(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Self>> {
        let mut line = None;
        loop {
            let buffered = input.fill_buf().await?;
            if buffered.is_empty() {
                return Ok(line);
            }
            let newline = memchr::memchr(b'\n', buffered);
            let part = &buffered[..newline.unwrap_or(buffered.len())];
            line.get_or_insert(Self::Whole(Vec::new())).extend(part);
            let used = part.len() + usize::from(newline.is_some());
            input.consume(used);
            if newline.is_some() {
                return Ok(line);
            }
        }
    }

    fn extend(&mut self, part: &[u8]) {
        match self {
            Self::Whole(bytes) if bytes.len() + part.len() <= MAX_LINE_BYTES => bytes.extend_from_slice(part),
            Self::Whole(bytes) => {
                *self = Self::Overlong(Box::new(Outline::of(bytes)));
                self.extend(part);
            }
            Self::Overlong(outline) => outline.extend(part),
        }
    }

    /// Its batch, if it is an array.
    pub(super) fn batch(&self) -> Option<Result<Batch, ErrorData>> {
        let Self::Whole(bytes) = self else { return None };
        Batch::parse(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes))
    }

    /// Its message, or nothing for a blank line.
    pub(super) fn parse(&self) -> Result<Option<ClientJsonRpcMessage>, Box<Fault>> {
        let bytes = match self {
            Self::Whole(bytes) => bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes).trim_ascii(),
            Self::Overlong(outline) => {
                let reason = format!("the message is over {} MiB; send fewer or smaller files", MAX_LINE_BYTES >> 20);
                return Err(Box::new(Fault { error: ErrorData::invalid_request(reason, None), id: outline.id() }));
            }
        };
        if bytes.is_empty() {
            return Ok(None);
        }
        if let Err(fault) = flowstate_api::json::check_count(bytes) {
            let error = ErrorData::invalid_request(fault.to_string(), None);
            return Err(Box::new(Fault { error, id: Outline::of(bytes).id() }));
        }
        parse_message(bytes).map(Some)
    }
}

pub(super) fn parse_message(bytes: &[u8]) -> Result<ClientJsonRpcMessage, Box<Fault>> {
    serde_json::from_slice(&repair_message(bytes))
        .map_err(|error| Box::new(Fault { error: explain(&error), id: Outline::of(bytes).id() }))
}

fn explain(error: &serde_json::Error) -> ErrorData {
    match error.classify() {
        Category::Data => ErrorData::invalid_request(
            r#"the line is no JSON-RPC 2.0 message; send one object with "jsonrpc", "id", "method" and "params""#,
            None,
        ),
        _ => ErrorData::parse_error(
            format!("the line is not valid JSON ({error}); send each message on one line, nested under 128 deep"),
            None,
        ),
    }
}
