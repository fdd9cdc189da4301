//! Everything that a run remembers, as plain data.
//!
//! A run's position is a tree. A [`Block`] is a list of steps under way; an [`Active`] is one of its steps
//! under way, which may own blocks in turn. Each points to its parent, and names are looked up along that chain.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use flowstate_cel::{List, Map, Timestamp, Value};

use super::failure::Failure;
use super::ledger::Bytes;
use super::table::{Id, Table};
use super::waits::Waits;
use crate::plan::{ListIndex, Name};
use crate::signal::Policy;
use crate::{Address, Delivery, ErrorKind, Origin, Status, StepIndex, Timer};

pub(crate) type BlockId = Id<Block>;
pub(crate) type ActiveId = Id<Active>;

/// The block of the workflow's top-level steps. It remains after the run ends, and its records are the transcript.
pub(crate) const ROOT: BlockId = Id::FIRST;

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub(crate) origin: Origin,
    pub(crate) policies: BTreeMap<String, Policy>,
    pub(crate) phase: Phase,
    pub(crate) started_at: Option<Timestamp>,
    /// The time of the latest event.
    pub(crate) now: Timestamp,
    pub(crate) blocks: Table<Block>,
    pub(crate) actives: Table<Active>,
    /// What can move, as a stack, so that work goes depth first and in written order.
    pub(crate) ready: Vec<Ready>,
    /// Work done since the latest event, in cost units.
    pub(crate) worked: u64,
    pub(crate) calls: BTreeMap<Address, Call>,
    /// The calls that wait to start because `MAX_IN_FLIGHT` tasks are already running.
    pub(crate) queue: VecDeque<Address>,
    pub(crate) in_flight: u32,
    pub(crate) waits: Waits,
    pub(crate) inbox: Inbox,
    /// Compensations, by the written position of what they undo.
    pub(crate) undo: BTreeMap<Vec<u32>, Compensation>,
    /// The values of sensitive inputs, callees' included, with their names.
    pub(crate) sensitive: Vec<(String, Value)>,
    /// Whether it has come by more sensitive values than it remembers ahead of their use.
    pub(crate) has_untracked_sensitive: bool,
    pub(crate) completed_steps: u64,
    pub(crate) held: Bytes,
    pub(crate) outbox: VecDeque<Outgoing>,
    /// The signals that a gate with a prompt has taken, in a durable run. A further one must name its gate.
    pub(crate) answered: Vec<String>,
    /// The accepted signals that no gate will take, because a durable run has ended or is ending.
    pub(crate) unread: Vec<Delivery>,
    /// The ids of the latest signals that had one.
    pub(crate) delivery_ids: VecDeque<String>,
    /// What models have counted for it, and for the runs that it resumes.
    pub(crate) usage: Option<crate::Usage>,
    /// Who started the runs that it resumes, if somebody else has since corrected the workflow.
    pub(crate) former_starters: Vec<crate::Identity>,
}

#[derive(Clone, Debug)]
pub(crate) enum Phase {
    New,
    Running,
    /// Tasks in flight were told to stop, and have yet to report.
    Stopping(Verdict),
    /// It has failed, and waits with nothing undone to be resumed or cancelled.
    Held(Verdict),
    Undoing(Undoing),
    Completed(Option<Map>),
    Unsuccessful(Verdict),
}

impl Phase {
    pub(crate) fn verdict(&self) -> Option<&Verdict> {
        match self {
            Self::Stopping(verdict) | Self::Held(verdict) | Self::Unsuccessful(verdict) => Some(verdict),
            Self::Undoing(undoing) => Some(&undoing.verdict),
            Self::New | Self::Running | Self::Completed(_) => None,
        }
    }
}

/// Why a run did not complete.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// How it ended.
    pub status: Status,
    /// What happened, followed by the summary of any compensation.
    pub message: String,
    /// The class of the failure; none if the run was stopped from outside.
    pub kind: Option<ErrorKind>,
    /// The step at which the failure began.
    pub address: Option<Address>,
}

#[derive(Clone, Debug)]
pub(crate) struct Undoing {
    pub(crate) verdict: Verdict,
    /// How many compensations have been dealt with.
    pub(crate) reported: u32,
    pub(crate) spent: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ready {
    Block(BlockId),
    Active(ActiveId),
}

/// One pass through a list of steps.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub(crate) parent: Option<ActiveId>,
    pub(crate) list: ListIndex,
    pub(crate) role: Role,
    /// The position of the next step to begin.
    pub(crate) next: u32,
    pub(crate) records: Records,
    /// Async steps not yet joined, in launch order.
    pub(crate) launched: Vec<Launched>,
    /// Whether it is parked until an async step ends.
    pub(crate) joining: bool,
    pub(crate) failure: Option<Failure>,
    /// Whether its records will end up in the run's transcript.
    pub(crate) lasting: bool,
    pub(crate) held: Bytes,
}

/// What a block is to the step that owns it.
#[derive(Clone, Debug)]
pub(crate) enum Role {
    Workflow {
        inputs: Map,
        vars: Map,
    },
    Iteration {
        index: u32,
        binding: Option<Value>,
    },
    Branch(u32),
    /// The case taken, or none for the default.
    Arm(Option<u32>),
}

pub(crate) type Records = BTreeMap<Name, Record>;

/// What `steps.<id>` holds.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) step: StepIndex,
    /// How many records the block had before this one.
    pub(crate) order: u32,
    pub(crate) failed: bool,
    pub(crate) outputs: Map,
}

