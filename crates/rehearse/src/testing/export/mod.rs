//! Writing a test file that reproduces a durable run.
//!
//! The run's inputs and results are redacted first, and all else is made from those. The file is then read and run as
//! any other, so that its header can say whether it passes.

mod case;
mod fixtures;
mod stubs;
mod trial;
mod yaml;

use std::collections::BTreeSet;
use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_engine::{Review, Run, Status};
use flowstate_flowfile::Files;

use self::case::{CaseWriter, secrets, without_empty};
use self::fixtures::Fixtures;
use self::trial::Trial;
use self::yaml::{Yaml, comment};
use super::workflow::Workflow;
use super::{Advance, Case, Submitted, file};
use crate::Redaction;

const PLACEHOLDER: &str = "placeholder";
/// The most places with a placeholder that the header lists.
const MAX_LISTED: usize = 20;

/// A run to export.
pub struct Export<'a> {
    /// What its journal holds.
    pub review: &'a Review,
    /// Its workflow.
    pub workflow: &'a pb::Workflow,
    /// Which of the runs under its workflow id it is.
    pub run_id: &'a str,
    /// The Flowfile's path, as the test is to name it.
    pub workflow_path: &'a str,
}

/// A run as a test file.
#[derive(Clone, Debug)]
pub struct Exported {
    /// The file.
    pub text: String,
    /// Where it falls short of the run, as sentences.
    pub caveats: Vec<String>,
}

