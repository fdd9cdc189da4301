//! Passing on what a child writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::time::Instant;

use super::MINUTE;

const MAX_LINE_BYTES: u64 = 64 << 10;
const MAX_LINES_A_MINUTE: u32 = 2000;
const WITHHELD: &str = "(what it writes is withheld, since it has handled a secret)";

/// Hears each line that a child writes, and each remark about one. It must not block, and must escape what it shows.
pub type Log = Arc<dyn Fn(String) + Send + Sync>;

/// Copies a child's output to the log. It stops once the child has handled a secret, which the child could print.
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

    /// Logs our `remark` about the process. The process's own `words` are added only if the relay is not muted.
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
    let mut stream = BufReader::new(stream);
    let mut line = Vec::new();
    let mut since = Instant::now();
    let mut heard = 0_u32;
    let mut is_cut = false;
    while (&mut stream).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.is_ok_and(|read| read > 0) {
        // Yield to other tasks. Reading buffered lines never waits, so a flood of output would otherwise monopolize the
        // thread.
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
}
