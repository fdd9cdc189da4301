//! What every process that serves tasks has in common: its start, its output, its end and its restart.

use std::ffi::OsStr;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::{Instant, timeout};

/// How long a process has between SIGTERM and SIGKILL.
const STOP_GRACE: Duration = Duration::from_secs(5);

const MAX_LINE_BYTES: u64 = 64 << 10;
const MAX_LINES_A_MINUTE: u32 = 2000;
const MINUTE: Duration = Duration::from_secs(60);
const WITHHELD: &str = "(what it writes is withheld, since it has handled a secret)";

const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(30);
const MAX_RESTARTS: u32 = 5;

/// Hears each line that a child writes, and each remark about one. It must not block, and must escape what it shows.
pub type Log = Arc<dyn Fn(String) + Send + Sync>;

/// A command that inherits nothing: no variables, no streams and no process group. Its stdout and stderr are pipes.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// A child and all that it starts. Dropping it kills them.
pub(crate) struct Group {
    /// For taking its streams.
    pub(crate) leader: Child,
    /// None once the group has been killed, after which its id may be another's.
    id: Option<Pid>,
    /// Without a shell there is none.
    watchdog: Option<Child>,
}

impl Group {
    /// Starts what [`command`] made.
    pub(crate) fn spawn(command: &mut Command) -> io::Result<Self> {
        let leader = command.spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { leader, id, watchdog: id.and_then(|id| watchdog(id).ok()) })
    }

    /// Waits for the child to end, and kills what it left behind. It is safe to cancel.
    pub(crate) async fn ended(&mut self) -> io::Result<ExitStatus> {
        let status = self.leader.wait().await;
        self.kill();
        if let Some(watchdog) = &mut self.watchdog {
            let _killed_with_its_group = watchdog.wait().await;
        }
        status
    }

    /// Sends SIGTERM, and SIGKILL if that has not ended the child in five seconds.
    pub(crate) async fn stop(&mut self) {
        self.signal(Signal::TERM);
        if timeout(STOP_GRACE, self.ended()).await.is_err() {
            self.kill();
            let _reaped_or_stuck_in_the_kernel = timeout(STOP_GRACE, self.ended()).await;
        }
    }

    fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.id = None;
    }

    fn signal(&self, signal: Signal) {
        let _already_gone = self.id.map(|id| kill_process_group(id, signal));
    }
}

/// Joins the group, and ends it when its stdin ends. That is when this process does, even if it is killed outright.
fn watchdog(group: Pid) -> io::Result<Child> {
    let grace = STOP_GRACE.as_secs();
    let script = format!("trap '' TERM; read -r _; sleep 1; kill -TERM 0; sleep {grace}; kill -KILL 0");
    let mut shell = command("/bin/sh");
    shell.args(["-c", &script]).process_group(group.as_raw_pid()).current_dir("/");
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Passes what one process writes on to the log, until that process has had a secret, which it could repeat.
#[derive(Clone)]
pub(crate) struct Relay {
    log: Log,
    is_muted: Arc<AtomicBool>,
}

impl Relay {
    pub(crate) fn new(log: Log) -> Self {
        Self { log, is_muted: Arc::default() }
    }

    /// To be called before a secret is sent to the process or asked of it.
    pub(crate) fn mute(&self) {
        self.is_muted.store(true, Ordering::SeqCst);
    }

    /// Logs `remark` about the process, and `words` of its own unless it is muted.
    pub(crate) fn quote(&self, remark: &str, words: &str) {
        let words = if self.is_muted.load(Ordering::SeqCst) { WITHHELD } else { words };
        (self.log)(format!("{remark}: {words}"));
    }

    /// Reads `stream` to its end, and logs each line after `label`.
    pub(crate) async fn drain(self, label: String, stream: impl AsyncRead + Unpin) {
        let mut has_said_why = false;
        read_lines(stream, |line| {
            if !has_said_why {
                has_said_why = self.is_muted.load(Ordering::SeqCst);
                self.quote(&label, line);
            }
        })
        .await;
    }
}

/// Gives `hear` the lines of `stream` until it ends. It cuts long lines and drops a flood, but never stops reading.
async fn read_lines(stream: impl AsyncRead + Unpin, mut hear: impl FnMut(&str)) {
    let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
    let (mut since, mut heard, mut is_cut) = (Instant::now(), 0_u32, false);
    while (&mut stream).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0) {
        // Lines come from the buffer without ever waiting, so a flood would keep the thread to itself.
        tokio::task::coop::consume_budget().await;
        if !std::mem::replace(&mut is_cut, !line.ends_with(b"\n")) {
            if since.elapsed() >= MINUTE {
                (since, heard) = (Instant::now(), 0);
            }
            if heard < MAX_LINES_A_MINUTE {
                hear(String::from_utf8_lossy(&line).trim_end());
            } else if heard == MAX_LINES_A_MINUTE {
                hear(&format!("(over {MAX_LINES_A_MINUTE} lines in a minute; the rest are dropped)"));
            }
            heard = heard.saturating_add(1);
        }
        line.clear();
    }
}

/// The delays before the restarts of one child.
#[derive(Default)]
pub(crate) struct Backoff {
    restarts: u32,
}

impl Backoff {
    /// The delay for a child that ended after `uptime`; none after five restarts with never a minute of uptime.
    pub(crate) fn next(&mut self, uptime: Duration) -> Option<Duration> {
        if uptime >= MINUTE {
            self.restarts = 0;
        }
        let delay = (self.restarts < MAX_RESTARTS).then(|| MAX_DELAY.min(FIRST_DELAY * (1 << self.restarts)))?;
        self.restarts += 1;
        Some(delay.mul_f64(0.5 + fastrand::f64() / 2.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn relayed(text: String) -> Vec<String> {
        let mut lines = Vec::new();
        read_lines(text.as_bytes(), |line| lines.push(line.to_owned())).await;
        lines
    }

    #[tokio::test]
    async fn a_long_line_is_cut_and_the_next_is_whole() {
        let lines = relayed(format!("{}\r\nnext\r\nlast", "x".repeat(200_000))).await;
        assert_eq!(lines, ["x".repeat(64 << 10).as_str(), "next", "last"]);
    }

    #[tokio::test]
    async fn a_flood_is_dropped_with_one_remark() {
        let lines = relayed("again\n".repeat(5000)).await;
        assert_eq!((lines.len(), lines[2000].contains("dropped")), (2001, true));
    }

    #[tokio::test]
    async fn a_muted_relay_says_so_once_and_repeats_nothing() {
        let (sink, heard) = std::sync::mpsc::channel();
        let relay = Relay::new(Arc::new(move |line| sink.send(line).unwrap()));
        relay.clone().drain("till".into(), &b"open\n"[..]).await;
        relay.mute();
        relay.drain("till".into(), &b"hunter2\nhunter2\n"[..]).await;
        assert_eq!(Vec::from_iter(heard), ["till: open".to_owned(), format!("till: {WITHHELD}")]);
    }

    #[test]
    fn delays_double_five_times_and_a_minute_of_uptime_starts_them_over() {
        let mut backoff = Backoff::default();
        for longest in [250, 500, 1000, 2000, 4000] {
            let delay = backoff.next(Duration::ZERO).unwrap().as_millis();
            assert!((longest / 2..=longest).contains(&delay), "{delay} for {longest}");
        }
        assert_eq!(backoff.next(Duration::from_secs(59)), None);
        assert!(backoff.next(MINUTE).unwrap() <= FIRST_DELAY);
    }
}
