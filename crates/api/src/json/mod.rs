//! Protojson, for any message of the schema, and the plain documents that people and models read.
//!
//! Output is deterministic: fields in declaration order, and maps in key order.

mod plain;
mod read;
mod scalar;
mod text;
mod write;

use serde_json::Value;

pub use self::plain::{plain, run_document};
pub use self::scalar::expected;
pub use self::text::{TooManyValues, check_count, parse};
pub use self::write::Document;
use crate::path::{Path, prefix};
use crate::{descriptor, pb, wire};

/// Every whole number below this is exact as a double.
const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;

/// JSON that is not the expected message. It prints as `path: reason`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{reason}", prefix(path))]
pub struct JsonError {
    /// Where the fault is, such as `files[0].name`; empty for the whole document.
    pub path: String,
    /// What is wrong there.
    pub reason: String,
}

impl JsonError {
    fn at(path: &Path, reason: impl ToString) -> Self {
        Self { path: path.to_string(), reason: reason.to_string() }
    }
}

/// The [`Document`] of a message as a tree.
pub fn to_json<M: pb::Message + pb::MessageName>(message: &M) -> Value {
    Document::of(message).to_value()
}

/// The same with only the fields that are set.
pub fn to_sparse_json<M: pb::Message + pb::MessageName>(message: &M) -> Value {
    Document::of(message).sparse().to_value()
}

/// Reads protojson. An unknown field is an error, which suggests the near name. Field rules are not checked.
pub fn from_json<M: pb::Message + pb::MessageName>(json: &Value) -> Result<M, JsonError> {
    let bytes = read::encode(descriptor::of::<M>(), json)?;
    wire::decode(&bytes).map_err(|error| JsonError::at(&Path::default(), error))
}
