//! Pass 1: reads a YAML tree into the syntax tree, and finds the faults of its shape.
//!
//! A reader that returns `None` for something required has reported why. It reads all of its node
//! first, so that one fault hides no other.

mod calls;
mod controls;
mod declarations;
mod edition;
mod failures;
mod hints;
mod mappings;
mod quoting;
mod scalars;
mod schedule;
mod secrets;
mod signals;
mod steps;
mod tasks;
mod triggers;
mod types;
mod values;

use flowstate_yaml::{Node, Span, quote};

use self::mappings::Shape;
pub(crate) use self::quoting::yaml_faults;
pub(crate) use self::steps::is_step_grammar;
use crate::finding::{Edit, Finding, Findings};
use crate::names;
use crate::syntax::{Attempts, File, Named};
use crate::unit::Session;

/// The deepest nesting of steps, cases and the levels of a value, counted together.
const MAX_NESTING: usize = 64;
const MAX_PLUGINS: usize = 64;

const FILE: Shape = Shape {
    what: "a Flowfile",
    keys: &[
        "edition",
        "name",
        "description",
        "labels",
        "plugins",
        "inputs",
        "vars",
        "steps",
        "outputs",
        "signals",
        "triggers",
        "types",
        "errors",
        "step_defaults",
    ],
    synonyms: &[("env", "vars")],
    hint: hints::top_level,
};

pub(crate) fn file<'a>(text: &'a str, root: &'a Node, session: &mut Session) -> Result<File<'a>, Findings> {
    let mut reader = Reader {
        text,
        session,
        findings: Findings::default(),
        nesting: 0,
        binds_response: false,
        defaults: Attempts::default(),
        type_names: Default::default(),
        unsound_callees: Vec::new(),
    };
    match reader.file(root) {
        Some(file) => reader.findings.or_ok(file),
        None => Err(reader.findings),
    }
}

struct Reader<'a, 'r, 's> {
    text: &'a str,
    session: &'r mut Session<'s>,
    findings: Findings,
    nesting: usize,
    /// A step around this place has a var or an `as` that is named `response`.
    binds_response: bool,
    /// The file's `step_defaults`.
    defaults: Attempts,
    type_names: types::TypeNames<'a>,
    /// The paths whose faults were already reported.
    unsound_callees: Vec<String>,
}

impl<'a> Reader<'a, '_, '_> {
    fn file(&mut self, root: &'a Node) -> Option<File<'a>> {
        if root.as_map().is_none() {
            return self.mismatch(root, "a mapping with `edition`, `name` and `steps`");
        }
        self.edition(root.get("edition"))?;
        let file = self.mapping(root, &FILE)?;
        self.defaults = self.optional(file, "step_defaults", Self::step_defaults).unwrap_or_default();
        Some(File {
            // Before all that may name a type.
            types: self.optional(file, "types", Self::types).unwrap_or_default(),
            errors: self.optional(file, "errors", Self::errors).unwrap_or_default(),
            name: self.optional(file, "name", Self::text),
            description: self.optional(file, "description", Self::string),
            labels: self.optional(file, "labels", |r, node| r.entries(node, Self::string)).unwrap_or_default(),
            plugins: self.optional(file, "plugins", Self::plugins).unwrap_or_default(),
            inputs: self.optional(file, "inputs", |r, node| r.entries(node, Self::input)).unwrap_or_default(),
            vars: self.optional(file, "vars", Self::slots).unwrap_or_default(),
            steps: self.optional(file, "steps", Self::steps).unwrap_or_default(),
            outputs: self.optional(file, "outputs", |r, node| r.entries(node, Self::output)).unwrap_or_default(),
            signals: self.optional(file, "signals", Self::policies).unwrap_or_default(),
            triggers: self.optional(file, "triggers", Self::triggers),
        })
    }

    fn plugins(&mut self, node: &'a Node) -> Option<Vec<Named<'a, String>>> {
        if node.as_map().is_some_and(|plugins| plugins.len() > MAX_PLUGINS) {
            return self.refuse(Finding::new(node.span, format!("there are over {MAX_PLUGINS} plugins; list fewer")));
        }
        self.entries(node, Self::plugin_version)
    }

    fn plugin_version(&mut self, node: &'a Node) -> Option<String> {
        let version = self.string(node)?;
        if version.strip_prefix('v').and_then(names::version::<3>).is_some() {
            return Some(version);
        }
        let message =
            format!("{} is not a plugin version; write `vMAJOR.MINOR.PATCH`, as in `v1.4.0`", quote(&version));
        let edit = names::version::<3>(&version).map(|_| Edit::scalar(node.span, format!("v{version}")));
        self.refuse(Finding::new(node.span, message).value(version).edit(edit))
    }

    /// Reads one level further in.
    fn nested<T>(&mut self, span: Span, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.nesting == MAX_NESTING {
            let message = format!("steps and values nest more than {MAX_NESTING} deep here; flatten them");
            return self.refuse(Finding::new(span, message));
        }
        self.nesting += 1;
        let result = read(self);
        self.nesting -= 1;
        result
    }

    fn report(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    fn refuse<T>(&mut self, finding: Finding) -> Option<T> {
        self.report(finding);
        None
    }

    fn written(&self, span: Span) -> &'a str {
        self.text.get(span.range()).unwrap_or_default()
    }
}
