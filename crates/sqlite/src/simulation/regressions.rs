//! Faults that seeds found, as scripts that no change to the generator can lose.

use flowstate_testkit::Generated;
use serde_json::{Value, json};

use super::driver::Action::{self, *};
use super::scenario::Scenario;
use super::world::{Fault, Side};
use super::{Tally, check, on_one_thread};
use crate::ExecutorMode;

/// One run of `steps` in one process.
fn scripted(steps: Value, script: &[Action]) -> Scenario {
    let file = json!({"edition": "v2026.3", "name": "generated", "inputs": {"n": {"type": "int"}}, "steps": steps});
    let quiet = Scenario::quiet(Generated { source: file.to_string(), files: Vec::new() });
    Scenario { storm: script.iter().map(|&action| (action, 0, 0)).collect(), ..quiet }
}

/// Plays the scenario once for each commit. That commit reaches the disk, but is reported as failed.
fn deny_each_commit(scenario: Scenario) {
    let verdict = check(&scenario, &[Fault::Error(Side::After)], usize::MAX, &mut Tally::default());
    verdict.unwrap_or_else(|breach| panic!("{breach}"));
}

fn task(id: &str) -> Value {
    json!({"id": id, "work": {"key": 0}})
}

#[test]
fn a_run_goes_on_after_a_failed_commit_that_asked_for_its_task() {
    on_one_thread(|| deny_each_commit(scripted(json!([{"id": "s1", "sleep": "1m"}, task("s2")]), &[])));
}

#[test]
fn a_task_is_stopped_after_a_failed_commit_that_cancelled_its_run() {
    on_one_thread(|| deny_each_commit(scripted(json!([task("s1")]), &[Start, Commit, Poll, Cancel, Commit])));
}

#[test]
fn a_task_is_stopped_after_a_failed_commit_that_terminated_its_run() {
    on_one_thread(|| deny_each_commit(scripted(json!([task("s1")]), &[Start, Commit, Poll, Terminate, Commit])));
}

#[test]
fn a_wait_returns_after_a_failed_commit_that_ended_its_run() {
    on_one_thread(|| {
        deny_each_commit(scripted(json!([{"id": "s1", "sleep": "1m"}]), &[Start, Commit, Poll, AwaitEnd]))
    });
}

#[test]
fn a_retry_that_was_never_launched_is_not_taken_for_the_attempt_before_it() {
    on_one_thread(|| {
        let steps = json!([{"id": "s1", "work": {"key": 0}, "retry": {"attempts": 3, "interval": "1ms"}}]);
        // The choices decide whether a failure is one that is retried.
        for choices in 0..8 {
            deny_each_commit(Scenario { choices, bad_attempts: 100, streak: 2, ..scripted(steps.clone(), &[]) });
        }
    });
}

#[test]
fn a_terminated_runs_task_is_stopped_although_another_process_looks_at_the_run_first() {
    on_one_thread(|| {
        let mut scenario = scripted(json!([task("s1")]), &[Start, Commit, Poll]);
        scenario.modes.push(ExecutorMode::All);
        // Repeat `Start`, because only some starts are sent once the run's id is known.
        let elsewhere = [Terminate, Commit].into_iter().chain([Start; 50]).chain([Commit]);
        scenario.storm.extend(elsewhere.map(|action| (action, 1, 0)));
        deny_each_commit(scenario);
    });
}