#[derive(Clone, Debug)]
pub(crate) struct Launched {
    pub(crate) step: StepIndex,
    pub(crate) outcome: Option<Outcome>,
}

/// How a step ended. A failed step's outputs are what it records beside `error`.
#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    pub(crate) outputs: Map,
    pub(crate) failure: Option<Failure>,
}

/// A step under way.
#[derive(Clone, Debug)]
pub(crate) struct Active {
    pub(crate) block: BlockId,
    pub(crate) step: StepIndex,
    /// How many records its block had when it began. An async step sees no later ones.
    pub(crate) horizon: u32,
    pub(crate) vars: Map,
    pub(crate) progress: Progress,
    pub(crate) held: Bytes,
}

#[derive(Clone, Debug)]
pub(crate) enum Progress {
    /// Its `if` was true, and its work has not begun.
    Entering,
    /// It waits for a task call, a wait or a callee, and its state is kept there.
    Parked,
    /// What the `switch` records.
    Switch(Map),
    ForEach {
        fan: Fan,
        items: List,
        results: Results,
    },
    Loop(Results),
    Parallel {
        fan: Fan,
        branches: BTreeMap<u32, Records>,
    },
}

/// Blocks that one step runs side by side.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fan {
    pub(crate) opened: u32,
    pub(crate) open: u32,
    /// Whether the step is on the `ready` stack.
    pub(crate) scheduled: bool,
    /// The failure of the block with the lowest index, and that index.
    pub(crate) failure: Option<(u32, Failure)>,
}

/// The `results` of a `for_each` or `loop`, so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Results {
    pub(crate) entries: BTreeMap<u32, Value>,
    pub(crate) bytes: u64,
    pub(crate) dropped: bool,
}

/// A task's evaluated inputs, and the names that its deferred inputs read.
#[derive(Clone, Debug)]
pub(crate) struct Arguments {
    pub(crate) inputs: Map,
    pub(crate) captured: Map,
}

/// A task that is being tried.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// The step that waits for it, or none for a compensation.
    pub(crate) owner: Option<ActiveId>,
    pub(crate) step: StepIndex,
    pub(crate) arguments: Arguments,
    /// The attempt that is in flight or comes next.
    pub(crate) attempt: u32,
    pub(crate) budget: Duration,
    pub(crate) spent: Duration,
    pub(crate) stage: Stage,
    pub(crate) last_failure: String,
    /// What it waits for a person to grant, until its delay ends.
    pub(crate) need: Option<Box<crate::Need>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Queued,
    InFlight,
    DelayedUntil(Timestamp),
}

/// A parked `sleep`, `wait_until` or `wait_for_signal`.
#[derive(Clone, Debug)]
pub(crate) struct Wait {
    pub(crate) owner: ActiveId,
    pub(crate) deadline: Option<Timestamp>,
    /// The prompt, not truncated, because it must be redacted first.
    pub(crate) prompt: String,
    /// When it began, and the deadline that it got then. None unless it was given as a length of time.
    pub(crate) span: Option<(Timestamp, Timestamp)>,
    /// The signals that a quorum has taken.
    pub(crate) ballots: Vec<Ballot>,
}

#[derive(Clone, Debug)]
pub(crate) struct Ballot {
    pub(crate) delivery: Delivery,
    /// Whether it is an approval that counts.
    pub(crate) counts: bool,
}

/// Signals that no wait has taken yet, oldest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inbox {
    pub(crate) deliveries: VecDeque<Delivery>,
    pub(crate) bytes: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Compensation {
    pub(crate) address: Address,
    pub(crate) step: StepIndex,
    pub(crate) arguments: Arguments,
}

/// An effect that the driver has yet to take.
#[derive(Clone, Debug)]
pub(crate) enum Outgoing {
    StartTask(Address),
    CancelTask(Address),
    SetTimer(Timer),
    CancelTimer(Address),
    GateOpened(Address),
    Held,
    Finished,
}

impl Block {
    pub(crate) fn new(parent: Option<ActiveId>, list: ListIndex, role: Role, lasting: bool) -> Self {
        Self {
            parent,
            list,
            role,
            next: 0,
            records: Records::new(),
            launched: Vec::new(),
            joining: false,
            failure: None,
            lasting,
            held: Bytes::default(),
        }
    }
}

impl Role {
    /// The block's place among those of its owner.
    pub(crate) fn index(&self) -> u32 {
        match self {
            Self::Iteration { index, .. } | Self::Branch(index) => *index,
            Self::Workflow { .. } | Self::Arm(_) => 0,
        }
    }
}

impl From<Result<Map, Failure>> for Outcome {
    fn from(result: Result<Map, Failure>) -> Self {
        match result {
            Ok(outputs) => Self { outputs, failure: None },
            Err(failure) => Self { outputs: Map::default(), failure: Some(failure) },
        }
    }
}

impl State {
    /// `block` and the blocks that enclose it, innermost first. Each enclosing block comes with its active step that
    /// holds the previous one.
    pub(crate) fn ancestry(
        &self,
        block: BlockId,
        active: Option<ActiveId>,
    ) -> impl Iterator<Item = (&Block, Option<&Active>)> {
        let innermost = (&self.blocks[block], active.map(|id| &self.actives[id]));
        std::iter::successors(Some(innermost), |(block, _)| {
            let owner = &self.actives[block.parent?];
            Some((&self.blocks[owner.block], Some(owner)))
        })
    }
}
