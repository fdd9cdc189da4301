//! Reading commands from stdin as plain lines.

use std::io::{self, BufRead, Read as _};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use flowstate_rehearse::debug::MAX_COMMAND_BYTES;
use tokio_util::sync::CancellationToken;

use super::Read;

/// How long an interrupt may go unnoticed while no line comes.
const PATIENCE: Duration = Duration::from_millis(50);

/// The lines of stdin. A read cannot be interrupted, so a thread of its own does it.
pub(super) struct Lines(mpsc::Receiver<io::Result<String>>);

impl Lines {
    pub(super) fn open() -> Self {
        let (sender, lines) = mpsc::sync_channel(0);
        thread::spawn(move || std::iter::from_fn(|| next_line().transpose()).try_for_each(|line| sender.send(line)));
        Self(lines)
    }

    pub(super) fn read(&self, cancel: &CancellationToken) -> io::Result<Read> {
        while !cancel.is_cancelled() {
            match self.0.recv_timeout(PATIENCE) {
                Ok(line) => return line.map(Read::Line),
                Err(RecvTimeoutError::Disconnected) => return Ok(Read::End),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        Ok(Read::Interrupted)
    }
}

fn next_line() -> io::Result<Option<String>> {
    let mut bytes = Vec::new();
    if io::stdin().lock().take((MAX_COMMAND_BYTES + "\r\n".len()) as u64).read_until(b'\n', &mut bytes)? == 0 {
        return Ok(None);
    }
    let line = bytes.strip_suffix(b"\n").map_or(&*bytes, |line| line.strip_suffix(b"\r").unwrap_or(line));
    if line.len() > MAX_COMMAND_BYTES {
        return Err(io::Error::other(format!("the line is over the limit of {MAX_COMMAND_BYTES} bytes; shorten it")));
    }
    // Refuse a line that may be misread. A misread `break` would let a real run go on to its end.
    let text = str::from_utf8(line).ok().filter(|text| !text.trim_end().contains(['\0', '\r']));
    let text = text.ok_or_else(|| io::Error::other("the line is not UTF-8 that ends in a line feed; save it so"))?;
    Ok(Some(text.trim_start_matches('\u{feff}').to_owned()))
}
