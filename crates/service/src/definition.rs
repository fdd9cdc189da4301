//! The checks that turn a submitted workflow into a [`Definition`].

use flowstate_api::Refusal;
use flowstate_api::buffa::Message;
use flowstate_api::pb::node::Kind;
use flowstate_api::{expr, pb, rules};
use flowstate_backend::Definition;
use flowstate_cel::{ExprKind, Value};
use flowstate_engine::{Catalog, Plan, StepIndex, StepKind};
use flowstate_flowfile::{Files, compile};
use flowstate_schedule::Cadence;
use sha2::{Digest, Sha256};

use crate::effort::MAX_BRIEF_BYTES;

/// What diagnostics call the submitted text, and where its callees are looked for from.
pub const SOURCE_NAME: &str = "workflow.yaml";
const MAX_WORKFLOW_BYTES: usize = 1 << 20;
const MAX_NESTING: u32 = 32;

/// Checks the workflow of a request: `compiled`, or else `source` with the callees in `files`.
pub(crate) fn check(
    compiled: Option<pb::Workflow>,
    source: String,
    files: Vec<pb::SourceFile>,
    catalog: &Catalog,
) -> Result<Definition, Refusal> {
    let callees = files.iter().map(|file| (file.name.as_str(), file.source.as_slice()));
    let warnings = flowstate_flowfile::warning_lines([(SOURCE_NAME, source.as_bytes())].into_iter().chain(callees));
    let mut workflow = compiled.map_or_else(|| compile_source(&source, files, catalog), Ok)?;
    let sent_digest = digest_as_sent(&workflow);
    let as_submitted = catalog.admit(&mut workflow)?;
    let encoded = workflow.encode_to_vec();
    if encoded.len() > MAX_WORKFLOW_BYTES {
        return Err(format!("the workflow is {} bytes, over the limit of {MAX_WORKFLOW_BYTES}", encoded.len()).into());
    }
    let plan = Plan::new(&workflow, catalog)?;
    Checks { catalog }.workflow(&workflow, 0)?;
    check_policies(&workflow, &plan)?;
    check_triggers(&workflow)?;
    let digest = Sha256::new().chain_update(encoded.len().to_le_bytes()).chain_update(&encoded).chain_update(&source);
    Ok(Definition {
        workflow,
        digest: digest.finalize().into(),
        encoded,
        source,
        sent_digest,
        as_submitted,
        warnings,
        plan,
    })
}

/// Compiles the `source` of a request, with the callees in its `files`.
pub fn compile_source(source: &str, files: Vec<pb::SourceFile>, catalog: &Catalog) -> Result<pb::Workflow, Refusal> {
    let files: Files = files.into_iter().map(|file| (file.name, file.source)).collect();
    let workflow = compile(SOURCE_NAME, source.as_bytes(), catalog, &files)
        .map_err(|diagnostics| format!("the Flowfile is not valid:\n{}", diagnostics.lines(SOURCE_NAME).trim_end()))?;
    rules::check(&workflow)
        .map_err(|violations| format!("the workflow is over a limit of durable runs: {violations}"))?;
    Ok(workflow)
}

pub(crate) fn digest_as_sent(workflow: &pb::Workflow) -> [u8; 32] {
    Sha256::digest(workflow.encode_to_vec()).into()
}

/// Whether starting a run evaluates expressions, or may go through large defaults.
pub(crate) fn is_long_to_bind(definition: &Definition) -> bool {
    let mut rules = definition.workflow.signals.values().flat_map(|policy| &policy.allow);
    definition.encoded.len() > MAX_BRIEF_BYTES
        || !definition.workflow.declared_types.is_empty()
        || definition.workflow.declared_inputs.iter().any(|input| input.must.is_some())
        || rules.any(|rule| rule.subject_from.is_set())
}

/// Whether a step outside the callees waits for `signal`.
pub(crate) fn itself_awaits(plan: &Plan, signal: &str) -> bool {
    let waits = |index: StepIndex| plan.kind(index) == StepKind::WaitForSignal(signal);
    plan.steps().any(|(index, step)| !step.in_callee() && waits(index))
}

/// What a compiled workflow from anywhere must pass. Text that compiles has passed most of it already.
struct Checks<'a> {
    catalog: &'a Catalog,
}

