//! Compiles a Flowfile to a `Workflow`, or says what is wrong with it. Internal to Flowstate: its
//! API may change in any release.
//!
//! Pass 1 (`read`) takes YAML to a syntax tree and finds faults of shape. If there are none, pass 2
//! (`check`) finds faults of meaning. Then `lower` writes the message, and `unit` puts the callees
//! in.

mod check;
mod diagnostics;
mod fence;
mod finding;
mod lower;
mod mistakes;
mod names;
mod read;
mod resolver;
mod slot;
mod syntax;
mod unit;
mod warnings;

use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_yaml::Position;

pub use crate::diagnostics::Diagnostics;
pub use crate::finding::MAX_DIAGNOSTICS;
pub use crate::resolver::{Callee, Files, NoCalls, Resolver, callee_path};
use crate::unit::{Passes, Session};
pub use crate::warnings::{lint, warning_lines, warnings};

/// The edition that this compiler reads.
pub const EDITION: &str = "v2026.3";

/// Compiles and validates the Flowfile `source`. `name` is what `resolver` knows the file by.
pub fn compile(
    name: &str,
    source: &[u8],
    catalog: &Catalog,
    resolver: &dyn Resolver,
) -> Result<pb::Workflow, Diagnostics> {
    Session::new(catalog, resolver, Passes::Both).compile_root(name, source).map(|outline| outline.workflow)
}

/// Compiles a Flowfile as a test needs it: its shape must be sound, but its meaning is not checked.
pub fn outline(name: &str, source: &[u8], catalog: &Catalog, resolver: &dyn Resolver) -> Result<Outline, Diagnostics> {
    Session::new(catalog, resolver, Passes::ShapeOnly).compile_root(name, source)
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
