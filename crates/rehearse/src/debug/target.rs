//! Naming steps in a command: by id, or by the end of an address.

use std::fmt;

use flowstate_api::Refusal;
use flowstate_cel::nearest;
use flowstate_engine::{Address, Plan, StepIndex, StepKind};

/// What follows a step's label in an address, to say which of its blocks is meant.
const BLOCK_MARKS: [char; 4] = ['[', '#', '?', '('];
const MAX_LISTED_IDS: usize = 10;

/// Some occurrences of a step: `fetch`, `each[2]/fetch`, or `each/fetch` for any iteration.
#[derive(Clone, Debug)]
pub(super) struct Target(String);

impl Target {
    /// Refuses text that no occurrence of any step of `plan` could match.
    pub(super) fn new(text: &str, plan: &Plan) -> Result<Self, Refusal> {
        let parts: Vec<_> = text.rsplit('/').map(Part::new).collect();
        if let Some(unknown) = parts.iter().find(|part| plan.steps_with_id(part.id).is_empty()) {
            return Err(format!("no step has the id {:?}; {}", unknown.id, advise(unknown.id, plan)).into());
        }
        let namesakes = plan.steps_with_id(parts[0].id);
        if namesakes.iter().any(|&step| could_match(&parts, step, plan)) {
            return Ok(Self(text.to_owned()));
        }
        let example = first_address(namesakes[0], plan);
        Err(format!("no step has an address that ends in {text:?}; write the id alone, or an address like `{example}`")
            .into())
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn matches(&self, address: &Address) -> bool {
        let mut parts = address.as_str().rsplit('/').map(Part::new);
        self.0.rsplit('/').map(Part::new).all(|wanted| parts.next().is_some_and(|part| wanted.covers(&part)))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Whether `address` is in one of the blocks of the step at `container`, at any depth.
pub(super) fn is_inside(address: &Address, container: &Address) -> bool {
    address.as_str().strip_prefix(container.as_str()).is_some_and(|rest| rest.starts_with(BLOCK_MARKS))
}

/// The id of every step, callees' included.
pub(super) fn ids(plan: &Plan) -> impl Iterator<Item = &str> {
    plan.steps().map(|(_, step)| step.id())
}

/// One level of an address.
struct Part<'a> {
    id: &'a str,
    /// `~2` on a step that repeats an id.
    repeat: &'a str,
    /// `[2]`, `#1`, `?default` or `(callee)`.
    block: &'a str,
}

impl<'a> Part<'a> {
    fn new(text: &'a str) -> Self {
        let (label, block) = text.split_at(text.find(BLOCK_MARKS).unwrap_or(text.len()));
        let (id, repeat) = label.split_at(label.find('~').unwrap_or(label.len()));
        Self { id, repeat, block }
    }

    /// Whether this part of a target matches `actual`. What the target leaves out matches anything: `each` matches `each[2]`.
    fn covers(&self, actual: &Part<'_>) -> bool {
        self.id == actual.id && ["", actual.repeat].contains(&self.repeat) && ["", actual.block].contains(&self.block)
    }

    fn names_a_block_of(&self, kind: StepKind<'_>) -> bool {
        let number = |open: &str, close: &str| {
            let digits = self.block.strip_prefix(open).and_then(|rest| rest.strip_suffix(close));
            digits.is_some_and(|digits| digits.parse::<u32>().is_ok_and(|index| index.to_string() == digits))
        };
        match kind {
            StepKind::ForEach | StepKind::Loop => number("[", "]"),
            StepKind::Parallel => number("#", ""),
            StepKind::Switch => number("?", "") || self.block == "?default",
            _ => self.block == first_block(kind),
        }
    }
}

/// Whether `parts`, innermost first, fit `step` and the steps around it.
fn could_match(parts: &[Part<'_>], step: StepIndex, plan: &Plan) -> bool {
    let mut around = std::iter::successors(Some(step), |&step| plan.parent(step));
    let fits = |part: &Part<'_>, step: StepIndex| {
        part.id == plan[step].id() && (part.block.is_empty() || part.names_a_block_of(plan.kind(step)))
    };
    parts[0].block.is_empty() && parts.iter().all(|part| around.next().is_some_and(|step| fits(part, step)))
}

fn first_address(step: StepIndex, plan: &Plan) -> String {
    let around = std::iter::successors(plan.parent(step), |&step| plan.parent(step));
    around.fold(plan[step].id().to_owned(), |inner, step| {
        format!("{}{}/{inner}", plan[step].id(), first_block(plan.kind(step)))
    })
}

fn first_block(kind: StepKind<'_>) -> String {
    match kind {
        StepKind::ForEach | StepKind::Loop => "[0]".to_owned(),
        StepKind::Parallel => "#0".to_owned(),
        StepKind::Switch => "?0".to_owned(),
        StepKind::Call(callee) => format!("({callee})"),
        StepKind::Task(_) | StepKind::Value | StepKind::Fail | StepKind::Wait | StepKind::WaitForSignal(_) => {
            String::new()
        }
    }
}

fn advise(id: &str, plan: &Plan) -> String {
    if let Some(near) = nearest(id, ids(plan)) {
        return format!("did you mean {near:?}?");
    }
    let more = if ids(plan).nth(MAX_LISTED_IDS).is_some() { ", …" } else { "" };
    format!("the steps are {}{more}", ids(plan).take(MAX_LISTED_IDS).collect::<Vec<_>>().join(", "))
}
