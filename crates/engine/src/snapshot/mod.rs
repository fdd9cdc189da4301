//! Writing a run to bytes and reading it back, at any point.
//!
//! A snapshot is the magic, the format version, a checksum of the plan's shape, the values, the state, and a
//! checksum of all that. It does not hold the workflow.
//!
//! Version 2 has, after the state, the results that a resumed run has yet to come to. A run with none is written as
//! version 1, which every release that shares its store can read.

mod journal;
mod layout;
mod plain;
mod request;
mod verify;
mod wire;

use std::sync::Arc;

pub use self::journal::EffectDigest;
use self::wire::{Malformed, Reader, Wire, Writer};
use crate::run::kept::Keeping;
use crate::{Plan, Run};

const MAGIC: &[u8; 4] = b"FSRN";
const VERSION: u8 = 2;
const VERSION_WITHOUT_KEPT: u8 = 1;

/// Why a snapshot could not be restored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SnapshotError {
    /// A later release wrote it.
    #[error("the run's snapshot has format {0}, and this release reads up to {VERSION}; upgrade `flow`")]
    Newer(u8),
    /// It belongs to a workflow with other steps.
    #[error("the run's snapshot was taken of another workflow")]
    OtherWorkflow,
    /// It is not what was written.
    #[error("the run's snapshot is damaged; restore the store from a backup, or terminate the run")]
    Damaged,
}

impl From<Malformed> for SnapshotError {
    fn from(_: Malformed) -> Self {
        Self::Damaged
    }
}

impl Run {
    /// The whole run as bytes, effects not yet polled included. Equal runs give equal bytes.
    pub fn snapshot(&self) -> Vec<u8> {
        let version = if self.kept.is_empty() { VERSION_WITHOUT_KEPT } else { VERSION };
        let mut bytes = [&MAGIC[..], &[version], &self.plan.shape.to_le_bytes()].concat();
        let mut writer = Writer::default();
        self.state.put(&mut writer);
        if version == VERSION {
            self.kept.put(&mut writer);
        }
        writer.finish(&mut bytes);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// The run that wrote `snapshot`, given the plan of the same workflow.
    pub fn restore(plan: Arc<Plan>, snapshot: &[u8]) -> Result<Self, SnapshotError> {
        let (checked, checksum) = snapshot.split_last_chunk().ok_or(Malformed)?;
        let (&version, rest) = checked.strip_prefix(MAGIC).and_then(<[u8]>::split_first).ok_or(Malformed)?;
        if version > VERSION {
            return Err(SnapshotError::Newer(version));
        }
        let (shape, rest) = rest.split_first_chunk().ok_or(Malformed)?;
        if crc32fast::hash(checked) != u32::from_le_bytes(*checksum) {
            return Err(SnapshotError::Damaged);
        }
        if u32::from_le_bytes(*shape) != plan.shape {
            return Err(SnapshotError::OtherWorkflow);
        }
        let reader = Reader::new(rest)?;
        let (state, kept) = if version == VERSION { reader.whole()? } else { (reader.whole()?, Keeping::new()) };
        if !verify::is_coherent(&plan, &state) {
            return Err(SnapshotError::Damaged);
        }
        Ok(Self { kept: Arc::new(kept), ..Self::from_state(plan, state) })
    }
}
