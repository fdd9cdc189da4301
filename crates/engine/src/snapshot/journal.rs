//! What a journal keeps of a run: each event, and a digest of the effects that followed it.

use super::SnapshotError;
use super::wire::{Reader, Wire, Writer, encoded};
use crate::{Effect, Event, Input};

impl Event {
    /// The event as bytes.
    pub fn encode(&self) -> Vec<u8> {
        encoded(self)
    }

    /// The event that [`encode`](Self::encode) wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, SnapshotError> {
        Ok(Reader::new(bytes)?.whole()?)
    }
}

/// Sums up some effects, so that a replay can tell whether it gave the same ones.
#[derive(Clone, Debug, Default)]
pub struct EffectDigest(crc32fast::Hasher);

impl EffectDigest {
    /// Adds the next effect.
    pub fn add(&mut self, effect: &Effect) {
        let (mut out, mut bytes) = (Writer::default(), Vec::new());
        match effect {
            Effect::StartTask(request) => {
                (0_u32, request.address.clone()).put(&mut out);
                (request.attempt, request.task.clone()).put(&mut out);
                for input in request.inputs.values() {
                    // The other kinds of input are copied from the workflow, which a journal does not outlive.
                    if let Input::Value(value) = input {
                        value.put(&mut out);
                    }
                }
            }
            Effect::CancelTask(address) => (1_u32, address.clone()).put(&mut out),
            Effect::SetTimer(timer) => (2_u32, timer.clone()).put(&mut out),
            Effect::CancelTimer(address) => (3_u32, address.clone()).put(&mut out),
            Effect::GateOpened(address) => (4_u32, address.clone()).put(&mut out),
            Effect::Finished => 5_u32.put(&mut out),
        }
        out.finish(&mut bytes);
        self.0.update(&bytes);
    }

    /// The digest.
    pub fn finish(self) -> u32 {
        self.0.finalize()
    }
}
