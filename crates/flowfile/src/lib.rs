//! Compiles a Flowfile to a `Workflow`, or says what is wrong with it. Internal to Flowstate: its
//! API may change in any release.
//!
//! Pass 1 (`read`) takes YAML to a syntax tree and finds faults of shape. Pass 2 (`check`) finds faults of meaning in
//! all that could be read. Then `lower` writes the message, `unit` puts the callees in, and `valid` judges it as it
//! judges a message from anywhere.

mod check;
mod damage;
mod diagnostics;
mod diagram;
mod fence;
mod finding;
mod functions;
mod lower;
mod mistakes;
mod names;
mod read;
mod resolver;
mod session;
mod slot;
mod syntax;
pub mod tools;
mod unit;
mod valid;
mod warnings;

use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_yaml::Position;

pub use crate::diagnostics::Diagnostics;
pub use crate::diagram::diagram;
pub use crate::finding::MAX_DIAGNOSTICS;
pub use crate::functions::inline_calls;
pub use crate::resolver::{Callee, Edited, Files, NoCalls, Resolver, callee_path, submitted_name};
use crate::session::{Passes, Session};
pub use crate::valid::{check_schedule, itself_awaits, plan};
pub use crate::warnings::{Warning, lint};

/// The latest edition. A file of the one before it is read in the same way.
pub const EDITION: &str = "v2026.4";

/// All that the compiler finds in a file.
#[derive(Clone, Debug)]
pub struct Analysis {
    /// The workflow with its callees. That of a module has only declarations.
    pub result: Result<pb::Workflow, Diagnostics>,
    /// About the file, its callees and its modules.
    pub warnings: Vec<Warning>,
}

impl Analysis {
    /// The workflow, for running. A module is refused. `name` is the file's.
    pub fn into_workflow(self, name: &str) -> Result<pb::Workflow, Diagnostics> {
        match self.result {
            Ok(module) if module.steps.is_empty() => Err(Diagnostics::of_file(session::not_a_workflow(name))),
            result => result,
        }
    }

    /// The faults and the warnings of the file `name` itself.
    pub fn report(&self, name: &str) -> pb::DiagnosticReport {
        pb::DiagnosticReport {
            file: name.into(),
            diagnostics: self.result.as_ref().err().into_iter().flat_map(Diagnostics::iter).cloned().collect(),
            warnings: self
                .warnings
                .iter()
                .filter(|warning| warning.file == name)
                .map(|warning| warning.diagnostic.clone())
                .collect(),
        }
    }
}

/// Validates the Flowfile or module `source`. `name` is what `resolver` knows the file by.
pub fn analyze(name: &str, source: &[u8], catalog: &Catalog, resolver: &dyn Resolver) -> Analysis {
    let (outline, warnings) = Session::new(catalog, resolver, Passes::Both).compile_root(name, source);
    Analysis { result: outline.map(|outline| outline.workflow), warnings }
}

/// Compiles and validates the Flowfile `source`.
pub fn compile(
    name: &str,
    source: &[u8],
    catalog: &Catalog,
    resolver: &dyn Resolver,
) -> Result<pb::Workflow, Diagnostics> {
    analyze(name, source, catalog, resolver).into_workflow(name)
}

/// Compiles a Flowfile or a module as a test needs it: its shape must be sound, but its meaning is not checked.
pub fn outline(name: &str, source: &[u8], catalog: &Catalog, resolver: &dyn Resolver) -> Result<Outline, Diagnostics> {
    Session::new(catalog, resolver, Passes::ShapeOnly).compile_root(name, source).0
}

/// What [`outline`] gives.
#[derive(Clone, Debug)]
pub struct Outline {
    /// The workflow, with its callees.
    pub workflow: pb::Workflow,
    /// The file's own `switch` steps in written order, each before those inside it.
    pub switches: Vec<SwitchOutline>,
}

/// Where the arms of a `switch` are written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SwitchOutline {
    /// The step's id.
    pub step: String,
    /// The position of each literal of each case.
    pub cases: Vec<Vec<Position>>,
    /// The position of the value of `default`.
    pub default: Option<Position>,
}
