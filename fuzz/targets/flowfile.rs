//! Fuzzes `checks::flowfile`.
#![no_main]

flowstate_fuzz::target!(flowfile, yaml);
