//! One compiled file, and putting its callees in once the result is known to fit.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use flowstate_api::Refusal;
use flowstate_api::pb::{self, Message};
use flowstate_engine::MAX_WORKFLOW_BYTES;

use crate::check::Interface;
use crate::finding::Code;
use crate::functions::Functions;
use crate::lower;
use crate::syntax::{File, Work, descendants};

/// The most steps, and the most bytes as a message, of a workflow with its calls expanded.
const MAX_STEPS: u64 = 100_000;

/// A file of sound shape, compiled without its callees, and what a caller or an importer needs to know of it.
pub(crate) struct Unit {
    pub(crate) workflow: pb::Workflow,
    /// Its callees, by their paths as it writes them.
    callees: BTreeMap<String, Rc<Unit>>,
    pub(crate) interface: Interface,
    pub(crate) functions: Functions,
    /// What it declares, for each call to look up.
    pub(crate) input_names: BTreeSet<String>,
    pub(crate) required_inputs: Vec<String>,
    pub(crate) output_names: BTreeSet<String>,
    /// What pass 2 found in it.
    pub(crate) faults: Vec<CalleeFault>,
    /// How many levels of modules it imports.
    pub(crate) module_depth: usize,
    /// This field and the rest include its callees, at any depth.
    pub(crate) error_kinds: BTreeSet<String>,
    /// For each signal, the most different senders that a quorum needs.
    pub(crate) quorums: BTreeMap<String, u32>,
    pub(crate) has_async: bool,
    pub(crate) call_depth: usize,
    steps: u64,
    bytes: u64,
}

/// A fault of a callee or a module, as one line.
#[derive(Clone)]
pub(crate) struct CalleeFault {
    pub(crate) code: Code,
    pub(crate) message: String,
}

impl CalleeFault {
    pub(crate) fn in_callee(&self) -> Self {
        Self { code: self.code, message: format!("in the callee {}", self.message) }
    }
}

impl Unit {
    pub(crate) fn new(file: &File, interface: Interface) -> Self {
        let workflow = lower::workflow(file);
        let required = workflow.declared_inputs.iter().filter(|input| input.required);
        let mut unit = Self {
            bytes: encoded_bytes(&workflow),
            input_names: workflow.declared_inputs.iter().map(|input| input.name.clone()).collect(),
            required_inputs: required.map(|input| input.name.clone()).collect(),
            output_names: workflow.declared_outputs.iter().map(|output| output.name.clone()).collect(),
            workflow,
            callees: BTreeMap::new(),
            interface,
            functions: file
                .functions
                .iter()
                .filter_map(|it| Some((it.name.into(), it.value.compiled.clone()?)))
                .collect(),
            module_depth: file.imports.depth,
            quorums: BTreeMap::new(),
            faults: Vec::new(),
            error_kinds: crate::check::kinds_of(file),

            has_async: false,
            call_depth: 0,
            steps: 0,
        };
        for step in descendants(&file.steps) {
            unit.steps = unit.steps.saturating_add(1);

            unit.has_async |= step.asynchronous.is_some();
            let own = if let Work::Gate(gate) = &step.work.value {
                gate.senders_needed().map(|needed| (&gate.signal, needed))
            } else {
                None
            };
            let called =
                step.call().into_iter().flat_map(|call| &call.callee.quorums).map(|(signal, needed)| (signal, *needed));
            for (signal, needed) in called.chain(own) {
                unit.quorums.entry(signal.clone()).and_modify(|most| *most = needed.max(*most)).or_insert(needed);
            }
            if let Some(call) = step.call() {
                unit.has_async |= call.callee.has_async;
                unit.call_depth = unit.call_depth.max(call.callee.call_depth + 1);
                unit.steps = unit.steps.saturating_add(call.callee.steps);
                unit.bytes = unit.bytes.saturating_add(call.callee.bytes);
                unit.callees.insert(call.path.clone(), Rc::clone(&call.callee));
            }
        }
        unit
    }

    /// The workflow with its callees in it, or which limit that would break.
    pub(crate) fn expand(mut self) -> Result<pb::Workflow, Refusal> {
        if self.steps > MAX_STEPS {
            return Err(format!(
                "with its calls expanded the workflow has {} steps, over the limit of \
                 {MAX_STEPS}; make repeated calls from one `for_each`",
                self.steps
            )
            .into());
        }
        // `bytes` leaves out the few that frame each callee, so the expanded message is measured
        // again.
        if self.bytes <= MAX_WORKFLOW_BYTES && !self.callees.is_empty() {
            link(&mut self.workflow.steps, &self.callees);
            self.bytes = encoded_bytes(&self.workflow);
        }
        if self.bytes > MAX_WORKFLOW_BYTES {
            return Err(format!(
                "the compiled workflow, with its callees, takes {} bytes, over the limit of 1 \
                 MiB; repeat steps with `for_each`, and pass large data as inputs",
                self.bytes
            )
            .into());
        }
        Ok(self.workflow)
    }
}

pub(crate) fn encoded_bytes(workflow: &pb::Workflow) -> u64 {
    workflow.try_encoded_len().map_or(u64::MAX, u64::from)
}

fn link(steps: &mut [pb::Node], callees: &BTreeMap<String, Rc<Unit>>) {
    use pb::node::Kind;
    for kind in steps.iter_mut().filter_map(|step| step.kind.as_mut()) {
        match kind {
            Kind::Call(call) => {
                let callee = &callees[&call.source];
                let mut workflow = callee.workflow.clone();
                link(&mut workflow.steps, &callee.callees);
                call.workflow = workflow.into();
            }
            Kind::ForEach(each) => link(&mut each.body, callees),
            Kind::Loop(repeat) => link(&mut repeat.body, callees),
            Kind::Parallel(block) => block.branches.iter_mut().for_each(|branch| link(&mut branch.steps, callees)),
            Kind::Switch(switch) => {
                switch.cases.iter_mut().for_each(|case| link(&mut case.steps, callees));
                switch.default.as_option_mut().into_iter().for_each(|default| link(&mut default.steps, callees));
            }
            Kind::Task(_) | Kind::Value(_) | Kind::Fail(_) | Kind::Wait(_) => {}
        }
    }
}
