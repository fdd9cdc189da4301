//! The rules about what steps do, and leave undone.

use std::collections::BTreeSet;

use flowstate_cel::Value;
use flowstate_yaml::{Span, quote};

use super::Linter;
use crate::syntax::{SHAPING_INPUT, Step, Task, Work};
use crate::tools::{Symbol, words};

/// A step, and what holds it.
#[derive(Clone, Copy)]
struct Placed<'a> {
    step: &'a Step<'a>,
    /// The innermost `for_each` or `loop` around it.
    repeater: Option<&'a Step<'a>>,
    /// Whether the run goes on if it fails.
    is_tolerated: bool,
    /// The first step after it that can fail the run.
    next_risk: Option<&'a Step<'a>>,
    is_last: bool,
}

impl<'a> Linter<'a> {
    pub(super) fn steps(&mut self) {
        let used = Vec::from_iter(self.index.mentions.values().filter(|it| !it.is_declaration).map(|it| &it.symbol));
        let read = BTreeSet::from_iter(
            used.iter().filter_map(|symbol| if let Symbol::Step(id) = symbol { Some(*id) } else { None }),
        );
        let reads_all = used.contains(&&Symbol::Whole("steps"));
        let is_read = |step: &Step| reads_all || step.id.as_ref().is_none_or(|id| read.contains(&id.span));
        let mut all = Vec::new();
        place(&self.file.steps, None, &mut all);
        for placed in all {
            let Placed { step, repeater, .. } = placed;
            let at = step.id.as_ref().map_or(step.span, |id| id.span);
            match &step.work.value {
                Work::Task(task) => self.task(task, placed),
                // One that asks nobody, in a loop, is how an entity waits for its next message.
                Work::Gate(gate) if gate.timeout.is_none() && (gate.prompt.is_some() || repeater.is_none()) => {
                    self.report(
                        "gate-without-timeout",
                        at,
                        "this waits for ever if nobody answers; give it a `timeout`",
                    );
                }
                // With no `outputs`, the steps are the run's result.
                Work::Value(_)
                    if !(is_read(step)
                        || repeater.is_some_and(is_read)
                        || (placed.is_last && self.file.outputs.is_empty())) =>
                {
                    self.report("unused-step", at, "nothing reads this value; remove the step, or add it to `outputs`");
                }
                _ => {}
            }
        }
        if !used.contains(&&Symbol::Whole("inputs")) {
            self.unused_inputs(&used);
        }
    }

    fn task(&mut self, task: &Task, Placed { step, repeater, next_risk, .. }: Placed<'_>) {
        let is_undone = step.undo.is_some() || self.file.holds_on_failure;
        if let Some(risk) = next_risk.filter(|_| !is_undone && self.writes(task)) {
            let message = format!(
                "this changes something, and stays done if {} fails after it; add an `undo`, or `on_failure: hold`",
                quote(risk.id())
            );
            self.report("write-without-undo", task.key, message);
        }
        let is_shaped = task.shape.is_some() || task.inputs.iter().any(|input| input.name == SHAPING_INPUT);
        let fetches = (task.name == "http" || task.name.contains('.')) && !self.writes(task);
        let is_sifted = || literal(task, "parse_json") == Some(Value::Bool(true)) && self.is_only_sifted(step);
        if fetches && !is_shaped && (repeater.is_some() || is_sifted()) {
            let why = if repeater.is_some() { "of each round" } else { "but reads only a summary of it" };
            let message = format!("the run keeps the whole response {why}; pick what it needs with `outputs`");
            self.report("response-kept-whole", task.key, message);
        }
    }

    fn writes(&self, task: &Task) -> bool {
        let is_safe = |method: &str| ["GET", "HEAD", "OPTIONS"].iter().any(|safe| method.eq_ignore_ascii_case(safe));
        match task.name {
            "http" => {
                literal(task, "method").is_some_and(|method| method.as_str().is_some_and(|method| !is_safe(method)))
            }
            name => {
                self.catalog.task(name).and_then(|schema| schema.tool.as_ref()).is_some_and(|tool| !tool.is_read_only)
            }
        }
    }

    /// Whether each use of the step's JSON maps or filters a list in it.
    fn is_only_sifted(&self, step: &Step) -> bool {
        let Some(id) = step.id.as_ref().map(|id| Symbol::Step(id.span)) else { return false };
        let chain = |span: Span| words(&self.text[span.start..], ".").next().map_or("", |(_, chain)| chain);
        let uses = Vec::from_iter(
            self.index
                .of(&id)
                .filter(|it| !it.is_declaration)
                .map(|it| chain(it.span))
                .filter(|chain| chain.contains(".json")),
        );
        !uses.is_empty()
            && uses.iter().all(|chain| {
                [".map", ".filter", ".exists", ".all", ".size"].iter().any(|method| chain.ends_with(method))
            })
    }

    fn unused_inputs(&mut self, used: &[&Symbol]) {
        let mut read = BTreeSet::from_iter(used.iter().filter_map(|symbol| {
            if let Symbol::Declared("inputs", name) = symbol { Some(name.as_str()) } else { None }
        }));
        // The index does not cover policies.
        let policies = ["signals", "debug"].into_iter().filter_map(|key| self.root.get(key));
        read.extend(policies.flat_map(|policy| words(&self.text[policy.span.range()], "")).map(|(_, word)| word));
        for input in self.file.inputs.iter().filter(|input| !read.contains(input.name)) {
            self.report(
                "unused-input",
                input.key,
                format!("nothing reads the input {}; use it, or remove it", quote(input.name)),
            );
        }
    }
}

fn literal(task: &Task, name: &str) -> Option<Value> {
    task.inputs.iter().find(|input| input.name == name)?.value.literal()
}

/// Adds the steps of `list` and those inside them. Gives the first that can fail the run.
fn place<'a>(list: &'a [Step<'a>], parent: Option<Placed<'a>>, all: &mut Vec<Placed<'a>>) -> Option<&'a Step<'a>> {
    let repeats = |parent: &Placed<'_>| matches!(parent.step.work.value, Work::ForEach(_) | Work::Loop(_));
    let repeater = parent.and_then(|parent| if repeats(&parent) { Some(parent.step) } else { parent.repeater });
    let mut first_risk = None;
    for (from_end, step) in list.iter().rev().enumerate() {
        let is_tolerated =
            step.tolerates.as_ref().is_some_and(Vec::is_empty) || parent.is_some_and(|parent| parent.is_tolerated);
        let next_risk = first_risk.or(parent.and_then(|parent| parent.next_risk));
        let placed = Placed { step, repeater, is_tolerated, next_risk, is_last: from_end == 0 };
        all.push(placed);
        let inner = Vec::from_iter(step.bodies().into_iter().filter_map(|body| place(body, Some(placed), all)));
        let can_fail = match &step.work.value {
            Work::Task(task) => task.name != "log",
            Work::Gate(gate) => gate.prompt.is_some(),
            Work::Call(_) | Work::Fail(_) => true,
            _ => false,
        };
        first_risk = Some(step).filter(|_| can_fail && !is_tolerated).or(inner.first().copied()).or(first_risk);
    }
    first_risk
}
