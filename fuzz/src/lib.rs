//! What must hold of any input to Flowstate's parsers, and of what it then does with it. Never published.
//!
//! Each fuzz target is one function of [`checks`], which does no I/O and panics if a property fails.

pub mod bundle;
pub mod checks;
pub mod drive;
pub mod mutate;
mod positions;
pub mod samples;

use std::thread;

use flowstate_api::STACK_BYTES;

/// Checks `input` on a thread with the stack that the product gives its own.
pub fn run(check: fn(&[u8]), input: &[u8]) {
    thread::scope(|scope| {
        let spawned = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || check(input));
        spawned.expect("a thread starts");
    });
}
