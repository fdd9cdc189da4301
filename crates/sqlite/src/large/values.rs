//! Storing large values, and reading them back.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use flowstate_engine::{Event, LARGE_BYTES, LargeValues, Run, Unloadable, ValueDigest, ValueSource};

use crate::error::{Error, Result};
use crate::loaded::guarded;
use crate::readers::Readers;
use crate::store::{IfMissing, Shared, request};
use crate::tables::RunKey;
use crate::tables::large::{self, Part};
use crate::tables::runs::Header;
use crate::writer::Command;

const PART_BYTES: usize = 512 << 10;
/// One commit takes this many parts of a run, so that other runs wait for a few milliseconds at most.
const PARTS_PER_COMMIT: usize = 2;

/// The large values of one owner.
struct Source {
    readers: Arc<Readers>,
    path: PathBuf,
    owner: String,
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the values of {}", self.owner)
    }
}

impl ValueSource for Source {
    fn read(&self, digest: &ValueDigest) -> Result<Vec<u8>, Unloadable> {
        match self.readers.read(&self.path, |db| large::read(db, &self.owner, digest)).map_err(Error::localized) {
            Ok(bytes) => Ok(bytes.unwrap_or_default()),
            Err(Error::Unreadable(_)) => Err(Unloadable::Damaged),
            Err(error) => Err(Unloadable::Unavailable(error.to_string())),
        }
    }
}

impl Shared {
    /// Where the run's large values are, if it may have any.
    pub(crate) fn values_of(&self, header: &Header) -> Option<Arc<dyn ValueSource>> {
        let owner = header.large.clone()?;
        Some(Arc::new(Source { readers: self.readers.clone(), path: self.config.path.clone(), owner }))
    }
}

/// Returns once `values` are on disk.
pub(super) async fn store(
    writer: &mpsc::Sender<Command>,
    owner: &str,
    values: Vec<(ValueDigest, Vec<u8>)>,
) -> Result<()> {
    for (digest, bytes) in values {
        for (group, bytes) in bytes.chunks(PART_BYTES * PARTS_PER_COMMIT).enumerate() {
            let numbers = (group * PARTS_PER_COMMIT) as i64..;
            let parts = Vec::from_iter(numbers.zip(bytes.chunks(PART_BYTES)).map(|(number, bytes)| Part {
                digest,
                number,
                bytes: bytes.into(),
            }));
            let owner = owner.to_owned();
            request(writer, IfMissing::Create, move |batch| large::store(batch.db, &owner, &parts, batch.now)).await?;
        }
    }
    Ok(())
}

/// If `event` is a large result, stores its values, and gives the bytes that stand for it.
pub(crate) async fn store_result(
    shared: &Shared,
    writer: &mpsc::Sender<Command>,
    run: RunKey,
    owner: &str,
    event: &Event,
) -> Result<Option<Vec<u8>>> {
    if !matches!(event, Event::TaskFinished { result: Ok(outputs), .. } if outputs.measure().bytes >= LARGE_BYTES) {
        return Ok(None);
    }
    let event = event.clone();
    let (bytes, values) = encode(shared, move |large| event.encode_apart(large)).await?;
    let named = owner.to_owned();
    request(writer, IfMissing::Skip, move |batch| large::mark(batch.db, run, &named)).await?;
    store(writer, owner, values).await.map(|()| Some(bytes))
}

/// The snapshot that a large run begins as. Its values are on disk.
pub(crate) struct Beginning {
    snapshot: Vec<u8>,
    owner: String,
}

impl Beginning {
    /// The first snapshot of `run`, and the owner of its large values.
    pub(crate) fn or_whole(this: Option<Self>, run: &Run) -> (Vec<u8>, Option<String>) {
        this.map_or_else(|| (run.snapshot(), None), |this| (this.snapshot, Some(this.owner)))
    }

    /// `inherited` owns the values of the run that `run` goes on from, if that was large.
    pub(crate) async fn of(
        shared: &Shared,
        writer: &mpsc::Sender<Command>,
        run: &Run,
        inherited: Option<String>,
    ) -> Result<Option<Self>> {
        let is_large = run.size().max(run.inputs().measure().bytes) >= LARGE_BYTES;
        let Some(owner) = inherited.or_else(|| is_large.then(|| run.origin().run_id.clone())) else { return Ok(None) };
        let run = run.clone();
        let (snapshot, values) = encode(shared, move |large| run.snapshot_apart(large)).await?;
        store(writer, &owner, values).await.map(|()| Some(Self { snapshot, owner }))
    }
}

async fn encode(
    shared: &Shared,
    write: impl FnOnce(&mut LargeValues) -> Vec<u8> + Send + 'static,
) -> Result<(Vec<u8>, Vec<(ValueDigest, Vec<u8>)>)> {
    let mut large = LargeValues::default();
    large.gather();
    shared.in_background(move || guarded(|| Ok((write(&mut large), large.take_new())))).await
}
