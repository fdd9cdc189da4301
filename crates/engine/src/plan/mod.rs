//! A workflow made ready to run: its steps numbered, its expressions prepared, its defaults filled in.

mod answers;
mod build;
mod build_work;
mod failures;
mod gate;
mod operand;
mod outline;
mod outputs_read;
mod policy;
mod predicate;
mod reads;
mod retry;
mod sensitive;
mod settings;
mod url;
mod uses;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::sync::{Arc, OnceLock};

use flowstate_api::Refusal;
use flowstate_api::pb;

use self::answers::AnswerReads;
pub(crate) use self::failures::{Fail, Tolerance};
pub use self::gate::MAX_BATCH;
pub(crate) use self::gate::{Batch, Gate, Quorum};
pub(crate) use self::operand::{Operand, TaskInput};
pub(crate) use self::outline::{Outline, Written};
pub(crate) use self::policy::PolicyTemplate;
pub use self::predicate::{Guarded, Predicate, WEBHOOK_ISSUER};
pub use self::reads::OnDemand;
pub(crate) use self::reads::{Reads, ResultsRead};
pub(crate) use self::retry::Retry;
pub(crate) use self::sensitive::SensitiveOperand;
use self::sensitive::SensitiveOperands;
use self::settings::Settings;
pub(crate) use self::url::UrlError;
pub use self::uses::TaskUse;
pub use self::work::StepKind;
pub(crate) use self::work::{Call, Delay, ForEach, Loop, LoopState, Switch, Task, TaskCall, Work};
use crate::inputs::{Declaration, Must, Records};
use crate::{Catalog, Input};

/// A workflow and its callees, prepared once and shared by all their runs.
#[derive(Debug, Default)]
pub struct Plan {
    workflows: Vec<Workflow>,
    lists: Vec<List>,
    steps: Vec<Step>,
    /// The gates that wait for each signal.
    gates: BTreeMap<String, Vec<StepIndex>>,
    answer_reads: BTreeMap<StepIndex, AnswerReads>,
    /// The plugins that the workflow and its callees were admitted with, by name.
    plugins: BTreeMap<String, Arc<pb::ResolvedPlugin>>,
    /// The size of the workflow as a message.
    pub(crate) encoded_bytes: u64,
    /// A checksum of the steps' ids and nesting. A snapshot stores it, so that it is not restored with another workflow.
    pub(crate) shape: u32,
    on_demand: BTreeSet<OnDemand>,
    /// What only the top workflow says.
    pub(crate) settings: Settings,
    by_id: OnceLock<BTreeMap<Name, Vec<StepIndex>>>,
    sensitive: OnceLock<SensitiveOperands>,
}

impl Plan {
    /// Prepares `workflow`. If the workflow does not record a task's claims, they are taken from `catalog`.
    pub fn new(workflow: &pb::Workflow, catalog: &Catalog) -> Result<Arc<Self>, Refusal> {
        build::plan(workflow, catalog).map(Arc::new)
    }

    /// The workflow's name.
    pub fn name(&self) -> &str {
        &self.root().name
    }

    /// Every step, callees' included, in written order with each parent before its children.
    pub fn steps(&self) -> impl Iterator<Item = (StepIndex, &Step)> {
        (0..).map(StepIndex).zip(&self.steps)
    }

    /// Whether a run of it can open a gate, or be held.
    pub fn may_wait_for_people(&self) -> bool {
        !self.gates.is_empty() || self.settings.holds_on_failure
    }

    /// The steps that have this id, in the same order.
    pub fn steps_with_id(&self, id: &str) -> &[StepIndex] {
        let by_id = self.by_id.get_or_init(|| {
            let mut by_id: BTreeMap<_, Vec<_>> = BTreeMap::new();
            self.steps().for_each(|(index, step)| by_id.entry(step.id.clone()).or_default().push(index));
            by_id
        });
        by_id.get(id).map_or(&[], Vec::as_slice)
    }

