//! Writing a run to bytes and reading it back, at any point.
//!
//! A snapshot is the magic, the format version, a checksum of the plan's shape, the values, the state, and a
//! checksum of all that. It does not hold the workflow.

mod digest;
pub mod format1;
mod journal;
mod large;
mod layout;
mod plain;
mod request;
mod verify;
mod wire;

use std::sync::Arc;

pub(crate) use self::digest::{Digested, InputDigest};
pub use self::journal::{EffectDigest, Effects};
pub use self::large::{LARGE_BYTES, LargeValues, Unloadable, ValueDigest, ValueSource, load_whole};
use self::wire::{Reader, Result, Writer};
use crate::run::kept::Keeping;
use crate::{Plan, Run};

const MAGIC: &[u8; 4] = b"FSRN";
/// The version of snapshots, events and task requests. A new field needs no new version.
const VERSION: u8 = 3;

/// Why a snapshot, an event or a task request could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SnapshotError {
    /// It has a version, a field or a variant that this release does not know.
    #[error("a later release wrote the run's state; upgrade")]
    Newer,
    /// It belongs to a workflow with other steps.
    #[error("the run's snapshot was taken of another workflow")]
    OtherWorkflow,
    /// It is not what was written.
    #[error("the run's snapshot is damaged; restore the store from a backup, or terminate the run")]
    Damaged,
}

/// A snapshot without its magic and its checksum.
struct Envelope<'a> {
    version: u8,
    plan_shape: u32,
    contents: &'a [u8],
}

impl<'a> Envelope<'a> {
    fn open(snapshot: &'a [u8]) -> Result<Self> {
        use SnapshotError::Damaged;
        let (checked, checksum) = snapshot.split_last_chunk().ok_or(Damaged)?;
        let (&version, rest) = checked.strip_prefix(MAGIC).and_then(<[u8]>::split_first).ok_or(Damaged)?;
        if version > VERSION {
            return Err(SnapshotError::Newer);
        }
        let (shape, contents) = rest.split_first_chunk().ok_or(Damaged)?;
        if crc32fast::hash(checked) != u32::from_le_bytes(*checksum) {
            return Err(Damaged);
        }
        Ok(Self { version, plan_shape: u32::from_le_bytes(*shape), contents })
    }

    fn seal(plan_shape: u32, write_contents: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        let mut bytes = [&MAGIC[..], &[VERSION], &plan_shape.to_le_bytes()].concat();
        write_contents(&mut bytes);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }
}

impl Run {
    /// The whole run as bytes, effects not yet polled included. Equal runs give equal bytes.
    pub fn snapshot(&self) -> Vec<u8> {
        let mut writer = Writer::default();
        self.write(&mut writer);
        Envelope::seal(self.plan.shape, |bytes| writer.finish(bytes))
    }

    /// The same, with the large values given to `large`.
    pub fn snapshot_apart(&self, large: &mut LargeValues) -> Vec<u8> {
        large.snapshot(|large| {
            Envelope::seal(self.plan.shape, |bytes| Writer::append_apart(large, bytes, |out| self.write(out)))
        })
    }

    fn write(&self, writer: &mut Writer) {
        writer.field(1, &*self.state);
        writer.field(2, &self.kept.results);
        writer.field(3, &self.kept.bases);
        writer.field(4, &self.kept.strays);
        writer.field(5, &self.kept.rejected);
        writer.end_fields();
    }

    /// The run that wrote `snapshot`, given the plan of the same workflow.
    pub fn restore(plan: Arc<Plan>, snapshot: &[u8]) -> Result<Self> {
        Self::restore_from(plan, snapshot, None)
    }

    /// The same, for a snapshot whose large values are in `source`. Use the run within [`Unloadable::catch`].
    pub fn restore_from(plan: Arc<Plan>, snapshot: &[u8], source: Option<Arc<dyn ValueSource>>) -> Result<Self> {
        let whole = source.as_deref().and_then(|source| large::pointed_to(snapshot, source));
        let envelope = Envelope::open(whole.as_deref().unwrap_or(snapshot))?;
        if envelope.version != VERSION {
            return Err(SnapshotError::Damaged);
        }
        if envelope.plan_shape != plan.shape {
            return Err(SnapshotError::OtherWorkflow);
        }
        let mut reader = Reader::new(envelope.contents, source.as_ref())?;
        let state = reader.field(1)?;
        let kept = Keeping {
            results: reader.field(2)?,
            bases: reader.field(3)?,
            strays: reader.field(4)?,
            rejected: reader.field(5)?,
        };
        reader.end_fields()?;
        reader.finish()?;
        if !verify::is_coherent(&plan, &state) {
            return Err(SnapshotError::Damaged);
        }
        Ok(Self { kept: Arc::new(kept), source, ..Self::from_state(plan, state) })
    }
}
