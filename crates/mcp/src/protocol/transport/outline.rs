//! Finds the id of a request that cannot be parsed whole, so that its sender can be told which one failed.

use rmcp::model::RequestId;
use serde::Deserialize;

const MAX_OUTLINE_BYTES: usize = 4 << 10;

/// The top level of a JSON object, with each nested object or array replaced by `0`. Keeping a prefix of the line would
/// not be enough, because some clients write `id` after `params`.
#[derive(Default)]
pub(super) struct Outline {
    kept: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Outline {
    pub(super) fn of(json: &[u8]) -> Self {
        let mut outline = Self::default();
        outline.extend(json);
        outline
    }

    pub(super) fn extend(&mut self, json: &[u8]) {
        for &byte in json {
            let depth_before = self.depth;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' | b'[' if !self.in_string => self.depth += 1,
                b'}' | b']' if !self.in_string => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            match (depth_before, self.depth) {
                _ if self.kept.len() == MAX_OUTLINE_BYTES => return,
                (1, 2) => self.kept.push(b'0'),
                (0, 1) | (1, _) => self.kept.push(byte),
                _ => {}
            }
        }
    }

    pub(super) fn id(&self) -> Option<RequestId> {
        #[derive(Deserialize)]
        struct Envelope {
            id: RequestId,
        }
        let is_object = self.kept.starts_with(b"{");
        serde_json::from_slice(&self.kept).ok().filter(|_| is_object).map(|Envelope { id }| id)
    }
}
