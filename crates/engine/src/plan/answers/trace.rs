//! Follows one expression to the gates whose answers it reads.
//!
//! This is abstract interpretation: an expression evaluates to the set of [`Sources`] that its value may come from.
//! Selecting an output of a gate reads that output. A use that cannot be followed further, such as
//! `json.encode(steps.ask)`, counts as reading every output.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_api::pb::value::{Kind, structure};
use flowstate_api::{expr, pb};
use flowstate_cel::{Ast, Comprehension, Expr, ExprKind, Value};

use super::AnswerReads;
use super::names::Names;
use crate::StepIndex;

/// The most sources that are followed in one plan. Only thousands of steps that each use all of `steps` reach this
/// limit. Past it, expressions count as reading nothing, so their gates fail on a rejection.
const MAX_WORK: usize = 5_000_000;

/// A step whose outputs hold an answer.
pub(super) enum Holder<'a> {
    /// A gate with a prompt, and the parts of the answer that each of its outputs exposes.
    Gate(StepIndex, BTreeMap<&'a str, AnswerReads>),
    /// A step whose task is provided.
    Tool(StepIndex),
    /// A `for_each` or `loop`, and the holders in an entry of its `results`.
    Loop(BTreeMap<&'a str, usize>),
}

/// A map that holds an answer, inside `lists` levels of lists. An optional counts as what it holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Source {
    map: Place,
    lists: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// `steps`.
    Steps,
    /// `steps.<id>`, for this holder.
    Outputs(usize),
    /// An entry of this holder's `results`.
    Round(usize),
}

pub(super) type Sources = BTreeSet<Source>;

#[derive(Default)]
pub(super) struct Scope<'a> {
    /// Each visible step, and its holder if it is one.
    pub(super) steps: Names<'a, Option<usize>>,
    /// Step vars, items and loop states.
    pub(super) names: Names<'a, Sources>,
}

/// The variables of the macros around a part of an expression, innermost last.
type Bound<'e> = Vec<(&'e str, Sources)>;

#[derive(Default)]
pub(super) struct Tracer<'a> {
    pub(super) scope: Scope<'a>,
    pub(super) reads: BTreeMap<StepIndex, AnswerReads>,
    /// The latest task step so far, and whether the run's own outputs are being traced.
    pub(super) last_task: Option<StepIndex>,
    pub(super) is_in_run_outputs: bool,
    /// The outputs that are read of each [`Holder::Tool`]. It is removed once any may be.
    pub(super) outputs_read: BTreeMap<StepIndex, BTreeSet<String>>,
    /// A step hides a holder with the same id, which shows again if that step is skipped.
    hides_a_holder: bool,
    holders: Vec<Holder<'a>>,
    work: usize,
}

impl<'a> Tracer<'a> {
    pub(super) fn add(&mut self, holder: Holder<'a>) -> usize {
        self.holders.push(holder);
        self.holders.len() - 1
    }

    /// Makes a step visible to later expressions.
    pub(super) fn reveal(&mut self, id: &'a str, holder: Option<usize>) {
        self.hides_a_holder |= self.scope.steps.get(id).is_some_and(Option::is_some);
        self.scope.steps.push(id, holder);
    }

    /// Whether more may be read than was found.
    pub(super) fn has_lost_track(&self) -> bool {
        self.hides_a_holder || self.work > MAX_WORK
    }

    /// Notes that an expression looks at whether these have the output `key`, or at all their keys. That reads no gate's
    /// answer, but a tool must not leave out what is looked for.
    fn read_keys(&mut self, sources: &Sources, key: Option<&str>) {
        let is_tool = |source: &&Source| {
            source.lists == 0 && matches!(source.map, Place::Outputs(it) if matches!(self.holders[it], Holder::Tool(_)))
        };
        let tools = sources.iter().filter(is_tool).copied().collect();
        self.select(tools, key);
    }

