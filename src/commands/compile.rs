//! `flow compile`.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_api::json;

use crate::failure::Outcome;
use crate::flags::{CatalogFlags, Format, Output};
use crate::flowfile;

/// Print a Flowfile's compiled form, as JSON
///
/// The answer is the `Workflow` message, with its callees inside it: indented, or on one line with
/// `-o jsonl`. If the file has faults they go to stderr, and stdout stays empty.
#[derive(Args)]
pub(crate) struct Compile {
    /// The Flowfile; `-` is stdin
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    catalog: CatalogFlags,
}

impl Compile {
    pub(crate) fn run(self) -> Outcome {
        let workflow = flowfile::load(&self.file, &self.catalog.catalog()?)?;
        let format = if self.output.format == Format::Jsonl { Format::Jsonl } else { Format::Json };
        format.print(&json::Document::of(&workflow))
    }
}
