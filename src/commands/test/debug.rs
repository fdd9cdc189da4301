//! `flow test --debug`.

use std::path::Path;

use flowstate_engine::Catalog;
use flowstate_rehearse::debug::{DebuggedCase, case_names};
use flowstate_rehearse::testing::{Results, TestOptions};
use regex::Regex;

use super::{Test, run_file};
use crate::console;
use crate::failure::{Failure, Outcome};
use crate::files::load_suite;
use crate::flags::Format;

impl Test {
    /// Refuses what `--debug` cannot be combined with, given how many test files were found.
    pub(super) fn check_debug(&self, files: usize) -> Outcome {
        let conflict = if self.output.format != Format::Text {
            "--debug talks on stdout, where JSON would go; remove it or --output"
        } else if self.seeds()?.is_some() {
            "--debug takes steps in written order; remove it or the seeds"
        } else if files != 1 {
            "--debug takes one test file; name just that one"
        } else {
            return Ok(());
        };
        Err(Failure::new(conflict))
    }
}

/// Does what [`run_file`] does, with the one case that `filter` leaves under the debugger.
pub(super) fn debug_file(
    path: &Path,
    catalog: &Catalog,
    filter: Option<&Regex>,
    settings: &TestOptions,
) -> Outcome<(Results, usize)> {
    let Ok(mut suite) = load_suite(path, catalog) else {
        return Ok(run_file(path, catalog, filter, Some(settings)));
    };
    let all = case_names(&suite);
    let left_out = suite.select(|case| filter.is_none_or(|filter| filter.is_match(case.name())));
    let case = match suite.cases() {
        [case] => DebuggedCase::start(case),
        [] => {
            return Err(Failure::new(format!("--debug takes one case, and --run matches none of {all}")));
        }
        _ => {
            return Err(Failure::new(format!(
                "--debug takes one case; use --run to choose among {}",
                case_names(&suite)
            )));
        }
    };
    let Some(case) = case else { return Ok((suite.run(settings, drop), left_out)) };
    let report = console::debug_on_stdin(case).into_report(&suite);
    // The session has told the case's story.
    Ok((Results { report, stories: vec![Vec::new()] }, left_out))
}
