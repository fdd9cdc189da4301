//! What holds of any workflow, shown on generated ones. A failure names the seed that repeats it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use flowstate_cel::{Map, Timestamp};
use flowstate_engine::{Effect, ErrorKind, Event, Identity, Plan, Poll, Run, TaskError, TaskRequest};
use flowstate_testkit::SIGNAL;
use serde_json::json;

use crate::harness::{Sim, map, plan_of, signal};

const SEEDS: u64 = 300;

fn plan(seed: u64) -> Arc<Plan> {
    let generated = flowstate_testkit::workflow(seed);
    plan_of(&generated.source, &generated.files)
}

/// An attempt's result, which depends on nothing but which attempt it is.
fn result(request: &TaskRequest) -> Result<Map, TaskError> {
    match crc32fast::hash(format!("{} {}", request.address, request.attempt).as_bytes()) % 16 {
        0 => Err(TaskError::new(ErrorKind::InvalidInput, "refused")),
        1..=4 => Err(TaskError::new(ErrorKind::Upstream, "busy")),
        n => Ok(map(json!({"n": n, "tags": ["a", 1.5, null]}))),
    }
}

/// Something that could happen to `run` next. `rough` adds what changes its outcome: signals, losses, cancels.
fn next_event(run: &Run, rng: &mut Rng, rough: bool) -> (Timestamp, Event) {
    let now = run.now().saturating_add(Duration::from_millis(rng.u64(0..100)));
    let finished = run.tasks_in_flight().map(|request| {
        let result = result(&request);
        let TaskRequest { address, attempt, .. } = request;
        (now, Event::TaskFinished { address, attempt, took: now.since(run.now()), result })
    });
    let earliest =
        run.timers().min_by_key(|timer| timer.due).map(|timer| (timer.due, Event::TimerFired(timer.address)));
    let mut possible: Vec<_> = finished.collect();
    if possible.is_empty() || rough {
        possible.extend(earliest);
    }
    let (at, event) = rng.choice(possible).unwrap_or((now, Event::Continue));
    match (if rough { rng.u32(0..100) } else { u32::MAX }, event) {
        (0, _) => (now, Event::Cancel),
        (1, _) if rng.bool() => (now, Event::Terminate("enough".into())),
        (2..=11, _) => (now, signal(SIGNAL, json!({"n": rng.i64(..), "approved": true}), Identity::local())),
        (12..=16, Event::TaskFinished { address, attempt, .. }) => {
            (at, Event::TaskLost { address, attempt, repeatable: rng.bool() })
        }
        (_, event) => (at, event),
    }
}

/// Drives a run to its end, calls `between` after every event and every poll, and gives what it polled.
fn drive(run: &mut Run, seed: u64, rough: bool, mut between: impl FnMut(&mut Run)) -> Vec<Effect> {
    let mut rng = Rng::with_seed(seed);
    let mut effects = Vec::new();
    let mut now = Timestamp::UNIX_EPOCH;
    let mut event = Event::Started;
    for _ in 0..100_000 {
        let _refused = run.apply(now, event);
        loop {
            between(run);
            match run.poll() {
                Poll::Effect(effect) => effects.push(effect),
                Poll::Trace(_) => {}
                Poll::Idle | Poll::Yield => break,
            }
        }
        if run.has_ended() {
            return effects;
        }
        (now, event) = next_event(run, &mut rng, rough);
    }
    panic!("seed {seed}: the run never ended");
}

fn fresh(seed: u64) -> Run {
    Sim::new(plan(seed), json!({})).run
}

#[test]
fn restoring_a_snapshot_after_any_event_changes_nothing() {
    let mut statuses = BTreeSet::new();
    for seed in 0..SEEDS {
        let mut straight = fresh(seed);
        let mut restored = straight.clone();
        let mut states = Vec::new();
        let effects = drive(&mut straight, seed, true, |run| states.push(run.snapshot()));
        let mut states = states.into_iter();
        let again = drive(&mut restored, seed, true, |run| {
            let snapshot = run.snapshot();
            assert_eq!(Some(&snapshot), states.next().as_ref(), "seed {seed}");
            *run = Run::restore(run.plan().clone(), &snapshot).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        });
        assert_eq!(effects, again, "seed {seed}");
        assert_eq!(effects.last(), Some(&Effect::Finished), "seed {seed}");
        statuses.insert(format!("{:?}", straight.status()));
    }
    assert_eq!(Vec::from_iter(statuses), ["Canceled", "Completed", "Failed", "Terminated"]);
}

#[test]
fn tracing_changes_nothing_and_each_boundary_can_be_stored() {
    for seed in 0..SEEDS / 3 {
        let mut plain = fresh(seed);
        let mut traced = plain.clone();
        traced.trace();
        let effects = drive(&mut traced, seed, true, |run| {
            Run::restore(run.plan().clone(), &run.snapshot()).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        });
        assert_eq!(drive(&mut plain, seed, true, |_| {}), effects, "seed {seed}");
        assert_eq!(plain.snapshot(), traced.snapshot(), "seed {seed}");
    }
}

#[test]
fn the_order_of_concurrent_work_never_changes_the_outcome() {
    for seed in 0..SEEDS {
        let start = fresh(seed);
        let outcome = |order: u64| {
            let mut run = start.clone();
            let mut rng = Rng::with_seed(order);
            run.trace();
            drive(&mut run, order, false, |run| run.prefer(rng.usize(0..=run.runnable())));
            (run.transcript(), run.outputs().cloned(), run.verdict().cloned())
        };
        let first = outcome(0);
        for order in 1..4 {
            assert_eq!(outcome(order), first, "seed {seed}, order {order}");
        }
    }
}

#[test]
fn a_damaged_snapshot_is_refused_or_runs_without_a_panic() {
    let mut refused = 0;
    let mut accepted = 0;
    for seed in 0..SEEDS {
        let mut run = fresh(seed);
        let mut rng = Rng::with_seed(seed);
        let mut snapshots = Vec::new();
        run.trace();
        drive(&mut run, seed, true, |run| snapshots.push(run.snapshot()));
        for _ in 0..30 {
            let mut bytes = rng.choice(&snapshots).unwrap().clone();
            bytes.truncate(bytes.len() - 4);
            let position = rng.usize(bytes.len() / 2..bytes.len());
            bytes[position] = rng.u8(0..8);
            bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
            let Ok(mut damaged) = Run::restore(run.plan().clone(), &bytes) else {
                refused += 1;
                continue;
            };
            accepted += 1;
            for _ in 0..20 {
                while matches!(damaged.poll(), Poll::Effect(_)) {}
                damaged.response(flowstate_engine::Disclosure::Redacted);
                let (now, event) = next_event(&damaged, &mut rng, true);
                let _refused = damaged.apply(now, event);
            }
        }
    }
    assert!(refused > 0 && accepted > 0, "{refused} refused, {accepted} accepted");
}
