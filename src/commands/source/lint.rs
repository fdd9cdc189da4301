//! `flow lint`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_flowfile::tools::inspect;
use serde_json::{Value, json};

use crate::failure::{Failure, Outcome};
use crate::files::{Disk, FLOWFILE, File, Search, is_test_file};
use crate::flags::{CatalogFlags, Format, Output};
use crate::terminal::{self, Safe, count};

/// Advise on valid Flowfiles: writes with no undo, gates with no timeout, unused inputs, and more
///
/// A file that is not valid is skipped. The exit code is 0 whatever is found, unless you pass --strict.
#[derive(Args)]
#[command(after_help = "\
Example:
  flow lint --strict workflows/")]
pub(crate) struct Lint {
    /// Flowfiles, and directories to search
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    /// Exit 1 if anything is found, or if a file that you named is not valid
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    catalog: CatalogFlags,
}

impl Lint {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        let catalog = self.catalog.catalog()?;
        let (mut files, mut skipped) = (Vec::new(), Vec::new());
        for path in Search::files(&self.paths, verbose)?.into_iter().filter(|path| !is_test_file(path)) {
            match advice(&path, &catalog)? {
                Some(findings) => files.push((path.display().to_string(), findings)),
                None => skipped.push(path),
            }
        }
        let mut by_rule = BTreeMap::<&str, usize>::new();
        files
            .iter()
            .flat_map(|(_, findings)| findings)
            .for_each(|finding| *by_rule.entry(&finding.code).or_default() += 1);
        let found = by_rule.values().sum();
        let flagged = Vec::from_iter(files.iter().filter(|(_, findings)| !findings.is_empty()));
        if self.output.format == Format::Text {
            for (path, findings) in &flagged {
                findings.iter().try_for_each(|finding| terminal::answer(Safe(&line(path, finding))))?;
            }
            for path in &skipped {
                terminal::note(&format!("skipped {}, which is not valid; `flow validate` says why", path.display()));
            }
            terminal::answer(format_args!("{} in {}", count(found, "finding"), count(files.len(), "file")))?;
        } else {
            let listed = flagged.iter().map(
                |(path, findings)| json!({"path": path, "findings": Vec::from_iter(findings.iter().map(as_json))}),
            );
            self.output.format.print(&json!({
                "files": Vec::from_iter(listed),
                "skipped": Vec::from_iter(skipped.iter().map(|path| path.display().to_string())),
                "totals": {"files": files.len(), "filesWithFindings": flagged.len(), "findings": found, "byRule": by_rule},
            }))?;
        }
        let has_failed = found > 0 || skipped.iter().any(|path| self.paths.contains(path));
        if self.strict && has_failed { Err(Failure::Shown) } else { Ok(()) }
    }
}

/// `None` if the file is not valid.
fn advice(path: &Path, catalog: &Catalog) -> Outcome<Option<Vec<pb::Diagnostic>>> {
    let file = File::read(path, FLOWFILE)?;
    let inspection = file.text().ok().map(|text| inspect(&file.name, &text, catalog, &Disk, None));
    Ok(inspection.filter(|it| it.analysis.result.is_ok()).map(|it| it.lints))
}

fn line(path: &str, finding: &pb::Diagnostic) -> String {
    let step = (!finding.step.is_empty()).then(|| format!("step `{}`", finding.step));
    let place = Vec::from_iter(
        step.into_iter().chain(Some(finding.field.clone()).filter(|field| !field.is_empty() && field != "id")),
    );
    format!("{path}:{}:{}: {}: {} ({})", finding.line, finding.column, place.join(", "), finding.message, finding.code)
}

fn as_json(finding: &pb::Diagnostic) -> Value {
    let mut shown =
        json!({"rule": finding.code, "line": finding.line, "column": finding.column, "message": finding.message});
    for (key, text) in
        [("step", &finding.step), ("field", &finding.field)].into_iter().filter(|(_, text)| !text.is_empty())
    {
        shown[key] = json!(text);
    }
    shown
}
