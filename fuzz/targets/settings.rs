//! Fuzzes `checks::settings`.
#![no_main]

flowstate_fuzz::target!(settings, yaml);
