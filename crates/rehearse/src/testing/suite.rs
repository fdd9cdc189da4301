//! A test file, loaded: its cases, each joined to its workflow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flowstate_engine::Catalog;

use super::case::Case;
use super::file::{self, Refused, TestFile};
use super::script::{Script, Target};
use super::source::{SUBMITTED, Source};
use super::workflow::{FirstCompiled, Workflow};

/// The cases of one test file.
pub struct Suite {
    name: String,
    cases: Vec<Case>,
    pub(super) left_out: usize,
    pub(super) allow_unreached: BTreeMap<String, String>,
}

impl Suite {
    /// Reads the test file called `name`. Each workflow is compiled against `catalog` when a case first needs it.
    pub fn load(name: &str, text: &[u8], source: Arc<dyn Source>, catalog: &Catalog) -> Result<Self, Refused> {
        let TestFile { scripts, vars, allow_unreached } = file::read(text, &*source)?;
        let vars = Arc::new(vars);
        let mut workflows = BTreeMap::new();
        let mut firsts = BTreeMap::<_, FirstCompiled>::new();
        let cases = scripts.into_iter().map(|script| {
            let name = match (&script.workflow, source.only_workflow()) {
                (Some(path), None) => source.locate(path),
                _ => SUBMITTED.to_owned(),
            };
            let workflow =
                workflows.entry((name, unknown_tasks(&script, catalog))).or_insert_with_key(|(name, unknown)| {
                    let first = firsts.entry(name.clone()).or_default().clone();
                    Arc::new(Workflow::new(name.clone(), source.clone(), catalog.clone(), unknown, first))
                });
            Case { script: Arc::new(script), vars: vars.clone(), workflow: workflow.clone() }
        });
        Ok(Self { name: name.to_owned(), cases: cases.collect(), left_out: 0, allow_unreached })
    }

    /// The test file's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its cases, in written order.
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// Keeps the cases that `wanted` accepts, and says how many were left out.
    pub fn select(&mut self, wanted: impl FnMut(&Case) -> bool) -> usize {
        let before = self.cases.len();
        self.cases.retain(wanted);
        self.left_out += before - self.cases.len();
        self.left_out
    }
}

/// The tasks that exist for this case only because it stubs them.
fn unknown_tasks(script: &Script, catalog: &Catalog) -> BTreeSet<String> {
    let unknown = script.stubs.iter().filter_map(|stub| match &stub.target {
        Target::Task(name) if catalog.task(name).is_none() => Some(name.clone()),
        _ => None,
    });
    unknown.collect()
}
