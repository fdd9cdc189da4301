//! What makes `flow test` fail.

use clap::Args;
use flowstate_api::pb;

use crate::terminal;

#[derive(Args, Clone, Copy)]
pub(super) struct Strictness {
    /// Fail on a step or switch arm that no case reaches, and on a stale `allow_unreached` entry
    #[arg(long)]
    pub(super) coverage_required: bool,

    /// Fail on a warning, such as a stub that never answered
    #[arg(long)]
    pub(super) fail_on_warning: bool,
}

impl Strictness {
    /// Each kind of reason to exit 1, counted: `2 failed`, `1 refused file`.
    pub(super) fn objections(self, reports: &[pb::TestReport]) -> Vec<String> {
        let cases = || reports.iter().flat_map(|report| &report.cases);
        let failed = cases().filter(|case| !case.passed).count();
        let gaps = reports.iter().flat_map(|report| &report.coverage).map(|coverage| gaps(coverage).count()).sum();
        let counts = [
            (reports.iter().filter(|report| !report.refused.is_empty()).count(), "refused file"),
            (reports.iter().filter(|report| report.schedules.divergence.is_set()).count(), "divergence"),
            (reports.iter().map(|report| report.fuzz.findings.len()).sum(), "fuzz finding"),
            (reports.iter().map(|report| report.mutation.survivors.len()).sum(), "surviving mutant"),
            (reports.iter().filter(|report| !report.mutation.refused.is_empty()).count(), "unmutated file"),
            (if self.coverage_required { gaps } else { 0 }, "coverage fault"),
            (if self.fail_on_warning { cases().map(|case| case.warnings.len()).sum() } else { 0 }, "warning"),
        ];
        let others =
            counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| terminal::count(count, noun));
        (failed > 0).then(|| format!("{failed} failed")).into_iter().chain(others).collect()
    }
}

/// A sentence for each thing that `--coverage-required` objects to.
pub(super) fn gaps(coverage: &pb::CoverageReport) -> impl Iterator<Item = String> {
    let steps = coverage.gaps.iter().map(|id| format!("{}: step {id:?} never ran", coverage.workflow));
    steps.chain(arm_gaps(coverage)).chain(coverage.stale.iter().cloned())
}

pub(super) fn arm_gaps(coverage: &pb::CoverageReport) -> impl Iterator<Item = String> {
    let untaken = coverage.arms.iter().filter(|arm| !arm.reached && arm.reason.is_empty());
    untaken.map(|pb::SwitchArmCoverage { arm, label, line, column, .. }| {
        format!("{}:{line}:{column}: {label} was never taken ({arm})", coverage.workflow)
    })
}
