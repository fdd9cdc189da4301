//! The one definition of a valid workflow. Text that compiles passes it, and so must a message from anywhere.

use std::sync::Arc;

use flowstate_api::pb::node::Kind;
use flowstate_api::{Refusal, expr, pb, rules};
use flowstate_engine::{Catalog, MAX_WORKFLOW_BYTES, Plan, StepIndex, StepKind, WEBHOOK_ISSUER, inputs};
use flowstate_schedule::Cadence;

use crate::unit::encoded_bytes;

/// The plan of `workflow`, or its first fault.
pub fn plan(workflow: &pb::Workflow, catalog: &Catalog) -> Result<Arc<Plan>, Refusal> {
    let bytes = encoded_bytes(workflow);
    if bytes > MAX_WORKFLOW_BYTES {
        return Err(format!("the workflow is {bytes} bytes, over the limit of {MAX_WORKFLOW_BYTES}").into());
    }
    // This bounds the nesting, for the checks after it.
    let plan = Plan::new(workflow, catalog)?;
    rules::check(workflow).map_err(|violations| format!("the workflow is over a limit: {violations}"))?;
    Checks { catalog }.workflow(workflow)?;
    check_policies(workflow, &plan)?;
    check_triggers(workflow)?;
    Ok(plan)
}

/// Whether a step outside the callees waits for `signal`.
pub fn itself_awaits(plan: &Plan, signal: &str) -> bool {
    let waits = |index: StepIndex| plan.kind(index) == StepKind::WaitForSignal(signal);
    plan.steps().any(|(index, step)| !step.in_callee() && waits(index))
}

struct Checks<'a> {
    catalog: &'a Catalog,
}

impl Checks<'_> {
    fn workflow(&self, workflow: &pb::Workflow) -> Result<(), Refusal> {
        check_rules(workflow)?;
        let declared = workflow
            .declared_types
            .iter()
            .map(|ty| &ty.name)
            .chain(workflow.declared_errors.iter().map(|error| &error.name));
        let is_listed = |alias: &str| workflow.modules.iter().any(|module| module.alias == alias);
        if let Some(name) = { declared }.find(|name| name.split_once('.').is_some_and(|(alias, _)| !is_listed(alias))) {
            return Err(format!("{name} belongs to a module that is not among `modules`").into());
        }
        workflow.computed_labels.values().try_for_each(|label| check_shown("label", label, workflow))?;
        self.steps(&workflow.steps, workflow)
    }

    fn steps(&self, nodes: &[pb::Node], workflow: &pb::Workflow) -> Result<(), Refusal> {
        nodes.iter().try_for_each(|node| {
            self.step(node, workflow).map_err(|fault| fault.at(format_args!("step {:?}", node.id)))
        })
    }

    fn step(&self, node: &pb::Node, workflow: &pb::Workflow) -> Result<(), Refusal> {
        let steps = |nodes| self.steps(nodes, workflow);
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
            Some(Kind::Call(call)) => self.workflow(&call.workflow),
            Some(Kind::Wait(wait)) => match &wait.kind {
                Some(pb::wait::Kind::Signal(signal)) => check_shown("prompt", &signal.prompt, workflow),
                Some(pb::wait::Kind::SignalBatch(batch)) => check_shown("prompt", &batch.prompt, workflow),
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
    let named = inputs::named_in(&ast.root);
    match workflow
        .declared_inputs
        .iter()
        .find(|input| input.sensitive && named.as_ref().is_none_or(|named| named.contains(&input.name)))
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
        Plan::check_policy(policy, workflow).map_err(|refusal| format!("signal {name:?}: {refusal}"))?;
        let is_open = |rule: &pb::SignalPolicyRule| rule.subject_from.is_set() && rule.claims.is_empty();
        if !policy.distinct_from_starter && policy.allow.iter().any(is_open) {
            return Err(format!(
                "signal {name:?}: a computed subject lets the starter name themselves; add `claims`, or `distinct_from_starter`"
            ).into());
        }
    }
    Ok(())
}

/// When a schedule fires, or all its faults.
pub fn check_schedule(trigger: &pb::ScheduleTrigger) -> Result<Cadence, Refusal> {
    Cadence::checked(trigger)
        .map_err(|faults| Vec::from_iter(faults.iter().map(|fault| format!("schedule: {}", fault.error))).join("\n"))
        .map_err(Refusal::from)
}