impl Checks<'_> {
    fn workflow(&self, workflow: &pb::Workflow, nesting: u32) -> Result<(), Refusal> {
        check_rules(workflow)?;
        self.steps(&workflow.steps, workflow, nesting)
    }

    fn steps(&self, nodes: &[pb::Node], workflow: &pb::Workflow, nesting: u32) -> Result<(), Refusal> {
        if nesting > MAX_NESTING {
            return Err(format!("steps are nested more than {MAX_NESTING} deep").into());
        }
        let inside = nesting + 1;
        nodes
            .iter()
            .try_for_each(|node| {
                self.step(node, workflow, inside).map_err(|fault| format!("step {:?}: {fault}", node.id))
            })
            .map_err(Refusal::from)
    }

    fn step(&self, node: &pb::Node, workflow: &pb::Workflow, inside: u32) -> Result<(), Refusal> {
        let steps = |nodes| self.steps(nodes, workflow, inside);
        match &node.kind {
            Some(Kind::Task(task)) => {
                self.task(task)?;
                node.undo.as_option().map_or(Ok(()), |undo| self.task(&undo.task))
            }
            Some(Kind::Loop(looping)) => steps(&looping.body),
            Some(Kind::ForEach(each)) => steps(&each.body),
            Some(Kind::Parallel(parallel)) => parallel.branches.iter().try_for_each(|branch| steps(&branch.steps)),
            Some(Kind::Switch(switch)) => switch
                .cases
                .iter()
                .map(|case| &case.steps)
                .chain([&switch.default.steps])
                .try_for_each(|arm| steps(arm)),
            Some(Kind::Call(call)) => self.workflow(&call.workflow, inside),
            Some(Kind::Wait(wait)) => match &wait.kind {
                Some(pb::wait::Kind::Signal(signal)) => check_shown("prompt", &signal.prompt, workflow),
                _ => Ok(()),
            },
            Some(Kind::Fail(fail)) => check_shown("message", &fail.message, workflow),
            Some(Kind::Value(_)) | None => Ok(()),
        }
    }

    fn task(&self, task: &pb::Task) -> Result<(), Refusal> {
        if self.catalog.task(&task.name).is_some() {
            return Ok(());
        }
        Err(format!("this deployment has no task {:?}; {}", task.name, self.catalog.advice(&task.name)).into())
    }
}

fn check_shown(what: &str, text: &pb::Value, workflow: &pb::Workflow) -> Result<(), Refusal> {
    let Some(pb::value::Kind::Expr(parsed)) = &text.kind else { return Ok(()) };
    let ast = expr::from_pb(parsed).map_err(|error| error.to_string())?;
    let mut named = Vec::new();
    let mut unnamed = 0_usize;
    for reference in ast.root.references().into_iter().filter(|reference| reference.name == "inputs") {
        unnamed += usize::from(reference.path.is_empty());
        named.extend(reference.path.into_iter().next());
    }
    ast.root.walk(&mut |expr| {
        if let ExprKind::Call { function, args, .. } = &expr.kind
            && let ("_[_]", [root, key]) = (function.as_str(), args.as_slice())
            && let (Some("inputs"), Some(name)) = (root.as_ident(), key.as_const().and_then(Value::as_str))
        {
            unnamed = unnamed.saturating_sub(1);
            named.push(name.into());
        }
    });
    match workflow.declared_inputs.iter().find(|input| input.sensitive && (unnamed > 0 || named.contains(&input.name)))
    {
        Some(input) => {
            Err(format!("its {what} could show the sensitive input {:?} to whoever can see the run", input.name).into())
        }
        None => Ok(()),
    }
}

fn check_policies(workflow: &pb::Workflow, plan: &Plan) -> Result<(), Refusal> {
    match workflow.signals.keys().find(|name| !itself_awaits(plan, name)) {
        Some(name) => Err(format!("signal {name:?} has a policy, but no step of this workflow waits for it").into()),
        None => Ok(()),
    }
}

/// Checks the `signals:` rules of a workflow or a callee.
fn check_rules(workflow: &pb::Workflow) -> Result<(), Refusal> {
    for (name, policy) in &workflow.signals {
        Plan::check_policy(policy).map_err(|refusal| format!("signal {name:?}: {refusal}"))?;
        let is_open = |rule: &pb::SignalPolicyRule| rule.subject_from.is_set() && rule.claims.is_empty();
        if !policy.distinct_from_starter && policy.allow.iter().any(is_open) {
            return Err(format!(
                "signal {name:?}: a computed subject lets the starter name themselves; add `claims`, or `distinct_from_starter`"
            ).into());
        }
    }
    Ok(())
}

pub(crate) fn check_schedule(trigger: &pb::ScheduleTrigger) -> Result<Cadence, Refusal> {
    Cadence::checked(trigger)
        .map_err(|faults| Vec::from_iter(faults.iter().map(|fault| format!("schedule: {}", fault.error))).join("\n"))
        .map_err(Refusal::from)
}

fn check_triggers(workflow: &pb::Workflow) -> Result<(), Refusal> {
    let triggers = &workflow.triggers;
    triggers.schedule.as_option().map(check_schedule).transpose()?;
    if triggers.manual.denied && triggers.schedule.is_unset() && triggers.webhooks.is_empty() {
        return Err("`manual: denied` needs another trigger, or nothing can start the workflow".into());
    }
    for (index, webhook) in triggers.webhooks.iter().enumerate() {
        let is_secret = |key: &pb::Value| matches!(key.kind, Some(pb::value::Kind::SecretRef(_)));
        let is_declared = |name: &String| workflow.declared_inputs.iter().any(|input| input.name == *name);
        let fault = if triggers.webhooks[..index].iter().any(|earlier| earlier.name == webhook.name) {
            "its name is used twice"
        } else if !webhook.verify.values().all(is_secret) {
            "each key under `verify` must be a secret reference"
        } else if webhook.idempotency_key.is_unset() {
            "it needs an `idempotency_key`"
        } else if !webhook.arguments.keys().all(is_declared) {
            "it binds an input that the workflow does not declare"
        } else {
            continue;
        };
        return Err(format!("webhook {:?}: {fault}", webhook.name).into());
    }
    Ok(())
}
