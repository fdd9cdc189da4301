//! A test case under the debugger.

use std::time::{Duration, Instant};

use flowstate_api::{pb, time};
use flowstate_engine::{Redactor, Run};

use super::debuggee::{Autopsy, Debuggee};
use super::voice::Tone;
use crate::testing::{Advance, Case, CaseRun, Reached, Suite};

/// The run of a case, just as a suite would make it.
#[derive(Clone)]
pub struct DebuggedCase {
    run: CaseRun,
    reached: Reached,
    /// The real time that it has run for, not counting the time that it was paused.
    took: Duration,
    abandoned: bool,
}

impl DebuggedCase {
    /// Begins `case`, unless it has its verdict without a run. [`Suite::run`] then reports that.
    pub fn start(case: &Case) -> Option<Self> {
        Some(Self { run: case.start().ok()?, reached: Reached::default(), took: Duration::ZERO, abandoned: false })
    }

    /// The report of `suite`, whose one selected case this is.
    pub fn into_report(self, suite: &Suite) -> pb::TestReport {
        let result = pb::TestCase { duration: time::duration(self.took).into(), ..self.run.judge() };
        suite.report_of(&self.run, self.reached, result)
    }
}

impl Debuggee for DebuggedCase {
    fn advance(&mut self) -> Advance {
        if self.abandoned {
            return Advance::Ended;
        }
        let began = Instant::now();
        let advance = self.run.advance();
        if let Advance::Trace(trace) = &advance {
            self.reached.note(trace);
        }
        self.took += began.elapsed();
        advance
    }

    fn run(&self) -> &Run {
        self.run.run()
    }

    fn redactor(&self) -> Redactor {
        self.run.redactor()
    }

    fn fork(&self) -> Option<Self> {
        Some(self.clone())
    }

    fn abandon(&mut self) {
        self.abandoned = true;
    }

    fn autopsy(&self) -> Option<Autopsy> {
        let failures = Some(self.run.judge().failures).filter(|failures| !failures.is_empty())?;
        let scope = self.run.check_scope(true);
        let mut account = vec![(Tone::Break, format!("autopsy: the case failed {} expectation(s)", failures.len()))];
        account
            .extend(failures.iter().map(|failure| (Tone::Danger, format!("  {}: {}", failure.field, failure.message))));
        if scope != self.run.check_scope(false) {
            let warning = "`vars` and `run.error` are redacted already here, so expressions see the markers";
            account.push((Tone::Warning, warning.into()));
        }
        let hint = "`inspect` and `scope` see what `expect.check` sees; `back` returns to the last step";
        account.push((Tone::Info, hint.into()));
        Some(Autopsy { account, scope, vars_label: "vars" })
    }
}

/// The first few names of the cases of `suite`, quoted, for someone who has to choose one.
pub fn case_names(suite: &Suite) -> String {
    const MAX_LISTED: usize = 5;
    let mut names: Vec<_> = suite.cases().iter().take(MAX_LISTED).map(|case| format!("{:?}", case.name())).collect();
    names.extend(
        suite.cases().len().checked_sub(MAX_LISTED).filter(|more| *more > 0).map(|more| format!("and {more} more")),
    );
    names.join(", ")
}
