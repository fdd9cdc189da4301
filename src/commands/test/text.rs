//! Test results for people.

use std::time::Duration;

use flowstate_api::pb;
use flowstate_rehearse::testing::{Case, Results};

use super::verdict::{Strictness, arm_gaps};
use crate::terminal::{ERROR, FAINT, SUCCESS, Safe, WARNING, count, shell_word};

const INDENT: &str = "       ";

/// The lines about one test file.
pub(super) fn file(Results { report, stories }: &Results, with_coverage: bool) -> Vec<String> {
    let mut lines = refusal_lines(&report.file, &report.refused);
    for (result, story) in report.cases.iter().zip(stories) {
        lines.extend(case(&report.file, result));
        lines.extend(story.iter().map(|line| format!("{INDENT}{FAINT}{}{FAINT:#}", Safe(line))));
    }
    for pb::SkippedCase { name, reason } in &report.skipped {
        lines.push(format!("{WARNING}SKIP{WARNING:#}  {}: {} ({})", Safe(&report.file), Safe(name), Safe(reason)));
    }
    for coverage in report.coverage.iter().filter(|_| with_coverage) {
        lines.push(format!("{}  {}", Safe(&report.file), Safe(&reach(coverage, report.coverage.len() > 1))));
        lines.extend(
            arm_gaps(coverage).chain(coverage.stale.iter().cloned()).map(|gap| format!("{INDENT}{}", Safe(&gap))),
        );
    }
    lines.extend(report.schedules.as_option().into_iter().flat_map(|explored| orders(&report.file, explored)));
    for (name, problem) in findings(report) {
        lines.push(format!("{ERROR}FAIL{ERROR:#}  {}: {}", Safe(&report.file), Safe(&name)));
        lines.extend(indented("", &problem));
    }
    if let Some(fuzz) = report.fuzz.as_option() {
        lines.push(format!(
            "{}  {} on generated inputs, {} judged",
            Safe(&report.file),
            count(fuzz.runs as usize, "run"),
            fuzz.judged
        ));
    }
    if let Some(pb::MutationReport { killed, survivors, invalid, left_out, .. }) = report.mutation.as_option() {
        let others = [(invalid, "invalid"), (left_out, "over the limit")].into_iter().filter(|(count, _)| **count > 0);
        let others = String::from_iter(others.map(|(count, what)| format!(", {count} {what}")));
        lines.push(format!(
            "{}  {} killed, {} survived{others}",
            Safe(&report.file),
            count(*killed as usize, "mutant"),
            survivors.len()
        ));
    }
    lines
}

/// What fuzzing and mutation found: a name and a text for each, which the caller must escape for the terminal.
pub(super) fn findings(report: &pb::TestReport) -> Vec<(String, String)> {
    let fuzzed = report.fuzz.findings.iter().map(|pb::FuzzFinding { case, seed, inputs, message }| {
        let inputs = Vec::from_iter(inputs.iter().map(|(name, value)| format!("{name} = {value}"))).join(", ");
        (format!("{case} (fuzz seed {seed})"), format!("with {inputs}:\n{message}"))
    });
    let survivors = report.mutation.survivors.iter().map(|pb::Mutant { id, workflow, change }| {
        (
            format!("mutant {id}"),
            format!("every case passes when, in {workflow}, {change}; add a case that shows the difference"),
        )
    });
    let refused =
        Some(&report.mutation.refused).filter(|why| !why.is_empty()).map(|why| ("not mutated".into(), why.clone()));
    fuzzed.chain(survivors).chain(refused).collect()
}

pub(super) fn listing<'a>(file: &str, cases: impl Iterator<Item = &'a Case>) -> Vec<String> {
    let line = |case: &Case| match case.skip_reason() {
        Some(reason) => format!("  {} (skipped: {})", Safe(case.name()), Safe(reason)),
        None => format!("  {}", Safe(case.name())),
    };
    [Safe(file).to_string()].into_iter().chain(cases.map(line)).collect()
}

/// A problem that starts with its position joins the file's name, as editors expect.
pub(crate) fn refusal_lines(file: &str, refused: &str) -> Vec<String> {
    let line = |problem: &str| {
        let gap = if problem.starts_with(|c: char| c.is_ascii_digit()) { "" } else { " " };
        format!("{}:{gap}{}", Safe(file), Safe(problem))
    };
    refused.lines().map(line).collect()
}

pub(super) fn case(file: &str, case: &pb::TestCase) -> Vec<String> {
    let (style, word) = if case.passed { (SUCCESS, "PASS") } else { (ERROR, "FAIL") };
    let mut lines = vec![format!("{style}{word}{style:#}  {}: {}", Safe(file), Safe(&case.name))];
    if !case.error.is_empty() {
        lines.extend(indented(&format!("{ERROR}error:{ERROR:#} "), &case.error));
    }
    for failure in &case.failures {
        lines.extend(indented("", &finding(file, failure)));
    }
    for warning in &case.warnings {
        lines.extend(indented(&format!("{WARNING}warning:{WARNING:#} "), &finding(file, warning)));
    }
    lines
}

