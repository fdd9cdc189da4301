//! Compiles each file once, however often it is called, and expands the calls only when the result
//! is known to fit.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use flowstate_api::Refusal;
use flowstate_api::pb::{self, Message};
use flowstate_engine::Catalog;
use flowstate_yaml::{Lines, Node, Options, Span, quote};
use sha2::{Digest, Sha256};

use crate::check::Inputs;
use crate::diagnostics::{self, Diagnostics};
use crate::finding::{Code, Finding, Findings};
use crate::syntax::{File, Step, Work, descendants};
use crate::{Outline, Resolver, SwitchOutline, check, lower, mistakes, read};

const MAX_CALL_DEPTH: usize = 8;
/// The most steps, and the most bytes as a message, of a workflow with its calls expanded.
const MAX_STEPS: u64 = 100_000;
const MAX_WORKFLOW_BYTES: u64 = 1 << 20;
/// The most text that one compilation reads for its calls.
const MAX_CALLEE_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Passes {
    ShapeOnly,
    Both,
}

/// A file of sound shape, compiled without its callees, and what a caller needs to know of it.
pub(crate) struct Unit {
    pub(crate) workflow: pb::Workflow,
    /// Its callees, by their paths as it writes them.
    callees: BTreeMap<String, Rc<Unit>>,
    pub(crate) inputs: Inputs,
    /// What it declares, for each call to look up.
    pub(crate) input_names: BTreeSet<String>,
    pub(crate) required_inputs: Vec<String>,
    pub(crate) output_names: BTreeSet<String>,
    /// What pass 2 found in it.
    pub(crate) faults: Vec<CalleeFault>,
    /// This field and the rest include its callees, at any depth.
    pub(crate) error_kinds: BTreeSet<String>,

    pub(crate) has_async: bool,
    call_depth: usize,
    steps: u64,
    bytes: u64,
}

/// A callee's fault, worded for its caller.
#[derive(Clone)]
pub(crate) struct CalleeFault {
    pub(crate) code: Code,
    pub(crate) message: String,
}

/// A callee as the resolver gave it.
pub(crate) struct Source {
    name: String,
    bytes: Vec<u8>,
    pub(crate) digest: String,
    compiled: OnceCell<Result<Rc<Unit>, Vec<CalleeFault>>>,
}

/// One compilation: a file and all that it calls.
pub(crate) struct Session<'s> {
    pub(crate) catalog: &'s Catalog,
    resolver: &'s dyn Resolver,
    passes: Passes,
    /// The files being compiled, each the caller of the next.
    chain: Vec<String>,
    by_name: BTreeMap<String, Rc<Source>>,
    by_caller_and_path: BTreeMap<(String, String), Result<Rc<Source>, Refusal>>,
    read_bytes: usize,
    /// The callees that have been compiled, as messages. Each counts once, so the workflow is at least this large.
    compiled_bytes: u64,
    /// The parts of all the expressions that have been parsed.
    pub(crate) parts: usize,
}

impl<'s> Session<'s> {
    pub(crate) fn new(catalog: &'s Catalog, resolver: &'s dyn Resolver, passes: Passes) -> Self {
        let (by_name, by_caller_and_path) = Default::default();
        Self {
            catalog,
            resolver,
            passes,
            chain: Vec::new(),
            by_name,
            by_caller_and_path,
            read_bytes: 0,
            compiled_bytes: 0,
            parts: 0,
        }
    }

    pub(crate) fn compile_root(mut self, name: &str, source: &[u8]) -> Result<Outline, Diagnostics> {
        let passes = self.passes;
        self.compile(name, source, |text, root, file, unit, mut findings| {
            let workflow = unit.expand().map_err(|fault| findings.push(Finding::of_file(fault)));
            match workflow {
                Ok(workflow) if findings.list.is_empty() => {
                    let switches = if passes == Passes::ShapeOnly { switches(text, file) } else { Vec::new() };
                    Ok(Outline { workflow, switches })
                }
                _ => Err(Diagnostics::new(text, Some(root), findings)),
            }
        })
    }

    /// Runs the passes over one file. If its shape is sound, `finish` is given it, with the faults
    /// of its meaning.
    fn compile<T>(
        &mut self,
        name: &str,
        source: &[u8],
        finish: impl FnOnce(&str, &Node, &File, Unit, Findings) -> Result<T, Diagnostics>,
    ) -> Result<T, Diagnostics> {
        let text = flowstate_yaml::decode(source).map_err(|error| {
            Diagnostics::new("", None, [Finding::new(error.span, error.message)].into_iter().collect())
        })?;
        let root = flowstate_yaml::parse(&text, Options::default())
            .map_err(|errors| Diagnostics::new(&text, None, read::yaml_faults(&text, errors)))?;
        self.chain.push(name.into());
        let file = read::file(&text, &root, self);
        self.chain.pop();
        let file = file.map_err(|findings| Diagnostics::new(&text, Some(&root), findings))?;
        let (inputs, mut findings) = match self.passes {
            Passes::Both => check::file(&text, &file, self.catalog),
            Passes::ShapeOnly => Default::default(),
        };
        mistakes::find(&text, &root, &mut findings);
        finish(&text, &root, &file, Unit::new(&file, inputs), findings)
    }

