//! Test results as JUnit XML, for a CI system to show.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use flowstate_api::{pb, time};
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::text::{describe_divergence, finding};
use super::verdict::{Strictness, gaps};
use crate::failure::{Failure, Outcome};
use crate::terminal::Safe;

/// A `<testcase>`: a case, or something else about its file that makes the command fail.
#[derive(Default)]
struct Entry {
    name: String,
    took: Duration,
    error: String,
    failures: Vec<String>,
    warnings: Vec<String>,
    /// Why it was not run.
    skipped: Option<String>,
}

pub(super) fn write(path: &Path, reports: &[pb::TestReport], strictness: Strictness) -> Outcome {
    let suites: Vec<_> = reports.iter().map(|report| (report.file.as_str(), entries(report, strictness))).collect();
    let written = document(&suites).and_then(|xml| {
        fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        fs::write(path, xml)
    });
    written.map_err(|error| {
        Failure::new(format!("cannot write {}: {error}; give --junit a file that can be written", path.display()))
    })
}

fn entries(report: &pb::TestReport, strictness: Strictness) -> Vec<Entry> {
    let cases = report.cases.iter().map(|case| {
        let worded =
            |findings: &[pb::Diagnostic]| Vec::from_iter(findings.iter().map(|found| finding(&report.file, found)));
        let mut failures = worded(&case.failures);
        let mut warnings = worded(&case.warnings);
        if strictness.fail_on_warning {
            failures.append(&mut warnings);
        }
        let took = time::from_duration(&case.duration).unwrap_or_default();
        Entry { name: case.name.clone(), took, error: case.error.clone(), failures, warnings, skipped: None }
    });
    let refusal = (!report.refused.is_empty()).then(|| Entry {
        name: "(file)".into(),
        error: report.refused.clone(),
        ..Entry::default()
    });
    let coverage = (strictness.coverage_required && refusal.is_none()).then(|| Entry {
        name: "(coverage)".into(),
        failures: report.coverage.iter().flat_map(gaps).collect(),
        ..Entry::default()
    });
    let divergence = report.schedules.divergence.as_option().map(|divergence| Entry {
        name: format!("{} (seed {})", divergence.case, divergence.seed),
        failures: vec![describe_divergence(&report.file, divergence)],
        ..Entry::default()
    });
    let skipped = report.skipped.iter().map(|case| Entry {
        name: case.name.clone(),
        skipped: Some(case.reason.clone()),
        ..Entry::default()
    });
    let found = super::text::findings(report).into_iter().map(|(name, text)| Entry {
        name,
        failures: vec![text],
        ..Entry::default()
    });
    cases.chain(skipped).chain(refusal).chain(coverage).chain(divergence).chain(found).collect()
}

fn document(suites: &[(&str, Vec<Entry>)]) -> io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let all = totals("flow test", suites.iter().flat_map(|(_, entries)| entries));
    xml.create_element("testsuites").with_attributes(borrowed(&all)).write_inner_content(|xml| {
        for (file, entries) in suites {
            let suite = xml.create_element("testsuite").with_attributes(borrowed(&totals(file, entries.iter())));
            suite.write_inner_content(|xml| entries.iter().try_for_each(|entry| write_entry(xml, file, entry)))?;
        }
        Ok(())
    })?;
    Ok([xml.into_inner(), b"\n".to_vec()].concat())
}

fn totals<'a>(name: &str, entries: impl Iterator<Item = &'a Entry> + Clone) -> [(&'static str, String); 5] {
    let count = |counts: fn(&&Entry) -> bool| entries.clone().filter(counts).count().to_string();
    [
        ("name", line(name)),
        ("tests", count(|_| true)),
        ("failures", count(|entry| entry.error.is_empty() && !entry.failures.is_empty())),
        ("errors", count(|entry| !entry.error.is_empty())),
        ("time", seconds(entries.clone().map(|entry| entry.took).sum())),
    ]
}

fn write_entry(xml: &mut Writer<Vec<u8>>, file: &str, entry: &Entry) -> io::Result<()> {
    let attributes = [("name", line(&entry.name)), ("classname", line(file)), ("time", seconds(entry.took))];
    let testcase = xml.create_element("testcase").with_attributes(borrowed(&attributes));
    if let Some(reason) = &entry.skipped {
        let skipped = |xml: &mut Writer<Vec<u8>>| {
            xml.create_element("skipped").with_attribute(("message", line(reason).as_str())).write_empty().map(drop)
        };
        return testcase.write_inner_content(skipped).map(drop);
    }
    let (tag, problem) =
        if entry.error.is_empty() { ("failure", entry.failures.join("\n")) } else { ("error", entry.error.clone()) };
    if problem.is_empty() && entry.warnings.is_empty() {
        return testcase.write_empty().map(drop);
    }
    testcase.write_inner_content(|xml| {
        if let Some(first) = problem.lines().next() {
            let element = xml.create_element(tag).with_attribute(("message", line(first).as_str()));
            element.write_text_content(BytesText::new(&lines(&problem)))?;
        }
        if !entry.warnings.is_empty() {
            xml.create_element("system-out").write_text_content(BytesText::new(&lines(&entry.warnings.join("\n"))))?;
        }
        Ok(())
    })?;
    Ok(())
}

fn borrowed<'a>(attributes: &'a [(&'static str, String)]) -> impl Iterator<Item = (&'a str, &'a str)> {
    attributes.iter().map(|(name, value)| (*name, value.as_str()))
}

fn seconds(took: Duration) -> String {
    format!("{:.6}", took.as_secs_f64())
}

/// XML has no way to write most control characters, nor these two.
fn line(text: &str) -> String {
    Safe(text).to_string().replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn lines(text: &str) -> String {
    Vec::from_iter(text.lines().map(line)).join("\n")
}