impl Export<'_> {
    /// The test file, or the limit of test files that it would pass. Gives nothing if `is_cancelled` turns true first.
    pub fn write(&self, is_cancelled: impl Fn() -> bool) -> Option<Result<Exported, Refusal>> {
        let review = self.review;
        let redaction = Redaction::of(self.review.end());
        let fixtures = Fixtures::of(review, self.workflow, &redaction);
        let mut trial = Trial::best(review, &fixtures, &is_cancelled)?;
        let is_finished =
            matches!(review.end().status(), Status::Completed | Status::Failed) || review.end().held().is_some();
        let strays =
            if is_finished { !trial.ends_like(review) } else { !trial.run.as_ref().is_some_and(Run::has_ended) };
        if strays {
            trial.keep_to_record(review.end().plan(), &fixtures);
        }
        let mut caveats = self.differences(&fixtures, &trial, strays);
        let mut writer = CaseWriter::default();
        let none = BTreeSet::new();
        let outcome =
            trial.run.as_ref().filter(|_| !strays).map_or((review.end(), &none), |run| (run, &trial.compensated));
        let (expect, omission) = writer.expect(outcome, self.workflow, &redaction);
        caveats.extend(omission.map(String::from));
        let body = self.body(writer, &fixtures, &trial, expect, &redaction);
        match self.failure(&body, &is_cancelled)? {
            // Drop the advice after the `;`. It is for the author of a test file, and this file was generated.
            Err(refusal) => return Some(Err(redaction.text(refusal.0.split("; ").next().unwrap_or_default()).into())),
            Ok(failure) => {
                caveats.extend(failure.map(|why| format!("The case does not pass as it is: {}", redaction.text(&why))))
            }
        }
        let text = self.header(&fixtures, &caveats) + &body;
        Some(match text.len() {
            ..=flowstate_yaml::MAX_LARGE_FILE_BYTES => Ok(Exported { text, caveats }),
            size => {
                Err(format!("it is {size} bytes, over the limit of {}", flowstate_yaml::MAX_LARGE_FILE_BYTES).into())
            }
        })
    }

    /// How the trial differs from the real run.
    fn differences(&self, fixtures: &Fixtures, trial: &Trial, strays: bool) -> Vec<String> {
        let real = self.review.end();
        let unfinished = match self.review.journal().status {
            Status::Completed | Status::Failed => None,
            Status::Running if real.held().is_some() => None,
            Status::Running => Some("The run is still open"),
            Status::Canceled | Status::Terminated | Status::TimedOut => {
                Some("The run was stopped, which a test cannot do")
            }
        };
        let has_other_outputs = !strays
            && unfinished.is_none()
            && real.why_steps_are_hidden().is_none()
            && trial.run.as_ref().is_some_and(|run| run.outputs() != real.outputs());
        let causes = "a placeholder, the time, `run` or a signal's sender";
        let caveats = [
            self.review.divergence(),
            unfinished
                .map(|how| format!("{how}, so the case goes on from there, and a call with no recorded result fails.")),
            (strays && unfinished.is_none())
                .then(|| format!("The case ends otherwise than the run, whose way depended on {causes}.")),
            (!strays && !trial.has_same_answers(fixtures))
                .then(|| "Not every gate takes the signal that it took in the run.".into()),
            has_other_outputs
                .then(|| format!("`expect.outputs` differs from the run's outputs, which depended on {causes}.")),
            fixtures
                .is_retyped
                .then(|| "An input or a payload had a type that YAML lacks, and is text or an int here.".into()),
        ];
        caveats.into_iter().flatten().collect()
    }

    fn body(
        &self,
        mut writer: CaseWriter,
        fixtures: &Fixtures,
        trial: &Trial,
        expect: Yaml,
        redaction: &Redaction,
    ) -> String {
        let end = self.review.end();
        let name = match (end.status(), end.verdict().and_then(|verdict| verdict.address.as_ref())) {
            (Status::Completed, _) => "completes".into(),
            (Status::Failed, Some(address)) => format!("fails at {}", super::secrecy::cut(address.to_string(), 200)),
            (Status::Failed, None) => "fails".into(),
            _ => "begins as the run did".into(),
        };
        let case = without_empty([
            ("name", Yaml::text(&name)),
            ("workflow", writer.text(self.workflow_path)),
            ("trigger", writer.trigger(fixtures)),
            ("started_at", fixtures.started_at.map_or(Yaml::List(Vec::new()), |at| Yaml::text(&at.to_string()))),
            ("starter", writer.identity(&fixtures.starter)),
            ("inputs", writer.inputs(fixtures)),
            ("secrets", secrets(end.plan())),
            ("stubs", Yaml::List(stubs::stubs(&trial.calls, fixtures, redaction))),
            (
                "signals",
                Yaml::List(fixtures.signals(trial.sending).iter().map(|signal| writer.signal(signal)).collect()),
            ),
            ("expect", expect),
        ]);
        let mut body = String::new();
        without_empty([("vars", Yaml::Map(writer.vars)), ("tests", Yaml::List(vec![case]))]).write_block(0, &mut body);
        body
    }

    /// Reads and runs the file: why it is refused, or why its case does not pass.
    fn failure(&self, body: &str, is_cancelled: &dyn Fn() -> bool) -> Option<Result<Option<String>, Refusal>> {
        let source = Submitted::new("", Files::default());
        let mut file = match file::read(body.as_bytes(), &*source) {
            Ok(file) => file,
            Err(refused) => return Some(Err(refused.diagnostics().swap_remove(0).message.into())),
        };
        let workflow = Arc::new(Workflow::prepared(self.workflow.clone(), self.review.end().plan().clone(), source));
        let case = Case { script: Arc::new(file.scripts.swap_remove(0)), vars: Arc::new(file.vars), workflow };
        let result = match case.start() {
            Err(result) => result,
            Ok(mut run) => loop {
                match run.advance() {
                    _ if is_cancelled() => return None,
                    Advance::Ended => break run.judge(),
                    Advance::Trace(_) | Advance::Working => {}
                }
            },
        };
        let why = result.failures.into_iter().next().map_or(result.error, |failure| failure.message);
        Some(Ok((!result.passed).then_some(why)))
    }

    fn header(&self, fixtures: &Fixtures, caveats: &[String]) -> String {
        let end = self.review.end();
        let run_id = self.run_id;
        let path = self.workflow_path;
        let id = &end.origin().workflow_id;
        let mut header = String::new();
        comment(&format!("Exported from a run of `{}`: {id}, run id {run_id}.", end.plan().name()), 0, &mut header);
        comment(
            &format!("It needs the Flowfile, with any that it calls, at {path}. This prints the one that ran:"),
            0,
            &mut header,
        );
        comment(&format!("  flow get {id} --source"), 4, &mut header);
        let mut seen = BTreeSet::new();
        let mut places = Vec::from_iter(fixtures.placeholders.iter().filter(|place| seen.insert(*place)).cloned());
        if places.len() > MAX_LISTED {
            let more = places.drain(MAX_LISTED..).count();
            places.push(format!("{more} more"));
        }
        places.extend((!secrets(end.plan()).is_empty()).then(|| "`secrets`".into()));
        if !places.is_empty() {
            comment("", 0, &mut header);
            comment(&format!("Placeholders stand for sensitive values in: {}.", places.join(", ")), 0, &mut header);
        }
        if !caveats.is_empty() {
            comment("", 0, &mut header);
            caveats.iter().for_each(|caveat| comment(&format!("- {caveat}"), 2, &mut header));
        }
        header
    }
}
