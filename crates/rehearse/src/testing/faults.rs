//! Decides which of a case's faults fire in one run, and finds the fewest that break an invariant.

use std::sync::Arc;

use flowstate_api::{Refusal, pb};
use flowstate_cel::format_duration;
use flowstate_engine::TaskRequest;

use super::activity::Activity;
use super::case::Case;
use super::runner::Watch;
use super::script::{Fault, FaultTarget, Signal, Target};

/// How often a case is run again to find fewer firings.
const MAX_RERUNS: usize = 256;

/// When the faults that are not pinned fire.
#[derive(Clone, Default)]
pub(super) enum Draw {
    #[default]
    Never,
    ByChance(fastrand::Rng),
    /// At these.
    Exactly(Vec<Firing>),
}

/// A fault, by its place in the case's list, and which of the calls that it matches.
pub(super) type Firing = (usize, u64);

#[derive(Clone)]
pub(super) struct Injector {
    faults: Vec<Arc<Fault>>,
    draw: Draw,
    /// How many calls each fault has matched.
    matched: Vec<u64>,
    /// Those that were drawn.
    pub(super) fired: Vec<Firing>,
}

impl Injector {
    pub(super) fn new(faults: &[Arc<Fault>], draw: Draw) -> Self {
        Self { faults: faults.into(), draw, matched: vec![0; faults.len()], fired: Vec::new() }
    }

    /// The fault that fires at this attempt, if any.
    pub(super) fn at_attempt(&mut self, request: &TaskRequest) -> Option<Arc<Fault>> {
        self.fire(|target| match target {
            FaultTarget::Call(Target::Task(name)) => **name == *request.task || **name == *request.resolved().task,
            FaultTarget::Call(Target::Step(id)) => **id == *request.step && !request.in_callee && !request.is_undo,
            FaultTarget::Signal(_) => false,
        })
    }

    /// The signals that arrive, and when.
    pub(super) fn disturb(&mut self, scripted: &[Arc<Signal>], activity: &mut Activity) -> Vec<Arc<Signal>> {
        let mut signals = scripted.to_vec();
        signals.sort_by_key(|signal| signal.at.clone().ok());
        signals.retain_mut(|signal| {
            let Some(fault) = self.fire(|target| matches!(target, FaultTarget::Signal(name) if *name == signal.name))
            else {
                return true;
            };
            let is_delayed = !fault.delay.is_zero();
            if is_delayed { &mut activity.delayed } else { &mut activity.dropped }.insert(signal.name.clone());
            Arc::make_mut(signal).at.iter_mut().for_each(|at| *at += fault.delay);
            is_delayed
        });
        signals
    }

    /// Every fault that matches counts the call, and the first that is due fires.
    fn fire(&mut self, matches: impl Fn(&FaultTarget) -> bool) -> Option<Arc<Fault>> {
        let mut first = None;
        for (index, fault) in self.faults.iter().enumerate().filter(|(_, fault)| matches(&fault.target)) {
            self.matched[index] += 1;
            let firing = (index, self.matched[index]);
            let is_due = first.is_none()
                && match &mut self.draw {
                    _ if !fault.on.is_empty() => fault.on.contains(&firing.1),
                    Draw::Never => false,
                    Draw::ByChance(random) => {
                        random.f64() < fault.rate
                            && self.fired.iter().filter(|(it, _)| *it == index).count() < fault.at_most
                    }
                    Draw::Exactly(firings) => firings.contains(&firing),
                };
            if is_due {
                self.fired.extend(fault.on.is_empty().then_some(firing));
                first = Some(fault.clone());
            }
        }
        first
    }

    /// The faults that could not do what the case says, because the run never came to their call.
    pub(super) fn unreached(&self) -> impl Iterator<Item = pb::Diagnostic> {
        self.faults.iter().zip(&self.matched).filter_map(|(fault, &matched)| {
            let message = match (fault.on.iter().max(), &fault.target) {
                (Some(last), _) if *last > matched => {
                    format!("the fault has drifted: it is pinned to call {last}, and there were {matched}")
                }
                (None, FaultTarget::Call(step @ Target::Step(_))) if matched == 0 => {
                    format!("the case never invokes {step}, so its fault tests nothing")
                }
                _ => return None,
            };
            Some(fault.place.finding("faults", message))
        })
    }
}

/// The fewest of `fired` that still give a violation in written order, as YAML for `faults`. It is empty if they give none.
pub(super) fn shrink(case: &Case, mut fired: Vec<Firing>, watch: &mut Watch<'_>) -> Result<String, Refusal> {
    let mut reruns = 0;
    let mut violates = |firings: &[Firing]| {
        reruns += 1;
        let Some(run) = (reruns <= MAX_RERUNS).then(|| case.start_with(Draw::Exactly(firings.into())).ok()).flatten()
        else {
            return Ok(false);
        };
        watch.play_out(run).map(|run| run.violation().is_some())
    };
    if !violates(&fired)? {
        return Ok(String::new());
    }
    let mut index = 0;
    while index < fired.len() {
        let fewer = [&fired[..index], &fired[index + 1..]].concat();
        (fired, index) = if violates(&fewer)? { (fewer, 0) } else { (fired, index + 1) };
    }
    let pinned = case.script.faults.iter().enumerate().filter_map(|(index, fault)| {
        let on = Vec::from_iter(
            fired.iter().filter(|(it, _)| *it == index).map(|(_, call)| *call).chain(fault.on.iter().copied()),
        );
        (!on.is_empty()).then(|| as_yaml(fault, &on))
    });
    Ok(Vec::from_iter(pinned).join("\n"))
}

fn as_yaml(fault: &Fault, on: &[u64]) -> String {
    let text = |text: &str| serde_json::Value::from(text);
    let target = match &fault.target {
        FaultTarget::Call(Target::Task(name)) => format!("task: {}", text(name)),
        FaultTarget::Call(Target::Step(id)) => format!("step: {}", text(id)),
        FaultTarget::Signal(name) if fault.delay.is_zero() => format!("signal: {}, drop: true", text(name)),
        FaultTarget::Signal(name) => format!("signal: {}", text(name)),
    };
    let fails = fault
        .fails
        .as_ref()
        .map(|error| format!(", fails: {{kind: {}, message: {}}}", text(error.kind.as_str()), text(&error.cause)));
    let delay = (!fault.delay.is_zero()).then(|| format!(", delay: {}", format_duration(fault.delay)));
    format!("- {{{target}{}{}, on: {on:?}}}", fails.unwrap_or_default(), delay.unwrap_or_default())
}
