//! `flow fix`.

use std::collections::BTreeMap;

use clap::Args;
use flowstate_api::{json, pb};
use flowstate_engine::Catalog;
use flowstate_flowfile::tools::{Fixed, Fixes, fix, fix_test_file};
use flowstate_flowfile::{Edited, analyze};
use flowstate_yaml::encode_like;

use super::rewrite::{Original, RewriteFlags};
use super::{file_fault, located};
use crate::failure::{Failure, Outcome};
use crate::files::{Disk, is_test_file};
use crate::flags::{CatalogFlags, Format};
use crate::terminal::Safe;

/// A change to a file reaches its callers one level a round. Calls nest 8 deep, and modules 4.
const MAX_ROUNDS: usize = 13;

/// The new bytes of the files that have changed, by the names that their callers find them under.
type Changed = BTreeMap<String, Vec<u8>>;

/// Mend the faults that have one safe repair, and update Flowfiles to the current edition
///
/// Only the lines that need it are changed. A fault that needs your judgement is listed, and the exit code is then 1.
#[derive(Args)]
#[command(after_help = "\
Examples:
  flow fix workflows/
  flow fix --repin .")]
pub(crate) struct Fix {
    #[command(flatten)]
    flags: RewriteFlags,

    /// Update the stale digests of `use` entries. Review the modules first
    #[arg(long)]
    repin: bool,

    #[command(flatten)]
    catalog: CatalogFlags,
}

impl Fix {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        let originals = self.flags.read(verbose)?;
        let catalog = self.catalog.catalog()?;
        let (fixed, changed) = self.fix_all(&originals, &catalog);
        let files = Vec::from_iter(
            originals.iter().zip(fixed).map(|(file, fixed)| self.finish(file, fixed, &catalog, &changed)),
        );
        let has_failed = files.iter().any(|file| faults(file).next().is_some() || (file.changed && self.flags.check));
        match self.flags.output.format {
            Format::Text => self.flags.say(files.iter().flat_map(|file| self.lines(file)))?,
            Format::Jsonl => files.iter().try_for_each(|file| Format::Jsonl.print(&json::Document::of(file)))?,
            Format::Json => Format::Json.print(&json::Document::of(&pb::FixReports { files }))?,
        }
        if has_failed { Err(Failure::Shown) } else { Ok(()) }
    }

    /// Fixes each file as it will be once the others are fixed.
    fn fix_all(&self, originals: &[Original], catalog: &Catalog) -> (Vec<Fixed>, Changed) {
        let (mut fixed, mut changed) = (Vec::new(), Changed::new());
        for _ in 0..MAX_ROUNDS {
            fixed = Vec::from_iter(originals.iter().map(|file| self.fix_one(file, catalog, &changed)));
            let new = originals.iter().zip(&fixed).filter_map(|(file, fixed)| {
                let (bytes, _) = file.contents.as_ref().ok().filter(|(_, text)| *text != fixed.text)?;
                Some((Disk::name(&file.path), encode_like(&fixed.text, bytes)))
            });
            if std::mem::replace(&mut changed, new.collect()) == changed {
                break;
            }
        }
        (fixed, changed)
    }

    fn fix_one(&self, file: &Original, catalog: &Catalog, changed: &Changed) -> Fixed {
        let resolver = Edited { saved: file.resolver(), files: changed };
        match &file.contents {
            Err(reason) => Fixed { refusals: vec![file_fault(reason.clone())], ..Fixed::default() },
            Ok((_, text)) if is_test_file(&file.path) => fix_test_file(text),
            Ok((_, text)) => fix(&file.name, text, catalog, &resolver, Fixes { rewrites: true, repin: self.repin }),
        }
    }

    /// Writes the file, and finds the faults that it still has.
    fn finish(&self, file: &Original, fixed: Fixed, catalog: &Catalog, changed: &Changed) -> pb::FixReport {
        let Fixed { text, changes, mut refusals } = fixed;
        if refusals.is_empty() {
            refusals.extend(self.flags.write(file, &text).err().map(file_fault));
        }
        if !refusals.is_empty() {
            return pb::FixReport { file: file.name.clone(), refusals, ..Default::default() };
        }
        let resolver = Edited { saved: file.resolver(), files: changed };
        let left = (!is_test_file(&file.path))
            .then(|| analyze(&file.name, text.as_bytes(), catalog, &resolver).report(&file.name));
        let (stale_pins, notes) =
            left.unwrap_or_default().diagnostics.into_iter().partition(|fault| fault.field.ends_with("digest"));
        pb::FixReport { file: file.name.clone(), changed: !changes.is_empty(), changes, refusals, notes, stale_pins }
    }

    fn lines(&self, report: &pb::FixReport) -> Vec<String> {
        let file = Safe(&report.file);
        let verb = if self.flags.check { "would fix" } else { "fixed" };
        let mut lines = Vec::from_iter(
            report.changes.iter().map(|change| format!("{file}:{}: {verb}: {}", change.line, Safe(&change.message))),
        );
        lines.extend(faults(report).map(|fault| located(&report.file, fault)));
        if !report.refusals.is_empty() {
            lines.push(format!("{file}: left alone"));
        } else if lines.is_empty() && self.flags.narrates() {
            lines.push(format!("{file}: already current"));
        }
        lines
    }
}

fn faults(report: &pb::FixReport) -> impl Iterator<Item = &pb::Diagnostic> {
    report.refusals.iter().chain(&report.notes).chain(&report.stale_pins)
}
