//! Holds the recorded events that a diverged replay cannot apply yet, until the run reaches their steps.

use std::collections::{BTreeMap, VecDeque};

use crate::run::kept::Kept;
use crate::{Address, Effect, Event, Run, SideEffect, TaskError};

#[derive(Clone, Debug, Default)]
pub(super) struct Facts {
    by_step: BTreeMap<Address, VecDeque<Event>>,
    /// The steps with held events that have since begun to wait for something.
    reached: VecDeque<Address>,
}

impl Facts {
    pub(super) fn hold(&mut self, event: Event) {
        if let Event::TaskFinished { address, .. }
        | Event::TaskLost { address, .. }
        | Event::TimerFired(address)
        | Event::Accepted { gate: Some(address), .. } = &event
        {
            self.by_step.entry(address.clone()).or_default().push_back(event);
        }
    }

    pub(super) fn note(&mut self, effect: &Effect) {
        let address = match effect {
            Effect::StartTask(request) => &request.address,
            Effect::SetTimer(timer) => &timer.address,
            Effect::GateOpened(address) => address,
            Effect::CancelTask(_) | Effect::CancelTimer(_) | Effect::Held | Effect::Finished => return,
        };
        if self.by_step.contains_key(address) {
            self.reached.push_back(address.clone());
        }
    }

    /// Gives `run` one event that it now waits for, and says whether there was one.
    pub(super) fn give_next(&mut self, run: &mut Run) -> bool {
        while let Some(address) = self.reached.pop_front() {
            let Some(events) = self.by_step.get_mut(&address) else { continue };
            if let Some(taken) = events.iter().position(|event| run.apply_recorded(run.now(), event.clone()).is_ok()) {
                events.drain(..=taken);
                return true;
            }
        }
        false
    }

    /// The last result of each task that must not be run again.
    pub(super) fn into_results(self) -> impl Iterator<Item = (Address, Kept)> {
        self.by_step.into_iter().filter(|(address, _)| !address.is_undo()).filter_map(|(address, events)| {
            let result = events.into_iter().rev().find_map(|event| match event {
                Event::TaskFinished { result, .. } => Some(result),
                Event::TaskLost { repeatable, .. } => Some(Err(TaskError::lost(repeatable))),
                _ => None,
            })?;
            let may_repeat = |error: &TaskError| error.kind.is_retried() || error.side_effect == SideEffect::NotApplied;
            (!result.as_ref().is_err_and(may_repeat)).then_some((address, Kept::Task(result)))
        })
    }
}
