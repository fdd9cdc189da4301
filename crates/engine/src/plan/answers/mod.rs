//! Works out whether a workflow reads the answer of each gate that has a prompt or a quorum.
//!
//! If no expression reads a gate's answer, a rejection or a time-out fails the gate. This analysis follows each
//! expression from `steps` to a gate's outputs, through step vars, items, macro variables and `results`. For example,
//! `steps.each.results.map(r, r.ask.sender)` reads only `sender`. An expression in the gate's own `outputs` counts only
//! if something reads that output.
//!
//! A second walk finds in the same way which outputs of a tool are read.

mod names;
mod trace;

use std::collections::{BTreeMap, BTreeSet};

use flowstate_api::pb;
use flowstate_api::pb::node::Kind;

use self::trace::{Holder, Sources, Tracer, expressions, payload_of_comment};
use super::StepIndex;
use super::outputs_read::is_provided;

/// Which outputs of a gate some expression reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct AnswerReads {
    /// What tells a yes from a no: `payload`, or a quorum's `decision` or `vetoed_by`.
    pub(crate) payload: bool,
    pub(crate) timed_out: bool,
}

impl AnswerReads {
    fn add(&mut self, other: Self) {
        self.payload |= other.payload;
        self.timed_out |= other.timed_out;
    }

    fn of_name(name: &str) -> Self {
        Self {
            payload: matches!(name, "payload" | "decision" | "vetoed_by"),
            timed_out: matches!(name, "timed_out" | "decision"),
        }
    }
}

/// What is read of each gate with a prompt, callees' included. A gate of which nothing is read may be left out.
pub(super) fn find(workflow: &pb::Workflow) -> BTreeMap<StepIndex, AnswerReads> {
    let mut walk = Walk { tracer: Tracer::default(), next_step: 0, follows_tools: false };
    walk.workflow(workflow, true);
    walk.tracer.reads
}

/// The outputs that may be read of each step whose task is provided. A step of which any may be read is left out.
pub(super) fn outputs_read(workflow: &pb::Workflow) -> BTreeMap<StepIndex, BTreeSet<String>> {
    let mut walk = Walk { tracer: Tracer::default(), next_step: 0, follows_tools: true };
    walk.workflow(workflow, true);
    if walk.tracer.has_lost_track() { BTreeMap::new() } else { walk.tracer.outputs_read }
}

/// Visits the steps in the order in which a plan numbers them.
struct Walk<'a> {
    tracer: Tracer<'a>,
    next_step: u32,
    follows_tools: bool,
}

impl<'a> Walk<'a> {
    fn workflow(&mut self, workflow: &'a pb::Workflow, is_root: bool) {
        let callers = std::mem::take(&mut self.tracer.scope);
        self.list(&workflow.steps);
        self.tracer.is_in_run_outputs = is_root;
        self.tracer.read_all(workflow.declared_outputs.iter().map(|output| &*output.value));
        self.tracer.scope = callers;
    }

