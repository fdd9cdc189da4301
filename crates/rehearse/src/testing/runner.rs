//! Running a suite's cases side by side, and reporting them in written order.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use flowstate_api::Refusal;
use flowstate_api::{STACK_BYTES, pb, time};
use flowstate_cel::format_duration;
use tokio_util::sync::CancellationToken;

use super::case::Case;
use super::case_run::{Advance, CaseRun, Move};
use super::coverage::{self, Reached};
use super::fuzz::{self, Fuzzing};
use super::mutate::{self, Mutation};
use super::orders;
use super::story::Story;
use super::suite::Suite;

/// How to run a suite.
#[derive(Clone, Debug, Default)]
pub struct TestOptions {
    /// Stops the suite. Cases that had not ended get no verdict.
    pub cancel: CancellationToken,
    /// How much real time one run of a case may take before it is left without a verdict.
    pub case_timeout: Option<Duration>,
    /// The seeds under which each case is run again.
    pub seeds: Option<RangeInclusive<u64>>,
    /// Which cases' traces are wanted.
    pub stories: Stories,
    /// Whether the cases after the first that fails are skipped.
    pub fail_fast: bool,
    /// Set to run each case that passes on generated inputs too.
    pub fuzzing: Option<Fuzzing>,
    /// Set to run the cases on changed workflows too.
    pub mutation: Option<Mutation>,
}

/// Which cases' traces are wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stories {
    /// None.
    #[default]
    None,
    /// Those of the cases that did not pass.
    OfFailures,
    /// All.
    All,
}

/// What a suite came to.
#[derive(Clone, Debug, Default)]
pub struct Results {
    /// The verdicts and coverage.
    pub report: pb::TestReport,
    /// For each case of the report, the redacted lines of its trace, if they were wanted.
    pub stories: Vec<Vec<String>>,
}

#[derive(Default)]
struct Played {
    result: pb::TestCase,
    story: Vec<String>,
    reached: Reached,
    explored: Option<pb::ScheduleExploration>,
    fuzzed: Option<pb::FuzzReport>,
    /// Why it was not run.
    skipped: Option<String>,
}

impl Played {
    fn has_failed(&self) -> bool {
        let has_diverged = self.explored.as_ref().is_some_and(|explored| explored.divergence.is_set());
        self.skipped.is_none()
            && (!self.result.passed || has_diverged || self.fuzzed.as_ref().is_some_and(|it| !it.findings.is_empty()))
    }
}

const STOPPED: &str = "an earlier case failed";

impl Suite {
    /// Runs every case, and tells `progress` how many have ended as each does. The calling thread is one of those
    /// that run cases, so it needs [`STACK_BYTES`] too.
    pub fn run(&self, settings: &TestOptions, progress: impl Fn(usize) + Sync) -> Results {
        let cases = self.cases();
        let slots: Vec<OnceLock<Played>> = cases.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let ended = AtomicUsize::new(0);
        let is_stopped = AtomicBool::new(false);
        let work = || {
            let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for index in claimed.take_while(|index| *index < cases.len()) {
                let played = slots[index].get_or_init(|| {
                    match cases[index].skip_reason().or(is_stopped.load(Ordering::Relaxed).then_some(STOPPED)) {
                        Some(reason) => Played { skipped: Some(reason.into()), ..Played::default() },
                        None => play(&cases[index], settings),
                    }
                });
                is_stopped.fetch_or(settings.fail_fast && played.has_failed(), Ordering::Relaxed);
                progress(ended.fetch_add(1, Ordering::Relaxed) + 1);
            }
        };
        thread::scope(|scope| {
            let threads = if cases.len() > 1 && !settings.fail_fast {
                thread::available_parallelism().map_or(1, NonZero::get)
            } else {
                1
            };
            for _ in 1..threads.min(cases.len()) {
                // If a helper thread cannot be started, the calling thread does that work too.
                let _helper = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            }
            work();
        });
        let mut results = self.gather(slots.into_iter().filter_map(OnceLock::into_inner), settings);
        results.report.mutation =
            settings.mutation.as_ref().map(|wanted| self.mutate(wanted, &results.report, settings)).into();
        results
    }

    /// The results of a suite that is not run, because a case of an earlier one failed.
    pub fn stopped(&self) -> Results {
        self.gather(
            std::iter::repeat_with(|| Played { skipped: Some(STOPPED.into()), ..Played::default() }),
            &TestOptions::default(),
        )
    }

    fn mutate(&self, wanted: &Mutation, plain: &pb::TestReport, settings: &TestOptions) -> pb::MutationReport {
        let report = match () {
            () if self.left_out > 0 => {
                Err("only some of the cases were selected, and the others might catch more".into())
            }
            () if plain.cases.iter().any(|case| !case.passed) => {
                Err("a case fails on the workflow as it is written".into())
            }
            () => mutate::mutate(
                self.cases().iter().filter(|case| case.skip_reason().is_none()),
                wanted,
                &mut Watch { settings, began: Instant::now() },
            ),
        };
        report.unwrap_or_else(|why| pb::MutationReport { refused: why.0, ..Default::default() })
    }

