//! Fuzzes `checks::migration`.
#![no_main]

flowstate_fuzz::target!(migration, varints);
