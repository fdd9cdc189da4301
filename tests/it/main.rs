//! Drives the built `flow` binary as a user, a script and an agent host do.
#![allow(clippy::unwrap_used)]
#![cfg_attr(windows, allow(dead_code, unused_imports, reason = "some helpers serve only the tests that need Unix"))]

#[cfg(unix)]
mod approvals;
#[cfg(unix)]
mod backup;
mod calls;
mod cases;
mod client;
mod command_line;
mod compile;
mod crashes;
mod cut_short;
mod debug;
mod durable;
mod egress;
mod eval;
mod failures;
mod http_stubs;
mod ignored_flags;
mod init;
mod inputs;
#[cfg(unix)]
mod interrupts;
mod leaks;
#[cfg(target_os = "linux")]
mod limits;
mod mcp;
#[cfg(unix)]
mod mcp_servers;
mod modules;
#[cfg(all(unix, feature = "temporal"))]
mod on_temporal;
mod outside_console;
mod outside_filesystem;
mod outside_mcp;
#[cfg(unix)]
mod outside_nginx;
#[cfg(unix)]
mod outside_plugins;
mod outside_vault;
#[cfg(unix)]
mod overnight;
mod plugins;
mod profiles;
mod readme;
mod recovery;
mod reference;
mod remote_mcp;
mod run_local;
mod saved;
mod secrets;
mod server;
mod signals;
mod source;
mod support;
mod task_run;
mod tasks;
#[cfg(unix)]
mod terminal;
mod test_files;
mod test_flags;
mod types;
mod validate;
mod values;
#[cfg(unix)]
mod wear;
mod workflow_tools;
