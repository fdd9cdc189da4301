//! Writing lines to stderr, also from threads that must never wait for it.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use flowstate_plugins::Log;

use super::{FAINT, Safe};

/// While this many lines are waiting for a stalled reader, further ones are dropped.
const MAX_WAITING: usize = 10_000;
/// How long an exiting command waits for the last lines to be written.
const FLUSH_LIMIT: Duration = Duration::from_secs(1);

const GATHERING: Duration = Duration::from_millis(5);

static SHARED: OnceLock<std::io::Result<Background>> = OnceLock::new();
static NEVER_WAITS: AtomicBool = AtomicBool::new(false);

/// From now on, [`tell`] does not wait for stderr. A command that runs unattended calls this first, since its host may
/// never read that pipe.
pub(crate) fn never_wait_for_stderr() {
    NEVER_WAITS.store(true, Ordering::Relaxed);
}

/// Writes a line to stderr.
pub(crate) fn tell(line: impl Display) {
    match NEVER_WAITS.load(Ordering::Relaxed).then(|| SHARED.get_or_init(Background::start)) {
        Some(Ok(stderr)) => stderr.tell(line.to_string()),
        _ => write_now(line),
    }
}

/// If that fails there is nowhere left to say so.
fn write_now(line: impl Display) {
    let _ = anstream::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Shows what child processes write, and what becomes of them.
pub(crate) fn child_log() -> Log {
    Arc::new(|line| {
        // A command that keeps a log may be writing it as JSON, which a bare line would break.
        if tracing::dispatcher::has_been_set() {
            tracing::info!(target: "flowstate::child", text = line);
        } else if let Ok(stderr) = SHARED.get_or_init(Background::start) {
            stderr.tell(format!("{FAINT}{}{FAINT:#}", Safe(&line)));
        }
    })
}

/// Waits a moment for the lines of [`tell`] and [`child_log`] to be written.
pub(crate) fn flush_stderr() {
    SHARED.get().into_iter().flatten().for_each(Background::flush);
}

enum Item {
    Line(String),
    /// Answered once all before it are written.
    Mark(mpsc::Sender<()>),
}

#[derive(Clone)]
pub(crate) struct Background(mpsc::SyncSender<Item>);

impl Background {
    pub(crate) fn start() -> std::io::Result<Self> {
        Self::writing(write_now)
    }

    /// One that gives its lines to `sink`, several at a time.
    pub(crate) fn writing(sink: impl Fn(String) + Send + 'static) -> std::io::Result<Self> {
        let (sender, items) = mpsc::sync_channel(MAX_WAITING);
        thread::Builder::new().name("stderr".into()).spawn(move || write(&items, &sink))?;
        Ok(Self(sender))
    }

    pub(crate) fn tell(&self, line: String) {
        self.offer(line);
    }

    /// As [`tell`](Self::tell), and says whether there was room for the line.
    pub(crate) fn offer(&self, line: String) -> bool {
        self.0.try_send(Item::Line(line)).is_ok()
    }

    pub(crate) fn flush(&self) {
        self.try_flush();
    }

    /// As [`flush`](Self::flush), and says whether the lines were written in time.
    pub(crate) fn try_flush(&self) -> bool {
        let (mark, passed) = mpsc::channel();
        self.0.try_send(Item::Mark(mark)).is_ok() && passed.recv_timeout(FLUSH_LIMIT).is_ok()
    }
}

/// Writes all queued lines in one call, and then pauses. Lines sent during the pause are queued without the cost of
/// waking this thread.
fn write(items: &mpsc::Receiver<Item>, sink: &dyn Fn(String)) {
    while let Ok(first) = items.recv() {
        let mut lines = Vec::new();
        let mut marks = Vec::new();
        for item in std::iter::once(first).chain(items.try_iter().take(MAX_WAITING)) {
            match item {
                Item::Line(line) => lines.push(line),
                Item::Mark(mark) => marks.push(mark),
            }
        }
        if !lines.is_empty() {
            sink(lines.join("\n"));
        }
        for mark in marks {
            let _gave_up_waiting = mark.send(());
        }
        thread::sleep(GATHERING);
    }
}
