//! Warns about what a YAML file probably does not mean. The file is still read as it is written.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use flowstate_yaml::{Doubter, Problem};

use crate::terminal;

/// One command may read a file several times.
static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub(crate) fn warn_of_doubts(name: &str, bytes: &[u8], doubter: Doubter) {
    if !SEEN.lock().unwrap_or_else(PoisonError::into_inner).insert(name.into()) {
        return;
    }
    for Problem { position, message } in flowstate_yaml::doubts(bytes, doubter) {
        terminal::warn(&format!("{name}:{position}: {message}"));
    }
}
