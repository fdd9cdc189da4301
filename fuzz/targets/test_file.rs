//! Fuzzes `checks::test_file`.
#![no_main]

flowstate_fuzz::target!(test_file, yaml);
