//! A durable run as the console shows it: the list of its steps, and one step in full. Both come from a replay.

mod step;
mod steps;

use flowstate_engine::{Replay, Replayed, Review, Run, Seen};

pub use self::step::step;
pub use self::steps::steps;

/// Shows `see` all that happens in a replay. Gives nothing if `is_cancelled` turns true first.
fn watch(review: &Review, is_cancelled: &dyn Fn() -> bool, mut see: impl FnMut(&Run, Seen<'_>)) -> Option<()> {
    let mut journal = review.journal().clone();
    journal.start.trace();
    let mut replay = Replay::new(journal);
    while !is_cancelled() {
        // The review has played the same journal with the same engine, so there is no error.
        if matches!(replay.advance_showing(&mut see), Ok(Replayed::Ended) | Err(_)) {
            return Some(());
        }
    }
    None
}

/// `text`, or its first `bytes` and a note of its size.
fn cut(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        let note = format!("… [cut: it has {} bytes]", text.len());
        text.replace_range(text.floor_char_boundary(bytes).., &note);
    }
    text
}
