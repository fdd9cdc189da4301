//! Running a case again with its concurrent work in other orders, and with faults that are drawn by chance.

use std::ops::RangeInclusive;

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_cel::{Map, Value};

use super::case::Case;
use super::case_run::{Advance, CaseRun};
use super::faults::{self, Draw};
use super::runner::Watch;
use super::secrecy::message;
use super::story;

/// The most seeds that one command may try.
pub const MAX_SEEDS: u64 = 10_000;
/// After this many choices a run goes on in written order.
const MAX_DECISIONS: i32 = 100_000;

/// All that must not depend on the order.
struct Observed {
    run: CaseRun,
    record: Map,
    result: pb::TestCase,
}

impl Observed {
    fn new(run: CaseRun) -> Self {
        Self { record: run.run().transcript(), result: run.judge(), run }
    }

    fn error(&self) -> &str {
        self.run.run().verdict().map_or(&self.result.error, |verdict| &verdict.message)
    }

    fn agrees_with(&self, other: &Self) -> bool {
        // A NaN equals nothing, but prints like itself.
        let printed = |record: &Map| Value::Map(record.clone()).to_string();
        (self.record == other.record || printed(&self.record) == printed(&other.record))
            && self.error() == other.error()
            && self.result.failures == other.result.failures
    }

    fn render(&self) -> String {
        let plan = self.run.run().plan();
        let redactor = self.run.redactor();
        let steps = self.record.iter().filter_map(|(id, outputs)| {
            Some(format!("{} -> {}", id.as_str()?, story::values(outputs.as_map()?, plan, &redactor)))
        });
        let error = Some(self.error()).filter(|error| !error.is_empty()).map(|error| format!("error: {error}"));
        let failures = self.result.failures.iter().map(|failure| format!("{}: {}", failure.field, failure.message));
        message(&redactor, &Vec::from_iter(error.into_iter().chain(failures).chain(steps)).join("\n"))
    }
}

/// Runs `case` under each seed, until an outcome differs from `written`, the outcome in written order.
pub(super) fn explore(
    case: &Case,
    written: CaseRun,
    seeds: RangeInclusive<u64>,
    watch: &mut Watch<'_>,
) -> Result<pb::ScheduleExploration, Refusal> {
    let written = Observed::new(written);
    let mut found = pb::ScheduleExploration { cases: 1, ..Default::default() };
    let draws_faults = case.script.faults.iter().any(|fault| fault.on.is_empty());
    for seed in seeds {
        watch.restart();
        let Ok(fresh) = case.start_with(Draw::ByChance(fastrand::Rng::with_seed(!seed))) else { break };
        let (seeded, decisions) = shuffled(fresh, seed, watch)?;
        let truncated = decisions == MAX_DECISIONS;
        found.decisions = found.decisions.max(decisions);
        found.truncated |= truncated;
        let report =
            pb::ScheduleDivergenceReport { case: case.name().into(), seed, decisions, truncated, ..Default::default() };
        let fired = &seeded.run.faults.fired;
        if fired.is_empty() && !seeded.agrees_with(&written) {
            found.divergence =
                pb::ScheduleDivergenceReport { written_order: written.render(), seeded: seeded.render(), ..report }
                    .into();
        } else if let Some(violation) = seeded.run.violation().filter(|_| !fired.is_empty()) {
            let faults = message(&seeded.run.redactor(), &faults::shrink(case, fired.clone(), watch)?);
            found.divergence = pb::ScheduleDivergenceReport { violation, faults, ..report }.into();
        }
        // Stop early if there was nothing to vary, since every seed would give the same run.
        if found.divergence.is_set() || decisions == 0 && !draws_faults {
            break;
        }
    }
    Ok(found)
}

fn shuffled(mut run: CaseRun, seed: u64, watch: &mut Watch<'_>) -> Result<(Observed, i32), Refusal> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut decisions = 0;
    loop {
        watch.check()?;
        let choices = run.run().runnable() as u32;
        if choices > 1 && decisions < MAX_DECISIONS {
            run.prefer(random.u32(..choices) as usize);
            decisions += 1;
        }
        if run.advance() == Advance::Ended {
            return Ok((Observed::new(run), decisions));
        }
    }
}
