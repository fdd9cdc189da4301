//! The promises about attempts: when one may begin, who makes it, and what the journal may say of it.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_engine::{Address, Event, TaskRequest};

use super::{Commit, Log};
use crate::simulation::work::{Outcome, is_repeatable};
use crate::simulation::world::ProcessId;
use crate::simulation::{Verdict, ensure};

/// The attempts that one run has asked for on disk, by address and number.
#[derive(Default)]
pub(super) struct Attempts(BTreeMap<(Address, u32), Attempt>);

struct Attempt {
    request: TaskRequest,
    /// The process whose commit asked for it.
    executor: ProcessId,
    /// Whether that process was told that the commit failed.
    was_denied: bool,
    is_to_stop: bool,
    outside: Outside,
    record: Record,
}

/// What really became of an attempt.
#[derive(Debug, PartialEq)]
enum Outside {
    NotBegun,
    Running,
    Gave(Outcome),
    CutOff,
}

/// What the disk says of it.
#[derive(Clone, Copy, PartialEq)]
enum Record {
    Awaited,
    /// Its result is in the inbox.
    Posted,
    Finished,
    Lost,
    /// The run was terminated first.
    Abandoned,
}

impl Attempt {
    fn is_awaited(&self) -> bool {
        matches!(self.record, Record::Awaited | Record::Posted)
    }
}

impl Attempts {
    pub(super) fn ask(&mut self, request: TaskRequest, commit: &Commit) {
        let key = (request.address.clone(), request.attempt);
        let executor = commit.process;
        let was_denied = commit.was_denied;
        let outside = Outside::NotBegun;
        let record = Record::Awaited;
        self.0.insert(key, Attempt { request, executor, was_denied, is_to_stop: false, outside, record });
    }

    pub(super) fn tell_to_stop(&mut self, address: &Address) {
        let told = self.0.values_mut().filter(|attempt| attempt.request.address == *address);
        told.for_each(|attempt| attempt.is_to_stop = true);
    }

    pub(super) fn is_to_stop(&self, key: &(Address, u32)) -> bool {
        self.0[key].is_to_stop
    }

    pub(super) fn are_awaited(&self) -> bool {
        self.0.values().any(Attempt::is_awaited)
    }

    pub(super) fn began(&mut self, process: ProcessId, request: &TaskRequest) -> Verdict {
        let address = &request.address;
        let number = request.attempt;
        self.check_executor(process)?;
        if let Some(earlier) = self.0.get(&(address.clone(), number - 1)) {
            let may_repeat = match &earlier.outside {
                Outside::NotBegun => true,
                Outside::Running => false,
                Outside::Gave(Err(_)) if earlier.record == Record::Finished => true,
                Outside::Gave(_) | Outside::CutOff => earlier.record == Record::Lost && is_repeatable(address),
            };
            ensure!(may_repeat, "{address} ran again after {:?}", earlier.outside);
        }
        let Some(attempt) = self.0.get_mut(&(address.clone(), number)) else {
            return Err(format!("{address} #{number} began before what leads to it was on disk"));
        };
        ensure!(attempt.outside == Outside::NotBegun, "{address} #{number} began twice");
        ensure!(attempt.executor == process, "{address} #{number} began in a process that had not asked for it");
        ensure!(matches!(attempt.record, Record::Awaited | Record::Abandoned), "{address} #{number} began once over");
        ensure!(attempt.request == *request, "{address} #{number} began as {request:?}, not {:?}", attempt.request);
        attempt.outside = Outside::Running;
        Ok(())
    }

    pub(super) fn ended(&mut self, key: &(Address, u32), outcome: Option<Outcome>) {
        self.0.get_mut(key).unwrap().outside = outcome.map_or(Outside::CutOff, Outside::Gave);
    }

    /// `process` is about to execute the run, so no other may be.
    pub(super) fn check_executor(&self, process: ProcessId) -> Verdict {
        let other = self.0.values().find(|attempt| attempt.outside == Outside::Running && attempt.executor != process);
        other.map_or(Ok(()), |Attempt { executor, request, .. }| {
            Err(format!("two executors: p{process} moves it while p{executor} runs {}", request.address))
        })
    }

    pub(super) fn note_posted(&mut self, event: &Event) {
        if let Event::TaskFinished { address, attempt, .. } = event
            && let Some(attempt) = self.0.get_mut(&(address.clone(), *attempt)).filter(|attempt| attempt.is_awaited())
        {
            attempt.record = Record::Posted;
        }
    }

    pub(super) fn check_event(&mut self, event: &Event, cut_off: &BTreeSet<ProcessId>, log: &mut Log) -> Verdict {
        match event {
            Event::TaskFinished { address, attempt: number, result, .. } => {
                let attempt = self.named(address, *number)?;
                let is_true = match &attempt.outside {
                    Outside::Gave(outcome) => outcome == result,
                    Outside::NotBegun | Outside::CutOff => attempt.is_to_stop && result.is_err(),
                    Outside::Running => false,
                };
                ensure!(is_true, "{address} #{number} is on disk as {result:?}, and was {:?}", attempt.outside);
                attempt.record = Record::Finished;
            }
            Event::TaskLost { address, attempt: number, repeatable } => {
                log.tally.count(if *repeatable { "attempts lost, repeatable" } else { "attempts lost, unrepeatable" });
                let attempt = self.named(address, *number)?;
                let was_never_launched = attempt.was_denied && attempt.outside == Outside::NotBegun;
                let executor = attempt.executor;
                let is_cut_off = cut_off.contains(&attempt.executor);
                ensure!(
                    is_cut_off || was_never_launched,
                    "{address} #{number} counts as lost, and p{executor} never crashed"
                );
                ensure!(
                    attempt.record == Record::Awaited,
                    "{address} #{number} counts as lost, with its result on disk"
                );
                ensure!(*repeatable == is_repeatable(address), "{address} is on disk with `repeatable` {repeatable}");
                attempt.record = Record::Lost;
            }
            Event::Terminate(_) => {
                let awaited = self.0.values_mut().filter(|attempt| attempt.is_awaited());
                awaited.for_each(|attempt| attempt.record = Record::Abandoned);
            }
            _ => {}
        }
        Ok(())
    }

    fn named(&mut self, address: &Address, number: u32) -> Verdict<&mut Attempt> {
        self.0.get_mut(&(address.clone(), number)).ok_or_else(|| format!("{address} #{number} was never asked for"))
    }

    pub(super) fn check_idle(&self) -> Verdict {
        for ((address, number), attempt) in &self.0 {
            ensure!(attempt.outside != Outside::Running, "{address} #{number} is to stop, and was never told");
            ensure!(!attempt.is_awaited(), "it waits for {address} #{number}, which nothing is running");
        }
        Ok(())
    }
}
