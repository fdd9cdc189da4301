//! Warns about what a YAML file probably does not mean. The file is still read as it is written.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use flowstate_yaml::{Lint, Problem};

use crate::terminal;

/// One command may read a file several times.
static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub(crate) fn print_warnings(name: &str, bytes: &[u8], lint: Lint) {
    for Problem { position, message } in flowstate_yaml::warnings(bytes, lint) {
        warn_once(format!("{name}:{position}: {message}"));
    }
}

pub(crate) fn warn_once(warning: String) {
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    if !seen.contains(&warning) {
        terminal::warn(&warning);
        seen.insert(warning);
    }
}
