//! Tests and the debugger, through their public surfaces.
#![allow(clippy::unwrap_used)]

mod debug_commands;
mod debug_output;
mod debug_properties;
mod debug_support;
mod recorded_debug;
mod recorded_edits;
mod recorded_export;
mod recorded_properties;
mod recorded_random_edits;
mod recorded_resume;
mod recorded_support;
mod recorded_upgrade;
mod testing_expect;
mod testing_faults;
mod testing_files;
mod testing_modules;
mod testing_stubs;
mod testing_suites;
mod testing_support;
mod testing_time;
mod testing_webhooks;
