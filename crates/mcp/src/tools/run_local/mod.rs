//! `flowstate_run_local`: compiles a Flowfile and runs it here and now.

mod logs;
mod report;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_cel::format_duration;
use flowstate_cel::json::{Numbers, from_json};
use flowstate_engine::{Catalog, Delivery, Event, Identity, Origin, Plan, Run, Sender, Status, inputs};
use flowstate_rehearse::{LocalRun, Progress};
use serde::Deserialize;
use serde_json::{Map, Value};

use self::logs::Logs;
use self::report::Report;
use super::{Outcome, Tool, catalog_for, submitted_files};
use crate::settings::ToolSettings;
use crate::size::shrink_run::Reduction;
use crate::tool::arguments::{Form, Parameter};
use crate::{Call, Declaration};

pub(super) const NAME: &str = "flowstate_run_local";

/// The name under which `source` is compiled, and so the place from which it finds `files`.
const SOURCE_NAME: &str = "<source>";

/// A call is answered by now, even if a server was slow to start or the run is still undoing its steps.
const LAST_ANSWER: Duration = Duration::from_secs(55);
const LONG_RUNS: &str = "For a run that takes longer, use flowstate_run.";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Arguments {
    workflow_name: String,
    source: String,
    inputs: Map<String, Value>,
    signals: BTreeMap<String, Map<String, Value>>,
    files: BTreeMap<String, String>,
    steps: Vec<String>,
}

impl Declaration {
    /// The declaration of `flowstate_run_local`, for a handler of your own that stops a run after `timeout`.
    pub fn run_local(timeout: Duration) -> Self {
        let manner =
            pb::Tool { title: "Run a Flowfile here".into(), destructive: true, open_world: true, ..Default::default() };
        Self::built_in(NAME, description(timeout), manner, parameters())
    }
}

pub(super) fn tool(settings: &Arc<ToolSettings>, offer: &crate::docs::offer::Offer) -> Tool {
    let timeout = settings.run_local_timeout;
    let settings = settings.clone();
    let tool = Tool::new(Declaration::run_local(timeout).or_saved(offer, &["source"]), async move |arguments, call| {
        answer(&settings, arguments, call).await
    });
    let reason = format!(
        "the run had not ended after {}, and a host may give up on a call after a minute. It is cancelled. Its tasks \
         may have had effects, and its `undo` steps go on with nobody to see how they end. {LONG_RUNS}",
        format_duration(LAST_ANSWER)
    );
    // An operator who allows a longer run has a host that waits.
    Tool { deadline: (timeout < LAST_ANSWER).then_some((LAST_ANSWER, reason)), ..tool }
}

fn parameters() -> Vec<Parameter> {
    vec![
        Parameter::required("source", Form::Text, "Flowfile YAML."),
        Parameter::optional("inputs", Form::map_of(Form::Json), "By name, as JSON."),
        Parameter::optional(
            "signals",
            Form::map_of(Form::map_of(Form::Json)),
            r#"A payload by signal name, from nobody: {"review": {"approved": true}}."#,
        ),
        Parameter::optional("files", Form::map_of(Form::Text), "Callees and modules."),
        super::durable_run::steps_parameter(),
    ]
}

fn description(timeout: Duration) -> String {
    format!(
        "Run a Flowfile now, in this process, with real effects. It blocks in real time, through sleeps and gates too, for \
         at most {}; answer gates ahead in `signals`. Outputs are in `run.runOutputs`. A `PolicyDenied` error is \
         configuration, which no argument lifts: pass on the command that it names. The run is not durable, and cannot be \
         resumed. For one that lasts, or waits for a person, use flowstate_run.",
        format_duration(timeout)
    )
}

async fn answer(settings: &ToolSettings, mut arguments: Arguments, call: Call) -> Outcome {
    super::saved::fill_in(&arguments.workflow_name, &mut arguments.source, &mut arguments.files, &call).await?;
    let catalog = catalog_for(settings.tasks.get().catalogs(), &arguments.source, &arguments.files).await;
    let steps = std::mem::take(&mut arguments.steps);
    let (run, warnings) = prepare(settings, &catalog, arguments)?;
    let local = LocalRun {
        tasks: settings.tasks.clone(),
        timeout: Some(settings.run_local_timeout),
        cancel: call.cancel.clone(),
        disclosure: settings.disclosure,
    };
    let mut logs = Logs::new(call.bound);
    let mut last_gate = None;
    let watch = |progress| match progress {
        Progress::TaskStarted(address) => call.report(&format!("running step `{address}`")),
        Progress::Log(record) => logs.push(record),
        Progress::GateOpened(gate) => {
            call.report(&format!("step `{}` is waiting for the signal {:?}", gate.address, gate.signal_name));
            last_gate = Some(gate);
        }
    };
    let run = local.drive(run, watch).await;

    let advice = (run.status() == Status::TimedOut).then(|| match last_gate {
        Some(gate) => {
            format!("Step `{}` waited for the signal {:?}; give it in `signals`.", gate.address, gate.signal_name)
        }
        None => format!("A local run may take {}. {LONG_RUNS}", format_duration(settings.run_local_timeout)),
    });
    let reduction = Reduction::new(settings.redact(run.response_with_steps(settings.disclosure, &steps)), &steps);
    let bound = call.bound.aimed_for(&reduction.run, &steps);
    Ok(bound.fit(Report::new(reduction, logs.finish(), advice, warnings, bound)))
}

/// The run with its signals queued, and the warnings about its file; or why it is refused.
fn prepare(settings: &ToolSettings, catalog: &Catalog, arguments: Arguments) -> Result<(Run, Vec<String>), Refusal> {
    let (mut workflow, warnings) = compile(catalog, &arguments.source, arguments.files)?;
    catalog.admit(&mut workflow).map_err(|refusal| refusal.to_string())?;
    let plan = Plan::new(&workflow, catalog).map_err(|refusal| refusal.to_string())?;
    let inputs = inputs::from_json(&arguments.inputs);
    let origin = Origin::local(settings.identity.clone());
    let mut run = Run::new(plan, &inputs, origin).map_err(|refusal| refusal.to_string())?;
    for (name, payload) in arguments.signals {
        let payload = payload.iter().map(|(key, value)| (key.as_str(), from_json(value, Numbers::Doubles))).collect();
        let delivery = Delivery::new(name, payload, Sender::local(Identity::default()));
        run.apply(SystemTime::now().into(), Event::Signal(delivery)).map_err(|rejection| rejection.to_string())?;
    }
    Ok((run, warnings))
}

fn compile(
    catalog: &Catalog,
    source: &str,
    files: BTreeMap<String, String>,
) -> Result<(pb::Workflow, Vec<String>), Refusal> {
    if source.trim().is_empty() {
        return Err("`source` is blank; give the Flowfile's YAML text. flowstate_docs has examples".into());
    }
    let callees = submitted_files(files)?;
    let analysis = flowstate_flowfile::analyze(SOURCE_NAME, source.as_bytes(), catalog, &callees);
    let warnings = analysis
        .warnings
        .iter()
        .map(|warning| warning.to_string().trim_start_matches(SOURCE_NAME).trim_start_matches(':').into())
        .collect();
    Ok((analysis.into_workflow(SOURCE_NAME).map_err(|diagnostics| diagnostics.lines(""))?, warnings))
}
