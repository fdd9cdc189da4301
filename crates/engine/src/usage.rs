//! The tokens that models have counted.

use std::ops::Add;

use flowstate_api::pb;
use flowstate_cel::{Map, Value};

/// The tokens of one answer, or of many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Those that were sent.
    pub input_tokens: u64,
    /// Those that came back, reasoning included.
    pub output_tokens: u64,
}

impl Usage {
    /// Reads the `usage` among the outputs of `llm`.
    pub fn among(outputs: &Map) -> Option<Self> {
        let usage = outputs.field("usage")?.as_map()?;
        let count = |name| usage.field(name)?.as_int()?.try_into().ok();
        Some(Self { input_tokens: count("input_tokens")?, output_tokens: count("output_tokens")? })
    }

    /// Both counts together.
    pub fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
        }
    }
}

impl From<Usage> for pb::ModelUsage {
    fn from(usage: Usage) -> Self {
        let signed = |count: u64| count.try_into().unwrap_or(i64::MAX);
        Self { input_tokens: signed(usage.input_tokens), output_tokens: signed(usage.output_tokens) }
    }
}

impl From<Usage> for Value {
    fn from(usage: Usage) -> Self {
        let pb::ModelUsage { input_tokens, output_tokens } = usage.into();
        Map::from_iter([("input_tokens", input_tokens.into()), ("output_tokens", output_tokens.into())]).into()
    }
}
