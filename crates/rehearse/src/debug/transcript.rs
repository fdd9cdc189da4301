//! Collects a session's output. If it is too long, the middle is dropped.

use std::collections::VecDeque;

use flowstate_api::pb;

use super::voice::{Fragment, Tone};

const MAX_FRAGMENTS: usize = 2000;
/// Room for the fragment that stands for the middle.
const GAP_BYTES: usize = 80;

/// The start and the end of what a session said: at most 2,000 fragments, and a given number of bytes.
#[derive(Clone, Debug)]
pub struct Transcript {
    max_bytes: usize,
    /// Fragments that are never dropped: as many as fit a quarter of the bounds.
    head: Vec<Fragment>,
    tail: VecDeque<Fragment>,
    bytes: usize,
    dropped: usize,
}

impl Transcript {
    /// An empty transcript that keeps at most `max_bytes` of text.
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, head: Vec::new(), tail: VecDeque::new(), bytes: 0, dropped: 0 }
    }

    pub(super) fn push(&mut self, fragment: Fragment) {
        self.bytes += fragment.text.len();
        let is_early = self.tail.is_empty() && self.dropped == 0;
        if is_early && self.head.len() < MAX_FRAGMENTS / 4 && self.bytes <= self.max_bytes / 4 {
            return self.head.push(fragment);
        }
        self.tail.push_back(fragment);
        while self.is_overfull()
            && let Some(oldest) = self.tail.pop_front()
        {
            self.bytes -= oldest.text.len();
            self.dropped += 1;
        }
    }

    fn is_overfull(&self) -> bool {
        let gaps = usize::from(self.dropped > 0);
        self.head.len() + gaps + self.tail.len() > MAX_FRAGMENTS || self.bytes + gaps * GAP_BYTES > self.max_bytes
    }

    /// How many fragments did not fit.
    pub fn dropped(&self) -> usize {
        self.dropped
    }

    /// The session, with the commands that it accepted, as DebugRun answers.
    pub fn into_message(self, script: Vec<String>) -> pb::DebugRunResponse {
        let dropped = self.dropped.try_into().unwrap_or(i32::MAX);
        let message = |Fragment { text, tone }| pb::debug_run_response::Fragment { text, tone: tone.name().into() };
        let session = self.into_fragments().into_iter().map(message).collect();
        pb::DebugRunResponse { session, script, dropped, ..Default::default() }
    }

    /// What was kept, with a warning in place of what was not.
    pub fn into_fragments(self) -> Vec<Fragment> {
        let gap =
            || Fragment { text: format!("… {} fragments dropped here …\n", self.dropped), tone: Tone::Warning };
        let gap = (self.dropped > 0).then(gap);
        self.head.into_iter().chain(gap).chain(self.tail).collect()
    }
}
