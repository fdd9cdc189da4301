//! A workflow's steps and switch arms, as a test file names them.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_api::Refusal;
use flowstate_api::pb::node::Kind;
use flowstate_api::{pb, value};
use flowstate_cel::nearest;
use flowstate_engine::catalog::AGENT;
use flowstate_engine::{Choice, Plan, StepIndex, StepKind};

/// Where in the workflow a step is, which decides whether it can appear in a run's record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Placement {
    /// At the top level, or in a `switch` arm there.
    Top,
    /// In a branch of a `parallel` step.
    Branch,
    /// In the body of a `for_each` or `loop`.
    Body,
}

/// One way through a `switch`.
#[derive(Debug)]
pub(super) struct Arm {
    pub(super) step: StepIndex,
    pub(super) choice: Choice,
    pub(super) key: String,
    pub(super) label: String,
}

#[derive(Debug)]
pub(super) struct Outline {
    /// The workflow's own steps, other than `parallel` ones.
    pub(super) steps: Vec<(StepIndex, Placement)>,
    /// The ids that `ran`, `skipped` and `others` speak of.
    pub(super) nameable: BTreeMap<String, Placement>,
    /// Every id of the workflow's own, with the tasks of the steps that bear it.
    pub(super) tasks: BTreeMap<String, BTreeSet<String>>,
    pub(super) arms: Vec<Arm>,
    pub(super) has_call: bool,
    /// The ids of its `agent` steps.
    pub(super) agents: BTreeSet<String>,
}

impl Outline {
    pub(super) fn new(workflow: &pb::Workflow, plan: &Plan) -> Self {
        let own = || plan.steps().filter(|(_, step)| !step.in_callee()).map(|(index, _)| index);
        let steps =
            own().filter(|&step| plan.kind(step) != StepKind::Parallel).map(|step| (step, placement(plan, step)));
        let steps: Vec<_> = steps.collect();
        let mut nameable = BTreeMap::new();
        for &(step, placement) in steps.iter().filter(|(_, placement)| *placement != Placement::Body) {
            let known = nameable.entry(plan[step].id().to_owned()).or_insert(placement);
            *known = placement.max(*known);
        }
        let mut tasks = BTreeMap::<_, BTreeSet<_>>::new();
        for step in own() {
            let named = tasks.entry(plan[step].id().to_owned()).or_default();
            if let StepKind::Task(task) = plan.kind(step) {
                named.insert(task.to_owned());
            }
        }
        let mut written = Vec::new();
        gather_switches(&workflow.steps, &mut written);
        let switches = own().filter(|&step| plan.kind(step) == StepKind::Switch).zip(written);
        let arms = switches.flat_map(|(step, switch)| arms(step, plan[step].id(), switch)).collect();
        let agents =
            own().filter(|&step| plan.kind(step) == StepKind::Call(AGENT)).map(|step| plan[step].id().into()).collect();
        Self {
            steps,
            nameable,
            tasks,
            arms,
            agents,
            has_call: own().any(|step| matches!(plan.kind(step), StepKind::Call(_))),
        }
    }

    /// Says why `ran` or `skipped` cannot name `id`.
    pub(super) fn check_nameable(&self, id: &str) -> Result<(), Refusal> {
        if self.nameable.contains_key(id) {
            Ok(())
        } else if self.tasks.contains_key(id) {
            Err(format!(
                "step {id:?} is a `parallel` step or is inside a loop, so the run's record never holds it; name a \
                 branch's step or the loop itself, or read the loop's `results` in `check`"
            )
            .into())
        } else {
            Err(unknown_step(id, self.nameable.keys()).into())
        }
    }

    pub(super) fn check_exists(&self, id: &str) -> Result<(), Refusal> {
        if self.tasks.contains_key(id) { Ok(()) } else { Err(unknown_step(id, self.tasks.keys()).into()) }
    }
}

fn unknown_step<'a>(id: &str, known: impl Iterator<Item = &'a String> + Clone) -> String {
    format!("the workflow has no step {id:?}; {}", advice(id, known.map(String::as_str)))
}

/// The near name, or else some of the names that there are.
pub(super) fn advice<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    const MAX_LISTED: usize = 10;
    if let Some(near) = nearest(name, known.clone()) {
        return format!("did you mean {near:?}?");
    }
    let mut listed: Vec<_> = known.take(MAX_LISTED + 1).map(|name| format!("{name:?}")).collect();
    if let Some(surplus) = listed.get_mut(MAX_LISTED) {
        *surplus = "...".into();
    }
    if listed.is_empty() { "there are none".into() } else { format!("choose from {}", listed.join(", ")) }
}

fn placement(plan: &Plan, step: StepIndex) -> Placement {
    let holders = std::iter::successors(plan.parent(step), |&holder| plan.parent(holder));
    let within = holders.map(|holder| match plan.kind(holder) {
        StepKind::Switch => Placement::Top,
        StepKind::Parallel => Placement::Branch,
        _ => Placement::Body,
    });
    within.max().unwrap_or(Placement::Top)
}

/// The workflow's own `switch` steps, in the order of a plan's steps.
fn gather_switches<'a>(nodes: &'a [pb::Node], switches: &mut Vec<&'a pb::Switch>) {
    for node in nodes {
        match &node.kind {
            Some(Kind::ForEach(each)) => gather_switches(&each.body, switches),
            Some(Kind::Loop(looping)) => gather_switches(&looping.body, switches),
            Some(Kind::Parallel(parallel)) => {
                parallel.branches.iter().for_each(|branch| gather_switches(&branch.steps, switches));
            }
            Some(Kind::Switch(switch)) => {
                switches.push(switch);
                switch.cases.iter().for_each(|case| gather_switches(&case.steps, switches));
                gather_switches(&switch.default.steps, switches);
            }
            _ => {}
        }
    }
}

fn arms(step: StepIndex, id: &str, switch: &pb::Switch) -> Vec<Arm> {
    let mut arms = Vec::new();
    for (case, written) in switch.cases.iter().enumerate() {
        for (literal, matched) in written.values.iter().enumerate() {
            let which = if written.values.len() > 1 { format!("[{literal}]") } else { String::new() };
            let label = value::from_literal(matched).map_or_else(|_| "case".into(), |value| format!("case {value}"));
            arms.push(Arm {
                step,
                choice: Choice::Case { case, literal },
                key: format!("{id}:case[{case}]{which}"),
                label,
            });
        }
    }
    if switch.default.is_set() {
        arms.push(Arm { step, choice: Choice::Default, key: format!("{id}:default"), label: "default".into() });
    }
    arms
}
