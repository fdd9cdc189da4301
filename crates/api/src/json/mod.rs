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
use self::write::Unpopulated;
use crate::path::{Path, prefix};
use crate::reflect::View;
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

/// Protojson with every field: `""`, `0`, `[]`, and `null` for an unset message. Only unset members of a oneof and
/// unset `optional` fields are absent.
pub fn to_json<M: pb::Message + pb::MessageName>(message: &M) -> Value {
    write::message(View { message: descriptor::of::<M>(), bytes: &message.encode_to_vec() }, Unpopulated::Emit)
}

/// Protojson with only the fields that are set.
pub fn to_sparse_json<M: pb::Message + pb::MessageName>(message: &M) -> Value {
    write::message(View { message: descriptor::of::<M>(), bytes: &message.encode_to_vec() }, Unpopulated::Omit)
}

/// Reads protojson. An unknown field is an error, which suggests the near name. Field rules are not checked.
pub fn from_json<M: pb::Message + pb::MessageName>(json: &Value) -> Result<M, JsonError> {
    let bytes = read::encode(descriptor::of::<M>(), json)?;
    wire::decode(&bytes).map_err(|error| JsonError::at(&Path::default(), error))
}
