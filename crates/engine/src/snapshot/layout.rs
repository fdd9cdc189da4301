//! The layout of a stored run and its events.
//!
//! Stored runs must keep opening, so never change or reuse a tag. To add a field, give it the next tag and a type that
//! has an empty value (an `Option`, a `bool`, a number, a text or a collection), which is what stored runs then read as.

use std::collections::BTreeMap;

use flowstate_cel::Map;

use super::InputDigest;
use super::wire::{Reader, Result, Wire, Writer, wire_enum, wire_struct};
use crate::plan::ListIndex;
use crate::run::failure::Failure;
use crate::run::kept::{Basis, Kept};
use crate::run::ledger::Bytes;
use crate::run::state::{
    Active, Arguments, Ballot, Block, Call, Compensation, Fan, Inbox, Launched, Outcome, Outgoing, Phase, Progress,
    Ready, Record, Results, Role, Stage, State, Undoing, Wait,
};
use crate::run::table::{Id, Table};
use crate::run::waits::Waits;
use crate::signal::{Policy, Rule};
use crate::{
    Address, CommandCall, Delivery, ErrorKind, Event, Identity, Need, NeedKind, Origin, Response, Sender, SideEffect,
    Status, StepIndex, TaskError, Timer, TimerKind, Trigger, Usage, Verdict,
};

wire_struct! {
    State {
        1 origin, 2 policies, 3 phase, 4 started_at, 5 now, 6 blocks, 7 actives, 8 ready, 9 worked, 10 calls, 11 queue,
        12 in_flight, 13 waits, 14 inbox, 15 undo, 16 sensitive, 17 completed_steps, 18 held, 19 outbox,
        20 answered, 21 unread, 22 delivery_ids, 23 usage, 24 former_starters, 25 has_untracked_sensitive,
    }
    Origin { 1 workflow_id, 2 run_id, 3 local, 4 identity, 5 starter, 6 trigger }
    Identity { 1 subject, 2 issuer, 3 namespace, 4 deployment, 5 claims, 6 json_claims }
    Trigger { 1 kind, 2 name, 3 principal, 4 delivery_id, 5 scheduled_at }
    Policy { 1 allow, 2 distinct_from_starter }
    Rule { 1 subject, 2 namespace, 3 claims }
    Verdict { 1 status, 2 message, 3 kind, 4 address }
    Undoing { 1 verdict, 2 reported, 3 spent }
    Table<Block> { 1 rows, 2 next }
    Table<Active> { 1 rows, 2 next }
    Block { 1 parent, 2 list, 3 role, 4 next, 5 records, 6 launched, 7 joining, 8 failure, 9 lasting, 10 held }
    Record { 1 step, 2 order, 3 failed, 4 outputs }
    Launched { 1 step, 2 outcome }
    Outcome { 1 outputs, 2 failure }
    Failure { 1 kind, 2 path, 3 task, 4 cause, 5 address }
    Active { 1 block, 2 step, 3 horizon, 4 vars, 5 progress, 6 held }
    Fan { 1 opened, 2 open, 3 scheduled, 4 failure }
    Results { 1 entries, 2 bytes, 3 dropped }
    Arguments { 1 inputs, 2 captured }
    Call { 1 owner, 2 step, 3 arguments, 4 attempt, 5 budget, 6 spent, 7 stage, 8 last_failure, 9 need }
    Need { 1 kind, 2 name, 3 profile, 4 method, 5 is_private, 6 command, 7 call }
    CommandCall { 1 argv, 2 dir, 3 variables }
    Wait { 1 owner, 2 deadline, 3 prompt, 4 span, 5 ballots }
    Ballot { 1 delivery, 2 counts }
    Inbox { 1 deliveries, 2 bytes }
    Delivery { 1 name, 2 payload, 3 sender, 4 starts_run, 5 id }
    Sender { 1 identity, 2 accepted_at, 3 local, 4 is_agent }
    Compensation { 1 address, 2 step, 3 arguments }
    Timer { 1 address, 2 due, 3 kind }
    TaskError { 1 kind, 2 cause, 3 retry_after, 4 side_effect, 5 timed_out, 6 is_deferred, 7 need, 8 usage, 9 response }
    Response { 1 fields, 2 is_whole }
    Basis { 1 sent, 2 reading, 3 had_effect }
    Usage { 1 input_tokens, 2 output_tokens }
    Bytes { 1 kept, 2 working }
}

