//! Compares the outcome of a run with a case's `expect`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flowstate_api::pb;
use flowstate_cel::{Map, Value};
use flowstate_engine::Redactor;
use flowstate_engine::{ErrorKind, Plan, StepKind};

use super::activity::Activity;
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
    /// Its kind and its step, unless it was refused before it began.
    pub(super) verdict: Option<&'a flowstate_engine::Verdict>,
    pub(super) record: Map,
    pub(super) inputs: Map,
    pub(super) outputs: Map,
    pub(super) activity: Arc<Activity>,
    /// It waits for a signal that will never come.
    pub(super) is_parked: bool,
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
    failures.extend(cause(expect, &workflow.plan, ending));
    failures.extend(steps(expect, workflow, ending));
    failures.extend(compensations(expect, ending));
    failures.extend(ending.activity.failures(expect));
    failures.extend(response(expect, workflow, ending, redactor));
    if !expect.claims.is_empty() {
        failures.extend(claims::failures(
            "expect.check",
            &expect.claims,
            &case.check_scope(ending),
            &workflow.plan,
            redactor,
        ));
    }
    failures.extend(broken_invariants(case, workflow, ending, redactor));
    failures
}

pub(super) fn broken_invariants(
    case: &Case,
    workflow: &Compiled,
    ending: &Ending<'_>,
    redactor: &Redactor,
) -> Vec<pb::Diagnostic> {
    match &case.script.invariants[..] {
        [] => Vec::new(),
        invariants => claims::failures("invariants", invariants, &case.check_scope(ending), &workflow.plan, redactor),
    }
}

fn response(expect: &Expect, workflow: &Compiled, ending: &Ending<'_>, redactor: &Redactor) -> Vec<pb::Diagnostic> {
    let Some(Placed { value: expected, place }) = expect.response.as_deref() else { return Vec::new() };
    let status = if ending.is_parked {
        "running"
    } else if ending.error.is_some() {
        "failed"
    } else {
        "completed"
    };
    if status != expected.status {
        return vec![place.finding(
            "expect.response",
            format!("the response was expected to say {}, and says {status}", expected.status),
        )];
    }
    let withheld = workflow.sensitive_output_names.iter().map(|name| (name.as_str(), Redactor::marker(name).into()));
    let mut outputs = ending.outputs.clone();
    withheld.for_each(|(name, marker)| outputs.insert(name, marker));
    expected
        .outputs
        .iter()
        .flat_map(|wanted| mismatches("output", wanted, &outputs, &workflow.sensitive_output_names, redactor))
        .collect()
}

/// Compares the step and the kind of a failure with those that `failed` names.
fn cause(expect: &Expect, plan: &Plan, ending: &Ending<'_>) -> Vec<pb::Diagnostic> {
    let (Some(failed), Some(error)) = (&expect.failed, ending.error) else { return Vec::new() };
    let mut findings = Vec::new();
    if let Some(expected) = &failed.value.step {
        // A callee's failure counts as that of its `call`.
        let is_call = |id: &&str| {
            plan.steps_with_id(id).iter().any(|&it| !plan[it].in_callee() && matches!(plan.kind(it), StepKind::Call(_)))
        };
        let address = ending.verdict.and_then(|verdict| verdict.address.as_ref());
        let step = address.and_then(|address| address.step_ids().find(is_call).or(address.step_ids().next_back()));
        if step != Some(&expected.value) {
            let place = step.map_or("outside any step".into(), |step| format!("in {step:?}"));
            let message =
                format!("the run was expected to fail in {:?}, and it failed {place}: {error}", expected.value);
            findings.push(expected.place.finding("expect.failed.step", message));
        }
    }
    let kind = ending.verdict.and_then(|verdict| verdict.kind.as_ref()).map_or("no kind", ErrorKind::as_str);
    if let Some(expected) = failed.value.error.as_ref().filter(|expected| expected.value != kind) {
        let known = ErrorKind::built_in().chain(plan.declared_errors());
        let message = match &expected.value {
            name if known.clone().any(|it| it == name) => {
                format!("the run was expected to fail with {name}, and it failed with {kind}: {error}")
            }
            name => format!(
                "the kind {name:?} is neither built in nor declared; choose from {}",
                Vec::from_iter(known).join(", ")
            ),
        };
        findings.push(expected.place.finding("expect.failed.error", message));
    }
    findings
}

fn status(script: &Script, ending: &Ending<'_>) -> Option<pb::Diagnostic> {
    let Expect { failed, error_contains, .. } = &script.expect;
    let responds_failed = script.expect.response.as_ref().is_some_and(|response| response.value.status == "failed");
    let message = match (failed.as_ref().map_or(responds_failed, |failed| failed.value.is_expected), ending.error) {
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
    let missing = ids(&expect.compensated).iter().filter(|id| !ending.activity.compensated.contains(&id.value));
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
