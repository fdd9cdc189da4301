//! Pass 1: reads a YAML tree into the syntax tree, and finds the faults of its shape.
//!
//! A reader that returns `None` for something required has reported why. It reads all of its node
//! first, so that one fault hides no other.

mod calls;
mod controls;
mod declarations;
mod edition;
mod failures;
mod functions;
pub(crate) mod grammar;
mod hints;
mod mappings;
mod models;
mod modules;
mod policies;
mod quoting;
mod scalars;
mod schedule;
mod secrets;
mod settings;
mod signals;
mod steps;
mod tasks;
mod triggers;
mod types;
mod values;

use flowstate_yaml::{Node, Span, quote};

use self::mappings::{Mapping, Shape};
pub(crate) use self::quoting::yaml_faults;
pub(crate) use self::steps::is_step_grammar;
use crate::finding::{Edit, Finding, Findings};
use crate::functions::Functions;
use crate::names;
use crate::session::Session;
use crate::syntax::{Attempts, File, Named};

/// The deepest nesting of steps, cases and the levels of a value, counted together.
const MAX_NESTING: usize = 64;
const MAX_PLUGINS: usize = 64;

const PLUGIN: Shape = Shape::new("a plugin", &["version", "credentials"]);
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
        "use",
        "functions",
        "concurrency",
        "on_failure",
        "debug",
    ],
    synonyms: &[("env", "vars")],
    hint: hints::top_level,
};

/// The file, unless none of it can be judged; its faults; and the steps and sections that it lacks some part of.
pub(crate) fn file<'a>(
    text: &'a str,
    root: &'a Node,
    session: &mut Session,
) -> (Option<File<'a>>, Findings, Vec<Span>) {
    let mut reader = Reader {
        text,
        session,
        findings: Findings::default(),
        nesting: 0,
        binds_response: false,
        defaults: Attempts::default(),
        type_names: Default::default(),
        declared_types: Vec::new(),
        unsound_callees: Vec::new(),
        functions: Functions::new(),
        lost_aliases: Vec::new(),
        is_damaged: false,
        damaged: Vec::new(),
    };
    (reader.file(root), reader.findings, reader.damaged)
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
    type_names: types::TypeNames,
    declared_types: Vec<flowstate_api::pb::TypeDeclaration>,
    functions: Functions,
    /// The modules that could not be imported.
    lost_aliases: Vec<&'a str>,
    /// Whether a fault in the innermost step or section may have cost it a part.
    is_damaged: bool,
    damaged: Vec<Span>,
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
        let unknown = root.as_map()?.iter().filter(|pair| !FILE.keys.contains(&pair.key.as_str()));
        self.damaged.extend(unknown.map(|pair| Span { start: pair.key_span.start, end: pair.value.span.end }));
        let is_module = modules::is_module(root);
        // Each of these may use what those before it declare, and a signature may also name the file's own types.
        let before = self.findings.list.len();
        let imports = self.section(file, "use", Self::imports).unwrap_or_default();
        let bodies = self.section(file, "functions", Self::function_bodies).unwrap_or_default();
        let types = self.section(file, "types", Self::types).unwrap_or_default();
        let functions = self.functions(bodies);
        self.declared_types =
            imports.types.iter().cloned().chain(types.iter().map(crate::lower::declared_type)).collect();
        let has_lost_declarations = self.findings.list.len() > before;
        self.defaults = self.section(file, "step_defaults", Self::step_defaults).unwrap_or_default();
        Some(File {
            is_module,
            imports,
            functions,
            types,
            has_lost_declarations,
            errors: self.section(file, "errors", Self::errors).unwrap_or_default(),
            name: self.section(file, "name", Self::text),
            description: self.section(file, "description", Self::string),
            labels: self.section(file, "labels", |r, node| r.entries(node, Self::text_or_fence)).unwrap_or_default(),
            plugins: self.section(file, "plugins", Self::plugins).unwrap_or_default(),
            inputs: self.section(file, "inputs", |r, node| r.entries(node, Self::input)).unwrap_or_default(),
            vars: self.section(file, "vars", Self::slots).unwrap_or_default(),
            steps: if is_module { Vec::new() } else { self.section(file, "steps", Self::steps).unwrap_or_default() },
            outputs: self.section(file, "outputs", |r, node| r.entries(node, Self::output)).unwrap_or_default(),
            signals: self.section(file, "signals", Self::policies).unwrap_or_default(),
            triggers: if is_module { None } else { self.section(file, "triggers", Self::triggers) },
            debug: self.section(file, "debug", Self::policy),
            concurrency: self.section(file, "concurrency", Self::concurrency),
            holds_on_failure: self.section(file, "on_failure", Self::holds_on_failure).unwrap_or(false),
        })
    }

    /// Reads a top-level key.
    fn section<T>(
        &mut self,
        file: Mapping<'a>,
        key: &str,
        read: impl FnOnce(&mut Self, &'a Node) -> Option<T>,
    ) -> Option<T> {
        let node = file.node.get(key)?;
        self.region(node.span, |r| read(r, node)).0
    }

    /// Reads a step or a section, and says whether it has a fault of its own, outside its values and its inner steps.
    fn region<T>(&mut self, span: Span, read: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let outer = std::mem::take(&mut self.is_damaged);
        let result = read(self);
        let is_damaged = std::mem::replace(&mut self.is_damaged, outer);
        self.damaged.extend((is_damaged && !self.findings.is_cut).then_some(span));
        (result, is_damaged)
    }

    fn plugins(&mut self, node: &'a Node) -> Option<Vec<Named<'a, String>>> {
        if node.as_map().is_some_and(|plugins| plugins.len() > MAX_PLUGINS) {
            return self.refuse(Finding::new(node.span, format!("there are over {MAX_PLUGINS} plugins; list fewer")));
        }
        self.entries(node, Self::plugin_version)
    }

    fn plugin_version(&mut self, node: &'a Node) -> Option<String> {
        if node.as_map().is_some() {
            let plugin = self.mapping(node, &PLUGIN)?;
            if let Some(credentials) = plugin.pair("credentials") {
                let message = "a plugin's `credentials` are not supported; give each task's input its `${secret(...)}`";
                self.report(Finding::new(credentials.key_span, message).value("credentials"));
            }
            return self.required(plugin, "version", Self::plugin_version);
        }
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
        self.is_damaged = true;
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
