//! Fuzzes `checks::schedule`.
#![no_main]

flowstate_fuzz::target!(schedule);
