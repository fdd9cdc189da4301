//! Which steps and switch arms the cases of a file reached.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_api::pb;
use flowstate_cel::{Map, Value};
use flowstate_engine::{Choice, StepIndex, Trace, TraceKind};

use super::outline::Placement;
use super::workflow::Compiled;

/// What one or more runs of a workflow reached.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reached {
    steps: BTreeSet<StepIndex>,
    /// The ids in the run's record and in its loops' `results`.
    recorded: BTreeSet<String>,
    /// A switch, and the case and literal that matched; none for its default.
    arms: BTreeSet<(StepIndex, Option<(usize, usize)>)>,
}

fn matched(choice: Choice) -> Option<(usize, usize)> {
    if let Choice::Case { case, literal } = choice { Some((case, literal)) } else { None }
}

impl Reached {
    pub(crate) fn note(&mut self, trace: &Trace) {
        match trace.kind {
            TraceKind::Entering => _ = self.steps.insert(trace.step),
            TraceKind::Chose(choice) => _ = self.arms.insert((trace.step, matched(choice))),
            _ => {}
        }
    }

    /// Forgets the steps that the run's record could hold and does not, such as those of a failed `parallel`.
    pub(super) fn keep_recorded(&mut self, workflow: &Compiled, record: &Map) {
        for (step, placement) in &workflow.outline.steps {
            if *placement != Placement::Body && record.field(workflow.plan[*step].id()).is_none() {
                self.steps.remove(step);
            }
        }
        self.note_recorded(record);
        let written = |step: StepIndex| {
            workflow.written_steps.get(&step).copied().or(workflow.written_steps.is_empty().then_some(step))
        };
        self.steps = self.steps.iter().filter_map(|step| written(*step)).collect();
        self.arms = self.arms.iter().filter_map(|(step, arm)| Some((written(*step)?, *arm))).collect();
    }

    fn note_recorded(&mut self, record: &Map) {
        for (id, outputs) in record.iter() {
            self.recorded.extend(id.as_str().map(str::to_owned));
            let Value::Map(outputs) = outputs else { continue };
            let Some(Value::List(iterations)) = outputs.field("results") else { continue };
            for iteration in iterations.iter() {
                if let Value::Map(iteration) = iteration {
                    self.note_recorded(iteration);
                }
            }
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.steps.extend(other.steps);
        self.recorded.extend(other.recorded);
        self.arms.extend(other.arms);
    }
}

/// One report for each workflow, sorted. `allowed` is the file's `allow_unreached`.
pub(super) fn reports(
    workflows: &BTreeMap<&str, (&Compiled, Reached)>,
    allowed: &BTreeMap<String, String>,
) -> Vec<pb::CoverageReport> {
    let mut reports: Vec<_> =
        workflows.iter().map(|(name, (workflow, reached))| report(name, workflow, reached, allowed)).collect();
    // `allow_unreached` applies to the whole test file, so an entry is stale only if none of the file's workflows needs it.
    for name in allowed.keys() {
        let excuses = |report: &pb::CoverageReport| {
            report.accepted.contains_key(name) || report.arms.iter().any(|arm| arm.arm == *name && !arm.reached)
        };
        // An entry for a loop's body step that appears in no `results` is not stale, because Flowstate in Go counts
        // that step as unreached.
        let is_unrecorded = |(report, (_, reached)): (&pb::CoverageReport, &(_, Reached))| {
            report.reached.contains(name) && !reached.recorded.contains(name)
        };
        if reports.iter().any(excuses) || reports.iter().zip(workflows.values()).any(is_unrecorded) {
            continue;
        }
        let knows = |report: &pb::CoverageReport| {
            report.reached.contains(name) || report.arms.iter().any(|arm| arm.arm == *name)
        };
        let (index, fault) = match reports.iter().position(knows) {
            Some(index) => (index, "which a case reaches; remove the entry"),
            None => (0, "which is neither a step nor a switch arm; correct or remove the entry"),
        };
        if let Some(report) = reports.get_mut(index) {
            report.stale.push(format!("`allow_unreached` names {name:?}, {fault}"));
        }
    }
    reports
}

fn report(
    name: &str,
    workflow: &Compiled,
    reached: &Reached,
    allowed: &BTreeMap<String, String>,
) -> pb::CoverageReport {
    let mut ids = BTreeMap::new();
    for (step, _) in &workflow.outline.steps {
        *ids.entry(workflow.plan[*step].id()).or_insert(true) &= reached.steps.contains(step);
    }
    let those = |wanted| Vec::from_iter(ids.iter().filter(|(_, is)| **is == wanted).map(|(id, _)| (*id).to_owned()));
    let reached_ids = those(true);
    let unreached = those(false);
    let arms = workflow.outline.arms.iter().enumerate().map(|(index, arm)| {
        let reached = reached.arms.contains(&(arm.step, matched(arm.choice)));
        let place = workflow.arm_places.get(index).copied().unwrap_or_default();
        pb::SwitchArmCoverage {
            arm: arm.key.clone(),
            step: workflow.plan[arm.step].id().to_owned(),
            label: arm.label.clone(),
            reached,
            reason: allowed.get(&arm.key).filter(|_| !reached).cloned().unwrap_or_default(),
            line: place.line as i32,
            column: place.column as i32,
        }
    });
    pb::CoverageReport {
        workflow: name.to_owned(),
        steps_total: ids.len() as i32,
        steps_reached: reached_ids.len() as i32,
        reached: reached_ids,
        gaps: unreached.iter().filter(|id| !allowed.contains_key(*id)).cloned().collect(),
        accepted: unreached.iter().filter_map(|id| Some((id.clone(), allowed.get(id)?.clone()))).collect(),
        unreached,
        stale: Vec::new(),
        arms: arms.collect(),
    }
}
