//! A seeded simulation of processes that share a store and suffer faults. docs/assurance.md describes it.
//!
//! The service, the writer, the engine and the file are the real ones. One thread drives them, and the seed decides
//! everything that threads, clocks, disks and callers would.

mod client;
mod clock;
mod driver;
mod oracle;
mod process;
mod regressions;
mod scenario;
mod upkeep;
mod work;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use flowstate_api::STACK_BYTES;

use self::scenario::Scenario;
use self::world::{Fault, Planned, Played, Side};

/// Names the seeds to play, as `7` or `0..1000`.
const SEEDS_VARIABLE: &str = "SIMULATION_SEEDS";
const QUICK_SEEDS: Range<u64> = 0..60;
/// One seed in this many is played again with a crash on each side of each of its commits.
const SWEEP_EVERY: u64 = 100;
const CRASHES: [Fault; 2] = [Fault::Crash(Side::Before), Fault::Crash(Side::After)];
/// How much of a trace a failure shows, unless only one seed was asked for.
const SHOWN_LINES: usize = 40;

/// The situations that the quick seeds must reach, so that the test cannot pass by exercising too little.
const EXPECTED: [&str; 20] = [
    "attempts that failed",
    "attempts lost, repeatable",
    "attempts lost, unrepeatable",
    "cancels acknowledged",
    "clock jumps back",
    "clock jumps forward",
    "commits that failed",
    "commits that failed, yet took effect",
    "crashes just after a commit",
    "crashes just before a commit",
    "kills between commits",
    "runs Canceled",
    "runs Completed",
    "runs Failed",
    "runs Terminated",
    "runs that changed executor",
    "signals acknowledged",
    "signals that waited in the inbox",
    "stops with grace",
    "undos after another",
];

/// Passes if a promise holds, and otherwise says how it was broken.
type Verdict<T = ()> = Result<T, String>;

macro_rules! ensure {
    ($holds:expr, $($breach:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($breach)+));
        }
    };
}
use ensure;

/// How often each thing happened.
#[derive(Debug, Default, PartialEq)]
struct Tally(BTreeMap<String, u64>);

impl Tally {
    fn count(&mut self, what: &str) {
        self.add(what, 1);
    }

    fn add(&mut self, what: &str, times: u64) {
        *self.0.entry(what.into()).or_default() += times;
    }
}

fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var(SEEDS_VARIABLE) else { return QUICK_SEEDS };
    let number = |part: &str| part.trim().parse::<u64>().ok();
    let seeds = match text.split_once("..") {
        Some((first, end)) => number(first).zip(number(end)).map(|(first, end)| first..end),
        None => number(&text).map(|seed| seed..seed.saturating_add(1)),
    };
    let seeds = seeds.filter(|seeds| !seeds.is_empty());
    seeds.unwrap_or_else(|| panic!("{SEEDS_VARIABLE} is {text:?}; give one seed, such as 7, or some, such as 0..1000"))
}

/// Plays a scenario, and then again with each of the `swept` faults at each of its commits in turn. A failure includes
/// the last `shown` lines of its trace.
fn check(scenario: &Scenario, swept: &[Fault], shown: usize, total: &mut Tally) -> Verdict {
    let mut play = |planned: Option<Planned>| {
        let Played { verdict, trace, tally, commits } = driver::play(scenario, planned);
        tally.0.iter().for_each(|(what, &times)| total.add(what, times));
        total.count(if planned.is_some() { "plays of a sweep" } else { "seeds" });
        verdict.map(|()| commits).map_err(|breach| {
            let planned = planned.map(|planned| format!(" (with {planned:?})")).unwrap_or_default();
            format!("{}\n\n{breach}{planned}", trace[trace.len().saturating_sub(shown)..].join("\n"))
        })
    };
    for commit in 0..play(None)? {
        swept.iter().try_for_each(|&fault| play(Some(Planned { commit, fault })).map(drop))?;
    }
    Ok(())
}

/// Runs `test` with the stack that our code needs, beside a runtime that nothing drives, so no real timeout fires.
fn on_one_thread(test: fn()) {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let _entered = runtime.enter();
        test();
    });
    thread.unwrap().join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}

#[test]
fn the_promises_hold() {
    on_one_thread(|| {
        let seeds = chosen_seeds();
        let mut total = Tally::default();
        let shown = if seeds.end - seeds.start == 1 { usize::MAX } else { SHOWN_LINES };
        for seed in seeds.clone() {
            let swept = if seed.is_multiple_of(SWEEP_EVERY) { CRASHES.as_slice() } else { &[] };
            let verdict = catch_unwind(AssertUnwindSafe(|| check(&Scenario::new(seed), swept, shown, &mut total)));
            if let Err(breach) = verdict.unwrap_or_else(|_| Err("it panicked".into())) {
                panic!(
                    "{breach}\n\nseed {seed} failed; replay it with\n    \
                     {SEEDS_VARIABLE}={seed} cargo test -p flowstate-sqlite --lib the_promises_hold"
                );
            }
        }
        total.0.iter().for_each(|(what, times)| println!("{times:>10} {what}"));
        if seeds == QUICK_SEEDS {
            let missed = Vec::from_iter(EXPECTED.into_iter().filter(|&what| !total.0.contains_key(what)));
            assert!(missed.is_empty(), "the quick seeds never came across {missed:?}");
        }
    });
}

#[test]
fn a_seed_always_gives_the_same_trace() {
    on_one_thread(|| {
        let trace = |seed| driver::play(&Scenario::new(seed), None).trace;
        let mut previous = Vec::new();
        for seed in 0..5 {
            let first = trace(seed);
            assert_eq!(first, trace(seed), "seed {seed}");
            assert_ne!(first, std::mem::replace(&mut previous, first.clone()), "seed {seed}");
        }
    });
}
