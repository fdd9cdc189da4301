//! Fuzzes `checks::cel`.
#![no_main]

flowstate_fuzz::target!(cel, cel);
