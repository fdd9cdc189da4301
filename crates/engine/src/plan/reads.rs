//! What expressions read, as far as can be told without evaluating them.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_cel::{Expr, ExprKind};

/// The steps and other names that some expressions read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reads {
    /// `steps` is used other than by `steps.ID`, which could read any step.
    pub(crate) every_step: bool,
    /// Each step that is named, and how much of its `results` could be read.
    pub(crate) steps: BTreeMap<String, ResultsRead>,
    pub(crate) names: BTreeSet<String>,
    /// Those that some field or key is called.
    pub(crate) on_demand: BTreeSet<OnDemand>,
}

/// A field that a run gives or acts on only if some expression names it. That keeps records small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OnDemand {
    /// A tolerated step's `failure`.
    Failure,
    /// The `principal` of an identity.
    Principal,
    /// A sender's `accepted_at` as a timestamp. Otherwise it is recorded as text.
    AcceptedAt,
    /// `run.started_at`.
    StartedAt,
    /// `trigger.scheduled_at`.
    ScheduledAt,
    /// The `approved` of a payload that has declared fields.
    Approved,
}

impl OnDemand {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "failure" => Self::Failure,
            "principal" => Self::Principal,
            "accepted_at" => Self::AcceptedAt,
            "started_at" => Self::StartedAt,
            "scheduled_at" => Self::ScheduledAt,
            "approved" => Self::Approved,
            _ => return None,
        })
    }
}

/// How much of the `results` of a `loop` or `for_each` can be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ResultsRead {
    #[default]
    Nothing,
    /// Only by `results.last()`.
    Last,
    All,
}

impl Reads {
    pub(crate) fn add(&mut self, expr: &Expr) {
        expr.walk(&mut |part| {
            let name = match &part.kind {
                ExprKind::Select { field, .. } => Some(field.as_str()),
                _ => part.as_const().and_then(|key| key.as_str()),
            };
            self.on_demand.extend(name.and_then(OnDemand::named));
        });
        for reference in expr.free_names() {
            if reference.name != "steps" {
                self.names.insert(reference.name);
                continue;
            }
            let Some((id, selected)) = reference.path.split_first() else {
                self.every_step = true;
                continue;
            };
            let results = match selected {
                [output, ..] if output != "results" => ResultsRead::Nothing,
                [_results] if reference.method.as_deref() == Some("last") => ResultsRead::Last,
                _ => ResultsRead::All,
            };
            self.add_step(id, results);
        }
    }

    fn add_step(&mut self, id: &str, results: ResultsRead) {
        let read = self.steps.entry(id.into()).or_default();
        *read = results.max(*read);
    }

    /// Takes in the steps that `other` reads.
    pub(crate) fn absorb(&mut self, other: &Self) {
        self.every_step |= other.every_step;
        self.on_demand.extend(&other.on_demand);
        for (id, results) in &other.steps {
            self.add_step(id, *results);
        }
    }

    pub(crate) fn mentions(&self, id: &str) -> bool {
        self.every_step || self.steps.contains_key(id)
    }

    pub(crate) fn results_of(&self, id: &str) -> ResultsRead {
        if self.every_step { ResultsRead::All } else { self.steps.get(id).copied().unwrap_or_default() }
    }
}