    /// Notes that the whole of each value is used.
    pub(super) fn read_all<'v>(&mut self, values: impl IntoIterator<Item = &'v pb::Value>) {
        for value in values {
            let sources = self.value(value);
            self.read_whole(sources);
        }
    }

    /// The sources that `value` may come from. The caller binds them to a name, such as a step var.
    pub(super) fn value(&mut self, value: &pb::Value) -> Sources {
        // No expression before the first gate can read an answer.
        if self.holders.is_empty() {
            return Sources::new();
        }
        let mut sources = Sources::new();
        for ast in expressions(value) {
            sources.extend(self.eval(&ast.root, &mut Bound::new()));
        }
        if matches!(value.kind, Some(Kind::Expr(_))) { sources } else { self.read_whole(sources) }
    }

    /// The elements of each list, and the values of each map.
    pub(super) fn members(&mut self, sources: Sources) -> Sources {
        self.select(sources, None)
    }

    /// Marks everything in `sources` as read. Returns no sources, since nothing is left to follow.
    pub(super) fn read_whole(&mut self, mut sources: Sources) -> Sources {
        while !sources.is_empty() {
            sources = self.members(sources.into_iter().map(|source| Source { lists: 0, ..source }).collect());
        }
        sources
    }

    /// The member at `key`, or any member if the key is computed.
    fn select(&mut self, sources: Sources, key: Option<&str>) -> Sources {
        let outputs = |holder: &usize| Source { map: Place::Outputs(*holder), lists: 0 };
        let mut selected = Sources::new();
        for Source { map, lists } in sources {
            if self.work > MAX_WORK {
                break;
            }
            match (map, key) {
                _ if lists > 0 => selected.extend([Source { map, lists: lists - 1 }]),
                (Place::Steps, Some(id)) => {
                    selected.extend(self.scope.steps.get(id).into_iter().flatten().map(outputs))
                }
                (Place::Steps, None) => {
                    self.work += self.scope.steps.len();
                    selected.extend(self.scope.steps.visible().flatten().map(outputs));
                }
                (Place::Outputs(holder) | Place::Round(holder), _) => match &self.holders[holder] {
                    // Returning a gate's whole record in the run's outputs does not count as reading its answer if a
                    // task comes after the gate, because that task ran whatever the answer was.
                    Holder::Gate(step, _)
                        if key.is_none() && self.is_in_run_outputs && self.last_task > Some(*step) => {}
                    Holder::Gate(step, named) => {
                        self.work += named.len();
                        let reads = self.reads.entry(*step).or_default();
                        entries(named, key).for_each(|output| reads.add(*output));
                    }
                    Holder::Tool(step) => match key {
                        Some(key) => {
                            self.outputs_read.get_mut(step).into_iter().for_each(|read| _ = read.insert(key.into()))
                        }
                        None => drop(self.outputs_read.remove(step)),
                    },
                    Holder::Loop(direct) if map == Place::Round(holder) => {
                        self.work += key.map_or(direct.len(), |_| 1);
                        selected.extend(entries(direct, key).map(outputs));
                    }
                    Holder::Loop(_) if key.is_none_or(|key| key == "results") => {
                        selected.insert(Source { map: Place::Round(holder), lists: 1 });
                    }
                    Holder::Loop(_) => {}
                },
            }
        }
        selected
    }

    fn eval<'e>(&mut self, expr: &'e Expr, bound: &mut Bound<'e>) -> Sources {
        if self.work > MAX_WORK {
            return Sources::new();
        }
        if let Some(gate) = payload_of_comment(expr).and_then(|payload| member(payload, "payload")) {
            self.eval(gate, bound);
            return Sources::new();
        }
        let sources = match &expr.kind {
            ExprKind::Ident(name) => self.look_up(name, bound),
            ExprKind::Select { operand, field, test_only } => {
                let sources = self.eval(operand, bound);
                self.read_keys(&sources, Some(field));
                if *test_only { Sources::new() } else { self.select(sources, Some(field)) }
            }
            ExprKind::Call { function, .. } => {
                let operands = Vec::from_iter(expr.children().map(|child| self.eval(child, bound)));
                let key = expr.children().nth(1).and_then(Expr::as_const).and_then(Value::as_str);
                self.call(function, operands, key)
            }
            ExprKind::List { elements, .. } => {
                let sources = elements.iter().flat_map(|element| self.eval(element, bound));
                sources.map(|source| Source { lists: source.lists + 1, ..source }).collect()
            }
            ExprKind::Comprehension(fold) => self.fold(fold, bound),
            ExprKind::Map { .. } | ExprKind::Const(_) | ExprKind::Unspecified => {
                let sources = expr.children().flat_map(|child| self.eval(child, bound)).collect();
                self.read_whole(sources)
            }
        };
        self.work += sources.len();
        sources
    }

    fn look_up(&self, name: &str, bound: &Bound<'_>) -> Sources {
        if let Some((_, sources)) = bound.iter().rev().find(|(variable, _)| *variable == name) {
            return sources.clone();
        }
        match name.trim_start_matches('.') {
            "steps" => [Source { map: Place::Steps, lists: 0 }].into(),
            name => self.scope.names.get(name).cloned().unwrap_or_default(),
        }
    }

    /// `key` is the second operand, if that is a string literal.
    fn call(&mut self, function: &str, mut operands: Vec<Sources>, key: Option<&str>) -> Sources {
        if matches!(function, "size" | "@in") {
            operands.iter().for_each(|operand| self.read_keys(operand, None));
        }
        match (function, &mut operands[..]) {
            ("_[_]" | "_[?_]" | "_?._", [from, _]) => self.select(std::mem::take(from), key),
            ("first" | "last", [list]) => self.members(std::mem::take(list)),
            ("flatten", [list, ..]) => {
                list.iter().map(|it| Source { lists: it.lists.saturating_sub(1).max(1), ..*it }).collect()
            }
            // These tell only whether a step ran, or how often.
            ("size" | "hasValue" | "type", _) => Sources::new(),
            ("@in", [_, within]) if within.iter().all(|source| source.lists == 0) => Sources::new(),
            // These give one of their operands, or a list of its elements. `of` is `optional.of`.
            (
                "_?_:_"
                | "_+_"
                | "dyn"
                | "value"
                | "or"
                | "orValue"
                | "of"
                | "optional.of"
                | "reverse"
                | "slice"
                | "@sortByAssociatedKeys",
                _,
            ) => operands.into_iter().flatten().collect(),
            _ => self.read_whole(operands.into_iter().flatten().collect()),
        }
    }

    fn fold<'e>(&mut self, fold: &'e Comprehension, bound: &mut Bound<'e>) -> Sources {
        let outer = bound.len();
        let mut range = self.eval(&fold.iter_range, bound);
        let mut total = self.eval(&fold.accu_init, bound);
        bound.push((&fold.accu_var, total.clone()));
        if let Some(second) = &fold.iter_var2 {
            bound.extend([(fold.iter_var.as_str(), Sources::new()), (second, self.members(range))]);
        } else {
            // With one variable, a macro over a map sees only its keys, and those hold no answer.
            self.read_keys(&range, None);
            range.retain(|source| source.lists > 0);
            bound.push((&fold.iter_var, self.members(range)));
        }
        self.eval(&fold.loop_condition, bound);
        total.extend(self.eval(&fold.loop_step, bound));
        bound.truncate(outer);
        bound.push((&fold.accu_var, total));
        let result = self.eval(&fold.result, bound);
        bound.truncate(outer);
        result
    }
}

