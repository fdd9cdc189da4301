//! `flow validate`.

use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_api::{json, pb};
use flowstate_engine::Catalog;
use flowstate_rehearse::testing::refusal_text;

use super::test::refusal_lines;
use crate::failure::{Failure, Outcome};
use crate::files::{Search, is_test_file, load_suite};
use crate::flags::{CatalogFlags, Format, Output};
use crate::flowfile::{self, Compiled};
use crate::terminal::{self, SUCCESS, Safe};

/// Find the faults in Flowfiles and test files, and run nothing
///
/// On a terminal each fault is shown under its source line. Through a pipe each is one line that starts
/// with PATH:LINE:COLUMN. With `-o json` each comes with the edits that would fix it, where there are any.
///
/// In a directory, a YAML file is checked if it is named workflow.yaml or *.test.yaml, or has a top-level `edition` or
/// `steps`. Hidden directories and node_modules are not entered.
#[derive(Args)]
#[command(after_help = "\
Examples:
  flow validate workflow.yaml
  flow validate workflows/ -o json
  cat workflow.yaml | flow validate -")]
pub(crate) struct Validate {
    /// Flowfiles, test files and directories to search; a lone `-` is stdin
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    catalog: CatalogFlags,
}

impl Validate {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        let catalog = self.catalog.catalog()?;
        // Nothing is printed until every file has been read, so that a report is never partial.
        let check = |path: &PathBuf| Checked::of(path, &catalog);
        let files = Search::files(&self.paths, verbose)?.iter().map(check).collect::<Outcome<Vec<_>>>()?;
        match self.output.format {
            Format::Text => files.iter().try_for_each(|file| terminal::answer(&file.text))?,
            Format::Jsonl => {
                files.iter().try_for_each(|file| Format::Jsonl.print(&json::Document::of(&file.report)))?
            }
            Format::Json => {
                let report = pb::ValidationReport { files: files.iter().map(|file| file.report.clone()).collect() };
                Format::Json.print(&json::Document::of(&report))?;
            }
        }
        if files.iter().all(|file| file.report.diagnostics.is_empty()) { Ok(()) } else { Err(Failure::Shown) }
    }
}

/// One file's faults, as data and as text.
struct Checked {
    report: pb::DiagnosticReport,
    text: String,
}

impl Checked {
    fn of(path: &Path, catalog: &Catalog) -> Outcome<Self> {
        if is_test_file(path) {
            let problems = load_suite(path, catalog).err().unwrap_or_default();
            return Ok(Self::listing(path.display().to_string(), problems));
        }
        let Compiled { name, analysis } = flowfile::compile(path, catalog)?;
        let report = analysis.report(&name);
        let text = match analysis.result {
            Ok(_) => Self::listing(name, Vec::new()).text,
            Err(faults) => flowfile::describe(&faults, &name, &io::stdout()),
        };
        Ok(Self { report, text })
    }

    fn listing(file: String, diagnostics: Vec<pb::Diagnostic>) -> Self {
        let text = match diagnostics.as_slice() {
            [] => format!("{}: {SUCCESS}ok{SUCCESS:#}", Safe(&file)),
            problems => refusal_lines(&file, &refusal_text(problems)).join("\n"),
        };
        Self { report: pb::DiagnosticReport { file, diagnostics, warnings: Vec::new() }, text }
    }
}
