//! Fuzzes `checks::workflow`.
#![no_main]

flowstate_fuzz::target!(workflow, json);
