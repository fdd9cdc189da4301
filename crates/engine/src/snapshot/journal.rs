//! What a journal keeps of a run: each event, and a summary of the effects that followed it.

use std::sync::Arc;

use super::wire::{Reader, Wire, Writer, decoded, encoded};
use super::{LargeValues, SnapshotError, ValueSource};
use crate::{Effect, Event, Input, Need, Timer, TimerKind};

impl Event {
    /// The event as bytes.
    pub fn encode(&self) -> Vec<u8> {
        encoded(self)
    }

    /// The event that [`encode`](Self::encode) wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, SnapshotError> {
        decoded(bytes)
    }

    /// The event as bytes, with its large values given to `large`.
    pub fn encode_apart(&self, large: &mut LargeValues) -> Vec<u8> {
        Writer::apart(large, |out| self.put(out))
    }

    /// The event that [`encode_apart`](Self::encode_apart) wrote.
    pub fn decode_from(bytes: &[u8], source: Option<&Arc<dyn ValueSource>>) -> Result<Self, SnapshotError> {
        Reader::whole(bytes, source, Self::get)
    }
}

impl Need {
    /// The need as bytes.
    pub fn encode(&self) -> Vec<u8> {
        encoded(self)
    }

    /// The need that [`encode`](Self::encode) wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, SnapshotError> {
        decoded(bytes)
    }
}

/// What a journal records of the effects that followed one event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// Tells a replay whether it gave the same effects.
    pub checksum: u32,
    /// Whether one of them was the first attempt of an `undo`.
    pub starts_undo: bool,
}

/// Gathers effects into [`Effects`].
#[derive(Clone, Debug, Default)]
pub struct EffectDigest {
    checksum: crc32fast::Hasher,
    starts_undo: bool,
}

impl EffectDigest {
    /// Adds the next effect. Stored checksums depend on these bytes, so they use no layout that can grow.
    pub fn add(&mut self, effect: &Effect) {
        let mut out = Writer::for_digest();
        match effect {
            Effect::StartTask(request) => {
                self.starts_undo |= request.is_undo && request.attempt == 1;
                (0_u32, request.address.clone()).put(&mut out);
                (request.attempt, request.task.clone()).put(&mut out);
                for input in request.inputs.values() {
                    // Only evaluated values are hashed. The other kinds of input are copied from the workflow, which
                    // never changes during a run.
                    if let Input::Value(value) = input {
                        value.put(&mut out);
                    }
                }
            }
            Effect::CancelTask(address) => (1_u32, address.clone()).put(&mut out),
            Effect::SetTimer(Timer { address, due, kind }) => {
                let kind: u32 = match kind {
                    TimerKind::Sleep => 0,
                    TimerKind::Gate => 1,
                    TimerKind::Retry => 2,
                };
                (2_u32, address.clone()).put(&mut out);
                (*due, kind).put(&mut out);
            }
            Effect::CancelTimer(address) => (3_u32, address.clone()).put(&mut out),
            Effect::GateOpened(address) => (4_u32, address.clone()).put(&mut out),
            Effect::Finished => 5_u32.put(&mut out),
            Effect::Held => 6_u32.put(&mut out),
        }
        let mut bytes = Vec::new();
        out.finish(&mut bytes);
        self.checksum.update(&bytes);
    }

    /// The summary.
    pub fn finish(self) -> Effects {
        Effects { checksum: self.checksum.finalize(), starts_undo: self.starts_undo }
    }
}
