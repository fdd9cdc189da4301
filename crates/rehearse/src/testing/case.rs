//! Pairs a test case with its workflow: the checks that need both, and starting the run.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::Refusal;
use flowstate_api::{pb, time};
use flowstate_cel::{Map, Timestamp, Value};
use flowstate_engine::{Address, ErrorKind, Identity, Origin, Redactor, Run, Trigger};

use super::case_run::CaseRun;
use super::clock::start_time;
use super::faults::Draw;
use super::judge::{self, Ending};
use super::outline::{Outline, advice};
use super::script::{Reply, Script, Start, Stub, Target, Vars, ids};
use super::secrecy::{message, withholding};
use super::workflow::{Compiled, Workflow};
use super::{activity, module, replay};

/// The most failures, and the most warnings, that one case reports.
const MAX_FINDINGS: usize = 200;

/// One case, with all that it inherits merged in.
#[derive(Clone)]
pub struct Case {
    pub(super) script: Arc<Script>,
    pub(super) vars: Arc<Vars>,
    pub(super) workflow: Arc<Workflow>,
}

impl Case {
    /// Its name; a table's row is `<entry>/<row>`.
    pub fn name(&self) -> &str {
        &self.script.name
    }

    /// Starts a run of the case. If none starts, as with a case error or refused inputs, `Err` holds the case's result.
    #[allow(clippy::result_large_err, reason = "a verdict is as ordinary an outcome as a run")]
    pub fn start(&self) -> Result<CaseRun, pb::TestCase> {
        self.start_with(Draw::Never)
    }

    /// Why it is not run, if it has `skip`.
    pub fn skip_reason(&self) -> Option<&str> {
        self.script.skip.as_deref()
    }

    pub(super) fn started_at(&self) -> Timestamp {
        self.script.started_at.unwrap_or_else(start_time)
    }

    #[allow(clippy::result_large_err, reason = "as for `start`")]
    pub(super) fn start_with(&self, draw: Draw) -> Result<CaseRun, pb::TestCase> {
        let case_error = |error: Refusal| self.no_verdict(&error.0);
        let workflow = self.workflow.compiled().map_err(|error| self.no_verdict(error))?;
        if workflow.message.steps.is_empty() {
            let redactor = self.redactor([]);
            let failures = module::failures(self, &workflow.message, &redactor).map_err(case_error)?;
            return Err(self.verdict(workflow, &redactor, failures, Vec::new()));
        }
        let workflow = &workflow.for_case(&self.script, self.workflow.catalog()).map_err(case_error)?;
        self.check(workflow).map_err(case_error)?;
        let run = match self.script.start.as_ref().map(|start| (&start.value, start.place)) {
            Some((Start::Replay(delivery), place)) => replay::begin(self, workflow, delivery, place)?,
            Some((Start::Stated(trigger), _)) => self.begin(workflow, trigger.clone())?,
            None => self.begin(workflow, Trigger::default())?,
        };
        Ok(CaseRun::new(self.clone(), workflow.clone(), run, draw))
    }

    #[allow(clippy::result_large_err, reason = "as for `start`")]
    fn begin(&self, workflow: &Compiled, trigger: Trigger) -> Result<Run, pb::TestCase> {
        let inputs = &self.script.inputs;
        Run::new(workflow.plan.clone(), inputs, self.origin(trigger)).map_err(|refusal| {
            let redactor = self.redactor(workflow.sensitive_inputs(inputs));
            let ending = Ending { error: Some(&refusal.0), inputs: inputs.clone(), ..Ending::default() };
            self.verdict(workflow, &redactor, judge::failures(self, workflow, &ending, &redactor), Vec::new())
        })
    }

    pub(super) fn origin(&self, trigger: Trigger) -> Origin {
        let starter = self.script.starter.as_deref().cloned().unwrap_or_default();
        Origin { starter: Some(starter), trigger, ..Origin::local(Identity::default()) }
    }

