//! What it costs to move a run, per step or per item, at sizes ten times apart.

use std::sync::Arc;
use std::time::Duration;

use divan::Bencher;
use divan::counter::ItemsCount;
use flowstate_cel::{Map, Timestamp};
use flowstate_engine::{Catalog, Effect, Event, Identity, Origin, Plan, Poll, Run, Status};
use flowstate_flowfile::{NoCalls, compile};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn main() {
    divan::main();
}

fn plan(steps: &str) -> Arc<Plan> {
    let source = format!("edition: v2026.3\nname: bench\nsteps:\n{steps}");
    let catalog = Catalog::builtin();
    let workflow = compile("bench.yaml", source.as_bytes(), &catalog, &NoCalls).expect("the workflow compiles");
    Plan::new(&workflow, &catalog).expect("the workflow can run")
}

/// Runs until nothing is left to do but wait, with every task succeeding at once.
fn run(plan: &Arc<Plan>) -> Run {
    let mut run = Run::new(plan.clone(), &Map::default(), Origin::local(Identity::local())).expect("it has no inputs");
    let mut event = Event::Started;
    loop {
        run.apply(NOW, event).expect("the run waits for this");
        event = loop {
            match run.poll() {
                Poll::Idle => return run,
                Poll::Yield => break Event::Continue,
                Poll::Effect(Effect::StartTask(task)) => {
                    break Event::TaskFinished {
                        address: task.address,
                        attempt: task.attempt,
                        took: Duration::ZERO,
                        result: Ok(Map::default()),
                    };
                }
                _ => {}
            }
        };
    }
}

fn measure(bencher: Bencher<'_, '_>, count: usize, steps: &str) {
    let plan = plan(steps);
    assert_eq!(run(&plan).status(), Status::Completed);
    bencher.counter(ItemsCount::new(count)).bench(|| run(&plan));
}

fn chain(count: usize) -> String {
    let links = (1..count).map(|index| format!("- {{id: s{index}, value: steps.s{}.value + 1}}\n", index - 1));
    format!("- {{id: s0, value: 0}}\n{}", String::from_iter(links))
}

/// Each step reads the one before it.
#[divan::bench(args = [50, 500, 5000])]
fn value_steps(bencher: Bencher<'_, '_>, count: usize) {
    measure(bencher, count, &chain(count));
}

#[divan::bench(args = [10, 100, 1000])]
fn task_steps(bencher: Bencher<'_, '_>, count: usize) {
    let steps = (0..count).map(|index| format!("- {{id: s{index}, log: {{message: 'step ${{{index}}}'}}}}\n"));
    measure(bencher, count, &String::from_iter(steps));
}

#[divan::bench(args = [10, 100, 1000])]
fn for_each_items(bencher: Bencher<'_, '_>, count: usize) {
    let each = format!("- {{id: a, for_each: {{items: lists.range({count}), steps: [{{id: b, value: item * 2}}]}}}}\n");
    measure(bencher, count, &format!("{each}- {{id: c, value: size(steps.a.results)}}"));
}

#[divan::bench(args = [1000, 10_000, 100_000], sample_count = 20)]
fn loop_rounds(bencher: Bencher<'_, '_>, count: usize) {
    let head = format!("as: n, init: 1, update: '${{n + 1}}', until: n == {count}, max_iterations: {count}");
    measure(bencher, count, &format!("- {{id: a, loop: {{{head}, steps: [{{id: b, value: n}}]}}}}"));
}

/// Writing and reading a run that is parked after this many steps.
#[divan::bench(args = [10, 100, 1000])]
fn snapshot_and_restore(bencher: Bencher<'_, '_>, count: usize) {
    let plan = plan(&format!("{}- {{id: gate, wait_for_signal: go}}", chain(count)));
    let parked = run(&plan);
    bencher.counter(ItemsCount::new(count)).bench(|| Run::restore(plan.clone(), &parked.snapshot()));
}
