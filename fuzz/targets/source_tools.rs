//! Fuzzes `checks::source_tools`.
#![no_main]

flowstate_fuzz::target!(source_tools, yaml);
