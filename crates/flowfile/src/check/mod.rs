//! Pass 2: finds the faults of meaning in all of a file that could be read. Each module is one provider of
//! checks.

mod calls;
mod declarations;
mod domains;
mod expressions;
mod failures;
mod functions;
mod gates;
mod ids;
mod indexing;
mod loops;
mod negations;
mod particulars;
mod placement;
mod references;
mod schedule;
mod scope;
mod sensitive;
mod settings;
mod signals;
mod steps;
mod switches;
mod tasks;
mod triggers;
mod typing;
mod unbound;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use flowstate_api::pb::InputDeclaration;
use flowstate_cel::{Library, Type};
use flowstate_engine::inputs::{Declaration, MustCost, Records};
use flowstate_engine::{Catalog, Field};
use flowstate_yaml::{Span, quote};

pub(crate) use self::failures::kinds_of;
use self::scope::{Stack, VisibleStep};
use crate::finding::{Edit, Finding, Findings};
use crate::names;
use crate::slot::Slot;
use crate::syntax::{File, Input, Step, descendants};
use crate::tools::Index;

/// What the callers of a file check their calls against.
#[derive(Default)]
pub(crate) struct Interface {
    /// Its well-formed inputs, as written and as prepared.
    inputs: BTreeMap<String, (InputDeclaration, Declaration)>,
    outputs: BTreeMap<String, Type>,
}

/// Also gives the file's faults, and then its warnings. It fills `index`, if there is one.
pub(crate) fn file(
    text: &str,
    file: &File,
    catalog: &Catalog,
    index: &mut Option<Index>,
) -> (Interface, Findings, Findings) {
    let mut checker = Checker {
        index: index.take(),
        text,
        file,
        catalog,
        types: flowstate_cel::Checker::open(Library::Profile),
        inputs: file.inputs.iter().map(|input| (input.name, &input.value)).collect(),
        has_sensitive_input: file.inputs.iter().any(|input| input.value.sensitive),
        vars: file.vars.iter().map(|var| (var.name, &var.value)).collect(),
        error_kinds: kinds_of(file),
        steps: Stack::default(),
        names: Stack::default(),
        enclosing: Vec::new(),
        is_tolerated: false,
        anchor: None,
        checked_callees: BTreeSet::new(),
        fitting_vars: BTreeSet::new(),
        searched_parts: Cell::new(0),
        records: None,
        must_cost: MustCost::default(),
        findings: Findings::default(),
        warnings: Findings::default(),
        interface: Interface::default(),
        var_types: BTreeMap::new(),
        roots: typing::Roots::default(),
        widenings: BTreeMap::new(),
    };
    checker.header();
    checker.plugins();
    checker.declared_types();
    checker.index_declarations();
    checker.functions();
    checker.inputs();
    checker.top_level_vars();
    checker.settings();
    checker.steps(&file.steps);
    checker.outputs();
    checker.policies();
    file.triggers.iter().for_each(|triggers| checker.triggers(triggers));
    *index = checker.index;
    (checker.interface, checker.findings, checker.warnings)
}

struct Checker<'a> {
    index: Option<Index>,
    text: &'a str,
    file: &'a File<'a>,
    catalog: &'a Catalog,
    types: flowstate_cel::Checker,
    inputs: BTreeMap<&'a str, &'a Input<'a>>,
    has_sensitive_input: bool,
    vars: BTreeMap<&'a str, &'a Slot<'a>>,
    error_kinds: BTreeSet<String>,
    /// The steps and the bare names that an expression here can read.
    steps: Stack<'a, VisibleStep<'a>>,
    names: Stack<'a, Type>,
    var_types: BTreeMap<&'a str, Type>,
    roots: typing::Roots,
    /// How often the type of each loop's state had to be widened.
    widenings: BTreeMap<Span, u8>,
    interface: Interface,
    warnings: Findings,
    /// The step being checked, after the steps that hold it.
    enclosing: Vec<&'a Step<'a>>,
    /// Whether `continue_on_error` lets the run go on if an expression here fails.
    is_tolerated: bool,
    /// While this is set, findings are reported at this position, whatever text they underline.
    anchor: Option<Span>,
    /// The paths of the callees whose own faults were already reported.
    checked_callees: BTreeSet<&'a str>,
    /// A cache of the vars that passed the check for a task input, each with a pointer to that input's `Field`.
    fitting_vars: BTreeSet<(*const Field, String)>,
    /// The parts of expressions that were searched for the domains of switches.
    searched_parts: Cell<usize>,
    must_cost: MustCost,
    /// None if a type has a fault, which was reported once, and is not again at each use.
    records: Option<Records>,
    findings: Findings,
}

impl<'a> Checker<'a> {
    fn header(&mut self) {
        match &self.file.name {
            None if self.file.is_module => {}
            None => {
                self.report(Finding::of_file("the file has no `name`; add one, as in `name: restock`").field("name"))
            }
            Some(name) if !names::is_workflow(&name.value) => {
                let message =
                    format!("the name {} may hold only ASCII letters, digits, `_` and `-`", quote(&name.value));
                let edit = Some(names::joined_by(&name.value, "-")).filter(|name| !name.is_empty());
                let edit = edit.map(|spelled| Edit::string(name.span, &spelled));
                self.report(Finding::new(name.span, message).value(&name.value).edit(edit));
            }
            Some(_) => {}
        }
        if self.file.steps.is_empty() && !self.file.is_module {
            self.report(Finding::of_file("the file has no `steps`; add a list of at least one step").field("steps"));
        }
    }

    /// Checks the file's `plugins`. It does nothing if the catalog has no list of plugins to check them against.
    fn plugins(&mut self) {
        for plugin in self.catalog.plugins().map_or(&[][..], |_| &self.file.plugins) {
            if let Err(refusal) = self.catalog.plugin(plugin.name, &plugin.value) {
                self.report(Finding::new(plugin.key, refusal.0).field("plugins").value(plugin.name));
            }
        }
    }

    /// The first step of the file with this id, in scope or not. This is a linear search, so use it only to write an
    /// error message.
    fn any_step(&self, id: &str) -> Option<&'a Step<'a>> {
        descendants(&self.file.steps).find(|step| step.id() == id)
    }

    fn report(&mut self, finding: Finding) {
        self.findings.push(match self.anchor {
            Some(anchor) => finding.reported_at(anchor),
            None => finding,
        });
    }

    /// Reports a value that would fail its step. If the run would go on all the same, that is only a warning.
    fn report_mistyped(&mut self, finding: Finding) {
        if self.is_tolerated { self.warnings.push(finding) } else { self.report(finding) }
    }

    fn anchored<T>(&mut self, anchor: Span, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.anchor.replace(anchor);
        let result = check(self);
        self.anchor = outer;
        result
    }

    /// Checks with more bare names in scope.
    fn binding<T>(
        &mut self,
        names: impl IntoIterator<Item = (&'a str, Type)>,
        check: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.names.len();
        names.into_iter().for_each(|(name, ty)| self.names.push(name, ty));
        let result = check(self);
        self.names.split_off(outer);
        result
    }
}
