//! `flow save`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use flowstate_api::{WorkflowService, json, pb, value};
use flowstate_runtime::{ExecutorMode, Role};

use crate::deployment::{Deployment, Purpose, Target, TargetFlags};
use crate::failure::{Failure, Outcome};
use crate::files::{Bundle, File, Limit, Search, is_stdin, is_test_file};
use crate::flags::{Format, Given, Inputs, Output, Policy};
use crate::profile::Profile;
use crate::terminal::{self, Safe, moment};

const TESTS: Limit = Limit { what: "a saved workflow's tests", mebibytes: 1 };

/// Keep workflows by name, and make their triggers live
///
/// A changed text is the next version; open runs keep theirs. The files that it calls are kept with it, and so is the
/// test file of the same name. If any file has a fault, nothing is saved. The inputs are those of its scheduled runs.
#[derive(Args)]
#[command(after_help = "Examples:
  flow save triage.yaml --input repo=octo/tools
  flow save workflows/")]
pub(crate) struct Save {
    /// Flowfiles, or folders of them; `-` is stdin
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    /// Let an agent run it with your rights. Without this, its runs have only what both profiles allow
    #[arg(long)]
    offer: bool,

    /// Why, for a workflow whose `manual:` rules require a reason
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    inputs: Inputs,

    #[command(flatten)]
    policy: Given<Policy>,

    #[command(flatten)]
    target: TargetFlags,
}

impl Save {
    pub(crate) fn run(self) -> Outcome {
        let target = self.target.choose()?;
        let profile = target.profile(&self.policy, Role::Terminal)?;
        profile.insist_on_secret_rules()?;
        let mut files = Search::of(&self.paths)?.files;
        files.retain(|path| !is_test_file(path));
        match files.len() {
            0 => return Err(Failure::new("found no Flowfile there; `flow init` writes a first one")),
            2.. if self.inputs.are_given() => {
                return Err(Failure::new("inputs belong to one workflow; save that file by itself"));
            }
            _ => {}
        }
        let mut requests = BTreeMap::new();
        for path in &files {
            let (name, request) = self.request(path, &target, &profile)?;
            if let Some((other, _)) = requests.insert(name.clone(), (path, request)).filter(|(other, _)| *other != path)
            {
                let [one, other] = [other, path].map(|path| path.display());
                return Err(Failure::new(format!("{one} and {other} both have the name {name:?}; rename one")));
            }
        }

        Deployment::with(&target, Purpose::with(profile, ExecutorMode::None), async |deployment| {
            let mut saved = Vec::new();
            let mut refusals = Vec::new();
            for (path, request) in requests.into_values() {
                match deployment.service.save_workflow(request).await {
                    Ok(answer) => saved.push(answer),
                    Err(status) => refusals.push(format!("{} was not saved: {}", path.display(), status.message)),
                }
            }
            self.show(&saved)?;
            if refusals.is_empty() { Ok(()) } else { Err(Failure::Refused(refusals)) }
        })
    }

    /// The name of the workflow at `path`, and the request that saves it.
    fn request(
        &self,
        path: &Path,
        target: &Target<'_>,
        profile: &Profile,
    ) -> Outcome<(String, pb::SaveWorkflowRequest)> {
        let (workflow, Bundle { compiled, source, files }) = Bundle::read(path, &target.catalog_for(path, profile)?)?;
        if compiled.is_some() {
            return Err(Failure::new(format!(
                "the text of {} and its callees cannot be kept together; call at most 64 files of 3 MiB in all, none \
                 through a symbolic link, and none named {}",
                path.display(),
                flowstate_service::SOURCE_NAME
            )));
        }
        let beside = ["test.yaml", "test.yml"].map(|extension| path.with_extension(extension));
        let tests = match beside.iter().find(|tests| !is_stdin(path) && tests.is_file()) {
            Some(tests) => File::open(tests, TESTS)?.text()?.into_owned(),
            None => String::new(),
        };
        let inputs = value::named(&self.inputs.values(&workflow)?);
        let reason = self.reason.clone();
        Ok((workflow.name, pb::SaveWorkflowRequest { source, files, tests, inputs, reason, offer: self.offer }))
    }

    fn show(&self, saved: &[pb::SaveWorkflowResponse]) -> Outcome {
        let documents = || saved.iter().map(json::Document::of);
        match self.output.format {
            Format::Json => Format::Json.print(&serde_json::json!({"saved": Vec::from_iter(documents())}))?,
            Format::Jsonl => documents().try_for_each(|document| Format::Jsonl.print(&document))?,
            Format::Text => saved.iter().try_for_each(|answer| terminal::answer(Safe(&line(answer))))?,
        }
        terminal::show_needs(saved.iter().flat_map(|answer| &answer.needs));
        terminal::note_each(saved.iter().map(|answer| &answer.notice));
        Ok(())
    }
}

fn line(pb::SaveWorkflowResponse { workflow, changed, .. }: &pb::SaveWorkflowResponse) -> String {
    let state = if *changed { "saved" } else { "unchanged" };
    let next = workflow.schedule.next_run_time.as_option().map(|next| format!("; next at {}", moment(Some(next))));
    let webhooks = String::from_iter(workflow.webhooks.iter().map(|path| format!("; takes {path}")));
    format!("{state}: {} version {}{}{webhooks}", workflow.name, workflow.version, next.unwrap_or_default())
}
