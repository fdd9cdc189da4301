//! The answer about a test file, and its ladder.

use flowstate_api::{json, pb};
use serde_json::Value;

use crate::size::bound::Document;

/// Where a message is first capped.
const MESSAGE_BYTES: usize = 4096;
/// The least that a kept string is cut to.
const FLOOR_BYTES: usize = 16;
const FLOOR_PASSES: usize = 5;

/// Reductions, the least loss first. Each is given the limit.
const LADDER: [fn(&mut pb::TestReport, usize); 4] = [cap_messages, keep_verdicts, shorten_strings, count_the_rest];

pub(crate) struct Report {
    report: pb::TestReport,
    is_reduced: bool,
}

impl Report {
    /// `report`, taken down the ladder until its JSON is at most `limit` bytes.
    pub(crate) fn within(mut report: pb::TestReport, limit: usize) -> Self {
        let mut is_reduced = false;
        for rung in LADDER {
            if fits(&report, limit) {
                break;
            }
            rung(&mut report, limit);
            is_reduced = true;
        }
        Self { report, is_reduced }
    }

    pub(crate) fn json(&self) -> Value {
        document(&self.report)
    }
}

impl Document for Report {
    fn text(&self) -> String {
        self.json().to_string()
    }

    fn structured(&self) -> Option<Value> {
        (!self.is_reduced).then(|| self.json())
    }

    fn is_error(&self) -> bool {
        !self.report.refused.is_empty()
            || self.report.cases.iter().any(|case| !case.passed)
            || !self.report.fuzz.findings.is_empty()
            || !self.report.mutation.survivors.is_empty()
    }

    fn remedy(&self) -> String {
        "send fewer cases".into()
    }
}

/// Without its empty fields, but with each case's verdict.
fn document(report: &pb::TestReport) -> Value {
    let mut document = json::to_sparse_json(report);
    for (index, case) in report.cases.iter().enumerate() {
        document["cases"][index]["passed"] = case.passed.into();
    }
    document
}

/// JSON is never smaller than the binary form, which is measured without encoding.
fn fits(report: &pb::TestReport, limit: usize) -> bool {
    pb::Message::try_encoded_len(report).is_ok_and(|size| size as usize <= limit)
        && document(report).to_string().len() <= limit
}

/// Cuts `text` to `bytes`, its marker included.
fn cap(text: &mut String, bytes: usize) {
    if text.len() > bytes {
        let marker =
            Some(format!("... (truncated, exceeded {bytes} bytes)")).filter(|marker| 2 * marker.len() <= bytes);
        let marker = marker.as_deref().unwrap_or("...");
        text.replace_range(text.floor_char_boundary(bytes - marker.len()).., marker);
    }
}

fn cap_messages(report: &mut pb::TestReport, _: usize) {
    cap(&mut report.refused, MESSAGE_BYTES);
    for failure in report.cases.iter_mut().flat_map(|case| &mut case.failures) {
        cap(&mut failure.message, MESSAGE_BYTES);
    }
}

fn keep_verdicts(report: &mut pb::TestReport, _: usize) {
    report.coverage.clear();
    report.skipped.truncate(1);
    report.mutation.as_option_mut().into_iter().for_each(|mutation| mutation.survivors.truncate(1));
    if let Some(fuzz) = report.fuzz.as_option_mut() {
        fuzz.findings.truncate(1);
        fuzz.findings.iter_mut().for_each(|finding| cap(&mut finding.message, MESSAGE_BYTES / 8));
    }
    for case in &mut report.cases {
        let dropped = std::mem::take(&mut case.failures).len();
        case.warnings.clear();
        if dropped > 0 && case.error.is_empty() {
            case.error = format!("{dropped} failure(s) left out for size; send this case alone to see them");
        }
    }
}

fn shorten_strings(report: &mut pb::TestReport, limit: usize) {
    let whole = report.clone();
    let share = limit / (2 * (2 + 2 * report.cases.len()));
    for pass in 0..FLOOR_PASSES {
        *report = whole.clone();
        let of_cases = report.cases.iter_mut().flat_map(|case| [&mut case.name, &mut case.error]);
        of_cases.chain([&mut report.refused]).for_each(|text| cap(text, (share >> pass).max(FLOOR_BYTES)));
        if fits(report, limit) {
            return;
        }
    }
}

