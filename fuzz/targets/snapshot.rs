//! Fuzzes `checks::snapshot`.
#![no_main]

flowstate_fuzz::target!(snapshot, varints);
