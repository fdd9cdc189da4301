//! Asking the person at the terminal.

use std::io::{self, IsTerminal, Write};

use super::STRONG;

/// Whether somebody would see a question and can answer it. A job in the background would be stopped for reading.
pub(crate) fn can_ask() -> bool {
    #[cfg(unix)]
    if rustix::termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group != rustix::process::getpgrp()) {
        return false;
    }
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Shows `question`. What was typed before it is dropped, so that it cannot be taken for the answer.
pub(crate) fn ask(question: &str) {
    #[cfg(unix)]
    let _nothing_to_drop = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
    let _nowhere_to_say = write!(anstream::stderr(), "{STRONG}{question}{STRONG:#} ");
}

/// Waits for a line, and gives it in lower case. It is empty if the input has ended.
pub(crate) fn read_reply() -> String {
    let mut line = String::new();
    io::stdin().read_line(&mut line).map(|_| line.trim().to_lowercase()).unwrap_or_default()
}
