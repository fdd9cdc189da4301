//! A second simulation, of what a store meets over months: schedules, wrong clocks, resumes, prunes and a migration.
//!
//! It has one small workflow, so that its checks need no model of the engine. They read the file with their own SQL.

mod machine;
mod migration;
mod regressions;
mod schedules;

use super::{QUICK_SEEDS, SEEDS_VARIABLE, Tally, chosen_seeds, on_one_thread};

/// One seed in this many plays the migration too.
const MIGRATE_EVERY: u64 = 10;

/// What the quick seeds must come across.
const EXPECTED: [&str; 9] = [
    "clock jumps back",
    "clock jumps forward",
    "migrations that failed",
    "missed firings",
    "outages",
    "pruned runs",
    "resumed runs",
    "schedules created again",
    "skipped firings",
];

#[test]
fn a_store_holds_up_over_time() {
    on_one_thread(|| {
        let seeds = chosen_seeds();
        let mut tally = Tally::default();
        for seed in seeds.clone() {
            let mut verdict = schedules::play(seed, &mut tally);
            if verdict.is_ok() && seed.is_multiple_of(MIGRATE_EVERY) {
                verdict = migration::play(seed, &mut tally);
            }
            if let Err(breach) = verdict {
                panic!(
                    "{breach}\n\nreplay it with\n    {SEEDS_VARIABLE}={seed} cargo test -p flowstate-sqlite --lib holds_up"
                );
            }
        }
        tally.0.iter().for_each(|(what, times)| println!("{times:>10} {what}"));
        if seeds == QUICK_SEEDS {
            let missed =
                Vec::from_iter(EXPECTED.into_iter().filter(|&what| tally.0.get(what).is_none_or(|&times| times == 0)));
            assert!(missed.is_empty(), "the quick seeds never came across {missed:?}");
        }
    });
}
