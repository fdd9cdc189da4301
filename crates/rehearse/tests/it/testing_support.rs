//! Running test files against workflows held in memory.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread;

use flowstate_api::{STACK_BYTES, pb};
use flowstate_engine::Catalog;
use flowstate_flowfile::{Callee, Files, Resolver};
use flowstate_rehearse::testing::{Refused, Results, SUBMITTED, Source, Submitted, Suite, TestOptions};

pub(crate) fn flowfile(body: &str) -> String {
    format!("edition: v2026.3\nname: sample\n{body}")
}

/// `body` is a Flowfile after its name, and `files` lie beside it.
pub(crate) fn load(body: &str, tests: &str, files: &[(&str, &str)]) -> Result<Suite, Refused> {
    let source = Submitted::new(flowfile(body), files.iter().copied().collect());
    Suite::load(SUBMITTED, tests.as_bytes(), source, &Catalog::builtin())
}

pub(crate) fn run_with(suite: &Suite, settings: &TestOptions) -> Results {
    thread::scope(|scope| {
        thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, || suite.run(settings, drop))
            .unwrap()
            .join()
            .unwrap()
    })
}

#[track_caller]
pub(crate) fn report(body: &str, tests: &str) -> pb::TestReport {
    run_with(&load(body, tests, &[]).unwrap(), &TestOptions::default()).report
}

/// The result of the one case whose keys, but for its name, are `keys`.
#[track_caller]
pub(crate) fn case(body: &str, keys: &str) -> pb::TestCase {
    case_among(body, keys, &[])
}

#[track_caller]
pub(crate) fn case_among(body: &str, keys: &str, files: &[(&str, &str)]) -> pb::TestCase {
    let suite = load(body, &format!("tests: [{{name: only, {keys}}}]"), files).unwrap();
    run_with(&suite, &TestOptions::default()).report.cases.remove(0)
}

/// `pass`, the case's error, or a line for each failure.
pub(crate) fn verdict(case: &pb::TestCase) -> String {
    assert_eq!(case.passed, case.error.is_empty() && case.failures.is_empty(), "{case:?}");
    match case.error.as_str() {
        "" if case.passed => "pass".into(),
        "" => worded(&case.failures),
        error => format!("error: {error}"),
    }
}

pub(crate) fn worded(findings: &[pb::Diagnostic]) -> String {
    Vec::from_iter(findings.iter().map(|found| format!("{}: {}", found.field, found.message))).join("\n")
}

/// Each row is a case's keys, and `pass` or words of its verdict.
#[track_caller]
pub(crate) fn assert_verdicts(body: &str, files: &[(&str, &str)], rows: &[(&str, &str)]) {
    for (keys, words) in rows {
        let verdict = verdict(&case_among(body, keys, files));
        assert!(
            if *words == "pass" { verdict == "pass" } else { verdict.contains(words) },
            "{keys}\nwanted: {words}\n   got: {verdict}"
        );
    }
}

#[track_caller]
pub(crate) fn assert_all_pass(report: &pb::TestReport, count: usize) {
    assert_eq!(Vec::from_iter(report.cases.iter().map(verdict)), vec!["pass"; count]);
}

/// A directory in memory, which counts its reads.
pub(crate) struct Folder {
    files: BTreeMap<String, String>,
    pub(crate) reads: Mutex<Vec<String>>,
}

impl Folder {
    pub(crate) fn new(files: &[(&str, &str)]) -> Arc<Self> {
        let files = files.iter().map(|(name, text)| ((*name).to_owned(), (*text).to_owned())).collect();
        Arc::new(Self { files, reads: Mutex::default() })
    }

    pub(crate) fn load(self: &Arc<Self>, tests: &str) -> Result<Suite, Refused> {
        Suite::load("sample.test.yaml", tests.as_bytes(), self.clone(), &Catalog::builtin())
    }
}

impl Resolver for Folder {
    fn resolve(&self, caller: &str, path: &str) -> Result<Callee, flowstate_api::Refusal> {
        Files::from_iter(self.files.clone()).resolve(caller, path)
    }
}

impl Source for Folder {
    fn locate(&self, path: &str) -> String {
        path.trim_start_matches("./").to_owned()
    }

    fn read(&self, name: &str) -> Result<Vec<u8>, flowstate_api::Refusal> {
        self.reads.lock().unwrap().push(name.to_owned());
        self.neighbour(name)?.ok_or_else(|| "it is not there".into())
    }

    fn neighbour(&self, name: &str) -> Result<Option<Vec<u8>>, flowstate_api::Refusal> {
        Ok(self.files.get(name).map(|text| text.clone().into_bytes()))
    }
}
