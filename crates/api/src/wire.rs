//! Decodes the binary form within Flowstate's limits. To encode, use [`pb::Message::encode_to_vec`].

use buffa::DecodeOptions;
use flowstate_cel::{MAX_TREE_DEPTH, MAX_VALUE_DEPTH};

use crate::pb;

/// How deep steps may nest on the wire, counting through calls.
const MAX_STEP_DEPTH: usize = 256;

/// How deep messages may nest, in binary and in JSON: the deepest expression or value under the deepest step, each
/// level of which takes up to three messages, and a few more levels for the request around it.
pub const MAX_MESSAGE_DEPTH: usize = {
    let payload = if MAX_TREE_DEPTH > MAX_VALUE_DEPTH as usize { MAX_TREE_DEPTH } else { MAX_VALUE_DEPTH as usize };
    3 * (MAX_STEP_DEPTH + payload + 4)
};

/// The memory that the lists and maps of one message may take. An empty step is two bytes on the wire and hundreds
/// in memory, so a bound on the input is not enough.
const MAX_ELEMENT_BYTES: usize = 256 << 20;

/// Bytes that are not the expected message.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// It is nested deeper than [`MAX_MESSAGE_DEPTH`].
    #[error("messages are nested more than {MAX_MESSAGE_DEPTH} deep; flatten the workflow or value")]
    TooDeep,
    /// Its lists and maps would take too much memory.
    #[error("the lists of the message would take over {} MiB of memory; send fewer steps or values", MAX_ELEMENT_BYTES >> 20)]
    TooWide,
    /// It is truncated, too large or of another type.
    #[error("not a valid {name}: {cause}")]
    Malformed {
        /// The full name of the expected message.
        name: &'static str,
        /// What the decoder found.
        cause: buffa::DecodeError,
    },
}

/// Decodes a message. Unlike [`pb::Message::decode_from_slice`], it reads everything that a workflow can hold.
pub fn decode<M: pb::Message + pb::MessageName>(bytes: &[u8]) -> Result<M, DecodeError> {
    let options = DecodeOptions::new()
        .with_recursion_limit(MAX_MESSAGE_DEPTH as u32)
        .with_element_memory_limit(MAX_ELEMENT_BYTES);
    options.decode_from_slice(bytes).map_err(|cause| match cause {
        buffa::DecodeError::RecursionLimitExceeded => DecodeError::TooDeep,
        buffa::DecodeError::ElementMemoryLimitExceeded => DecodeError::TooWide,
        cause => DecodeError::Malformed { name: M::FULL_NAME, cause },
    })
}
