//! Keeping large values apart from the snapshots and events that hold them.
//!
//! Each is stored once, under the SHA-256 of its bytes. A list or a map is read back only when something looks inside it.

use std::collections::HashMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use flowstate_cel::{List, Map, Measure, Summary, Value};
use sha2::{Digest, Sha256};

use super::SnapshotError::Damaged;
use super::wire::{Identity, Reader, Result, Wire, Writer, identity};

/// A value of this size or more is large.
pub const LARGE_BYTES: u64 = 128 << 10;
/// Starts what stands in for a whole snapshot that is large. Its digest follows.
const POINTER: &[u8; 4] = b"FSRP";

/// The SHA-256 of a large value's bytes.
pub type ValueDigest = [u8; 32];

/// Where a run's large values are read from.
pub trait ValueSource: fmt::Debug + Send + Sync {
    /// The bytes that were stored under `digest`, or none at all if there are no such.
    fn read(&self, digest: &ValueDigest) -> Result<Vec<u8>, Unloadable>;
}

/// Why a large value could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unloadable {
    /// It is gone, or is not what was written.
    #[error("one of its large values is missing or damaged; restore the store from a backup, or terminate the run")]
    Damaged,
    /// The source cannot be read for now.
    #[error("{0}")]
    Unavailable(String),
}

impl Unloadable {
    /// Runs `work`, which may read large values. Reading one is part of any use of a value, and so cannot return an
    /// error. It unwinds to here instead, with no panic message.
    pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Self> {
        catch_unwind(AssertUnwindSafe(work))
            .map_err(|cause| *cause.downcast().unwrap_or_else(|other| resume_unwind(other)))
    }

    fn raise(self) -> ! {
        resume_unwind(Box::new(self))
    }
}

/// Takes the large values out of what one run writes. The default takes none, and only refers to those that were read
/// from the store.
#[derive(Clone, Default)]
pub struct LargeValues {
    /// `None` if new values are to stay in place.
    new: Option<Vec<(ValueDigest, Vec<u8>)>>,
    /// The values that were taken, so that they are not encoded again. Holding one keeps its address from being reused.
    taken: HashMap<Identity, (ValueDigest, Value)>,
    /// Those that the snapshot before the current one had.
    earlier: HashMap<Identity, (ValueDigest, Value)>,
    pub(super) effort: u64,
}

impl LargeValues {
    /// From now on, takes each new large value, until [`take_new`](Self::take_new).
    pub fn gather(&mut self) {
        self.new.get_or_insert_default();
    }

    /// What must be stored before anything that was written since [`gather`](Self::gather).
    pub fn take_new(&mut self) -> Vec<(ValueDigest, Vec<u8>)> {
        self.new.take().unwrap_or_default()
    }

    /// What the latest snapshot cost, as so many bytes would.
    pub fn effort(&self) -> u64 {
        self.effort
    }

    /// Writes a snapshot, and forgets the values that it no longer holds.
    pub(super) fn snapshot(&mut self, write: impl FnOnce(&mut Self) -> Vec<u8>) -> Vec<u8> {
        self.earlier = std::mem::take(&mut self.taken);
        self.effort = 0;
        let snapshot = write(self);
        self.earlier.clear();
        match snapshot.len() as u64 >= LARGE_BYTES && self.new.is_some() {
            true => [&POINTER[..], &self.add(snapshot)].concat(),
            false => snapshot,
        }
    }

    /// The digest that stands for `value`, if it is kept apart.
    pub(super) fn digest_of(&mut self, value: &Value) -> Option<ValueDigest> {
        if let Some(summary) = value.stored_summary() {
            return Some(summary.digest);
        }
        let identity = identity(value).filter(|_| value.measure().bytes >= LARGE_BYTES)?;
        let digest = match self.taken.get(&identity).or_else(|| self.earlier.get(&identity)) {
            Some((digest, _)) => *digest,
            None if self.new.is_none() => return None,
            None => {
                let bytes = Writer::apart(self, |out| out.define(value));
                self.add(bytes)
            }
        };
        self.taken.insert(identity, (digest, value.clone()));
        Some(digest)
    }

    fn add(&mut self, bytes: Vec<u8>) -> ValueDigest {
        let digest = Sha256::digest(&bytes).into();
        self.new.get_or_insert_default().push((digest, bytes));
        digest
    }
}

/// Writes what stands for `value`: its kind, its digest, and for a list or a map, its size.
pub(super) fn put_reference(value: &Value, digest: &ValueDigest, out: &mut Writer) {
    let (kind, len): (u32, _) = match value {
        Value::List(list) => (1, list.len()),
        Value::Map(map) => (2, map.len()),
        _ => (0, 0),
    };
    let Measure { bytes, elements, values, depth, optionals } = value.measure();
    kind.put(out);
    out.bytes(digest);
    [len as u64, bytes, elements, values].iter().for_each(|count| count.put(out));
    (depth, optionals).put(out);
}

pub(super) fn get_reference(input: &mut Reader<'_>, source: Arc<dyn ValueSource>) -> Result<Value> {
    let kind = u32::get(input)?;
    let digest = input.bytes()?.try_into().or(Err(Damaged))?;
    let len = u64::get(input)?.try_into().or(Err(Damaged))?;
    let measure = Measure {
        bytes: Wire::get(input)?,
        elements: Wire::get(input)?,
        values: Wire::get(input)?,
        depth: Wire::get(input)?,
        optionals: Wire::get(input)?,
    };
    let summary = Summary { digest, len, measure };
    let load = move || {
        let bytes = read(&*source, &digest);
        let value = Reader::whole(&bytes, Some(&source), Reader::definition).ok();
        value.filter(|value| value.measure() == measure).unwrap_or_else(|| Unloadable::Damaged.raise())
    };
    Ok(match kind {
        0 => load(),
        1 => List::stored(summary, move || load().as_list().cloned().unwrap_or_else(|| Unloadable::Damaged.raise()))
            .into(),
        2 => {
            Map::stored(summary, move || load().as_map().cloned().unwrap_or_else(|| Unloadable::Damaged.raise())).into()
        }
        _ => return Err(Damaged),
    })
}

/// The snapshot that `bytes` stand for, if they only point to it.
pub(super) fn pointed_to(bytes: &[u8], source: &dyn ValueSource) -> Option<Vec<u8>> {
    Some(read(source, bytes.strip_prefix(POINTER)?.try_into().ok()?))
}

fn read(source: &dyn ValueSource, digest: &ValueDigest) -> Vec<u8> {
    let bytes = source.read(digest).unwrap_or_else(|cause| cause.raise());
    if Sha256::digest(&bytes)[..] != digest[..] {
        Unloadable::Damaged.raise();
    }
    bytes
}

/// Reads all of `value` that is still in the store.
pub fn load_whole(value: &Value) {
    match value {
        _ if value.measure().bytes < LARGE_BYTES => {}
        Value::List(list) => list.iter().for_each(load_whole),
        Value::Map(map) => map.iter().for_each(|(_, member)| load_whole(member)),
        _ => {}
    }
}
