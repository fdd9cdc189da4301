//! A test file: refused with sound positions, or run to a report that agrees with itself.

use flowstate_api::{json, pb};
use flowstate_engine::Catalog;
use flowstate_rehearse::testing::{Advance, Case, SUBMITTED, Stories, Submitted, Suite, TestOptions};

use super::timeless;
use crate::bundle::Bundle;
use crate::positions::Extent;
use crate::samples;

/// A case that takes more moves is left out, for speed.
const MAX_MOVES: usize = 2000;

/// The input is a [`Bundle`] of the test file, its workflow and any other files. The default workflow is a sample.
pub fn test_file(input: &[u8]) {
    let bundle = Bundle::read(input);
    let workflow = bundle.second().map_or_else(|| samples::workflow(0).source.into_bytes(), Vec::from);
    let source = Submitted::new(workflow, bundle.files());
    let extent = Extent::of(bundle.main);
    let mut suite = match Suite::load(SUBMITTED, bundle.main, source, &Catalog::builtin()) {
        Ok(suite) => suite,
        Err(refused) => {
            assert!(!refused.to_string().is_empty(), "it is refused for no reason");
            return refused.diagnostics().iter().for_each(|problem| extent.check(problem));
        }
    };
    // One case runs on the calling thread, which keeps the coverage of an input the same each time.
    let Some(chosen) = input.len().checked_rem(suite.cases().len()) else { return };
    let Some(by_hand) = verdict(&suite.cases()[chosen]) else { return };
    let is_skipped = suite.cases()[chosen].skip_reason().is_some();
    let mut indices = 0..;
    suite.select(|_| indices.next() == Some(chosen));

    let settings = TestOptions { seeds: Some(1..=1), stories: Stories::All, ..TestOptions::default() };
    let report = timeless(suite.run(&settings, drop).report);
    if is_skipped {
        return assert_eq!((report.cases.len(), report.skipped.len()), (0, 1), "a case with `skip` was run");
    }
    assert_eq!(report.cases, [pb::TestCase { duration: Default::default(), ..by_hand }], "a second run differs");
    let case = &report.cases[0];
    assert_eq!(case.passed, case.failures.is_empty() && case.error.is_empty(), "{case:?}");
    case.failures.iter().chain(&case.warnings).for_each(|finding| extent.check(finding));
    for coverage in &report.coverage {
        assert!(coverage.steps_reached <= coverage.steps_total, "{coverage:?}");
    }
    assert_eq!(json::from_json(&json::to_json(&report)), Ok(report));
}

fn verdict(case: &Case) -> Option<pb::TestCase> {
    match case.start() {
        Ok(mut run) => (0..MAX_MOVES).any(|_| run.advance() == Advance::Ended).then(|| run.judge()),
        Err(verdict) => Some(verdict),
    }
}