/// `x`, if `expr` is `x.comment`. An approval and a rejection both have a comment, so reading it decides nothing.
pub(super) fn payload_of_comment(expr: &Expr) -> Option<&Expr> {
    member(expr, "comment")
}

/// `x`, if `expr` is `x.name`, `x.?name`, `x['name']` or `has(x.name)`.
fn member<'e>(expr: &'e Expr, name: &str) -> Option<&'e Expr> {
    if let ExprKind::Select { operand, field, .. } = &expr.kind {
        return (field == name).then_some(operand);
    }
    match ["_[_]", "_[?_]", "_?._"].into_iter().find_map(|operator| expr.as_call(operator))? {
        [operand, key] if key.as_const().and_then(Value::as_str) == Some(name) => Some(operand),
        _ => None,
    }
}

/// The entry at `key`, or all of them.
fn entries<'m, T>(map: &'m BTreeMap<&str, T>, key: Option<&str>) -> impl Iterator<Item = &'m T> {
    let all = key.is_none().then(|| map.values());
    key.and_then(|key| map.get(key)).into_iter().chain(all.into_iter().flatten())
}

/// The expressions in a value, at any depth.
pub(super) fn expressions(value: &pb::Value) -> Vec<Ast> {
    let mut found = Vec::new();
    let mut pending = vec![value];
    while let Some(value) = pending.pop() {
        match &value.kind {
            Some(Kind::Expr(parsed)) => found.extend(expr::from_pb(parsed).ok()),
            Some(Kind::Structure(structure)) => match &structure.kind {
                Some(structure::Kind::List(list)) => pending.extend(&list.values),
                Some(structure::Kind::Map(map)) => pending.extend(map.entries.values()),
                None => {}
            },
            _ => {}
        }
    }
    found
}
