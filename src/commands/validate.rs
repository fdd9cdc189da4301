//! `flow validate`.

use std::io;
use std::path::PathBuf;

use clap::{Args, ValueHint};
use flowstate_api::{json, pb};

use crate::failure::{Failure, Outcome};
use crate::files::{Search, is_stdin};
use crate::flags::{Format, Output};
use crate::flowfile::{self, Compiled};
use crate::terminal::{self, SUCCESS, Safe};

/// Find the faults in Flowfiles, and run nothing
///
/// On a terminal each fault is shown under its source line. Through a pipe each is one line that starts
/// with PATH:LINE:COLUMN. With `-o json` each comes with the edits that would fix it, where there are any.
///
/// In a directory, a YAML file is checked if it is named workflow.yaml or has a top-level `edition` or
/// `steps`. Hidden directories and node_modules are not entered.
#[derive(Args)]
#[command(after_help = "\
Examples:
  flow validate workflow.yaml
  flow validate workflows/ -o json
  cat workflow.yaml | flow validate -")]
pub(crate) struct Validate {
    /// Flowfiles and directories to search; a lone `-` is stdin
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    output: Output,
}

impl Validate {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        let catalog = flowfile::catalog()?;
        // Nothing is printed until every file has been read, so that a report is never partial.
        let check =
            |path: &PathBuf| flowfile::compile(path, &catalog).map(Compiled::without_workflow);
        let files = self.find(verbose)?.iter().map(check).collect::<Outcome<Vec<_>>>()?;
        match self.output.format {
            Format::Text => files.iter().try_for_each(show)?,
            Format::Jsonl => files
                .iter()
                .try_for_each(|file| Format::Jsonl.print(&json::to_json(&report(file))))?,
            Format::Json => {
                let report = pb::ValidationReport {
                    files: files.iter().map(report).collect(),
                    ..Default::default()
                };
                Format::Json.print(&json::to_json(&report))?;
            }
        }
        if files.iter().all(|file| file.result.is_ok()) { Ok(()) } else { Err(Failure::Shown) }
    }

    fn find(&self, verbose: bool) -> Outcome<Vec<PathBuf>> {
        if self.paths.len() > 1 && self.paths.iter().any(|path| is_stdin(path)) {
            return Err(Failure::new("`-` reads stdin, and cannot be given with other paths"));
        }
        let Search { flowfiles, passed_over } = Search::of(&self.paths)?;
        match passed_over.as_slice() {
            [_, _, ..] if !verbose => {
                terminal::note(&format!(
                    "passed over {} YAML files that are not Flowfiles; -v lists them",
                    passed_over.len()
                ));
            }
            paths => {
                for path in paths {
                    terminal::note(&format!(
                        "passed over {}, which is not a Flowfile",
                        path.display()
                    ));
                }
            }
        }
        if flowfiles.is_empty() {
            return Err(Failure::new(
                "found no Flowfile to check; one ends in .yaml or .yml, and has a top-level `edition` and `steps`",
            ));
        }
        Ok(flowfiles)
    }
}

fn show(file: &Compiled<()>) -> Outcome {
    match &file.result {
        Ok(()) => terminal::answer(format_args!("{}: {SUCCESS}ok{SUCCESS:#}", Safe(&file.name))),
        Err(faults) => terminal::answer(flowfile::describe(faults, &file.name, &io::stdout())),
    }
}

fn report(file: &Compiled<()>) -> pb::DiagnosticReport {
    match &file.result {
        Ok(()) => pb::DiagnosticReport { file: file.name.clone(), ..Default::default() },
        Err(faults) => faults.to_report(&file.name),
    }
}