    /// The step that holds this one.
    pub fn parent(&self, step: StepIndex) -> Option<StepIndex> {
        self[self[step].list].owner
    }

    /// `step` and the steps that hold it, innermost first.
    pub(crate) fn and_ancestors(&self, step: StepIndex) -> impl Iterator<Item = StepIndex> {
        std::iter::successors(Some(step), |&step| self.parent(step))
    }

    /// Whether `step` is one of those that an `agent` is made of.
    pub(crate) fn is_agents(&self, step: StepIndex) -> bool {
        self[step].in_callee() && self[self[step].workflow].name == crate::catalog::AGENT
    }

    /// The names that some step waits for.
    pub fn awaited_signals(&self) -> impl Iterator<Item = &str> {
        self.gates.keys().map(String::as_str)
    }

    /// The errors that the workflow and its callees declare.
    pub fn declared_errors(&self) -> impl Iterator<Item = &str> + Clone {
        self.workflows.iter().flat_map(|workflow| &workflow.errors).map(String::as_str)
    }

    /// Whether some expression names `field`.
    pub fn names(&self, field: OnDemand) -> bool {
        self.on_demand.contains(&field)
    }

    /// Whether the workflow or a callee limits who may send `signal`.
    pub fn has_policy(&self, signal: &str) -> bool {
        self.workflows.iter().any(|workflow| workflow.policies.contains_key(signal))
    }

    /// Whether `step` is a `wait_for_signals`.
    pub fn takes_many_signals(&self, step: StepIndex) -> bool {
        matches!(&self[step].work, Work::Gate(gate) if gate.batch.is_some())
    }

    /// Whether the workflow or a callee declares a sensitive input, output or field of a payload.
    pub fn declares_sensitive(&self) -> bool {
        let fields = self.gates.keys().flat_map(|signal| self.gates_for(signal)).flat_map(|(_, gate)| &gate.fields);
        let mut inputs = self.workflows.iter().flat_map(|workflow| &workflow.inputs).chain(fields);
        inputs.any(Declaration::is_sensitive) || self.has_sensitive_output()
    }

    /// Whether the workflow or a callee declares a sensitive output.
    pub fn has_sensitive_output(&self) -> bool {
        self.workflows.iter().flat_map(|workflow| &workflow.outputs).any(|output| output.sensitive)
    }

    /// The inputs of tasks and compensations that can hold a secret, as they are written.
    pub fn fixed_inputs(&self) -> impl Iterator<Item = &Input> {
        let inputs = self.calls().flat_map(|call| &call.inputs);
        inputs.filter_map(|(_, input)| input.written())
    }

    /// The task of each step and compensation.
    pub fn tasks(&self) -> impl Iterator<Item = &str> {
        self.calls().map(|call| &*call.name)
    }

    fn calls(&self) -> impl Iterator<Item = &TaskCall> {
        let tasks =
            self.steps.iter().filter_map(|step| if let Work::Task(task) = &step.work { Some(task) } else { None });
        tasks.flat_map(|task| task.undo.iter().chain([&task.call]))
    }