    /// Visits a list of steps. Returns the `Holder` index of each direct step that has one, by id. An entry of
    /// `results` has the same steps.
    fn list(&mut self, nodes: &'a [pb::Node]) -> BTreeMap<&'a str, usize> {
        let mut direct = BTreeMap::new();
        for node in nodes {
            let holder = self.step(node).map(|holder| self.tracer.add(holder));
            self.tracer.reveal(&node.id, holder);
            direct.extend(holder.map(|holder| (node.id.as_str(), holder)));
        }
        direct
    }

    fn step(&mut self, node: &'a pb::Node) -> Option<Holder<'a>> {
        let step = StepIndex(self.next_step);
        self.next_step += 1;
        self.tracer.read_all(node.condition.as_option());
        let outer = self.tracer.scope.names.len();
        let vars = Vec::from_iter(node.vars.iter().map(|(name, value)| (name, self.tracer.value(value))));
        vars.into_iter().for_each(|(name, sources)| self.tracer.scope.names.push(name, sources));
        let holder = self.work(step, node);
        self.tracer.scope.names.split_off(outer);
        holder
    }

    fn work(&mut self, step: StepIndex, node: &'a pb::Node) -> Option<Holder<'a>> {
        match node.kind.as_ref()? {
            Kind::Task(task) => {
                self.tracer.last_task = Some(step);
                self.tracer.read_all(task.inputs.values());
                if self.follows_tools && is_provided(&task.name) {
                    return Some(self.tool(step, node));
                }
                self.tracer.read_all(node.undo.task.inputs.values());
            }
            Kind::Value(value) => self.tracer.read_all([&**value]),
            Kind::Fail(fail) => self.tracer.read_all(fail.message.as_option()),
            Kind::Switch(switch) => {
                self.tracer.read_all([&*switch.value]);
                self.side_by_side(switch.cases.iter().map(|case| &case.steps).chain([&switch.default.steps]));
            }
            Kind::Parallel(parallel) => self.side_by_side(parallel.branches.iter().map(|branch| &branch.steps)),
            Kind::Call(call) => {
                self.tracer.read_all(call.arguments.values());
                self.workflow(&call.workflow, false);
            }
            Kind::ForEach(each) => {
                let items = self.tracer.value(&each.items);
                let name = if each.iterator.is_empty() { super::build_work::DEFAULT_ITEM_NAME } else { &each.iterator };
                let item = self.tracer.members(items);
                if self.follows_tools {
                    // A step that fails records its whole item.
                    self.tracer.read_whole(item.clone());
                }
                return self.body(name, item, &each.body, []);
            }
            Kind::Loop(looping) => {
                self.tracer.read_all(looping.initial.as_option());
                return self.body(&looping.state, Sources::new(), &looping.body, [&*looping.until, &*looping.update]);
            }
            Kind::Wait(wait) => return self.wait(step, wait),
        }
        None
    }

    /// A step's `undo` sees the step itself.
    fn tool(&mut self, step: StepIndex, node: &'a pb::Node) -> Holder<'a> {
        self.tracer.outputs_read.insert(step, BTreeSet::new());
        let outer = self.tracer.scope.steps.len();
        let own = self.tracer.add(Holder::Tool(step));
        self.tracer.scope.steps.push(&node.id, Some(own));
        self.tracer.read_all(node.undo.task.inputs.values());
        self.tracer.scope.steps.split_off(outer);
        Holder::Tool(step)
    }

    /// Branches and arms do not see each other, and the steps after them see all.
    fn side_by_side(&mut self, lists: impl Iterator<Item = &'a Vec<pb::Node>>) {
        let outer = self.tracer.scope.steps.len();
        let mut merged = Vec::new();
        for nodes in lists {
            self.list(nodes);
            merged.extend(self.tracer.scope.steps.split_off(outer));
        }
        merged.into_iter().for_each(|(id, holder)| self.tracer.reveal(id, holder));
    }

    /// The body of a `for_each` or `loop`, and the expressions that see its steps.
    fn body(
        &mut self,
        binding: &'a str,
        bound: Sources,
        nodes: &'a [pb::Node],
        after: impl IntoIterator<Item = &'a pb::Value>,
    ) -> Option<Holder<'a>> {
        let outer = self.tracer.scope.steps.len();
        self.tracer.scope.names.push(binding, bound);
        let direct = self.list(nodes);
        self.tracer.read_all(after);
        self.tracer.scope.steps.split_off(outer);
        (!direct.is_empty()).then_some(Holder::Loop(direct))
    }

    fn wait(&mut self, step: StepIndex, wait: &'a pb::Wait) -> Option<Holder<'a>> {
        self.tracer.read_all(wait.timeout_expr.as_option());
        let (shape, prompt, names) = match wait.kind.as_ref()? {
            pb::wait::Kind::Signal(signal) => {
                let names = signal.prompt.is_set().then_some(&["payload", "timed_out"][..]);
                (&signal.outputs, &signal.prompt, names)
            }
            pb::wait::Kind::SignalBatch(batch) => {
                self.tracer.read_all(batch.quorum.exclude.iter().chain(batch.quorum.veto.as_option()));
                let names = batch.quorum.is_set().then_some(&["decision", "vetoed_by", "timed_out"][..]);
                (&batch.outputs, &batch.prompt, names)
            }
            pb::wait::Kind::Duration(_) => return None,
            pb::wait::Kind::DurationExpr(value) | pb::wait::Kind::Until(value) => {
                self.tracer.read_all([&**value]);
                return None;
            }
        };
        self.tracer.read_all(shape.values().chain(prompt.as_option()));
        let names = names?;
        let outputs = if shape.is_empty() {
            names.iter().map(|name| (*name, AnswerReads::of_name(name))).collect()
        } else {
            shape.iter().map(|(name, value)| (name.as_str(), bare_reads(value))).collect()
        };
        Some(Holder::Gate(step, outputs))
    }
}

/// Which parts of the answer an expression in a gate's own `outputs` reads. There they are bare names, such as `payload`.
fn bare_reads(value: &pb::Value) -> AnswerReads {
    let mut reads = AnswerReads::default();
    for ast in expressions(value) {
        let mut payloads = 0;
        let mut comments = 0;
        ast.root.walk(&mut |expr| {
            payloads += usize::from(expr.as_ident() == Some("payload"));
            comments += usize::from(payload_of_comment(expr).is_some_and(|of| of.as_ident() == Some("payload")));
        });
        ast.root.references().iter().for_each(|reference| {
            if reference.name != "payload" || payloads > comments {
                reads.add(AnswerReads::of_name(&reference.name));
            }
        });
    }
    reads
}
