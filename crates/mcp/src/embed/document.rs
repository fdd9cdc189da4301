//! A run as answers hold it, for an embedder to redact or make smaller.

use flowstate_api::{json, pb};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::Error;
use crate::size::shrink_values;

/// The state of a run: a `flowstate.v1.GetResponse`, which stays valid through every change here.
///
/// Each change is made in place and says what it did. To keep the original, change a clone.
#[derive(Clone, Debug, PartialEq)]
pub struct RunDocument(pub(crate) pb::GetResponse);

/// What [`RunDocument::reduce_transcript`] left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kept {
    /// How many steps the transcript has now.
    pub steps: usize,
    /// How many it had.
    pub of: usize,
}

impl RunDocument {
    /// Reads protobuf JSON, as `flowstate_get` writes it.
    ///
    /// # Errors
    /// If that is no `GetResponse`.
    pub fn from_json(protojson: &Value) -> Result<Self, Error> {
        json::from_json(protojson).map(Self).map_err(Error::invalid)
    }

    /// As protobuf JSON, in which values are tagged. It serializes as the same.
    pub fn to_json(&self) -> Value {
        json::to_json(&self.0)
    }

    /// Replaces each declared output whose name is `withheld` by `[redacted: <name>]`, and says how many there were.
    /// If there was any, every step's values are withheld too, since the output was made from them.
    pub fn withhold_outputs(&mut self, withheld: impl Fn(&str) -> bool) -> usize {
        shrink_values::withhold_outputs(&mut self.0, withheld)
    }

    /// Keeps the smallest steps that have values while they fit in `bytes` of binary protobuf, and always one.
    pub fn reduce_transcript(&mut self, bytes: usize) -> Kept {
        let of = shrink_values::step_count(&mut self.0);
        shrink_values::transcript(&mut self.0, bytes);
        Kept { steps: shrink_values::step_count(&mut self.0), of }
    }

    /// Cuts the error's message after `bytes` and marks the cut. Says whether it was longer.
    pub fn cap_error(&mut self, bytes: usize) -> bool {
        shrink_values::cap_error(&mut self.0, bytes)
    }

    /// Drops `entityState`, and says whether there was any.
    pub fn drop_entity_state(&mut self) -> bool {
        self.0.entity_state.take().is_some()
    }

    /// Drops the declared outputs, and says whether there were any.
    pub fn drop_outputs(&mut self) -> bool {
        shrink_values::replace_outputs(&mut self.0, None).is_some()
    }

    /// Replaces each step's values by `[omitted: <n> bytes]`, and says whether there were any.
    pub fn truncate(&mut self) -> bool {
        shrink_values::truncate(&mut self.0)
    }
}

impl Serialize for RunDocument {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}
