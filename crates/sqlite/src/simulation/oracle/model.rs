//! One run as it would go without faults: in memory from start to end, with the events that are on disk.

use std::collections::BTreeSet;
use std::sync::Arc;

use flowstate_api::pb::{self, run_response};
use flowstate_cel::Timestamp;
use flowstate_engine::{Address, Disclosure, Effect, Event, Plan, Poll, Run, Status, TimerKind};

use super::attempts::Attempts;
use super::disk::{Entry, RunRow};
use super::inbox::Inbox;
use super::undo::Undos;
use super::{Commit, Log, RunIndex, inputs_of};
use crate::simulation::world::ProcessId;
use crate::simulation::{Verdict, ensure};

pub(in crate::simulation) struct Model {
    /// The journal entry that it is as of.
    pub(in crate::simulation) head: i64,
    pub(in crate::simulation) inbox: Inbox,
    pub(super) attempts: Attempts,
    index: RunIndex,
    run: Run,
    was_started: bool,
    undos: Undos,
    /// The process that moved it last.
    executor: Option<ProcessId>,
}

impl Model {
    /// Takes only the run's ids from the `first` entry.
    pub(super) fn new(index: RunIndex, plan: &Arc<Plan>, first: Entry) -> Verdict<Self> {
        let origin = Run::restore(plan.clone(), &first.event).map_err(|error| error.to_string())?.origin().clone();
        let run = Run::new(plan.clone(), &inputs_of(index), origin).unwrap();
        let (inbox, attempts, undos) = Default::default();
        Ok(Self { head: first.id, inbox, attempts, index, run, was_started: false, undos, executor: None })
    }

    pub(super) fn run_id(&self) -> &str {
        &self.run.origin().run_id
    }

    pub(in crate::simulation) fn has_ended(&self) -> bool {
        self.run.has_ended()
    }

    pub(super) fn has_concurrency_key(&self) -> bool {
        self.was_started && !self.has_ended() && self.run.concurrency().is_ok_and(|key| key.is_some())
    }

    pub(in crate::simulation) fn gates(&self) -> Vec<Address> {
        self.run.timers().filter(|timer| timer.kind == TimerKind::Gate).map(|timer| timer.address).collect()
    }

    pub(super) fn next_timer(&self) -> Option<Timestamp> {
        self.run.timers().map(|timer| timer.due).min()
    }

    /// Checks the next entry of the journal, and applies it.
    pub(super) fn follow(
        &mut self,
        Entry { id, at, event }: Entry,
        commit: &Commit,
        cut_off: &BTreeSet<ProcessId>,
        log: &mut Log,
    ) -> Verdict {
        let event = Event::decode(&event).map_err(|error| error.to_string())?;
        log.note(format_args!("    run {} at {at}: {}", self.index, describe(&event)));
        ensure!(at <= commit.latest, "an event was applied as of {at}, which has not come");
        ensure!(
            at >= commit.earliest || self.inbox.has_signals(),
            "an event was applied as of {at}, which cuts waits short"
        );
        // Any process may terminate a run, and list the signals in its inbox.
        if !matches!(event, Event::Terminate(_)) && self.run.status() != Status::Terminated {
            self.attempts.check_executor(commit.process)?;
            if self.executor.replace(commit.process).is_some_and(|before| before != commit.process) {
                log.tally.count("runs that changed executor");
            }
        }
        self.attempts.check_event(&event, cut_off, log)?;
        self.inbox.check_event(&event, &self.run)?;
        self.undos.note(&event);
        if matches!(event, Event::Unread(_)) {
            log.tally.count(if self.run.status() == Status::Terminated {
                "signals unread at a terminate"
            } else {
                "signals that came too late"
            });
        }
        self.was_started |= event == Event::Started;
        self.run.apply(at, event).map_err(|rejection| format!("the journal has an event too many: {rejection}"))?;
        self.head = id;
        loop {
            match self.run.poll() {
                Poll::Effect(Effect::StartTask(request)) => {
                    self.undos.check_start(&request, self.attempts.are_awaited(), log)?;
                    self.attempts.ask(request, commit);
                }
                Poll::Effect(Effect::CancelTask(address)) => self.attempts.tell_to_stop(&address),
                Poll::Effect(_) | Poll::Trace(_) => {}
                Poll::Yield | Poll::Idle => return Ok(()),
            }
        }
    }

    /// Checks the rest of what a commit left: the run's row, and the events that are `waiting` for its executor.
    pub(super) fn check_row(&mut self, row: &RunRow, waiting: Vec<Event>, commit: &Commit, log: &mut Log) -> Verdict {
        let status = self.run.status();
        ensure!(row.status == run_response::Status::from(status) as i32, "it is {status:?}, and its row is not");
        waiting.iter().for_each(|event| self.attempts.note_posted(event));
        self.inbox.check_waiting(waiting, commit, self.run.has_ended(), log)
    }

    pub(in crate::simulation) fn check_response(&self, told: &pb::GetResponse, at_end: bool) -> Verdict {
        ensure!(!at_end || self.has_ended(), "a wait for the end of run {} returned before that", self.index);
        let outcome = |response: &pb::GetResponse| {
            let pb::GetResponse { status, kind, run_outputs, partial_outputs, pending_activities, .. } =
                response.clone();
            (status, kind, run_outputs, partial_outputs, pending_activities)
        };
        let told = outcome(told);
        let truth = outcome(&self.run.response(Disclosure::Redacted));
        ensure!(told == truth, "run {} reads as {told:?}, and without faults as {truth:?}", self.index);
        Ok(())
    }

    pub(super) fn check_idle(&self, now: Timestamp) -> Verdict {
        ensure!(self.next_timer().is_none_or(|due| due > now), "a timer is due, and nothing fires it");
        ensure!(self.inbox.is_empty(), "an event is in its inbox, and nothing applies it");
        self.attempts.check_idle()
    }

    pub(super) fn check_end(&self, undoable: &BTreeSet<String>, log: &mut Log) -> Verdict {
        ensure!(self.has_ended(), "it never ended");
        log.count(&format!("runs {:?}", self.run.status()), format_args!("{:?}", self.run.outputs()));
        self.undos.check_end(&self.run, undoable)
    }
}

fn describe(event: &Event) -> String {
    match event {
        Event::TaskFinished { address, attempt, took, result } => {
            format!("{address} #{attempt} took {took:?}: {:?}", result.as_ref().map(|outputs| outputs.len()))
        }
        Event::Accepted { delivery, gate } => format!("signal {:?} for {gate:?}", delivery.payload.field("n")),
        Event::Unread(delivery) => format!("signal {:?} is left unread", delivery.payload.field("n")),
        other => format!("{other:?}"),
    }
}
