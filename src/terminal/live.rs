//! One line of stderr that says where a run is.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, SystemTime};

use flowstate_api::{pb, time};
use flowstate_cel::{Timestamp, format_duration};

use super::{FAINT, NOTE, Safe, tell};
use crate::flags::variable;

/// On a terminal it is redrawn in place. Anywhere else each change is a line of its own.
pub(crate) struct LiveLine {
    redraws: bool,
    is_drawn: bool,
    last: String,
}

impl LiveLine {
    pub(crate) fn new(plain: bool) -> Self {
        let redraws = !plain && io::stderr().is_terminal() && variable("TERM").is_none_or(|name| name != "dumb");
        Self { redraws, is_drawn: false, last: String::new() }
    }

    pub(crate) fn show(&mut self, position: String, since: &pb::Timestamp) {
        if self.redraws {
            let age = time::from_timestamp(since)
                .map_or(0, |start| Timestamp::from(SystemTime::now()).since(start).as_secs());
            let age = format_duration(Duration::from_secs(age));
            // Wrapping is off while it is written, since only one row can be erased.
            control("\x1b[?7l");
            let _nowhere_to_say =
                write!(anstream::stderr(), "{NOTE}running{NOTE:#} {FAINT}{age}{FAINT:#} {}", Safe(&position));
            control("\x1b[?7h");
            self.is_drawn = true;
        } else if position != self.last {
            tell(format_args!("{NOTE}running{NOTE:#} {}", Safe(&position)));
        }
        self.last = position;
    }

    /// Makes room for other output.
    pub(crate) fn clear(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            control("\r\x1b[2K");
        }
    }
}

/// These sequences are not styles, so they go past the stream that drops styles.
fn control(sequence: &str) {
    let _nowhere_to_say = io::stderr().write_all(sequence.as_bytes());
}
