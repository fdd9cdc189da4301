//! Noticing that files may have changed, at almost no cost while they do not.
//!
//! One thread compares the metadata of all watched files four times a second, and wakes a watcher only if there is news.
//! The system's own notifications would miss a link that is pointed elsewhere, and most network drives.

use std::fs::Metadata;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, SystemTime};

use tokio::sync::Notify;

const PAUSE: Duration = Duration::from_millis(250);
/// For how many looks a change is reported. Some file systems keep times to two seconds, so a second edit in that time
/// may leave the metadata as it was.
const SETTLING_LOOKS: u32 = 12;

static ALL: Mutex<Vec<Weak<Watched>>> = Mutex::new(Vec::new());
static HAS_THREAD: LazyLock<bool> =
    LazyLock::new(|| std::thread::Builder::new().name("files".into()).spawn(look_for_ever).is_ok());

/// Watches some files. It reports a change at first, and for a while after each real one, so compare their contents.
#[derive(Clone)]
pub struct FileWatch(Arc<Watched>);

#[derive(Default)]
struct Watched {
    state: Mutex<State>,
    news: Notify,
}

#[derive(Default)]
struct State {
    paths: Vec<PathBuf>,
    seen: Vec<Option<Stamp>>,
    unsettled: u32,
}

type Stamp = (u64, Option<SystemTime>, [i64; 3]);

impl FileWatch {
    /// Watches `paths`, which need not exist, until its last clone is dropped.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let watch = Self(Arc::default());
        watch.set(paths);
        lock(&ALL).push(Arc::downgrade(&watch.0));
        watch
    }

    /// Watches these paths from now on.
    pub fn set(&self, paths: impl IntoIterator<Item = PathBuf>) {
        lock(&self.0.state).paths = paths.into_iter().collect();
    }

    /// Waits until a file may have changed since this last returned. It is safe to cancel.
    pub async fn changed(&self) {
        if *HAS_THREAD { self.0.news.notified().await } else { tokio::time::sleep(PAUSE).await }
    }
}

fn look_for_ever() {
    loop {
        std::thread::sleep(PAUSE);
        let mut alive = Vec::new();
        lock(&ALL).retain(|watched| watched.upgrade().map(|watched| alive.push(watched)).is_some());
        alive.iter().filter(|watched| lock(&watched.state).look()).for_each(|watched| watched.news.notify_one());
    }
}

impl State {
    /// Whether a file may have changed since the last look.
    fn look(&mut self) -> bool {
        let now = Vec::from_iter(self.paths.iter().map(|path| path.metadata().ok().map(|file| stamp(&file))));
        self.unsettled = if now == self.seen { self.unsettled.saturating_sub(1) } else { SETTLING_LOOKS };
        self.seen = now;
        self.unsettled > 0
    }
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

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_settles_and_then_sees_a_file_come_change_and_go() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config.toml");
        let mut state = State { paths: vec![path.clone()], ..State::default() };
        let mut looks = || (0..100).take_while(|_| state.look()).count() as u32;
        assert_eq!((looks(), looks()), (SETTLING_LOOKS, 0));
        for text in ["a = 1", "a = 12"] {
            std::fs::write(&path, text).unwrap();
            assert_eq!((looks(), looks()), (SETTLING_LOOKS, 0));
        }
        std::fs::remove_file(&path).unwrap();
        assert_eq!(looks(), SETTLING_LOOKS);
    }
}
