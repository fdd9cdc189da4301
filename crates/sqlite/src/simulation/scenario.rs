//! What a seed decides before anything happens: the workflow, its runs, the processes and the odds of each fault.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use flowstate_api::pb;
use flowstate_backend::Definition;
use flowstate_service::Service;
use flowstate_testkit::{Generated, TASK};
use futures_util::FutureExt;
use serde_json::Value;

use super::driver::Action;
use super::oracle::RunIndex;
use super::work;
use crate::ExecutorMode;

/// Most seeds are small, so that there can be many.
const SMALL: Size = Size { source_bytes: 3000, runs: 1, actions: 120 };
const LARGE: Size = Size { source_bytes: 10_000, runs: 3, actions: 300 };
const LARGE_EVERY: u64 = 8;
const LARGE_RUNS_EVERY: u64 = 5;
const MIN_TASK_STEPS: usize = 2;

/// The most that a scenario has of each.
struct Size {
    source_bytes: usize,
    runs: usize,
    actions: usize,
}

pub(super) struct Scenario {
    /// Seeds the choices of a play.
    pub(super) choices: u64,
    pub(super) definition: Arc<Definition>,
    /// The ids of the steps that have an `undo`, as the Flowfiles say.
    pub(super) undoable: BTreeSet<String>,
    /// How many runs to start. Each has its index as its input.
    pub(super) runs: usize,
    pub(super) modes: Vec<ExecutorMode>,
    /// What happens before the faults stop.
    pub(super) storm: Vec<Step>,
    /// The percentage of commits that meet a fault.
    pub(super) bad_commits: u8,
    /// How many commits in a row a planned fault strikes.
    pub(super) streak: usize,
    /// The percentage of attempts that fail.
    pub(super) bad_attempts: u8,
    /// Whether work is slow enough for a batch to leave some of it to the next.
    pub(super) is_slow: bool,
    /// Whether every run counts as large, and so takes its turns in jobs.
    pub(super) is_large: bool,
}

/// An action, and the place of the process and the run that it is about, if it needs them.
pub(super) type Step = (Action, usize, RunIndex);

impl Scenario {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let size = if seed % LARGE_EVERY == 1 { LARGE } else { SMALL };
        let needs_gate = rng.u8(..3) > 0;
        let suits = |generated: &Generated| {
            sources(generated).map(String::len).sum::<usize>() <= size.source_bytes
                && (!needs_gate || has_gate(generated))
                && task_steps(generated).len() >= MIN_TASK_STEPS
        };
        let mut generated = std::iter::repeat_with(|| flowstate_testkit::workflow(rng.u64(..))).find(suits).unwrap();
        let actions = actions(&mut rng, has_gate(&generated));
        let runs = rng.usize(1..=size.runs);
        if runs > 1 && rng.bool() {
            let mut file: Value = serde_json::from_str(&generated.source).unwrap();
            file["concurrency"] = serde_json::json!({"key": "all", "on_conflict": "queue"});
            generated.source = file.to_string();
        }
        let places = rng.usize(1..=3);
        let modes = [ExecutorMode::All, ExecutorMode::All, ExecutorMode::All, ExecutorMode::One, ExecutorMode::None];
        let length = rng.usize(30..=size.actions);
        Self {
            choices: rng.u64(..),
            runs,
            modes: (0..places).map(|_| rng.choice(modes).unwrap()).collect(),
            storm: (0..length)
                .map(|_| (*rng.choice(&actions).unwrap(), rng.usize(..places), rng.usize(..runs)))
                .collect(),
            bad_commits: rng.choice([0, 5, 15, 30]).unwrap(),
            bad_attempts: rng.choice([5, 20, 50]).unwrap(),
            is_slow: rng.u8(..4) == 0,
            is_large: seed % LARGE_RUNS_EVERY == 2,
            ..Self::quiet(generated)
        }
    }

    /// One run in one process, to which nothing happens.
    pub(super) fn quiet(generated: Generated) -> Self {
        let steps = task_steps(&generated);
        let undoable = steps.iter().filter(|step| step.get("undo").is_some()).filter_map(|step| step["id"].as_str());
        Self {
            choices: 0,
            definition: define(generated),
            undoable: undoable.map(Into::into).collect(),
            runs: 1,
            modes: vec![ExecutorMode::All],
            storm: Vec::new(),
            bad_commits: 0,
            streak: 1,
            bad_attempts: 0,
            is_slow: false,
            is_large: false,
        }
    }
}

pub(super) fn define(Generated { source, files }: Generated) -> Arc<Definition> {
    let files = files.into_iter().map(|(name, source)| pb::SourceFile { name, source: source.into() });
    Service::new(work::catalog()).define(None, source, files.collect()).now_or_never().unwrap().unwrap()
}

/// Each seed leaves out some kinds of fault, so that runs last long enough to meet the others.
fn actions(rng: &mut Rng, has_gate: bool) -> Vec<Action> {
    use Action::*;
    let always = [(Commit, 40), (Poll, 5), (Finish, 15), (Tick, 10), (AwaitTimer, 6), (Start, 8), (Get, 2)];
    let sometimes = [(Cancel, 1), (Kill, 2), (Stop, 2), (JumpForward, 2), (JumpBack, 2), (AwaitEnd, 1)];
    let mut weights = Vec::from(always);
    weights.extend(sometimes.into_iter().filter(|_| rng.u8(..3) > 0));
    weights.extend(has_gate.then(|| (Signal, rng.usize(..16))));
    weights.extend((rng.u8(..8) == 0).then_some((Terminate, 1)));
    weights.into_iter().flat_map(|(action, weight)| std::iter::repeat_n(action, weight)).collect()
}

fn sources(generated: &Generated) -> impl Iterator<Item = &String> {
    generated.files.iter().map(|(_, source)| source).chain([&generated.source])
}

fn has_gate(generated: &Generated) -> bool {
    sources(generated).any(|source| source.contains("wait_for_signal"))
}

fn task_steps(generated: &Generated) -> Vec<Value> {
    let mut unread = Vec::from_iter(sources(generated).map(|source| serde_json::from_str::<Value>(source).unwrap()));
    let mut steps = Vec::new();
    while let Some(value) = unread.pop() {
        match value {
            _ if value.get("id").is_some() && value.get(TASK).is_some() => steps.push(value),
            Value::Array(items) => unread.extend(items),
            Value::Object(fields) => unread.extend(fields.into_values()),
            _ => {}
        }
    }
    steps
}
