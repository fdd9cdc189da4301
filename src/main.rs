//! The `flow` command: flags, wiring and terminal output.

mod cli;
mod commands;
mod console;
mod deployment;
mod failure;
mod files;
mod flags;
mod flowfile;
mod follow;
mod lsp;
mod profile;
mod runtime;
mod service;
#[cfg_attr(not(feature = "temporal"), path = "temporal/absent.rs")]
mod temporal;
mod terminal;
mod unsupported;

use std::process::ExitCode;
use std::thread;

use crate::failure::Failure;

/// Compiling and stepping make many small values, which this serves faster than the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Run on a new thread with a known stack size, which the limits on nesting assume. The main thread's size depends
    // on the platform.
    let worker = thread::Builder::new().name("flow".into()).stack_size(flowstate_api::STACK_BYTES).spawn(cli::run);
    let outcome = match worker {
        Ok(worker) => worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => Err(Failure::no_thread(error)),
    };
    // A child's last words often explain the failure, so they come before it.
    terminal::flush_stderr();
    let code = outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS);
    runtime::finish();
    terminal::flush_stderr();
    code
}
