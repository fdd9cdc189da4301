//! Fuzzes `checks::webhook`.
#![no_main]

flowstate_fuzz::target!(webhook);
