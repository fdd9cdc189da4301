//! The oracle, which checks the store's promises. It uses none of the store's code. After each commit it reads the file
//! with its own SQL, and applies the events there to a model run that has no faults. Each event must match what really
//! happened, and everything that was acknowledged must be among them.

mod attempts;
mod disk;
mod inbox;
mod model;
mod undo;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Arguments;
use std::path::Path;
use std::sync::Arc;

use flowstate_api::pb;
use flowstate_cel::{Map, Timestamp};
use flowstate_engine::{Address, Plan, TaskRequest};

use self::disk::Disk;
use self::model::Model;
use super::scenario::Scenario;
use super::work::Outcome;
use super::world::ProcessId;
use super::{Tally, Verdict, ensure};

/// Which of a scenario's runs.
pub(super) type RunIndex = usize;

pub(super) struct AttemptId {
    run: RunIndex,
    key: (Address, u32),
}

/// A commit that reached the disk.
pub(super) struct Commit {
    pub(super) process: ProcessId,
    pub(super) now: Timestamp,
    /// The earliest time that its events may be as of. A large run takes its turn as of the commit that sent it off.
    pub(super) earliest: Timestamp,
    /// The latest that the clock has ever shown.
    pub(super) latest: Timestamp,
    /// Whether the process was told that it failed.
    pub(super) was_denied: bool,
}

/// What happened, in order and in sum.
#[derive(Default)]
pub(super) struct Log {
    pub(super) trace: Vec<String>,
    pub(super) tally: Tally,
}

pub(super) struct Oracle {
    pub(super) log: Log,
    disk: Disk,
    plan: Arc<Plan>,
    undoable: BTreeSet<String>,
    runs: BTreeMap<RunIndex, Model>,
    /// The workflow id of each run, once its start has been acknowledged.
    acknowledged: Vec<Option<String>>,
    /// The processes that ended without waiting for their attempts.
    cut_off: BTreeSet<ProcessId>,
    /// How many requests each live process has yet to answer.
    unanswered: BTreeMap<ProcessId, usize>,
}

pub(super) fn inputs_of(run: RunIndex) -> Map {
    Map::from_iter([("n", i64::try_from(run).unwrap().into())])
}

impl Log {
    pub(super) fn note(&mut self, line: Arguments<'_>) {
        self.trace.push(line.to_string());
    }

    pub(super) fn count(&mut self, what: &str, which: Arguments<'_>) {
        self.tally.count(what);
        self.note(format_args!("{what}: {which}"));
    }
}

impl Oracle {
    pub(super) fn new(scenario: &Scenario, path: &Path) -> Self {
        Self {
            log: Log::default(),
            disk: Disk::new(path),
            plan: scenario.definition.plan.clone(),
            undoable: scenario.undoable.clone(),
            runs: BTreeMap::new(),
            acknowledged: vec![None; scenario.runs],
            cut_off: BTreeSet::new(),
            unanswered: BTreeMap::new(),
        }
    }

    pub(super) fn run(&mut self, run: RunIndex) -> &mut Model {
        self.runs.get_mut(&run).unwrap()
    }

    pub(super) fn workflow_id(&self, run: RunIndex) -> Option<String> {
        self.acknowledged[run].clone()
    }

    pub(super) fn next_timer(&self) -> Option<Timestamp> {
        self.runs.values().filter_map(Model::next_timer).min()
    }

    pub(super) fn committed(&mut self, commit: &Commit) -> Verdict {
        for row in self.disk.runs()? {
            let entries = self.disk.entries(row.head, self.runs.get(&row.index).map(|model| model.head))?;
            let mut entries = entries.into_iter();
            if !self.runs.contains_key(&row.index) {
                self.runs.insert(row.index, Model::new(row.index, &self.plan, entries.next().unwrap())?);
            }
            let model = self.runs.get_mut(&row.index).unwrap();
            let followed = entries.try_for_each(|entry| model.follow(entry, commit, &self.cut_off, &mut self.log));
            followed
                .and_then(|()| model.check_row(&row, self.disk.inbox(row.key)?, commit, &mut self.log))
                .map_err(|breach| format!("run {}: {breach}", row.index))?;
        }
        let holders = self.runs.values().filter(|model| model.has_concurrency_key()).count();
        ensure!(holders <= 1, "{holders} runs have the concurrency key at once");
        Ok(())
    }