/// The last resort, when even the cases' names do not fit. Keeps the first failed cases, and one entry that counts the rest.
fn count_the_rest(report: &mut pb::TestReport, limit: usize) {
    let (passed, failed): (Vec<_>, Vec<_>) =
        std::mem::take(&mut report.cases).into_iter().partition(|case| case.passed);
    let mut kept = failed.len();
    loop {
        let name = format!("left out for size: {} passed, {} failed", passed.len(), failed.len() - kept);
        let rest = pb::TestCase { name, passed: kept == failed.len(), ..Default::default() };
        report.cases = failed[..kept].iter().cloned().chain([rest]).collect();
        if kept == 0 || fits(report, limit) {
            return;
        }
        kept /= 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::size::bound::{MAX_RESULT_BYTES, MIN_RESULT_BYTES};

    fn text(random: &mut fastrand::Rng, longest: usize) -> String {
        let alphabet = ["a", "\"", "\u{1}", "é", "😀", "\n"];
        alphabet[random.usize(..alphabet.len())].repeat(random.usize(..=longest) >> random.u32(..12))
    }

    fn report(random: &mut fastrand::Rng) -> pb::TestReport {
        let failing = [0, 1, 50, 100][random.usize(..4)];
        let cases = (0..random.usize(..=500) >> random.u32(..9)).map(|_| {
            let passed = random.u32(..100) >= failing;
            let failures = (0..if passed { 0 } else { random.usize(..4) })
                .map(|_| pb::Diagnostic { message: text(random, 9000), ..Default::default() })
                .collect::<Vec<_>>();
            let error = if passed || !failures.is_empty() { String::new() } else { text(random, 9000) + "!" };
            pb::TestCase { name: text(random, 1000), passed, failures, error, ..Default::default() }
        });
        let cases: Vec<_> = cases.collect();
        let refused = if cases.is_empty() { text(random, 90_000) + "!" } else { String::new() };
        pb::TestReport { file: "<submitted>".into(), cases, refused, ..Default::default() }
    }

    #[test]
    fn a_report_of_any_size_fits_parses_and_keeps_its_verdict() {
        for seed in 0..120 {
            let mut random = fastrand::Rng::with_seed(seed);
            let whole = Report { report: report(&mut random), is_reduced: false };
            let limit = (MAX_RESULT_BYTES >> random.u32(..8)).max(MIN_RESULT_BYTES) - random.usize(..1024);
            let fitted = Report::within(whole.report.clone(), limit);
            let text = fitted.text();
            assert!(text.len() <= limit, "seed {seed}: {} bytes, over {limit}", text.len());
            let parsed: pb::TestReport = json::from_json(&serde_json::from_str(&text).unwrap()).unwrap();
            assert_eq!(Report { report: parsed, is_reduced: false }.is_error(), whole.is_error(), "seed {seed}");
            assert_eq!(fitted.is_reduced, whole.text().len() > limit, "seed {seed}");
        }
    }

    #[test]
    fn each_rung_takes_only_what_it_must() {
        let failure = pb::Diagnostic { message: "x".repeat(10_000), ..Default::default() };
        let case = |passed| {
            let failures = if passed { Vec::new() } else { vec![failure.clone(); 2] };
            pb::TestCase { name: "n".repeat(100), passed, failures, ..Default::default() }
        };
        let whole = pb::TestReport { cases: (0..20).map(|index| case(index > 0)).collect(), ..Default::default() };
        let cases = |limit| Report::within(whole.clone(), limit).report.cases;

        assert_eq!(cases(30_000), whole.cases);
        let capped = &cases(20_000)[0].failures[1].message;
        assert!(capped.len() == 4096 && capped.ends_with("x... (truncated, exceeded 4096 bytes)"), "{capped}");
        assert!(cases(8_000)[0].error.starts_with("2 failure(s) left out"));
        assert_eq!(cases(2_400)[19].name, "n".repeat(25) + "...");
        let names: Vec<_> = cases(700).into_iter().map(|case| case.name).collect();
        assert_eq!(names, ["nnnnnnnnnnnnn...", "left out for size: 19 passed, 0 failed"]);
    }
}