    /// The report of a suite whose one case was driven by hand, as `run`.
    pub(crate) fn report_of(&self, run: &CaseRun, mut reached: Reached, result: pb::TestCase) -> pb::TestReport {
        reached.keep_recorded(run.workflow(), &run.run().transcript());
        self.gather([Played { result, reached, ..Played::default() }].into_iter(), &TestOptions::default()).report
    }

    fn gather(&self, played: impl Iterator<Item = Played>, settings: &TestOptions) -> Results {
        let mut results = Results::default();
        let mut reached = BTreeMap::new();
        let mut fuzzed = pb::FuzzReport::default();
        let mut explored = pb::ScheduleExploration::default();
        for (case, played) in self.cases().iter().zip(played) {
            if let Some(reason) = played.skipped {
                results.report.skipped.push(pb::SkippedCase { name: case.name().into(), reason });
                continue;
            }
            if let Some(found) = played.fuzzed {
                fuzzed.runs += found.runs;
                fuzzed.judged += found.judged;
                fuzzed.findings.extend(found.findings);
            }
            results.report.cases.push(played.result);
            results.stories.push(played.story);
            if let Some(workflow) = case.workflow.if_compiled().filter(|workflow| !workflow.message.steps.is_empty()) {
                let (_, all) = reached.entry(case.workflow.name()).or_insert_with(|| (workflow, Reached::default()));
                all.absorb(played.reached);
            }
            if let Some(found) = played.explored {
                explored.cases += found.cases;
                explored.decisions = explored.decisions.max(found.decisions);
                explored.truncated |= found.truncated;
                if !explored.divergence.is_set() {
                    explored.divergence = found.divergence;
                }
            }
        }
        let schedules = |seeds: &RangeInclusive<u64>| pb::ScheduleExploration {
            schedules: seeds.clone().count() as i32,
            ..explored
        };
        results.report.schedules = settings.seeds.as_ref().map(schedules).into();
        results.report.fuzz = settings.fuzzing.map(|_| fuzzed).into();
        results.report.coverage = coverage::reports(&reached, &self.allow_unreached);
        results.report.file = self.name().to_owned();
        results
    }
}

/// Looks out for cancellation and for the end of a run's time.
pub(super) struct Watch<'a> {
    settings: &'a TestOptions,
    began: Instant,
}

impl Watch<'_> {
    pub(super) fn restart(&mut self) {
        self.began = Instant::now();
    }

    /// Takes `run` to its end, with the time of a new run.
    pub(super) fn play_out(&mut self, mut run: CaseRun) -> Result<CaseRun, Refusal> {
        self.restart();
        while run.advance() != Advance::Ended {
            self.check()?;
        }
        Ok(run)
    }

    pub(super) fn check(&self) -> Result<(), Refusal> {
        if self.settings.cancel.is_cancelled() {
            return Err("the suite was cancelled before this case ended, so it has no verdict".into());
        }
        match self.settings.case_timeout.filter(|limit| self.began.elapsed() >= *limit) {
            Some(limit) => Err(format!(
                "the case was still running after {} of real time, so it has no verdict; give it smaller inputs or more time",
                format_duration(limit)
            ).into()),
            None => Ok(()),
        }
    }
}

fn play(case: &Case, settings: &TestOptions) -> Played {
    let began = Instant::now();
    let mut played = try_play(case, &mut Watch { settings, began })
        .unwrap_or_else(|reason| Played { result: case.no_verdict(&reason.0), ..Played::default() });
    played.result.duration = time::duration(began.elapsed()).into();
    played
}

fn try_play(case: &Case, watch: &mut Watch<'_>) -> Result<Played, Refusal> {
    watch.check()?;
    let TestOptions { stories, seeds, fuzzing, .. } = watch.settings;
    let mut run = match case.start() {
        Ok(run) => run,
        Err(result) => return Ok(Played { result, ..Played::default() }),
    };
    let (story, reached) = finish(&mut run, watch)?;
    let result = run.judge();
    let is_wanted = *stories == Stories::All || *stories == Stories::OfFailures && !result.passed;
    let story = if is_wanted { story.lines(&run) } else { Vec::new() };
    let seeds = seeds.clone().filter(|_| result.error.is_empty());
    let explored = seeds.map(|seeds| orders::explore(case, run, seeds, watch)).transpose()?;
    let fuzzed = fuzzing.filter(|_| result.passed).map(|fuzzing| fuzz::fuzz(case, fuzzing, watch)).transpose()?;
    Ok(Played { result, story, reached, explored, fuzzed, skipped: None })
}

fn finish(run: &mut CaseRun, watch: &Watch<'_>) -> Result<(Story, Reached), Refusal> {
    let mut story = Story::default();
    let mut reached = Reached::default();
    loop {
        watch.check()?;
        let happened = run.next_move();
        match &happened {
            Move::Engine(Advance::Ended) => break,
            Move::Engine(Advance::Trace(trace)) => reached.note(trace),
            _ => {}
        }
        if watch.settings.stories != Stories::None {
            story.note(run.elapsed(), happened);
        }
    }
    reached.keep_recorded(run.workflow(), &run.run().transcript());
    Ok((story, reached))
}