    pub(super) fn began(&mut self, process: ProcessId, run_id: &str, request: &TaskRequest) -> Verdict<AttemptId> {
        let address = &request.address;
        let attempt = request.attempt;
        let found = self.runs.iter_mut().find(|(_, model)| model.run_id() == run_id);
        let (&run, model) = found.ok_or_else(|| format!("{address} began before its run was on disk"))?;
        self.log.count("attempts", format_args!("p{process}, run {run}, {address} #{attempt}"));
        model.attempts.began(process, request).map_err(|breach| format!("run {run}: {breach}"))?;
        Ok(AttemptId { run, key: (address.clone(), attempt) })
    }

    /// An attempt gave `outcome`, or was cut off without one.
    pub(super) fn ended(&mut self, AttemptId { run, key }: &AttemptId, outcome: Option<Outcome>) {
        let what = match outcome {
            Some(Ok(_)) => "attempts that succeeded",
            Some(Err(_)) => "attempts that failed",
            None => "attempts cut off",
        };
        self.log.count(what, format_args!("run {run}, {} #{}", key.0, key.1));
        self.run(*run).attempts.ended(key, outcome);
    }

    pub(super) fn is_to_stop(&self, id: &AttemptId) -> bool {
        self.runs[&id.run].attempts.is_to_stop(&id.key)
    }

    pub(super) fn gone(&mut self, process: ProcessId, was_cut_off: bool) {
        self.log.note(format_args!("p{process} is gone"));
        self.cut_off.extend(was_cut_off.then_some(process));
        self.unanswered.remove(&process);
    }

    pub(super) fn asked(&mut self, process: ProcessId, request: Arguments<'_>) {
        self.log.note(format_args!("p{process} is asked to {request}"));
        *self.unanswered.entry(process).or_default() += 1;
    }

    pub(super) fn answered(&mut self, process: ProcessId, answer: Arguments<'_>) {
        self.log.note(format_args!("p{process} answers {answer}"));
        *self.unanswered.entry(process).or_default() -= 1;
    }

    pub(super) fn start_acknowledged(&mut self, run: RunIndex, started: pb::RunResponse) -> Verdict {
        let is_on_disk = self.runs.get(&run).is_some_and(|model| model.run_id() == started.run_id);
        ensure!(is_on_disk, "the start of run {run} was acknowledged, and is not on disk");
        self.acknowledged[run] = Some(started.workflow_id);
        Ok(())
    }

    pub(super) fn signal_answered(&mut self, run: RunIndex, number: i64, is_accepted: bool) -> Verdict {
        self.log.tally.count(if is_accepted { "signals acknowledged" } else { "signals refused" });
        self.run(run).inbox.signal_answered(number, is_accepted).map_err(|breach| format!("run {run}: {breach}"))
    }

    pub(super) fn cancel_answered(&mut self, run: RunIndex, is_accepted: bool) -> Verdict {
        self.log.tally.count(if is_accepted { "cancels acknowledged" } else { "cancels refused" });
        let model = self.run(run);
        let is_true = model.has_ended() || (is_accepted && model.inbox.has_cancel());
        ensure!(is_true, "a cancel of run {run} was answered, and neither it nor the run's end is on disk");
        Ok(())
    }

    /// The processes have nothing more to do, so all that may be left is to wait for timers.
    pub(super) fn check_idle(&self, now: Timestamp) -> Verdict {
        let check = |(run, model): (_, &Model)| model.check_idle(now).map_err(|breach| format!("run {run}: {breach}"));
        self.runs.iter().try_for_each(check)
    }

    pub(super) fn check_end(&mut self) -> Verdict {
        ensure!(self.acknowledged.iter().all(Option::is_some), "a run could not be started");
        for (run, model) in &self.runs {
            model.check_end(&self.undoable, &mut self.log).map_err(|breach| format!("run {run}: {breach}"))?;
        }
        ensure!(self.unanswered.values().all(|&count| count == 0), "a request was never answered");
        Ok(())
    }
}
