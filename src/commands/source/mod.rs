//! The commands for people who review and edit Flowfiles.

mod breaking;
mod fix;
mod fmt;
mod graph;
mod lint;
mod rewrite;

use clap::Args;
use flowstate_api::pb;
use flowstate_flowfile::tools::json_schema;

pub(crate) use self::breaking::Breaking;
pub(crate) use self::fix::Fix;
pub(crate) use self::fmt::Fmt;
pub(crate) use self::graph::Graph;
pub(crate) use self::lint::Lint;
use crate::failure::Outcome;
use crate::flags::{CatalogFlags, Format};
use crate::terminal::Safe;

/// Serve Flowfiles, modules and test files to an editor, as a language server on stdio
#[derive(Args)]
pub(crate) struct Lsp {
    /// Some editors pass this. There is no other transport
    #[arg(long, hide = true)]
    stdio: bool,

    #[command(flatten)]
    catalog: CatalogFlags,
}

impl Lsp {
    pub(crate) fn run(self) -> Outcome {
        crate::lsp::serve(self.catalog)
    }
}

/// Print a JSON Schema of Flowfiles, for an editor that does not run `flow lsp`
#[derive(Args)]
#[command(after_help = "\
Example:
  flow schema > flowfile.schema.json")]
pub(crate) struct Schema {
    #[command(flatten)]
    catalog: CatalogFlags,
}

impl Schema {
    pub(crate) fn run(self) -> Outcome {
        Format::Json.print(&json_schema(&self.catalog.catalog()?))
    }
}

/// `PATH:LINE:COLUMN: message`, or `PATH: message` for a fault of the whole file.
fn located(file: &str, fault: &pb::Diagnostic) -> String {
    let position = if fault.line == 0 { String::new() } else { format!(":{}:{}", fault.line, fault.column) };
    format!("{}{position}: {}", Safe(file), Safe(&fault.message))
}

fn file_fault(message: String) -> pb::Diagnostic {
    pb::Diagnostic { message, code: "general".into(), ..Default::default() }
}
