//! Noticing that files may have changed, at almost no cost while they do not.
//!
//! It compares metadata four times a second. The system's own notifications would miss a link that is pointed
//! elsewhere, and most network drives.

use std::fs::Metadata;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(250);
/// For how many looks a change is reported. Some file systems keep times to two seconds, so a second edit in that time
/// may leave the metadata as it was.
const SETTLING_LOOKS: u32 = 12;

/// What the files looked like. It reports a change at first, and for a while after each real one, so compare contents.
#[derive(Default)]
pub struct FileWatch {
    seen: Vec<Option<Stamp>>,
    unsettled: u32,
}

type Stamp = (u64, Option<std::time::SystemTime>, [i64; 3]);

impl FileWatch {
    /// Waits until one of `paths` may have changed. It is safe to cancel.
    pub async fn changed(&mut self, paths: &[impl AsRef<Path>]) {
        tick().await;
        while !self.look(paths) {
            tick().await;
        }
    }

    /// Whether one of `paths` may have changed since the last look.
    pub(crate) fn look(&mut self, paths: impl IntoIterator<Item: AsRef<Path>>) -> bool {
        let now = Vec::from_iter(paths.into_iter().map(|path| path.as_ref().metadata().ok().map(|file| stamp(&file))));
        self.unsettled = if now == self.seen { self.unsettled.saturating_sub(1) } else { SETTLING_LOOKS };
        self.seen = now;
        self.unsettled > 0
    }
}

/// Waits about a quarter of a second. All callers wake at the same instants, so the process wakes once for all of them.
pub(crate) async fn tick() {
    static FIRST: LazyLock<Instant> = LazyLock::new(Instant::now);
    let ticks = (FIRST.elapsed() + TICK / 2).as_millis() / TICK.as_millis() + 1;
    tokio::time::sleep_until((*FIRST + Duration::from_nanos_u128(ticks * TICK.as_nanos())).into()).await;
}

/// The last part tells a file from one that took its place with the same length and time.
fn stamp(file: &Metadata) -> Stamp {
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        [file.ino().cast_signed(), file.ctime(), file.ctime_nsec()]
    };
    #[cfg(windows)]
    let identity = [std::os::windows::fs::MetadataExt::creation_time(file).cast_signed(), 0, 0];
    (file.len(), file.modified().ok(), identity)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_settles_and_then_sees_a_file_come_change_and_go() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config.toml");
        let mut watch = FileWatch::default();
        let mut looks = || (0..100).take_while(|_| watch.look([&path])).count() as u32;
        assert_eq!((looks(), looks()), (SETTLING_LOOKS, 0));
        for text in ["a = 1", "a = 12"] {
            std::fs::write(&path, text).unwrap();
            assert_eq!((looks(), looks()), (SETTLING_LOOKS, 0));
        }
        std::fs::remove_file(&path).unwrap();
        assert_eq!(looks(), SETTLING_LOOKS);
    }
}