/// A failure or a warning. The caller must escape it for the terminal.
pub(super) fn finding(file: &str, finding: &pb::Diagnostic) -> String {
    let pb::Diagnostic { line, column, field, step, message, .. } = finding;
    let step = if step.is_empty() { String::new() } else { format!(" (step {step:?})") };
    let place = if *line == 0 { String::new() } else { format!("\nat {file}:{line}:{column}") };
    format!("{field}{step}: {message}{place}")
}

/// Indents the later lines further, so that no line of `text` can be mistaken for a verdict.
fn indented(lead: &str, text: &str) -> Vec<String> {
    let lead = |index| if index == 0 { lead } else { "  " };
    text.lines().enumerate().map(|(index, line)| format!("{INDENT}{}{}", lead(index), Safe(line))).collect()
}

fn reach(coverage: &pb::CoverageReport, is_one_of_several: bool) -> String {
    let mut line = if is_one_of_several { format!("{}: ", coverage.workflow) } else { String::new() };
    line += &format!("{}/{} steps reached", coverage.steps_reached, coverage.steps_total);
    if !coverage.arms.is_empty() {
        let taken = coverage.arms.iter().filter(|arm| arm.reached).count();
        line += &format!(", {taken}/{} switch arms taken", coverage.arms.len());
    }
    if !coverage.gaps.is_empty() {
        line += &format!("; never ran: {}", coverage.gaps.join(", "));
    }
    let arms = coverage.arms.iter().filter(|arm| !arm.reason.is_empty()).map(|arm| &arm.arm);
    let accepted: Vec<_> = coverage.accepted.keys().chain(arms).map(String::as_str).collect();
    if !accepted.is_empty() {
        line += &format!("; allowed unreached: {}", accepted.join(", "));
    }
    line
}

fn orders(file: &str, explored: &pb::ScheduleExploration) -> Vec<String> {
    let Some(divergence) = explored.divergence.as_option() else {
        let seeds = count(explored.schedules as usize, "seed");
        let found = match (explored.decisions, explored.truncated) {
            (0, _) => format!("no case has concurrent work to reorder, and no fault broke an invariant under {seeds}"),
            (_, false) => format!("every case ends alike under {seeds}"),
            (most, true) => {
                format!("every case ends alike under {seeds}, of which a run's first {most} choices were varied")
            }
        };
        return vec![format!("{}  {found}", Safe(file))];
    };
    let mut lines = vec![format!("{ERROR}FAIL{ERROR:#}  {}: {}", Safe(file), Safe(&divergence.case))];
    lines.extend(indented("", &describe_divergence(file, divergence)));
    lines
}

/// The caller must escape the result for the terminal.
pub(super) fn describe_divergence(file: &str, divergence: &pb::ScheduleDivergenceReport) -> String {
    let pb::ScheduleDivergenceReport { case, seed, written_order, seeded, violation, faults, .. } = divergence;
    let nested = |text: &str| text.replace('\n', "\n  ");
    let path = shell_word(file);
    let name = shell_word(&format!("^{}$", regex::escape(case)));
    if !violation.is_empty() {
        let pinned = if faults.is_empty() {
            String::new()
        } else {
            format!("\nthese `faults` repeat it:\n  {}", nested(faults))
        };
        return format!(
            "with the faults of seed {seed}: {}{pinned}\nreplay: flow test --seed {seed} --run {name} -- {path}",
            nested(violation)
        );
    }
    format!(
        "it ends differently when its concurrent work goes in another order\nin written order:\n  {}\nunder seed \
         {seed}:\n  {}\nreplay: flow test --seed {seed} --run {name} -- {path}",
        nested(written_order),
        nested(seeded)
    )
}

pub(super) fn summary(reports: &[pb::TestReport], strictness: Strictness, left_out: usize, took: Duration) -> String {
    let cases = || reports.iter().flat_map(|report| &report.cases);
    let objections = strictness.objections(reports).into_iter().map(|objection| format!("{ERROR}{objection}{ERROR:#}"));
    let passed = format!("{} passed", cases().filter(|case| case.passed).count());
    let counts = [count(reports.len(), "file"), count(cases().count(), "case"), passed];
    let skipped = reports.iter().map(|report| report.skipped.len()).sum::<usize>();
    let counts = counts.into_iter().chain((skipped > 0).then(|| format!("{skipped} skipped")));
    let left_out = (left_out > 0).then(|| format!("{left_out} left out by --run"));
    let parts: Vec<_> =
        objections.chain(counts).chain(left_out).chain([format!("{:.1}s", took.as_secs_f64())]).collect();
    format!("\n{}", parts.join(" · "))
}
