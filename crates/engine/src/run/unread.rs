//! Signals that a durable run accepted and ended without reading.

use std::sync::Arc;

use super::ledger::Bytes;
use super::state::Phase;
use crate::{Delivery, Origin, Run, Status};

impl Run {
    /// The signals that were accepted, that no gate took, and that start no [next run](Self::next_run).
    pub fn unread_signals(&self) -> impl Iterator<Item = &Delivery> {
        let hands_on = self.next_run("").is_some();
        self.state.unread.iter().filter(move |delivery| !(hands_on && delivery.starts_run))
    }

    /// Whether a signal could still reach a gate: the run is not stopping, undoing, held or over.
    pub fn takes_signals(&self) -> bool {
        matches!(self.state.phase, Phase::New | Phase::Running)
    }

    /// Lists a signal that came too late to be applied. The run's time stays as it is, since it may be its end.
    pub(super) fn leave_unread(&mut self, delivery: Delivery) {
        let mut stepper = self.stepper();
        if stepper.receive(&delivery) {
            stepper.state.unread.push(delivery);
        }
        self.update_redactor();
    }

    /// The run that is to take the unread signals that [start one](Delivery::starts_run). It has this run's workflow,
    /// inputs and identity, and has not started. Nothing follows a run that somebody cancelled or terminated.
    pub fn next_run(&self, run_id: &str) -> Option<Self> {
        let mut carried = self.state.unread.iter().filter(|delivery| delivery.starts_run).cloned();
        // The first has now started its run. So a workflow that never reads them does not start for ever.
        let first = Delivery { starts_run: false, ..carried.next()? };
        if !matches!(self.status(), Status::Completed | Status::Failed) {
            return None;
        }
        let origin = Origin { run_id: run_id.into(), ..self.origin().clone() };
        let mut next = Self::new(self.plan.clone(), self.inputs(), origin).ok()?;
        let state = Arc::make_mut(&mut next.state);
        state.inbox.deliveries = std::iter::once(first).chain(carried).collect();
        state.inbox.bytes = state.inbox.deliveries.iter().map(|delivery| delivery.payload.measure().bytes).sum();
        state.held += Bytes::kept(state.inbox.bytes);
        Some(next)
    }
}
