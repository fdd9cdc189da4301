//! The two output streams: stdout for the answer, stderr for everything else.
//!
//! Text may carry styles, which are dropped for a stream that does not want them. Whatever comes from a user
//! goes through [`Safe`] first.

mod attention;
mod durable;
mod live;
mod question;
mod run;
mod safe;
mod stderr;
mod table;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;

pub(crate) use self::attention::{failure, note_each, request_lines, result, show_needs, state, waits, wanted};
pub(crate) use self::durable::{Receipt, moment, open_gate_lines, position};
pub(crate) use self::live::LiveLine;
pub(crate) use self::question::{ask, can_ask, read_reply};
pub(crate) use self::run::{log_line, show_progress, show_run, status_word};
use self::safe::SafeJson;
pub(crate) use self::safe::{Safe, safe_json};
pub(crate) use self::stderr::{Background, child_log, flush_stderr, never_wait_for_stderr, tell};
pub(crate) use self::table::table;
use crate::failure::{Failure, Outcome};
pub(crate) use flowstate_api::shell_word;

pub(crate) const ERROR: Style = AnsiColor::Red.on_default().bold();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const SUCCESS: Style = AnsiColor::Green.on_default().bold();
pub(crate) const NOTE: Style = AnsiColor::Cyan.on_default().bold();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();

/// Writes a line of the answer.
pub(crate) fn answer(line: impl Display) -> Outcome {
    written(anstream::stdout().write_all(format!("{line}\n").as_bytes()))
}

/// Writes an answer that is data, byte for byte.
pub(crate) fn answer_bytes(bytes: &[u8]) -> Outcome {
    let mut stdout = io::stdout().lock();
    written(stdout.write_all(bytes).and_then(|()| stdout.flush()))
}

/// Writes the text of a file: escaped for a terminal, and byte for byte for anything else.
pub(crate) fn answer_source(text: &str) -> Outcome {
    answer_file(text, text.as_bytes())
}

/// As [`answer_source`], for a file whose `bytes` may have another encoding.
pub(crate) fn answer_file(text: &str, bytes: &[u8]) -> Outcome {
    if io::stdout().is_terminal() { text.lines().try_for_each(|line| answer(Safe(line))) } else { answer_bytes(bytes) }
}

/// Writes an answer that is one JSON document and a line end.
pub(crate) fn answer_json(document: &impl Serialize, is_indented: bool) -> Outcome {
    let mut stdout = SafeJson(io::BufWriter::with_capacity(64 << 10, io::stdout().lock()));
    let write = if is_indented { serde_json::to_writer_pretty } else { serde_json::to_writer };
    let document = write(&mut stdout, document).map_err(io::Error::from);
    written(document.and_then(|()| stdout.write_all(b"\n")).and_then(|()| stdout.flush()))
}

/// Writes a remark to stderr.
pub(crate) fn note(remark: &str) {
    tell(format_args!("{NOTE}note:{NOTE:#} {}", Safe(remark)));
}

/// Such as `1 run` or `2 runs`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A reader that has seen enough, such as `head`, is no failure and does not change the exit code.
fn written(result: io::Result<()>) -> Outcome {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::new(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a warning. If the command writes a log, it goes there, so that stderr holds only log lines.
pub(crate) fn warn(text: &str) {
    if tracing::enabled!(tracing::Level::WARN) {
        tracing::warn!("{text}");
    } else {
        tell(format_args!("{WARNING}warning:{WARNING:#} {}", Safe(text)));
    }
}
