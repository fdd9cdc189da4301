//! Fuzzes `checks::tool_call`.
#![no_main]

flowstate_fuzz::target!(tool_call, json);
