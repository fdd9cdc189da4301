//! What expressions read, as far as can be told without evaluating them.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_cel::Expr;

/// The steps and other names that some expressions read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reads {
    /// `steps` is used other than by `steps.ID`, which could read any step.
    pub(crate) every_step: bool,
    /// Each step that is named, and whether its `results` could be read.
    pub(crate) steps: BTreeMap<String, bool>,
    pub(crate) names: BTreeSet<String>,
}

impl Reads {
    pub(crate) fn add(&mut self, expr: &Expr) {
        for reference in expr.free_names() {
            if reference.name != "steps" {
                self.names.insert(reference.name);
                continue;
            }
            let mut path = reference.path.into_iter();
            match path.next() {
                None => self.every_step = true,
                Some(id) => *self.steps.entry(id).or_default() |= path.next().is_none_or(|output| output == "results"),
            }
        }
    }

    /// Takes in the steps that `other` reads.
    pub(crate) fn absorb(&mut self, other: &Self) {
        self.every_step |= other.every_step;
        for (id, results) in &other.steps {
            *self.steps.entry(id.clone()).or_default() |= results;
        }
    }

    pub(crate) fn mentions(&self, id: &str) -> bool {
        self.every_step || self.steps.contains_key(id)
    }

    pub(crate) fn reads_results_of(&self, id: &str) -> bool {
        self.every_step || self.steps.get(id) == Some(&true)
    }
}
