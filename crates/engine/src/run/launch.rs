//! Making a run: what must hold before anything starts.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_cel::{Budget, Map, Timestamp};

use super::Run;
use super::ledger::Bytes;
use super::state::{Block, Inbox, Phase, Role, State};
use super::table::Table;
use super::waits::Waits;
use crate::inputs::{MustCost, bind};
use crate::{Origin, Plan};

/// The most that a compiled workflow may take as a message, with its callees.
pub const MAX_WORKFLOW_BYTES: u64 = 1 << 20;
const MAX_INPUT_BYTES: u64 = 32 << 20;

impl Run {
    /// Binds `inputs` and settles who may signal. Nothing runs until [`Event::Started`](crate::Event::Started).
    pub fn new(plan: Arc<Plan>, inputs: &Map, origin: Origin) -> Result<Self, Refusal> {
        let workflow = plan.root();
        let sizes = [
            ("the workflow is", plan.encoded_bytes, MAX_WORKFLOW_BYTES),
            ("the inputs are", inputs.measure().bytes, MAX_INPUT_BYTES),
        ];
        if let Some((what, size, limit)) = sizes.into_iter().find(|(_, size, limit)| size > limit) {
            return Err(Refusal(format!(
                "{what} {size} bytes, over the limit of {limit}; pass large data by reference, such as a URL"
            )));
        }
        let inputs = bind(&workflow.name, &workflow.inputs, inputs, &MustCost::default())?;
        let policies = workflow.resolve_policies(&inputs, &mut Budget::default())?;
        let mut state = State {
            origin,
            policies,
            phase: Phase::New,
            started_at: None,
            now: Timestamp::UNIX_EPOCH,
            blocks: Table::new(),
            actives: Table::new(),
            ready: Vec::new(),
            worked: 0,
            calls: BTreeMap::new(),
            queue: VecDeque::new(),
            in_flight: 0,
            waits: Waits::default(),
            inbox: Inbox::default(),
            undo: BTreeMap::new(),
            sensitive: Vec::new(),
            completed_steps: 0,
            held: Bytes::default(),
            outbox: VecDeque::new(),
            answered: Vec::new(),
            unread: Vec::new(),
            delivery_ids: VecDeque::new(),
            usage: None,
            former_starters: Vec::new(),
            has_untracked_sensitive: false,
        };
        state.remember_sensitive(&workflow.inputs, &inputs);
        state.blocks.insert(Block::new(None, workflow.steps, Role::Workflow { inputs, vars: Map::default() }, true));
        let run = Self::from_state(plan, state);
        if !run.origin().local {
            run.concurrency()?;
            run.computed_labels()?;
        }
        Ok(run)
    }

    /// The same run under another origin: how a schedule makes each of its runs from one that has not started.
    pub fn with_origin(&self, origin: Origin) -> Self {
        Self::from_state(self.plan.clone(), State { origin, ..State::clone(&self.state) })
    }
}