    /// What a step does, in outline.
    pub fn kind(&self, step: StepIndex) -> StepKind<'_> {
        match &self[step].work {
            Work::Task(task) => StepKind::Task(&task.call.name),
            Work::Value(_) => StepKind::Value,
            Work::Fail(_) => StepKind::Fail,
            Work::Switch(_) => StepKind::Switch,
            Work::ForEach(_) => StepKind::ForEach,
            Work::Loop(_) => StepKind::Loop,
            Work::Parallel(_) => StepKind::Parallel,
            Work::Call(call) => StepKind::Call(&self[call.workflow].name),
            Work::Sleep(_) | Work::WaitUntil(_) => StepKind::Wait,
            Work::Gate(gate) => StepKind::WaitForSignal(&gate.signal),
        }
    }

    pub(crate) fn root(&self) -> &Workflow {
        &self[WorkflowIndex::ROOT]
    }

    /// The plugin that must serve the task of this name, as the workflow recorded it.
    pub(crate) fn plugin_of(&self, task: &str) -> Option<Arc<pb::ResolvedPlugin>> {
        self.plugins.get(task.split_once('.')?.0).cloned()
    }

    /// The steps that wait for `signal`, callees' included.
    pub(crate) fn gates_for(&self, signal: &str) -> impl Iterator<Item = (StepIndex, &Gate)> {
        let steps = self.gates.get(signal).into_iter().flatten();
        steps.filter_map(|&step| if let Work::Gate(gate) = &self[step].work { Some((step, &**gate)) } else { None })
    }

    /// What expressions read of the answer to the gate `step`, which has a prompt.
    pub(crate) fn answer_reads(&self, step: StepIndex) -> AnswerReads {
        self.answer_reads.get(&step).copied().unwrap_or_default()
    }

    pub(crate) fn has_step(&self, step: StepIndex) -> bool {
        (step.0 as usize) < self.steps.len()
    }

    pub(crate) fn has_list(&self, list: ListIndex) -> bool {
        (list.0 as usize) < self.lists.len()
    }
}

macro_rules! index {
    ($(#[$doc:meta])* $vis:vis $index:ident => $table:ident: $item:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $vis struct $index(pub(crate) u32);

        impl Index<$index> for Plan {
            type Output = $item;

            fn index(&self, index: $index) -> &$item {
                &self.$table[index.0 as usize]
            }
        }
    };
}

// Snapshots hold step and list numbers, so the order in which they are given out is part of the stored format.
index!(
    /// A step's number in its plan.
    pub StepIndex => steps: Step
);
index!(pub(crate) ListIndex => lists: List);
index!(pub(crate) WorkflowIndex => workflows: Workflow);

impl WorkflowIndex {
    pub(crate) const ROOT: Self = Self(0);
}

pub(crate) type Name = Arc<str>;
/// Named operands, in the order of their evaluation.
pub(crate) type Named = Vec<(Name, Operand)>;

#[derive(Debug)]
pub(crate) struct Workflow {
    pub(crate) name: String,
    pub(crate) call_depth: u32,
    pub(crate) records: Records,
    pub(crate) inputs: Vec<Declaration>,
    pub(crate) vars: Named,
    pub(crate) steps: ListIndex,
    pub(crate) outputs: Vec<Output>,
    pub(crate) policies: BTreeMap<String, PolicyTemplate>,
    /// The names that its `fail` steps may use.
    pub(crate) errors: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) name: Name,
    pub(crate) value: Operand,
    /// Set if it has a type. That then holds its `must`.
    pub(crate) declared: Option<Declaration>,
    pub(crate) must: Option<Must>,
    pub(crate) sensitive: bool,
}

#[derive(Debug)]
pub(crate) struct List {
    pub(crate) owner: Option<StepIndex>,
    pub(crate) steps: Vec<StepIndex>,
}

/// One written step.
#[derive(Debug)]
pub struct Step {
    pub(crate) id: Name,
    /// The id, made unique within its list.
    pub(crate) label: Name,
    description: String,
    pub(crate) workflow: WorkflowIndex,
    pub(crate) list: ListIndex,
    pub(crate) condition: Option<Operand>,
    pub(crate) vars: Named,
    pub(crate) tolerates: Tolerance,
    is_async: bool,
    /// The steps that it mentions; kept only where an async step comes before it.
    pub(crate) mentions: Reads,
    /// How much of its `results` an expression can read. `All` for a step that has none.
    pub(crate) results_read: ResultsRead,
    pub(crate) work: Work,
}

impl Step {
    /// Its `id`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its `description`.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Its `if`, as CEL source.
    pub fn condition(&self) -> Option<String> {
        self.condition.as_ref().map(Operand::to_string)
    }

    /// Whether it is `async`.
    pub fn is_async(&self) -> bool {
        self.is_async
    }

    /// Whether it belongs to a called workflow.
    pub fn in_callee(&self) -> bool {
        self.workflow != WorkflowIndex::ROOT
    }
}
