//! One compilation: takes a file through the passes, and each file that it calls or imports once.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use flowstate_api::{Refusal, pb};
use flowstate_engine::{Catalog, MAX_WORKFLOW_BYTES};
use flowstate_yaml::{Document, Lines, Node, Span, quote};
use sha2::{Digest, Sha256};

use crate::check::Interface;
use crate::damage::Damage;
use crate::diagnostics::{self, Diagnostics};
use crate::finding::{Code, Finding, Findings};
use crate::functions::Expansion;
use crate::syntax::{AGENT_PATH, File, Step, Work, descendants};
use crate::tools::{Index, lints};
use crate::unit::{CalleeFault, Unit, encoded_bytes};
use crate::{Outline, Resolver, SwitchOutline, Warning, check, lint, mistakes, read, valid};

const MAX_CALL_DEPTH: usize = 8;
const MAX_MODULE_DEPTH: usize = 4;
/// The most text that one compilation reads for its calls and modules.
const MAX_CALLEE_BYTES: usize = 8 << 20;
const MAX_WARNINGS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Passes {
    ShapeOnly,
    Both,
}

/// A callee or a module as the resolver gave it.
pub(crate) struct Source {
    name: String,
    bytes: Vec<u8>,
    pub(crate) digest: String,
    /// Each fault is one line, which names the file.
    compiled: OnceCell<Result<Rc<Unit>, Vec<CalleeFault>>>,
}

impl Source {
    fn new(name: String, bytes: Vec<u8>) -> Rc<Self> {
        let hex: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        Rc::new(Self { name, bytes, digest: format!("sha256:{hex}"), compiled: OnceCell::new() })
    }
}

pub(crate) struct Session<'s> {
    pub(crate) catalog: &'s Catalog,
    resolver: &'s dyn Resolver,
    passes: Passes,
    /// The files being compiled, each the caller or importer of the next.
    chain: Vec<String>,
    by_name: BTreeMap<String, Rc<Source>>,
    by_caller_and_path: BTreeMap<(String, String), Result<Rc<Source>, Refusal>>,
    agent: Option<Rc<Source>>,
    read_bytes: usize,
    /// The callees that have been compiled, as messages. Each counts once, so the workflow is at least this large.
    compiled_bytes: u64,
    /// The parts of all the expressions that have been parsed.
    pub(crate) parts: usize,
    pub(crate) expansion: Expansion,
    warnings: Vec<Warning>,
    /// If this is set, it is filled for the first file, and so is `lints`.
    pub(crate) index: Option<Index>,
    pub(crate) lints: Vec<pb::Diagnostic>,
}

impl<'s> Session<'s> {
    pub(crate) fn new(catalog: &'s Catalog, resolver: &'s dyn Resolver, passes: Passes) -> Self {
        Self {
            catalog,
            resolver,
            passes,
            chain: Vec::new(),
            by_name: BTreeMap::new(),
            by_caller_and_path: BTreeMap::new(),
            agent: None,
            read_bytes: 0,
            compiled_bytes: 0,
            parts: 0,
            expansion: Expansion::default(),
            warnings: Vec::new(),
            index: None,
            lints: Vec::new(),
        }
    }

    pub(crate) fn compile_root(&mut self, name: &str, source: &[u8]) -> (Result<Outline, Diagnostics>, Vec<Warning>) {
        let Self { passes, catalog, .. } = *self;
        let outline = self.compile(name, source, |text, root, file, unit, mut findings| {
            let workflow = unit.expand().and_then(|workflow| {
                if passes == Passes::Both && findings.list.is_empty() && !file.is_module {
                    valid::plan(&workflow, catalog)?;
                }
                Ok(workflow)
            });
            match workflow.map_err(|fault| findings.push(Finding::of_file(fault))) {
                Ok(workflow) if findings.list.is_empty() => {
                    let switches = if passes == Passes::ShapeOnly { switches(text, file) } else { Vec::new() };
                    Ok(Outline { workflow, switches })
                }
                _ => Err(Diagnostics::new(text, Some(root), findings)),
            }
        });
        (outline, std::mem::take(&mut self.warnings))
    }

    /// Runs the passes over one file. If its shape is sound, `finish` is given it, with the faults of its meaning.
    fn compile<T>(
        &mut self,
        name: &str,
        source: &[u8],
        finish: impl FnOnce(&str, &Node, &File, Unit, Findings) -> Result<T, Diagnostics>,
    ) -> Result<T, Diagnostics> {
        let text = flowstate_yaml::decode(source).map_err(|error| {
            Diagnostics::new("", None, [Finding::new(error.span, error.message)].into_iter().collect())
        })?;
        let Document { root, errors, lost, is_faithful, .. } = Document::parse(&text);
        let mut findings = read::yaml_faults(&text, errors);
        if !is_faithful {
            return Err(Diagnostics::new(&text, None, findings));
        }
        self.chain.push(name.into());
        let (file, of_shape, mut regions) = read::file(&text, &root, self);
        self.chain.pop();

        // A value that is lost takes its key with it.
        let with_key =
            |span: &Span| Span { start: text[..span.start].rfind(['\n', '\r']).map_or(0, |at| at + 1), ..*span };
        let subjects = |findings: &Findings| {
            Vec::from_iter(findings.list.iter().filter_map(|it| it.subject).chain(lost.iter().map(with_key)))
        };
        let damage = Damage::new(&text, subjects(&findings), lost.clone());
        findings.append(of_shape, |finding| !damage.explains(finding));
        let Some(file) = file else { return Err(Diagnostics::new(&text, Some(&root), findings)) };

        let is_sound = findings.list.is_empty();
        let mut index = self.index.take_if(|_| self.chain.is_empty());
        let (interface, mut of_meaning, mut warnings) = match self.passes {
            Passes::Both if !findings.is_cut => check::file(&text, &file, self.catalog, &mut index),
            _ => (Interface::default(), Findings::default(), Findings::default()),
        };
        if let Some(mut index) = index {
            index.note_tree(&text, &root);
            self.lints = lints::find(&text, &root, &file, &index, self.catalog);
            self.index = Some(index);
        }
        mistakes::find(&text, &root, &mut of_meaning);
        regions.extend(&lost);
        let damage = Damage::new(&text, subjects(&findings), regions);
        findings.append(of_meaning, |finding| !damage.explains(finding));

        flowstate_yaml::warnings_in(&root, lint)
            .into_iter()
            .for_each(|warning| warnings.push(Finding::new(warning.span, warning.message)));
        warnings.list.retain(|warning| !damage.explains(warning));
        self.warn(name, &text, &root, warnings.list);
        if !is_sound {
            return Err(Diagnostics::new(&text, Some(&root), findings));
        }
        finish(&text, &root, &file, Unit::new(&file, interface), findings)
    }

