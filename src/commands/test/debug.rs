//! `flow test --debug`.

use std::path::Path;

use flowstate_engine::Catalog;
use flowstate_rehearse::debug::{DebuggedCase, case_names};
use flowstate_rehearse::testing::{Results, Settings};
use regex::Regex;

use super::run_file;
use crate::console::{self, Commands, Stream};
use crate::failure::{Failure, Outcome};
use crate::files::load_suite;

/// Does what [`run_file`] does, with the one case that `filter` leaves under the debugger.
pub(super) fn debug_file(path: &Path, catalog: &Catalog, filter: Option<&Regex>, settings: &Settings) -> Outcome<(Results, usize)> {
    let Ok(mut suite) = load_suite(path, catalog) else { return Ok(run_file(path, catalog, filter, settings)) };
    let all = case_names(&suite);
    let left_out = suite.select(|case| filter.is_none_or(|filter| filter.is_match(case.name())));
    let case = match suite.cases() {
        [case] => DebuggedCase::start(case),
        [] => return Err(Failure::new(format!("--debug takes one case, and --run matches none of {all}"))),
        _ => return Err(Failure::new(format!("--debug takes one case; use --run to choose among {}", case_names(&suite)))),
    };
    let Some(case) = case else { return Ok((suite.run(settings, drop), left_out)) };
    let report = console::debug(case, Commands::Stdin, Stream::Stdout, &settings.cancel).into_report(&suite);
    // The session has told the case's story.
    Ok((Results { report, stories: vec![Vec::new()] }, left_out))
}
