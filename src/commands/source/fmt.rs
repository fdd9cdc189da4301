//! `flow fmt`.

use std::collections::BTreeMap;

use clap::Args;
use flowstate_api::{json, pb};
use flowstate_flowfile::tools::{format, words};
use sha2::{Digest, Sha256};

use super::rewrite::{Original, RewriteFlags};
use super::{file_fault, located};
use crate::failure::{Failure, Outcome};
use crate::files::is_test_file;
use crate::flags::Format;
use crate::terminal::{self, Safe};

/// Give Flowfiles their one layout
///
/// Comments, blank lines and expressions stay as they are written, and the result compiles to the same workflow. A file
/// whose structure has a fault is left alone.
#[derive(Args)]
#[command(after_help = "\
Examples:
  flow fmt workflows/
  flow fmt --check .")]
pub(crate) struct Fmt {
    #[command(flatten)]
    flags: RewriteFlags,
}

impl Fmt {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        let (tests, files): (Vec<_>, Vec<_>) =
            self.flags.read(verbose)?.into_iter().partition(|file| is_test_file(&file.path));
        if !tests.is_empty() {
            terminal::note(&format!(
                "passed over {}; only Flowfiles are formatted",
                terminal::count(tests.len(), "test file")
            ));
        }
        for (test, (_, text)) in tests.iter().filter_map(|test| Some((test, test.contents.as_ref().ok()?))) {
            // Under `--stdout` an editor takes what is printed as the file.
            self.flags.write(test, text).map_err(Failure::new)?;
        }
        let pins = pins(&files);
        let report = |file: &Original| {
            let (changed, refusals) =
                self.reformat(file, &pins).map_or_else(|refusals| (false, refusals), |changed| (changed, Vec::new()));
            pb::FmtReport { file: file.name.clone(), changed, refusals }
        };
        let files = Vec::from_iter(files.iter().map(report));
        let has_failed = files.iter().any(|file| !file.refusals.is_empty() || (file.changed && self.flags.check));
        match self.flags.output.format {
            Format::Text => self.flags.say(files.iter().flat_map(|file| self.lines(file)))?,
            Format::Jsonl => files.iter().try_for_each(|file| Format::Jsonl.print(&json::Document::of(file)))?,
            Format::Json => Format::Json.print(&json::Document::of(&pb::FmtReports { files }))?,
        }
        if has_failed { Err(Failure::Shown) } else { Ok(()) }
    }

    /// Says whether the text changed.
    fn reformat(&self, file: &Original, pins: &BTreeMap<String, &str>) -> Result<bool, Vec<pb::Diagnostic>> {
        let refusal = |reason| vec![file_fault(reason)];
        let (bytes, text) = file.contents.as_ref().map_err(|reason| refusal(reason.clone()))?;
        let formatted =
            format(&file.name, text, file.resolver()).map_err(|faults| Vec::from_iter(faults.iter().cloned()))?;
        if let Some(pinner) = pins.get(&hex::encode(Sha256::digest(bytes))).filter(|_| formatted != *text) {
            return Err(refusal(format!(
                "{pinner} pins it by a `digest`, which formatting would break; format it alone, and then update that digest"
            )));
        }
        self.flags.write(file, &formatted).map_err(refusal)?;
        Ok(formatted != *text)
    }

    fn lines(&self, report: &pb::FmtReport) -> Vec<String> {
        let outcome = match (report.refusals.is_empty(), report.changed, self.flags.check) {
            (false, ..) => "left alone",
            (_, false, _) => "already formatted",
            (_, true, false) => "reformatted",
            (_, true, true) => "would be reformatted",
        };
        let outcome = self.flags.narrates().then(|| format!("{}: {outcome}", Safe(&report.file)));
        report.refusals.iter().map(|fault| located(&report.file, fault)).chain(outcome).collect()
    }
}

/// Each SHA-256 digest that is written in `files`, and the name of one that has it.
fn pins(files: &[Original]) -> BTreeMap<String, &str> {
    let texts = files.iter().filter_map(|file| Some((file.name.as_str(), &file.contents.as_ref().ok()?.1)));
    texts
        .flat_map(|(name, text)| {
            words(text, "").filter(|(_, word)| word.len() == 64).map(move |(_, word)| (word.to_ascii_lowercase(), name))
        })
        .collect()
}