    /// Withholds the case's secrets, and `sensitive` too.
    pub(super) fn redactor<'a>(&self, sensitive: impl IntoIterator<Item = &'a Value>) -> Redactor {
        let mut withheld: Vec<_> = self.script.secrets.values().cloned().map(Value::String).collect();
        withheld.extend(sensitive.into_iter().cloned());
        withholding(withheld.iter().chain(&self.vars.secret))
    }

    /// The result of a case that reached no verdict, for the reason given.
    pub(super) fn no_verdict(&self, reason: &str) -> pb::TestCase {
        pb::TestCase { error: message(&self.redactor([]), reason), ..self.blank_result() }
    }

    pub(super) fn verdict(
        &self,
        workflow: &Compiled,
        redactor: &Redactor,
        failures: Vec<pb::Diagnostic>,
        warnings: Vec<pb::Diagnostic>,
    ) -> pb::TestCase {
        let warnings = self.written_warnings(workflow).into_iter().chain(warnings).collect();
        let failures = reportable(failures, redactor);
        let warnings = reportable(warnings, redactor);
        pb::TestCase { passed: failures.is_empty(), failures, warnings, ..self.blank_result() }
    }

    fn blank_result(&self) -> pb::TestCase {
        pb::TestCase { name: self.name().into(), duration: time::duration(Duration::ZERO).into(), ..Default::default() }
    }

    /// What `expect.check` sees.
    pub(super) fn check_scope(&self, ending: &Ending<'_>) -> Map {
        let run = [
            ("failed", ending.error.is_some().into()),
            ("error", ending.error.unwrap_or_default().into()),
            ("local", true.into()),
        ];
        Map::from_iter([
            ("steps", ending.record.clone().into()),
            ("inputs", ending.inputs.clone().into()),
            ("vars", self.vars.values.clone().into()),
            ("run", Map::from_iter(run.into_iter().chain(ending.activity.fields())).into()),
        ])
    }

    /// Finds the first case error.
    fn check(&self, workflow: &Compiled) -> Result<(), Refusal> {
        let Compiled { outline, plan, .. } = workflow;
        let Script { stubs, signals, expect, .. } = &*self.script;
        if let Some(types) = &expect.types {
            return Err(types.place.error("`expect.types` is for a module, and this workflow has steps").into());
        }
        activity::check_names(&self.script, workflow)?;
        for stub in stubs {
            check_stub(stub, outline)
                .map_err(|fault| stub.place.error(format_args!("the stub for {}: {fault}", stub.target)))?;
        }
        if let Some(fault) = signals.iter().find_map(|signal| signal.at.as_ref().err()) {
            return Err(fault.clone());
        }
        let mut gates = BTreeSet::new();
        let takes_many = |gate: &Address| {
            plan.steps_with_id(gate.step_ids().next_back().unwrap_or_default())
                .iter()
                .any(|&step| plan.takes_many_signals(step))
        };
        if let Some(second) = signals
            .iter()
            .find(|signal| signal.gate.as_ref().is_some_and(|gate| !gates.insert(gate) && !takes_many(gate)))
        {
            return Err(second
                .place
                .error("an earlier signal names the same `gate`, which takes only one; remove either")
                .into());
        }
        for (key, stated) in [("ran", &expect.ran), ("skipped", &expect.skipped)] {
            for id in ids(stated) {
                outline
                    .check_nameable(&id.value)
                    .map_err(|fault| id.place.error(format_args!("expect.{key}: {fault}")))?;
            }
        }
        for id in ids(&expect.compensated).iter().filter(|_| !outline.has_call) {
            outline
                .check_exists(&id.value)
                .map_err(|fault| id.place.error(format_args!("expect.compensated: {fault}")))?;
        }
        Ok(())
    }

    /// The warnings that need no run.
    fn written_warnings(&self, workflow: &Compiled) -> Vec<pb::Diagnostic> {
        let Script { stubs, signals, expect, place, .. } = &*self.script;
        let mut warnings = Vec::new();
        for stub in stubs {
            let Reply::Fails(error) = &stub.reply else { continue };
            let ErrorKind::Other(kind) = &error.kind else { continue };
            if workflow.plan.declared_errors().any(|declared| declared == &**kind) {
                continue;
            }
            let known = ErrorKind::KNOWN;
            let advice = advice(kind, known.iter().map(ErrorKind::as_str));
            warnings.push(
                stub.place.finding("stubs", format!("the error kind {kind:?} is unknown and never retried; {advice}")),
            );
        }
        if !signals.is_empty() {
            let awaited: Vec<_> = workflow.plan.awaited_signals().collect();
            for signal in signals.iter().filter(|signal| !awaited.contains(&signal.name.as_str())) {
                let advice = advice(&signal.name, awaited.iter().copied());
                warnings.push(
                    signal.place.finding("signals", format!("nothing waits for signal {:?}; {advice}", signal.name)),
                );
            }
        }
        if expect.is_empty() && self.script.invariants.is_empty() {
            let text = "the case shows only that the run does not fail; add `outputs`, `ran` or `check` under `expect`";
            warnings.push(place.finding("expect", text));
        }
        warnings
    }
}

fn check_stub(stub: &Stub, outline: &Outline) -> Result<(), Refusal> {
    if let Some(Err(fault)) = stub.condition.as_ref().map(|condition| &condition.expression) {
        return Err(format!("`where`: {fault}").into());
    }
    if let Reply::Broken(fault) = &stub.reply {
        return Err(fault.clone().into());
    }
    let Target::Step(id) = &stub.target else { return Ok(()) };
    outline.check_exists(id).map_err(|fault| match outline.has_call {
        true => format!("{fault} (a callee's steps are stubbed by `task`)").into(),
        false => fault,
    })?;
    match &outline.tasks[id] {
        _ if matches!(stub.reply, Reply::Turns(_)) && !outline.agents.contains(id) => {
            Err("`turns` is only for `agent` steps; use `returns`".into())
        }
        _ if matches!(stub.reply, Reply::Turns(_)) => Ok(()),
        tasks if tasks.is_empty() => Err("it runs no task, and only task steps and calls are stubbed".into()),
        tasks if matches!(stub.reply, Reply::Response(_)) && tasks.iter().any(|task| task != "http") => {
            Err("`response` is only for `http` steps; use `returns`".into())
        }
        _ => Ok(()),
    }
}

fn reportable(mut findings: Vec<pb::Diagnostic>, redactor: &Redactor) -> Vec<pb::Diagnostic> {
    if findings.len() > MAX_FINDINGS {
        let more = findings.len() - MAX_FINDINGS;
        findings.truncate(MAX_FINDINGS + 1);
        findings[MAX_FINDINGS].message = format!("and {more} more, from here on");
    }
    for finding in &mut findings {
        finding.message = message(redactor, &finding.message);
    }
    findings
}
