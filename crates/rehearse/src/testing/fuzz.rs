//! Running a case again on inputs that are made from the workflow's declarations.

use std::sync::Arc;

use flowstate_api::{Refusal, pb};
use flowstate_cel::Value;
use flowstate_engine::ErrorKind;

use super::case::Case;
use super::runner::Watch;
use super::samples;
use super::script::{Expect, Script, Start};
use super::secrecy::{message, shown};

/// The most sets of inputs for one case.
pub const MAX_FUZZ_RUNS: u32 = 10_000;
/// How many sets are drawn for each that is asked for, since binding refuses some.
const DRAWS_PER_RUN: usize = 8;

/// How each case is fuzzed.
#[derive(Clone, Copy, Debug)]
pub struct Fuzzing {
    /// How many sets of inputs it is run on.
    pub runs: u32,
    /// The seed of the sets that come after the boundary values.
    pub seed: u64,
}

/// An input, and the value that it gets in place of the case's. With none it is left out.
type Change<'a> = (&'a str, Option<Value>);

enum Tried {
    /// Binding refused the inputs.
    Refused,
    /// The run took a way for which the case has no stub or signal.
    Unjudged,
    Judged(Option<String>),
}

/// Tries the boundary values of one input at a time, and then mixes of them. It stops at the first finding.
pub(super) fn fuzz(
    case: &Case,
    Fuzzing { runs, seed }: Fuzzing,
    watch: &mut Watch<'_>,
) -> Result<pb::FuzzReport, Refusal> {
    let mut report = pb::FuzzReport::default();
    let is_replay = case.script.start.as_ref().is_some_and(|start| matches!(start.value, Start::Replay(_)));
    let Some(workflow) = case.workflow.if_compiled().map(|compiled| &compiled.message).filter(|_| !is_replay) else {
        return Ok(report);
    };
    let choices = workflow.declared_inputs.iter().filter(|input| !input.sensitive).map(|input| {
        let values =
            samples::of(input, &workflow.declared_types).into_iter().map(Some).chain((!input.required).then_some(None));
        Vec::from_iter(values.map(|value| (input.name.as_str(), value)))
    });
    let choices = Vec::from_iter(choices.filter(|values| !values.is_empty()));
    let mut random = fastrand::Rng::with_seed(seed);
    let mix =
        || Vec::from_iter(choices.iter().filter_map(|values| values.get(random.usize(..2 * values.len())).cloned()));
    let mixes = std::iter::repeat_with(mix).take(if choices.len() > 1 { runs as usize * DRAWS_PER_RUN } else { 0 });
    for mut changes in choices.iter().flatten().map(|change| vec![change.clone()]).chain(mixes) {
        let tried = try_with(case, &changes, watch)?;
        report.runs += i32::from(!matches!(tried, Tried::Refused));
        report.judged += i32::from(matches!(tried, Tried::Judged(_)));
        if let Tried::Judged(Some(mut message)) = tried {
            for index in (0..changes.len()).rev() {
                let fewer = [&changes[..index], &changes[index + 1..]].concat();
                if let (false, Tried::Judged(Some(found))) = (fewer.is_empty(), try_with(case, &fewer, watch)?) {
                    (changes, message) = (fewer, found);
                }
            }
            let redactor = case.redactor([]);
            let inputs = changes.iter().map(|(name, value)| {
                ((*name).into(), value.as_ref().map_or("absent".into(), |value| shown(&redactor, value)))
            });
            report.findings.push(pb::FuzzFinding { case: case.name().into(), seed, inputs: inputs.collect(), message });
        }
        if !report.findings.is_empty() || report.runs as u32 >= runs {
            break;
        }
    }
    Ok(report)
}

fn try_with(case: &Case, changes: &[Change], watch: &mut Watch<'_>) -> Result<Tried, Refusal> {
    let mut script = Script { expect: Expect::default(), faults: Vec::new(), ..Script::clone(&case.script) };
    for (name, value) in changes {
        script.inputs.remove(name);
        value.iter().for_each(|value| script.inputs.insert(*name, value.clone()));
    }
    let Ok(run) = (Case { script: Arc::new(script), ..case.clone() }).start() else { return Ok(Tried::Refused) };
    let run = watch.play_out(run)?;
    if !run.was_fully_scripted() {
        return Ok(Tried::Unjudged);
    }
    let failed = run.run().verdict().filter(|verdict| verdict.kind == Some(ErrorKind::Expression));
    Ok(Tried::Judged(failed.map(|verdict| message(&run.redactor(), &verdict.message)).or_else(|| run.violation())))
}
