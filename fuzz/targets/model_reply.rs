//! Fuzzes `checks::model_reply`.
#![no_main]

flowstate_fuzz::target!(model_reply, json);
