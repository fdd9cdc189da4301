//! Fuzzes `checks::tool_call`.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| flowstate_fuzz::run(flowstate_fuzz::checks::tool_call, input));

libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    flowstate_fuzz::mutate::json(buffer, size, max_size, seed, libfuzzer_sys::fuzzer_mutate)
});
