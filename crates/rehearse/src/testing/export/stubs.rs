//! Writes the stubs that answer each task call of a `Trial`.
//!
//! A call takes the first stub that matches and is not used up, so stubs with the same target and `where` answer in
//! order. Stubs that target a `task` come last, and get only the calls that a `step` stub cannot name.

use std::collections::{BTreeMap, BTreeSet};

use flowstate_cel::Value;
use flowstate_engine::{Catalog, Input};

use super::PLACEHOLDER;
use super::fixtures::Fixtures;
use super::trial::Call;
use super::yaml::Yaml;
use crate::Redaction;

/// The most stubs that get a `where`. A call tries one after another.
const MAX_TOLD_APART: usize = 200;

/// Calls in a row that one stub answers.
struct Stub<'a> {
    first: &'a Call,
    condition: Option<String>,
    /// None for the last of its target and `where`, which answers all the rest.
    times: Option<usize>,
}

pub(super) fn stubs(calls: &[Call], fixtures: &Fixtures, redaction: &Redaction) -> Vec<Yaml> {
    let mut targets = grouped(calls, target);
    targets.sort_by_key(|((key, _), _)| *key == "task");
    let all = |tell_apart: bool| {
        let of_target =
            |calls: &Vec<_>| of_target(calls, tell_apart.then(|| telling_input(calls, redaction)).flatten());
        Vec::from_iter(targets.iter().flat_map(|(_, calls)| of_target(calls)))
    };
    // Prefer stubs with a `where`, which stay right if the order of calls changes. But calls with equal results then
    // cannot share a stub, so go without if there would be too many.
    let stubs = Some(all(true)).filter(|stubs| stubs.len() <= MAX_TOLD_APART).unwrap_or_else(|| all(false));
    stubs.iter().map(|stub| stub.write(fixtures)).collect()
}

fn target(call: &Call) -> (&'static str, &str) {
    call.step.as_deref().map_or(("task", &call.task), |step| ("step", step))
}

/// The calls of each key, with the keys in the order of their first calls.
fn grouped<'a, K: Ord + Clone>(
    calls: impl IntoIterator<Item = &'a Call>,
    key: impl Fn(&'a Call) -> K,
) -> Vec<(K, Vec<&'a Call>)> {
    let mut groups = Vec::<(K, Vec<_>)>::new();
    let mut places = BTreeMap::new();
    for call in calls {
        let place = *places.entry(key(call)).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(call);
    }
    groups
}

fn of_target<'a>(calls: &[&'a Call], telling: Option<&str>) -> Vec<Stub<'a>> {
    let mut stubs = Vec::new();
    for (condition, calls) in grouped(calls.iter().copied(), |call| comparison(call, telling?)) {
        let rows = calls.chunk_by(|one, next| one.result == next.result);
        stubs.extend(rows.map(|row| Stub { first: row[0], condition: condition.clone(), times: Some(row.len()) }));
        stubs.last_mut().into_iter().for_each(|last| last.times = None);
    }
    stubs
}

/// If the calls have different results, the input that best distinguishes them, for use in a `where`.
fn telling_input<'a>(calls: &[&'a Call], redaction: &Redaction) -> Option<&'a str> {
    let first = calls.first().filter(|first| calls.iter().any(|call| call.result != first.result))?;
    let is_deferred = |name| {
        Catalog::builtin().task(&first.task).and_then(|task| task.input(name)).is_some_and(|input| input.deferred)
    };
    let distinct = |name: &'a String| {
        let values = calls.iter().map(|call| match call.inputs.get(name)? {
            // A value that is not equal to itself holds a NaN.
            Input::Value(value) if value.equals(value) => Some(value.to_string())
                .filter(|text| redaction.value(value) == *value && !text.contains(crate::redaction::MARKER_START)),
            _ => None,
        });
        Some((values.collect::<Option<BTreeSet<_>>>()?.len(), name.as_str()))
    };
    let inputs = first.inputs.keys().rev().filter(|name| !is_deferred(name)).filter_map(distinct);
    inputs.filter(|(count, _)| *count > 1).max_by_key(|(count, _)| *count).map(|(_, name)| name)
}

fn comparison(call: &Call, name: &str) -> Option<String> {
    let Input::Value(value) = call.inputs.get(name)? else { return None };
    let is_word =
        name.chars().all(|c| c.is_ascii_alphabetic() || c == '_') && flowstate_cel::parse(&format!("a.{name}")).is_ok();
    Some(if is_word {
        format!("inputs.{name} == {value}")
    } else {
        format!("inputs[{}] == {value}", Value::from(name))
    })
}

impl Stub<'_> {
    fn write(&self, fixtures: &Fixtures) -> Yaml {
        let (key, name) = target(self.first);
        let mut entries = vec![(key, Yaml::text(name))];
        entries.extend(self.condition.as_deref().map(|condition| ("where", Yaml::text(condition))));
        entries.extend(self.times.map(|times| ("times", Yaml::Scalar(times.to_string()))));
        let (key, reply) = match &self.first.result {
            Ok(outputs) => ("returns", Yaml::of(&outputs.clone().into(), &mut as_template)),
            Err(error) => {
                ("fails", Yaml::map([("kind", Yaml::text(error.kind.as_str())), ("message", Yaml::text(&error.cause))]))
            }
        };
        if !reply.is_empty() {
            entries.push((key, reply.noted_if(fixtures.withheld_results.contains(&self.first.address), PLACEHOLDER)));
        }
        Yaml::map(entries)
    }
}

/// In `returns`, what is not plain text is written as the expression that gives it.
fn as_template(value: &Value) -> Yaml {
    match value.as_str().filter(|text| !text.contains("${")) {
        Some(text) => Yaml::text(text),
        None => Yaml::text(&format!("${{{value}}}")),
    }
}