wire_enum! {
    Phase {
        0 => New,
        1 => Running,
        2 => Stopping(1 verdict),
        3 => Undoing(1 undoing),
        4 => Completed(1 outputs),
        5 => Unsuccessful(1 verdict),
        6 => Held(1 verdict),
    }
    Status { 0 => Running, 1 => Completed, 2 => Failed, 3 => Canceled, 4 => Terminated, 5 => TimedOut }
    Ready { 0 => Block(1 id), 1 => Active(1 id) }
    Role { 0 => Workflow { 1 inputs, 2 vars }, 1 => Iteration { 1 index, 2 binding }, 2 => Branch(1 index), 3 => Arm(1 case) }
    Progress {
        0 => Entering,
        1 => Parked,
        2 => Switch(1 outputs),
        3 => ForEach { 1 fan, 2 items, 3 results },
        4 => Loop(1 results),
        5 => Parallel { 1 fan, 2 branches },
    }
    Stage { 0 => Queued, 1 => InFlight, 2 => DelayedUntil(1 moment) }
    Outgoing {
        0 => StartTask(1 address),
        1 => CancelTask(1 address),
        2 => SetTimer(1 timer),
        3 => CancelTimer(1 address),
        4 => GateOpened(1 address),
        5 => Finished,
        6 => Held,
    }
    Event {
        0 => Started,
        1 => Continue,
        2 => TaskFinished { 1 address, 2 attempt, 3 took, 4 result },
        3 => TaskLost { 1 address, 2 attempt, 3 repeatable },
        4 => TimerFired(1 address),
        5 => Signal(1 delivery),
        6 => Accepted { 1 delivery, 2 gate },
        7 => Cancel,
        8 => TimeOut(1 limit),
        9 => Terminate(1 reason),
        10 => Outgrown(1 message),
        11 => ClockSet { 1 since, 2 from, 3 to },
        12 => Decided { 1 need, 2 is_granted },
        13 => Resumed,
        14 => Unread(1 delivery),
    }
    Result<Map, TaskError> { 0 => Ok(1 outputs), 1 => Err(1 error) }
    Kept {
        0 => Task(1 result),
        1 => Wait(1 outcome, 2 deliveries),
        2 => Asleep(1 deadline),
        3 => Voting(1 deliveries),
        4 => Closed(1 at, 2 deliveries),
    }
    TimerKind { 0 => Sleep, 1 => Gate, 2 => Retry }
    NeedKind { 0 => Host, 1 => Secret, 2 => Tool, 3 => Command, 4 => Model }
    SideEffect { 0 => NotApplied, 1 => Applied, 2 => Unknown }
}

impl Wire for Waits {
    fn put(&self, out: &mut Writer) {
        (**self).put(out);
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        <BTreeMap<_, _> as Wire>::get(input).map(Self::from)
    }

    fn empty() -> Option<Self> {
        Some(Self::default())
    }

    fn is_empty(&self) -> bool {
        BTreeMap::is_empty(self)
    }
}

/// Stores a type as the one that it wraps.
macro_rules! wire_wrapper {
    ($($type:ty: |$this:ident| $inner:expr, $wrap:expr;)*) => {$(
        impl Wire for $type {
            fn put(&self, out: &mut Writer) {
                let $this = self;
                $inner.put(out);
            }

            fn get(input: &mut Reader<'_>) -> Result<Self> {
                Wire::get(input).map($wrap)
            }
        }
    )*};
}

wire_wrapper! {
    StepIndex: |index| index.0, StepIndex;
    ListIndex: |index| index.0, ListIndex;

    Box<Need>: |need| **need, Box::new;
    Box<Response>: |response| **response, Box::new;
    InputDigest: |digest| digest.0, InputDigest;
    Id<Block>: |id| id.0, Id::new;
    Id<Active>: |id| id.0, Id::new;
    Address: |address| address.0, Address;
    ErrorKind: |kind| kind.to_string(), |name: String| name.as_str().into();
}
