//! Rewrites a message as hosts really send it into one that rmcp reads without loss.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: &'a RawValue,
}

/// `message` with every digit of its numbers kept, and with `"arguments": null` as `{}`. Go, Java and C# clients
/// write null for no arguments, and rmcp would not take that for a tool call.
pub fn repair_message(message: &[u8]) -> Cow<'_, [u8]> {
    let mut message = flowstate_cel::json::repair(message);
    if let Some(at) = null_arguments(&message) {
        message.to_mut().splice(at..at + "null".len(), *b"{}");
    }
    message
}

/// The offset of the `null` that stands for the request's arguments.
fn null_arguments(message: &[u8]) -> Option<usize> {
    memchr::memmem::find(message, b"null")?;
    let arguments = serde_json::from_slice::<Request>(message).ok()?.params.arguments.get();
    (arguments == "null").then(|| arguments.as_ptr().addr() - message.as_ptr().addr())
}
