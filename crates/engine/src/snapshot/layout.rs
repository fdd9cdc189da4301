//! The layout of a stored run and its events. Stored runs must keep opening: change nothing here without a new format version.

use flowstate_cel::Map;

use super::wire::{Malformed, Reader, Wire, Writer, wire_enum, wire_struct};
use crate::plan::ListIndex;
use crate::run::failure::Failure;
use crate::run::kept::Kept;
use crate::run::ledger::Bytes;
use crate::run::state::{
    Active, Arguments, Block, Call, Compensation, Fan, Inbox, Launched, Outcome, Outgoing, Phase, Progress, Ready,
    Record, Results, Role, Stage, State, Undoing, Wait,
};
use crate::run::table::{Id, Table};
use crate::signal::{Policy, Rule};
use crate::{
    Address, Delivery, ErrorKind, Event, Identity, Origin, Sender, Status, StepIndex, TaskError, Timer, TimerKind,
    Trigger, Verdict,
};

wire_struct! {
    State {
        origin, policies, phase, started_at, now, blocks, actives, ready, worked, calls, queue, in_flight, waits,
        inbox, undo, sensitive, completed_steps, held, outbox
    }
    Origin { workflow_id, run_id, local, identity, starter, trigger }
    Identity { subject, issuer, namespace, deployment, claims }
    Trigger { kind, name, principal, delivery_id }
    Policy { allow, distinct_from_starter }
    Rule { subject, namespace, claims }
    Verdict { status, message, kind, address }
    Undoing { verdict, reported, spent }
    Table<Block> { rows, next }
    Table<Active> { rows, next }
    Block { parent, list, role, next, records, launched, joining, failure, lasting, held }
    Record { step, order, failed, outputs }
    Launched { step, outcome }
    Outcome { outputs, failure }
    Failure { kind, path, task, cause, address }
    Active { block, step, horizon, vars, progress, held }
    Fan { opened, open, scheduled, failure }
    Results { entries, bytes, dropped }
    Arguments { inputs, captured }
    Call { owner, step, arguments, attempt, budget, spent, stage, last_failure }
    Wait { owner, deadline, prompt }
    Inbox { deliveries, bytes }
    Delivery { name, payload, sender }
    Sender { identity, accepted_at, local }
    Compensation { address, step, arguments }
    Timer { address, due, kind }
    Bytes { kept, working }
}

wire_enum! {
    Phase {
        0 => New,
        1 => Running,
        2 => Stopping(verdict),
        3 => Undoing(undoing),
        4 => Completed(outputs),
        5 => Unsuccessful(verdict),
    }
    Status { 0 => Running, 1 => Completed, 2 => Failed, 3 => Canceled, 4 => Terminated, 5 => TimedOut }
    Ready { 0 => Block(id), 1 => Active(id) }
    Role { 0 => Workflow { inputs, vars }, 1 => Iteration { index, binding }, 2 => Branch(index), 3 => Arm(case) }
    Progress {
        0 => Entering,
        1 => Parked,
        2 => Switch(outputs),
        3 => ForEach { fan, items, results },
        4 => Loop(results),
        5 => Parallel { fan, branches },
    }
    Stage { 0 => Queued, 1 => InFlight, 2 => DelayedUntil(moment) }
    Outgoing {
        0 => StartTask(address),
        1 => CancelTask(address),
        2 => SetTimer(timer),
        3 => CancelTimer(address),
        4 => GateOpened(address),
        5 => Finished,
    }
    Event {
        0 => Started,
        1 => Continue,
        2 => TaskFinished { address, attempt, took, result },
        3 => TaskLost { address, attempt, repeatable },
        4 => TimerFired(address),
        5 => Signal(delivery),
        6 => Accepted { delivery, gate },
        7 => Cancel,
        8 => TimeOut(limit),
        9 => Terminate(reason),
        10 => Outgrown(message),
    }
    Result<Map, TaskError> { 0 => Ok(outputs), 1 => Err(error) }
    Kept { 0 => Task(result), 1 => Wait(outcome, delivery), 2 => Asleep(deadline) }
    TimerKind { 0 => Sleep, 1 => Gate, 2 => Retry }
}

/// Stores a type as the one that it wraps.
macro_rules! wire_wrapper {
    ($($type:ty: |$this:ident| $inner:expr, $wrap:expr;)*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Writer) {
                let $this = self;
                $inner.put(out);
            }

            fn get(input: &mut Reader<'_>) -> Result<Self, Malformed> {
                Wire::get(input).map($wrap)
            }
        }
    )*};
}

wire_wrapper! {
    StepIndex: |index| index.0, StepIndex;
    ListIndex: |index| index.0, ListIndex;
    Box<Delivery>: |delivery| **delivery, Box::new;
    Id<Block>: |id| id.0, Id::new;
    Id<Active>: |id| id.0, Id::new;
    Address: |address| address.0, Address;
    ErrorKind: |kind| kind.to_string(), |name: String| name.as_str().into();
}

impl Wire for TaskError {
    fn put(&self, out: &mut Writer) {
        (self.kind.clone(), (self.cause.clone(), self.retry_after)).put(out);
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        let (kind, (cause, retry_after)): (ErrorKind, (String, _)) = Wire::get(input)?;
        Ok(Self { retry_after, ..Self::new(kind, cause) })
    }
}
