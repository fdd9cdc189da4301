//! Compares the outcome of a run with a case's `expect`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flowstate_api::pb;
use flowstate_cel::{Map, Value};
use flowstate_engine::Redactor;

use super::case::Case;
use super::claims;
use super::difference::Difference;
use super::outline::Placement;
use super::script::{Expect, Place, Placed, Script, ids};
use super::workflow::Compiled;

/// The outcome of a run. Nothing here is redacted.
#[derive(Default)]
pub(super) struct Ending<'a> {
    /// Why it failed, if it did.
    pub(super) error: Option<&'a str>,
    pub(super) record: Map,
    pub(super) inputs: Map,
    pub(super) outputs: Map,
    /// The ids of the steps whose `undo` succeeded.
    pub(super) compensated: Arc<BTreeSet<String>>,
}

/// Every expectation that `ending` does not meet.
pub(super) fn failures(
    case: &Case,
    workflow: &Compiled,
    ending: &Ending<'_>,
    redactor: &Redactor,
) -> Vec<pb::Diagnostic> {
    let expect = &case.script.expect;
    let mut failures = Vec::from_iter(status(&case.script, ending).into_iter().chain(error_text(expect, ending)));
    if let Some(outputs) = expect.outputs.as_ref().filter(|_| ending.error.is_none()) {
        failures.extend(mismatches("output", outputs, &ending.outputs, &workflow.sensitive_output_names, redactor));
    }
    failures.extend(steps(expect, workflow, ending));
    failures.extend(compensations(expect, ending));
    if !expect.claims.is_empty() {
        failures.extend(claims::failures(&expect.claims, &case.check_scope(ending), &workflow.plan, redactor));
    }
    failures
}

fn status(script: &Script, ending: &Ending<'_>) -> Option<pb::Diagnostic> {
    let Expect { failed, error_contains, .. } = &script.expect;
    let message = match (failed.as_ref().is_some_and(|failed| failed.value), ending.error) {
        (true, None) => "the run was expected to fail, and it completed".to_owned(),
        (false, Some(error)) if failed.is_none() && error_contains.is_some() => {
            format!("the run failed, and `error_contains` needs `failed: true` beside it: {error}")
        }
        (false, Some(error)) => format!("the run failed: {error}"),
        _ => return None,
    };
    Some(failed.as_ref().map_or(script.place, |failed| failed.place).finding("expect.failed", message))
}

fn error_text(expect: &Expect, ending: &Ending<'_>) -> Option<pb::Diagnostic> {
    let Placed { value: wanted, place } = expect.error_contains.as_deref()?;
    let message = match ending.error {
        Some(error) if error.contains(wanted) => return None,
        Some(error) => format!("the run's error does not contain {wanted:?}: {error}"),
        None => format!("expected an error that contains {wanted:?}, and the run completed"),
    };
    Some(place.finding("expect.error_contains", message))
}

/// How `actual` differs from `expected`, name by name. `noun` is `output` or `input`.
pub(super) fn mismatches(
    noun: &str,
    expected: &Placed<BTreeMap<String, Placed<Value>>>,
    actual: &Map,
    sensitive: &BTreeSet<String>,
    redactor: &Redactor,
) -> Vec<pb::Diagnostic> {
    let extra = actual.iter().filter_map(|(name, _)| name.as_str()).filter(|name| !expected.value.contains_key(*name));
    let mismatches = expected.value.keys().map(String::as_str).chain(extra).filter_map(|name| {
        let written = expected.value.get(name);
        let difference = Difference::of(written.map(|written| &written.value), actual.field(name))?;
        let message = match sensitive.contains(name) {
            true => format!("{noun} {name:?} is not as expected; it is sensitive, so neither value is shown"),
            false => difference.describe(&format!("{noun} {name:?}"), redactor),
        };
        let place = written.map_or(expected.place, |written| written.place);
        Some(pb::Diagnostic { value: name.to_owned(), ..place.finding(format!("expect.{noun}s"), message) })
    });
    mismatches.collect()
}

fn steps(expect: &Expect, workflow: &Compiled, ending: &Ending<'_>) -> Vec<pb::Diagnostic> {
    let nameable = &workflow.outline.nameable;
    let is_recorded = |id: &str| ending.record.field(id).is_some();
    let not_skipped = |id: &str| match nameable.get(id) {
        _ if is_recorded(id) => Some("it ran"),
        Some(Placement::Branch) if ending.error.is_some() => {
            Some("the run failed, and a step of a `parallel` branch can then have run without being recorded")
        }
        _ => None,
    };
    let mut failures = Vec::new();
    let mut fail = |field: &str, id: &str, place: Place, message: String| {
        failures.push(pb::Diagnostic { step: id.to_owned(), ..place.finding(field, message) });
    };
    for Placed { value: id, place } in ids(&expect.ran).iter().filter(|id| !is_recorded(&id.value)) {
        fail("expect.ran", id, *place, format!("step {id:?} was expected to run, and is not in the run's record"));
    }
    for Placed { value: id, place } in ids(&expect.skipped) {
        if let Some(why) = not_skipped(id) {
            fail("expect.skipped", id, *place, format!("step {id:?} was expected to be skipped, but {why}"));
        }
    }
    if let Some(others) = &expect.others_skipped {
        let named: BTreeSet<_> = ids(&expect.ran).iter().chain(ids(&expect.skipped)).map(|id| &id.value).collect();
        for id in nameable.keys().filter(|id| !named.contains(id)) {
            if let Some(why) = not_skipped(id) {
                fail("expect.others", id, others.place, format!("step {id:?} is not under `ran`, but {why}"));
            }
        }
    }
    failures
}

fn compensations(expect: &Expect, ending: &Ending<'_>) -> impl Iterator<Item = pb::Diagnostic> {
    let missing = ids(&expect.compensated).iter().filter(|id| !ending.compensated.contains(&id.value));
    missing.map(|Placed { value: id, place }| {
        let has_failed =
            ending.record.field(id).and_then(Value::as_map).is_some_and(|step| step.field("error").is_some());
        let why = match ending.error {
            None => "the run completed, so nothing was undone".to_owned(),
            Some(_) if has_failed => {
                "the step itself failed, and only a step that succeeded registers its `undo`".to_owned()
            }
            Some(error) => format!("the run ended with: {error}"),
        };
        pb::Diagnostic {
            value: id.clone(),
            ..place.finding("expect.compensated", format!("step {id:?} was not undone; {why}"))
        }
    })
}
