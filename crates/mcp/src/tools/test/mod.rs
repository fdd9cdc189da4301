//! `flowstate_test`: runs a test file's cases against a Flowfile.

pub(super) mod report;

use flowstate_api::descriptor::Kind;
use std::collections::BTreeMap;

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_rehearse::testing::{self, DEFAULT_MUTANTS, Fuzzing, Mutation, Refused, SUBMITTED, Submitted, Suite};
use flowstate_tasks::Catalogs;
use serde::Deserialize;

use self::report::Report;
use super::{Outcome, Tool, catalog_for, submitted_files};
use crate::docs::offer::Offer;
use crate::settings::ToolSettings;
use crate::tool::arguments::{Form, Parameter};
use crate::{Call, Declaration};

pub(super) const NAME: &str = "flowstate_test";

const FUZZ_RUNS: u32 = 100;
const DESCRIPTION: &str = "\
Stubs replace every task, `log` too, and a call that none matches fails. There is no network and no real secret, and the \
clock is virtual.

tests:
  - name: pays once approved
    inputs: {cents: 500}
    stubs:
      - {task: log}
      - {step: pay, times: 1, fails: {message: busy}}
      - {task: http, where: \"inputs.method == 'POST'\", response: {status_code: 201, body: {id: 7}}}
    signals: [{name: review, at: 2h, payload: {ok: true}}]
    expect: {ran: [pay], outputs: {receipt: 7}}

A stub has `returns` (the step's outputs), `fails` or an http `response`. `expect` also takes `failed`, `error_contains`, \
`compensated`, `skipped` and `check` (CEL). flowstate_docs has the rest under `testing`.";

/// The arguments that make a suite.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Submission {
    workflow_name: String,
    workflow: String,
    tests: String,
    files: BTreeMap<String, String>,
    fuzz: bool,
    mutate: bool,
}

impl Submission {
    pub(super) fn parameters() -> Vec<Parameter> {
        let files = "Its callees, modules and webhook deliveries.";
        vec![
            Parameter::required("workflow", Form::Text, "Flowfile YAML.").also_named("source"),
            Parameter::required("tests", Form::Text, "The test file, as YAML."),
            Parameter::optional("files", Form::map_of(Form::Text), files),
        ]
    }

    pub(super) fn is_empty(&self) -> bool {
        self.workflow_name.is_empty() && self.workflow.is_empty() && self.tests.is_empty() && self.files.is_empty()
    }

    /// Takes what is left out from the saved workflow that it names, if any.
    pub(super) async fn fill_in(&mut self, call: &Call) -> Result<(), Refusal> {
        let tests = super::saved::fill_in(&self.workflow_name, &mut self.workflow, &mut self.files, call).await?;
        if self.tests.is_empty() {
            self.tests = tests;
        }
        Ok(())
    }

    pub(super) async fn catalog(&self, catalogs: &Catalogs) -> Catalog {
        catalog_for(catalogs, &self.workflow, &self.files).await
    }

    /// An outer error fails the tool call. An inner one is a fault in the test file, and goes in the report.
    pub(super) fn load(self, catalog: &Catalog) -> Result<Result<Suite, Refused>, Refusal> {
        for (name, text) in [("source", &self.workflow), ("tests", &self.tests)] {
            if text.trim().is_empty() {
                return Err(
                    format!("`{name}` is blank; give its YAML text. flowstate_docs has examples with tests").into()
                );
            }
        }
        let source = Submitted::new(self.workflow, submitted_files(self.files)?);
        Ok(Suite::load(SUBMITTED, self.tests.as_bytes(), source, catalog))
    }
}

impl Declaration {
    /// The declaration of `flowstate_test`, for a handler of your own.
    pub fn test() -> Self {
        declaration("Use it first, then flowstate_run_local.")
    }

    /// The declaration of `flowstate_test` on a server that runs nothing.
    pub fn reduced_test() -> Self {
        declaration("Nothing here runs a workflow for real; do that elsewhere.")
    }
}

fn declaration(advice: &str) -> Declaration {
    let description = format!("Test a Flowfile with no side effects. {advice} {DESCRIPTION}");
    let manner = pb::Tool { title: "Test a Flowfile".into(), read_only: true, idempotent: true, ..Default::default() };
    let mut parameters = Submission::parameters();
    parameters.extend([
        Parameter::optional("fuzz", Form::Proto(Kind::Bool), "Also try generated inputs."),
        Parameter::optional("mutate", Form::Proto(Kind::Bool), "Also find the changes that no case notices."),
    ]);
    Declaration::built_in(NAME, description, manner, parameters)
}

pub(super) fn tool(settings: &ToolSettings, offer: &Offer) -> Tool {
    let declaration = match (offer.has("flowstate_run_local"), offer.has("flowstate_run")) {
        (true, _) => Declaration::test(),
        (false, true) => declaration("Use it first, then flowstate_run."),
        (false, false) => Declaration::reduced_test(),
    };
    let tasks = settings.tasks.clone();
    let tool = Tool::new(declaration.or_saved(offer, &["workflow", "tests"]), async move |submission, call| {
        answer(tasks.get().catalogs(), submission, call).await
    });
    tool.with_test_timeout(settings.test_timeout)
}

async fn answer(catalogs: &Catalogs, mut submission: Submission, call: Call) -> Outcome {
    submission.fill_in(&call).await?;
    let catalog = submission.catalog(catalogs).await;
    let fuzzing = submission.fuzz.then_some(Fuzzing { runs: FUZZ_RUNS, seed: 1 });
    let mutation = submission.mutate.then_some(Mutation::UpTo(DEFAULT_MUTANTS));
    let report = match submission.load(&catalog)? {
        Err(refused) => refused.to_report(SUBMITTED),
        Ok(suite) => {
            let settings =
                testing::TestOptions { cancel: call.cancel.clone(), fuzzing, mutation, ..Default::default() };
            suite
                .run(&settings, |ended| call.report(&format!("{ended} of {} cases have ended", suite.cases().len())))
                .report
        }
    };
    uninterrupted(&call)?;
    Ok(call.bound.fit(Report::within(report, call.bound.aimed().bytes())))
}

/// Work that was cut short has no result: a case that expects a failure must not pass because its run was stopped.
pub(super) fn uninterrupted(call: &Call) -> Result<(), Refusal> {
    if call.cancel.is_cancelled() { Err("the call was cancelled, so there is no verdict".into()) } else { Ok(()) }
}
