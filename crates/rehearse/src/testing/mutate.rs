//! Finds out whether the cases can fail, by running them on copies of their workflows with one change each.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_api::pb::node::Kind;
use flowstate_api::{Refusal, expr, pb, value};
use flowstate_cel::Value;

use super::case::Case;
use super::runner::Watch;
use super::workflow::each_step;

/// How many mutants of one workflow are tried by default, and at most.
pub const DEFAULT_MUTANTS: u32 = 100;
/// See [`DEFAULT_MUTANTS`].
pub const MAX_MUTANTS: u32 = 1000;

/// Which mutants to try.
#[derive(Clone, Debug)]
pub enum Mutation {
    /// Up to this many of each workflow.
    UpTo(u32),
    /// The one with this id.
    Only(String),
}

#[derive(Clone, Copy)]
enum Change {
    NegateIf,
    DropIf,
    DropUndo,
    DropRetry,
    DropTolerance,
    DropArm(usize),
    DropDefault,
}

impl Change {
    fn all(node: &pb::Node) -> Vec<Self> {
        let switch = if let Some(Kind::Switch(switch)) = &node.kind { Some(switch) } else { None };
        let of_step = [
            (node.condition.is_set(), Self::NegateIf),
            (node.condition.is_set(), Self::DropIf),
            (node.undo.is_set(), Self::DropUndo),
            (node.policy.retry.is_set(), Self::DropRetry),
            (node.policy.continue_on_error, Self::DropTolerance),
            (switch.is_some_and(|switch| !switch.default.steps.is_empty()), Self::DropDefault),
        ];
        let arms = (0..switch.map_or(0, |switch| switch.cases.len())).map(Self::DropArm);
        of_step.into_iter().filter_map(|(applies, change)| applies.then_some(change)).chain(arms).collect()
    }

    /// The mutant's id, and the change in words.
    fn describe(self, step: &str) -> (String, String) {
        let (name, key, what) = match self {
            Self::NegateIf => ("if-negate", "if".into(), "is negated"),
            Self::DropIf => ("if-drop", "if".into(), "is removed"),
            Self::DropUndo => ("undo-drop", "undo".into(), "is removed"),
            Self::DropRetry => ("retry-drop", "retry".into(), "is removed"),
            Self::DropTolerance => ("continue-flip", "continue_on_error".into(), "is turned off"),
            Self::DropArm(index) => ("switch-arm-drop", format!("cases[{index}]"), "is removed"),
            Self::DropDefault => ("switch-default-drop", "default".into(), "is removed"),
        };
        (format!("{name}@{step}.{key}"), format!("`{key}` of step {step:?} {what}"))
    }

    /// An arm is removed by making it match nothing. Its steps stay, or a case that names one would fail for that alone.
    fn apply(self, node: &mut pb::Node) -> Option<()> {
        let nothing = || vec![value::literal(&Value::Null)];
        match (self, &mut node.kind) {
            (Self::NegateIf, _) => {
                let source = match node.condition.kind.as_ref()? {
                    pb::value::Kind::Expr(parsed) => expr::from_pb(parsed).ok()?.to_string(),
                    _ => value::from_literal(&node.condition).ok()?.to_string(),
                };
                let negated = expr::to_pb(&flowstate_cel::parse(&format!("!({source})")).ok()?);
                node.condition = pb::Value { kind: Some(pb::value::Kind::Expr(negated.into())) }.into();
            }
            (Self::DropIf, _) => node.condition = None.into(),
            (Self::DropUndo, _) => node.undo = None.into(),
            (Self::DropRetry, _) => node.policy.as_option_mut()?.retry = None.into(),
            (Self::DropTolerance, _) => {
                let policy = node.policy.as_option_mut()?;
                policy.continue_on_error = false;
                policy.tolerated_kinds.clear();
            }
            (Self::DropArm(index), Some(Kind::Switch(switch))) => switch.cases[index].values = nothing(),
            (Self::DropDefault, Some(Kind::Switch(switch))) => {
                let steps = switch.default.take()?.steps;
                switch.cases.push(pb::switch::Case { values: nothing(), steps });
            }
            (Self::DropArm(_) | Self::DropDefault, _) => return None,
        }
        Some(())
    }
}

/// `cases` all pass on the workflows as they are written.
pub(super) fn mutate<'c>(
    cases: impl Iterator<Item = &'c Case>,
    wanted: &Mutation,
    watch: &mut Watch<'_>,
) -> Result<pb::MutationReport, Refusal> {
    let mut by_workflow = BTreeMap::<_, Vec<_>>::new();
    cases.for_each(|case| by_workflow.entry(case.workflow.name()).or_default().push(case));
    let mut report = pb::MutationReport::default();
    for (name, cases) in by_workflow {
        let Some(written) = cases[0].workflow.if_compiled().map(|compiled| &compiled.message) else { continue };
        let mut mutants = Vec::new();
        let mut position = 0..;
        each_step(&mut written.steps.clone(), &mut |node| {
            let step = position.next();
            mutants.extend(Change::all(node).into_iter().map(|change| (step, change, change.describe(&node.id))));
        });
        match wanted {
            Mutation::Only(only) => mutants.retain(|(.., (id, _))| id == only),
            Mutation::UpTo(most) => {
                report.left_out += mutants.drain(mutants.len().min(*most as usize)..).count() as i32
            }
        }
        for (step, change, (id, described)) in mutants {
            match mutant(written, step, change).and_then(|mutant| cases[0].workflow.changed_to(mutant).ok()) {
                None => report.invalid += 1,
                Some(workflow) => match is_killed(&cases, &Arc::new(workflow), watch)? {
                    true => report.killed += 1,
                    false => report.survivors.push(pb::Mutant { id, workflow: name.into(), change: described }),
                },
            }
        }
    }
    Ok(report)
}

fn mutant(written: &pb::Workflow, step: Option<usize>, change: Change) -> Option<pb::Workflow> {
    let mut workflow = written.clone();
    let mut position = 0..;
    let mut applied = None;
    each_step(&mut workflow.steps, &mut |node| {
        if position.next() == step {
            applied = change.apply(node);
        }
    });
    applied.map(|()| workflow)
}

fn is_killed(
    cases: &[&Case],
    workflow: &Arc<super::workflow::Workflow>,
    watch: &mut Watch<'_>,
) -> Result<bool, Refusal> {
    for case in cases {
        let result = match (Case { workflow: workflow.clone(), ..Case::clone(case) }).start() {
            Ok(run) => watch.play_out(run)?.judge(),
            Err(result) => result,
        };
        if !result.passed {
            return Ok(true);
        }
    }
    Ok(false)
}
