//! `flow version`.

use std::env::consts::{ARCH, OS};

use clap::Args;
use flowstate_cel::PROFILE;
use flowstate_flowfile::EDITION;
use serde_json::json;

use crate::failure::Outcome;
use crate::flags::{Format, Output};
use crate::terminal;

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Print this build's version, and the Flowfile edition that it reads
#[derive(Args)]
pub(crate) struct Version {
    #[command(flatten)]
    output: Output,
}

impl Version {
    pub(crate) fn run(self) -> Outcome {
        match self.output.format {
            Format::Text => {
                terminal::answer(format_args!("flow {VERSION} (edition {EDITION}, CEL profile {PROFILE}, {OS} {ARCH})"))
            }
            format => format
                .print(&json!({"version": VERSION, "edition": EDITION, "celProfile": PROFILE, "os": OS, "arch": ARCH})),
        }
    }
}