    fn warn(&mut self, name: &str, text: &str, root: &Node, mut list: Vec<Finding>) {
        list.truncate(MAX_WARNINGS - self.warnings.len());
        if !list.is_empty() {
            let located = Diagnostics::new(text, Some(root), Findings { list, is_cut: false });
            self.warnings.extend(located.iter().map(|found| Warning { file: name.into(), diagnostic: found.clone() }));
        }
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
            Ok(Rc::clone(self.by_name.entry(name.clone()).or_insert_with(|| Source::new(name, bytes))))
        };
        self.by_caller_and_path.entry((caller.into(), path.into())).or_insert_with(resolve).clone()
    }

    /// The Flowfile that every `agent` calls.
    pub(crate) fn agent(&mut self) -> Rc<Source> {
        let built_in = || Source::new(AGENT_PATH.into(), include_bytes!("agent.yaml").into());
        Rc::clone(self.agent.get_or_insert_with(built_in))
    }

    /// Compiles a callee of the file being compiled, unless that was done before.
    pub(crate) fn callee(&mut self, source: &Source) -> Result<Rc<Unit>, Vec<CalleeFault>> {
        let refuse = |message| Err(vec![CalleeFault { code: Code::General, message }]);
        let too_deep =
            || refuse(format!("calls nest more than {MAX_CALL_DEPTH} deep; move a callee's steps into its caller"));
        if let Some(cycle) = self.cycle(source) {
            return refuse(format!("the calls form a cycle, {cycle}; repeat steps with `loop` instead"));
        }
        if self.chain.len() > MAX_CALL_DEPTH {
            return too_deep();
        }
        match self.unit(source) {
            Ok(unit) if unit.workflow.steps.is_empty() && unit.faults.is_empty() => {
                refuse(not_a_workflow(&source.name))
            }
            Ok(unit) if self.chain.len() + unit.call_depth > MAX_CALL_DEPTH => too_deep(),
            other => other.map_err(|faults| faults.iter().map(CalleeFault::in_callee).collect()),
        }
    }

    /// The same for a module.
    pub(crate) fn module(&mut self, source: &Source) -> Result<Rc<Unit>, Refusal> {
        let too_deep =
            || Err(format!("modules import each other more than {MAX_MODULE_DEPTH} deep; merge two of them").into());
        if let Some(cycle) = self.cycle(source) {
            return Err(format!("the imports form a cycle, {cycle}; move what they share to a third module").into());
        }
        if self.chain.len() > MAX_CALL_DEPTH + MAX_MODULE_DEPTH {
            return too_deep();
        }
        let faults = match self.unit(source) {
            Ok(unit) if !unit.workflow.steps.is_empty() => {
                return Err("it has steps, so it is no module; run it with `call`".into());
            }
            Ok(unit) if unit.module_depth >= MAX_MODULE_DEPTH => return too_deep(),
            Ok(unit) if unit.faults.is_empty() => return Ok(unit),
            Ok(unit) => unit.faults.clone(),
            Err(faults) => faults,
        };
        let first = faults.first().map_or("", |fault| &fault.message);
        Err(format!("it has {} fault(s), the first at {first}", faults.len()).into())
    }

    fn cycle(&self, source: &Source) -> Option<String> {
        let first = self.chain.iter().position(|name| *name == source.name)?;
        Some(Vec::from_iter(self.chain[first..].iter().chain([&source.name]).map(|name| quote(name))).join(" -> "))
    }

    fn unit(&mut self, source: &Source) -> Result<Rc<Unit>, Vec<CalleeFault>> {
        let lines = |found: Diagnostics| {
            Vec::from_iter(
                found
                    .coded()
                    .map(|(code, fault)| CalleeFault { code, message: diagnostics::line(&source.name, fault) }),
            )
        };
        let compile = || {
            let unit = self.compile(&source.name, &source.bytes, |text, root, _, mut unit, findings| {
                if !findings.list.is_empty() {
                    unit.faults = lines(Diagnostics::new(text, Some(root), findings));
                }
                Ok(Rc::new(unit))
            });
            self.compiled_bytes += unit.as_ref().map_or(0, |unit| encoded_bytes(&unit.workflow));
            unit.map_err(lines)
        };
        source.compiled.get_or_init(compile).clone()
    }
}

pub(crate) fn not_a_workflow(name: &str) -> String {
    let name = if name.is_empty() { "the file" } else { name };
    format!("{name} is a module (no steps); import it with use:, don't run it")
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
