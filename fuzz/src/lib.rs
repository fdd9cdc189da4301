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

/// Defines a binary that fuzzes one of the [`checks`], with one of the [mutations](mutate) beside libFuzzer's own.
#[macro_export]
macro_rules! target {
    ($check:ident $(, $mutation:ident)?) => {
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $crate::run($crate::checks::$check, input));
        $(libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
            $crate::mutate::mutate($crate::mutate::$mutation, libfuzzer_sys::fuzzer_mutate, buffer, size, max_size, seed)
        });)?
    };
}