    /// Reads the file that the one being compiled means by `path`.
    pub(crate) fn fetch(&mut self, path: &str) -> Result<Rc<Source>, Refusal> {
        let caller = self.chain.last().map_or("", String::as_str);
        let resolve = || {
            if self.compiled_bytes > MAX_WORKFLOW_BYTES {
                return Err("the callees before it are over the limit of 1 MiB once compiled; call fewer files".into());
            }
            let crate::Callee { name, source: bytes } = self.resolver.resolve(caller, path)?;
            self.read_bytes += bytes.len();
            if self.read_bytes > MAX_CALLEE_BYTES {
                let limit = MAX_CALLEE_BYTES >> 20;
                return Err(
                    format!("the calls have read over the limit of {limit} MiB of text; call fewer files").into()
                );
            }
            let known = self.by_name.entry(name.clone()).or_insert_with(|| {
                let hex: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
                Rc::new(Source { name, bytes, digest: format!("sha256:{hex}"), compiled: OnceCell::new() })
            });
            Ok(Rc::clone(known))
        };
        self.by_caller_and_path.entry((caller.into(), path.into())).or_insert_with(resolve).clone()
    }

    /// Compiles a callee of the file being compiled, unless that was done before.
    pub(crate) fn callee(&mut self, source: &Source) -> Result<Rc<Unit>, Vec<CalleeFault>> {
        let refuse = |message| Err(vec![CalleeFault { code: Code::General, message }]);
        let too_deep =
            || refuse(format!("calls nest more than {MAX_CALL_DEPTH} deep; move a callee's steps into its caller"));
        if let Some(first) = self.chain.iter().position(|name| *name == source.name) {
            let cycle: Vec<_> = self.chain[first..].iter().chain([&source.name]).map(|name| quote(name)).collect();
            return refuse(format!("the calls form a cycle, {}; repeat steps with `loop` instead", cycle.join(" -> ")));
        }
        if self.chain.len() > MAX_CALL_DEPTH {
            return too_deep();
        }
        let compiled = source.compiled.get_or_init(|| {
            let unit = self.compile(&source.name, &source.bytes, |text, root, _, unit, findings| {
                let faults = findings.or_ok(()).err().map(|findings| Diagnostics::new(text, Some(root), findings));
                Ok(Rc::new(Unit { faults: faults.map(|found| for_caller(source, &found)).unwrap_or_default(), ..unit }))
            });
            self.compiled_bytes += unit.as_ref().map_or(0, |unit| encoded_bytes(&unit.workflow));
            unit.map_err(|found| for_caller(source, &found))
        });
        match compiled {
            Ok(unit) if self.chain.len() + unit.call_depth > MAX_CALL_DEPTH => too_deep(),
            other => other.clone(),
        }
    }
}

fn for_caller(callee: &Source, found: &Diagnostics) -> Vec<CalleeFault> {
    let message = |diagnostic| format!("in the callee {}", diagnostics::line(&callee.name, diagnostic));
    found.coded().map(|(code, diagnostic)| CalleeFault { code, message: message(diagnostic) }).collect()
}

fn switches(text: &str, file: &File) -> Vec<SwitchOutline> {
    let lines = Lines::new(text);
    let at = |span: Span| lines.position(span.start);
    let outline = |step: &Step| match &step.work.value {
        Work::Switch(switch) => Some(SwitchOutline {
            step: step.id().into(),
            cases: switch.cases.iter().map(|case| case.values.iter().map(|value| at(value.span())).collect()).collect(),
            default: switch.default.as_ref().map(|default| at(default.span)),
        }),
        _ => None,
    };
    descendants(&file.steps).filter_map(outline).collect()
}

impl Unit {
    fn new(file: &File, inputs: Inputs) -> Self {
        let workflow = lower::workflow(file);
        let required = workflow.declared_inputs.iter().filter(|input| input.required);
        let mut unit = Self {
            bytes: encoded_bytes(&workflow),
            input_names: workflow.declared_inputs.iter().map(|input| input.name.clone()).collect(),
            required_inputs: required.map(|input| input.name.clone()).collect(),
            output_names: workflow.declared_outputs.iter().map(|output| output.name.clone()).collect(),
            workflow,
            callees: BTreeMap::new(),
            inputs,
            faults: Vec::new(),
            error_kinds: crate::check::kinds_of(file),

            has_async: false,
            call_depth: 0,
            steps: 0,
        };
        for step in descendants(&file.steps) {
            unit.steps = unit.steps.saturating_add(1);

            unit.has_async |= step.asynchronous.is_some();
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
    fn expand(mut self) -> Result<pb::Workflow, Refusal> {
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

fn encoded_bytes(workflow: &pb::Workflow) -> u64 {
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
