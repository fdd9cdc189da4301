//! Fuzzes `checks::debugger`.
#![no_main]

flowstate_fuzz::target!(debugger);
