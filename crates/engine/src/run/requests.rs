//! Tasks that wait for a person to grant what they need. Such a wait spends no attempt.

use std::collections::BTreeSet;
use std::time::Duration;

use flowstate_api::{pb, time};
use flowstate_cel::Timestamp;

use super::Stepper;
use super::attempts::Attempted;
use super::state::{Outgoing, Stage, State};
use crate::{Address, ErrorKind, Need, Redactor, Run, TaskError};

/// How long a request stays open.
pub(super) const PATIENCE: Duration = Duration::from_hours(7 * 24);

/// Something that a run waits for a person to grant.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// What it is.
    pub need: &'a Need,
    /// The first step that waits for it.
    pub address: &'a Address,
    /// When that step fails.
    pub deadline: Timestamp,
}

impl Request<'_> {
    /// The request as a caller sees it. A host may have come from a sensitive input.
    pub fn shown(&self, redactor: &Redactor) -> pb::PendingPermission {
        pb::PendingPermission {
            kind: self.need.kind.as_str().into(),
            name: redactor.text(&self.need.name),
            profile: self.need.profile.clone(),
            command: redactor.text(&self.need.command),
            address: self.address.to_string(),
            deadline: time::timestamp(self.deadline).into(),
            private: self.need.is_private,
            method: self.need.method.clone(),
        }
    }
}

impl Run {
    /// What it waits for a person to grant, each once.
    pub fn requests(&self) -> impl Iterator<Item = Request<'_>> {
        let mut seen = BTreeSet::new();
        self.state.calls.keys().filter_map(|address| self.request_at(address)).filter(move |it| seen.insert(it.need))
    }

    /// What the step at `address` waits for, if anything.
    pub fn request_at(&self, address: &Address) -> Option<Request<'_>> {
        let (address, call) = self.state.calls.get_key_value(address)?;
        let Stage::DelayedUntil(deadline) = call.stage else { return None };
        Some(Request { need: call.need.as_deref()?, address, deadline })
    }
}

impl State {
    pub(super) fn waiting_for(&self, need: &Need) -> impl Iterator<Item = &Address> {
        self.calls.iter().filter(move |(_, call)| call.need.as_deref() == Some(need)).map(|(address, _)| address)
    }
}

impl Stepper<'_> {
    pub(super) fn decide(&mut self, need: &Need, is_granted: bool) {
        for address in Vec::from_iter(self.state.waiting_for(need).cloned()) {
            // An earlier denial may have stopped the run, and withdrawn this call.
            let Some(call) = self.state.calls.get_mut(&address).filter(|call| call.need.is_some()) else { continue };
            self.state.outbox.push_back(Outgoing::CancelTimer(address.clone()));
            if is_granted {
                call.need = None;
                self.retry(address);
            } else {
                self.refuse(address, "the request for it was denied");
            }
        }
    }

    /// Ends a call's delay: with another attempt, or with a failure if its request has lapsed.
    pub(super) fn end_delay(&mut self, address: Address) {
        match self.state.calls.get(&address).is_some_and(|call| call.need.is_some()) {
            true => self.refuse(address, "nobody granted it within seven days"),
            false => self.retry(address),
        }
    }

    fn refuse(&mut self, address: Address, why: &str) {
        let Some(need) = self.state.calls.get_mut(&address).and_then(|call| call.need.take()) else { return };
        let cause = format!("the profile `{}` lacks {need}, and {why}; to grant it: {}", need.profile, need.command);
        self.state.in_flight += 1;
        self.end_attempt(
            address,
            Attempted::Reported(Duration::ZERO, Err(TaskError::new(ErrorKind::PolicyDenied, cause))),
        );
    }
}
