//! The first log records of a local run, and a count of the rest.

use flowstate_tasks::LogRecord;
use serde_json::{Value, json};

use crate::size::bound::Bound;

const MAX_RECORDS: usize = 200;

pub(super) struct Logs {
    kept: Vec<Value>,
    bytes_left: usize,
    left_out: u64,
}

impl Logs {
    pub(super) fn new(bound: Bound) -> Self {
        Self { kept: Vec::new(), bytes_left: bound.log_bytes(), left_out: 0 }
    }

    pub(super) fn push(&mut self, record: LogRecord) {
        let size = record.message.len() + record.fields.iter().map(|(key, text)| key.len() + text.len()).sum::<usize>();
        // Once one is left out all later ones are, so that the records shown have no gap.
        if self.left_out > 0 || self.kept.len() == MAX_RECORDS || size > self.bytes_left {
            self.left_out += 1;
            return;
        }
        self.bytes_left -= size;
        let mut shown = json!({"level": record.level.to_string(), "message": record.message});
        if !record.fields.is_empty() {
            shown["fields"] = json!(record.fields);
        }
        self.kept.push(shown);
    }

    pub(super) fn finish(mut self) -> Vec<Value> {
        if self.left_out > 0 {
            let message =
                format!("log records left out, as there were too many or they were too long: {}", self.left_out);
            self.kept.push(json!({"level": "INFO", "message": message}));
        }
        self.kept
    }
}
