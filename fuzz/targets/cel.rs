//! Fuzzes `checks::cel`.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| flowstate_fuzz::run(flowstate_fuzz::checks::cel, input));