fn check_triggers(workflow: &pb::Workflow) -> Result<(), Refusal> {
    let triggers = &workflow.triggers;
    triggers.schedule.as_option().map(check_schedule).transpose()?;
    if triggers.manual.denied
        && triggers.schedule.is_unset()
        && triggers.webhooks.iter().all(|webhook| webhook.signal.is_set())
    {
        return Err("`manual: denied` needs another trigger, or nothing can start the workflow".into());
    }
    for (index, webhook) in triggers.webhooks.iter().enumerate() {
        let is_secret = |(scheme, key): (&String, &pb::Value)| {
            (scheme != "jwt") == matches!(key.kind, Some(pb::value::Kind::SecretRef(_)))
        };
        let is_declared = |name: &String| workflow.declared_inputs.iter().any(|input| input.name == *name);
        let fault = if triggers.webhooks[..index].iter().any(|earlier| earlier.name == webhook.name) {
            "its name is used twice"
        } else if !webhook.verify.iter().all(is_secret) {
            "each key under `verify` must be a secret reference, and that of `jwt` a name"
        } else if webhook.idempotency_key.is_unset() {
            "it needs an `idempotency_key`"
        } else if !webhook.arguments.keys().all(is_declared) {
            "it binds an input that the workflow does not declare"
        } else if let Some(fault) = webhook_fault(webhook, workflow) {
            fault
        } else {
            continue;
        };
        return Err(format!("webhook {:?}: {fault}", webhook.name).into());
    }
    Ok(())
}

/// What is wrong with a webhook's `signal` or `respond_within`.
pub(crate) fn webhook_fault(webhook: &pb::WebhookTrigger, workflow: &pb::Workflow) -> Option<&'static str> {
    let waits = webhook.respond_within.is_set();
    let Some(signal) = webhook.signal.as_option() else {
        return match waits {
            true if webhook.verify.contains_key("slack") => {
                Some("Slack takes only an empty answer, so remove `respond_within`")
            }
            true if workflow.declared_outputs.is_empty() => {
                Some("`respond_within` answers with the workflow's `outputs`; declare some")
            }
            _ => None,
        };
    };
    let sender = format!("{WEBHOOK_ISSUER}#{}/{}", workflow.name, webhook.name);
    let is_from_body = |value: &pb::Value| match &value.kind {
        Some(pb::value::Kind::Expr(parsed)) => expr::from_pb(parsed).is_ok_and(|ast| reads_only_body(&ast.root)),
        _ => false,
    };
    Some(match workflow.signals.get(&signal.name).map(Plan::principals_of) {
        _ if waits => "a webhook with `signal` starts no run to wait for, so remove `respond_within`",
        _ if !webhook.arguments.is_empty() => "a webhook with `signal` starts no run, so move `with` under `signal`",
        _ if !is_from_body(&signal.correlate) || !is_from_body(&webhook.idempotency_key) => {
            "headers are not signed, so `correlate` and `idempotency_key` must read `event.body` and nothing else of `event`"
        }
        None => "its signal has no policy, so anybody could send it; add one under `signals`",
        Some(Some(admitted)) if !admitted.contains(&sender) && !webhook.verify.contains_key("jwt") => {
            "the policy of its signal does not admit it; allow the principal `flowstate://webhook#WORKFLOW/WEBHOOK`"
        }
        Some(_) => return None,
    })
}

fn reads_only_body(expr: &flowstate_cel::Expr) -> bool {
    let reads = Vec::from_iter(expr.references().into_iter().filter(|read| read.name == "event"));
    let mut bodies = reads.iter().filter(|read| read.path.first().is_some_and(|field| field == "body")).count();
    expr.walk(&mut |part| {
        let is_body = |key: &flowstate_cel::Expr| key.as_const().and_then(|key| key.as_str()) == Some("body");
        bodies += usize::from(
            matches!(part.as_call("_[_]"), Some([root, key]) if root.as_ident() == Some("event") && is_body(key)),
        );
    });
    !reads.is_empty() && bodies >= reads.len()
}
