//! A few numbers in a file, by which the processes of one machine share a limit.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};

/// How long to wait for another process's lock on the file. After that its holder has been stopped, and we go on.
const LOCK_TRIES: u32 = 100;
const LOCK_PAUSE: Duration = Duration::from_millis(1);

/// The file, locked for as long as this exists.
pub(super) struct Counter(File);

impl Counter {
    pub(super) fn path(folder: &Path, name: &str) -> PathBuf {
        folder.join(hex::encode(&Sha256::digest(name)[..16]))
    }

    pub(super) async fn lock(path: &Path) -> io::Result<Self> {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        for _ in 0..LOCK_TRIES {
            if file.try_lock().is_ok() {
                break;
            }
            tokio::time::sleep(LOCK_PAUSE).await;
        }
        Ok(Self(file))
    }

    /// A number that was never written is zero.
    pub(super) fn read<const N: usize>(&mut self) -> [u64; N] {
        std::array::from_fn(|_| {
            let mut bytes = [0; 8];
            self.0.read_exact(&mut bytes).map_or(0, |()| u64::from_le_bytes(bytes))
        })
    }

    pub(super) fn write(&mut self, numbers: &[u64]) -> io::Result<()> {
        self.0.rewind()?;
        self.0.write_all(&Vec::from_iter(numbers.iter().flat_map(|number| number.to_le_bytes())))
    }
}
