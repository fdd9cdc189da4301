//! Turns a file into a `Workflow`, without its callees.

use std::collections::BTreeMap;

use flowstate_api::{expr, pb, time, value};
use flowstate_cel::Value;

use crate::slot::Slot;
use crate::syntax::{
    Calendar, Definition, Delay, File, Gate, Input, Named, Output, Policy, Rule, SHAPING_INPUT, Schedule, Slots, Step,
    Subject, Switch, Task, Text, Triggers, TypeDeclaration, Webhook, Work,
};

pub(crate) fn workflow(file: &File) -> pb::Workflow {
    let requirement = |plugin: &Named<String>| pb::PluginRequirement {
        name: plugin.name.into(),
        minimum_version: plugin.value.clone(),
    };
    let error = |error: &Named<Option<String>>| pb::ErrorDeclaration {
        name: error.name.into(),
        description: error.value.clone(),
    };
    let computed_labels = file.labels.iter().filter(|label| label.value.ast().is_some());
    pb::Workflow {
        name: text(&file.name),
        description: file.description.clone(),
        steps: nodes(&file.steps),
        labels: file
            .labels
            .iter()
            .filter_map(|label| Some((label.name.into(), label.value.literal()?.as_str()?.into())))
            .collect(),
        computed_labels: computed_labels.map(|label| (label.name.into(), label.value.to_pb())).collect(),
        concurrency: file
            .concurrency
            .as_ref()
            .map(|it| pb::Concurrency { key: it.key.to_pb().into(), on_conflict: it.on_conflict.into() })
            .into(),
        holds_on_failure: file.holds_on_failure,
        debug: file.debug.as_ref().map(policy).into(),
        modules: file.imports.modules.clone(),
        declared_functions: functions(file),
        profile: flowstate_cel::PROFILE.into(),
        vars: values(&file.vars),
        declared_inputs: file.inputs.iter().map(input).collect(),
        declared_outputs: file.outputs.iter().map(output).collect(),
        triggers: file.triggers.as_ref().map(triggers).into(),
        signals: by_name(&file.signals, policy),
        plugin_requirements: file.plugins.iter().map(requirement).collect(),
        declared_types: types(file),
        declared_errors: file.imports.errors.iter().cloned().chain(file.errors.iter().map(error)).collect(),
        ..Default::default()
    }
}

pub(crate) fn types(file: &File) -> Vec<pb::TypeDeclaration> {
    file.imports.types.iter().cloned().chain(file.types.iter().map(declared_type)).collect()
}

pub(crate) fn functions(file: &File) -> Vec<pb::FunctionDeclaration> {
    let parameter =
        |param: &Named<pb::Type>| pb::FunctionParameter { name: param.name.into(), r#type: param.value.clone().into() };
    let own = file.functions.iter().map(|Named { name, value: function, .. }| pb::FunctionDeclaration {
        name: (*name).into(),
        parameters: function.params.iter().map(parameter).collect(),
        result: function.result.clone().into(),
        body: function.compiled.as_ref().map(|compiled| expr::to_pb(&compiled.body)).into(),
        description: function.description.clone(),
    });
    file.imports.functions.iter().cloned().chain(own).collect()
}

fn text(text: &Option<Text>) -> String {
    text.as_ref().map(|text| text.value.clone()).unwrap_or_default()
}

fn by_name<T, U>(entries: &[Named<T>], lower: impl Fn(&T) -> U) -> BTreeMap<String, U> {
    entries.iter().map(|entry| (entry.name.into(), lower(&entry.value))).collect()
}

fn values(slots: &Slots) -> BTreeMap<String, pb::Value> {
    by_name(slots, Slot::to_pb)
}

/// A `default` or an `example` as a run would see it: a number has the input's type, if that loses nothing.
pub(crate) fn sample(input: &Input, slot: &Slot) -> Option<Value> {
    let literal = slot.literal()?;
    let converted = match input.ty.outline {
        pb::input_declaration::Type::TYPE_FLOAT => literal.as_double().map(Value::Double),
        pb::input_declaration::Type::TYPE_INT => literal.as_int().map(Value::Int),
        _ => None,
    };
    Some(converted.unwrap_or(literal))
}

/// An input's declaration without its `default` and `example`.
pub(crate) fn constraints(Named { name, value: input, .. }: &Named<Input>) -> pb::InputDeclaration {
    pb::InputDeclaration {
        name: (*name).into(),
        r#type: input.ty.outline.into(),
        value_type: input.ty.full.clone().into(),
        required: input.required,
        description: input.description.clone(),
        sensitive: input.sensitive,
        min_len: input.min_len,
        max_len: input.max_len,
        min_items: input.min_items,
        max_items: input.max_items,
        must: input.must.as_ref().map(|must| must.value.clone()),
        must_source: input.must.as_ref().and_then(|must| must.source.clone()),
        type_source: input.ty.scalar_name.clone(),
        values: input.values.as_ref().map(|values| values.value.clone()).unwrap_or_default(),
        ..Default::default()
    }
}

pub(crate) fn input(named: &Named<Input>) -> pb::InputDeclaration {
    let lower = |slot: &Slot| match sample(&named.value, slot) {
        Some(number @ (Value::Int(_) | Value::Double(_))) => value::literal(&number),
        _ => slot.to_pb(),
    };
    pb::InputDeclaration {
        default: named.value.default.as_ref().map(lower).into(),
        example: named.value.example.as_ref().map(lower).into(),
        ..constraints(named)
    }
}

pub(crate) fn declared_type(Named { name, value: declared, .. }: &Named<TypeDeclaration>) -> pb::TypeDeclaration {
    let (fields, base, example) = match &declared.definition {
        Definition::Record(fields) => (fields.iter().map(input).collect(), None, None),
        Definition::Scalar { base, example } => (Vec::new(), Some((*base).into()), example.as_ref().map(Slot::to_pb)),
    };
    let must = declared.must.as_ref().map(|must| must.value.clone());
    pb::TypeDeclaration {
        name: (*name).into(),
        description: declared.description.clone(),
        fields,
        must,
        must_source: declared.must.as_ref().and_then(|must| must.source.clone()),
        base,
        example: example.into(),
    }
}

pub(crate) fn output(Named { name, value: output, .. }: &Named<Output>) -> pb::OutputDeclaration {
    pb::OutputDeclaration {
        name: (*name).into(),
        value: output.value.to_pb().into(),
        description: output.description.clone(),
        must: output.must.as_ref().map(|must| must.value.clone()),
        must_source: output.must.as_ref().and_then(|must| must.source.clone()),
        type_source: output.ty.scalar_name.clone(),
        sensitive: output.sensitive,
        r#type: output.ty.outline.into(),
        value_type: output.ty.full.clone().into(),
        values: output.values.as_ref().map(|values| values.value.clone()).unwrap_or_default(),
    }
}

fn nodes(steps: &[Step]) -> Vec<pb::Node> {
    steps.iter().map(node).collect()
}

fn node(step: &Step) -> pb::Node {
    let has_policy = step.attempts != Default::default() || step.tolerates.is_some();
    let policy = || pb::StepPolicy {
        timeout: step.attempts.timeout.map(time::duration).into(),
        total_timeout: step.attempts.total_timeout.map(time::duration).into(),
        retry: step.attempts.retry.clone().into(),
        continue_on_error: step.tolerates.is_some(),
        tolerated_kinds: step.tolerates.iter().flatten().map(|kind| kind.value.clone()).collect(),
    };
    pb::Node {
        id: step.id().into(),
        condition: step.condition.as_ref().map(Slot::to_pb).into(),
        policy: has_policy.then(policy).into(),
        description: step.description.clone(),
        vars: values(&step.vars),
        undo: step.undo.as_ref().map(|undo| pb::Compensation { task: task(&undo.value).into() }).into(),
        r#async: step.asynchronous.is_some(),
        kind: Some(work(&step.work.value)),
    }
}

fn work(work: &Work) -> pb::node::Kind {
    use pb::node::Kind;
    let wait = |kind| Kind::Wait(Box::new(pb::Wait { kind: Some(kind), ..Default::default() }));
    match work {
        Work::Task(call) => Kind::Task(task(call).into()),
        Work::Value(slot) => Kind::Value(slot.to_pb().into()),
        Work::Fail(fail) => Kind::Fail(Box::new(pb::Fail {
            error: fail.error.value.clone(),
            message: fail.message.as_ref().map(Slot::to_pb).into(),
        })),
        Work::Switch(choice) => Kind::Switch(switch(choice).into()),
        Work::ForEach(each) => Kind::ForEach(Box::new(pb::ForEach {
            items: each.items.to_pb().into(),
            iterator: text(&each.binding),
            body: nodes(&each.steps),
            max_parallel: each.max_parallel,
        })),
        Work::Loop(repeat) => Kind::Loop(Box::new(pb::Loop {
            body: nodes(&repeat.steps),
            until: repeat.until.to_pb().into(),
            max_iterations: repeat.max_iterations,
            state: text(&repeat.binding),
            initial: repeat.init.as_ref().map(Slot::to_pb).into(),
            update: repeat.update.as_ref().map(Slot::to_pb).into(),
        })),
        Work::Parallel(branches) => Kind::Parallel(Box::new(pb::Parallel {
            branches: branches.iter().map(|steps| pb::parallel::Branch { steps: nodes(steps) }).collect(),
        })),
        Work::Call(call) => Kind::Call(Box::new(pb::Call {
            workflow: None.into(),
            arguments: values(&call.arguments),
            source: call.path.clone(),
            source_digest: call.digest.clone(),
        })),
        Work::Sleep(Delay::Fixed(duration)) => wait(pb::wait::Kind::Duration(time::duration(*duration).into())),
        Work::Sleep(Delay::Computed(slot)) => wait(pb::wait::Kind::DurationExpr(slot.to_pb().into())),
        Work::WaitUntil(slot) => wait(pb::wait::Kind::Until(slot.to_pb().into())),
        Work::Gate(signal) => Kind::Wait(gate(signal).into()),
        Work::Unreadable => Kind::Value(value::literal(&Value::Null).into()),
    }
}

fn task(task: &Task) -> pb::Task {
    let mut inputs = values(&task.inputs);
    if let Some(shape) = &task.shape {
        inputs.insert(SHAPING_INPUT.into(), crate::slot::map_structure(values(shape)));
    }
    pb::Task { name: task.name.into(), inputs, is_shaped: task.is_shaped.then_some(true), ..Default::default() }
}

fn switch(switch: &Switch) -> pb::Switch {
    let cases = switch.cases.iter().map(|case| pb::switch::Case {
        values: case.values.iter().map(Slot::to_pb).collect(),
        steps: nodes(&case.steps),
    });
    pb::Switch {
        value: switch.value.to_pb().into(),
        cases: cases.collect(),
        default: switch.default.as_ref().map(|default| pb::switch::Default { steps: nodes(&default.value) }).into(),
    }
}

fn gate(gate: &Gate) -> pb::Wait {
    let name = gate.signal.clone();
    let outputs = values(&gate.outputs);
    let prompt = gate.prompt.as_ref().map(Slot::to_pb).into();
    let payload = gate.payload.iter().map(input).collect();
    let quorum = gate.quorum.as_ref().map(|quorum| pb::SignalQuorum {
        approve: quorum.approve.value,
        distinct: quorum.distinct,
        exclude: quorum.exclude.iter().map(Slot::to_pb).collect(),
        veto: quorum.veto.as_ref().map(Slot::to_pb).into(),
    });
    let kind = match gate.max_batch {
        Some(max_batch) => pb::wait::Kind::SignalBatch(
            pb::SignalBatch { name, max_batch, outputs, prompt, quorum: quorum.into(), payload }.into(),
        ),
        None => pb::wait::Kind::Signal(pb::Signal { name, outputs, prompt, payload }.into()),
    };
    let mut wait = pb::Wait { kind: Some(kind), ..Default::default() };
    match &gate.timeout {
        Some(Delay::Fixed(duration)) => wait.timeout = time::duration(*duration).into(),
        Some(Delay::Computed(slot)) => wait.timeout_expr = slot.to_pb().into(),
        None => {}
    }
    wait
}

pub(crate) fn policy(policy: &Policy) -> pb::SignalPolicy {
    pb::SignalPolicy {
        allow: policy.allow.iter().map(rule).collect(),
        distinct_from_starter: policy.distinct_from_starter,
        predicate: policy.predicate.as_ref().map(|allow| allow.value.clone()).unwrap_or_default(),
        allow_source: policy.predicate.as_ref().and_then(|allow| allow.source.clone()),
    }
}

fn rule(rule: &Rule) -> pb::SignalPolicyRule {
    let (subject, subject_from) = match &rule.subject {
        Some(Subject::Fixed(subject)) => (subject.clone(), None),
        Some(Subject::Computed(slot)) => (String::new(), Some(slot.to_pb())),
        None => Default::default(),
    };
    pb::SignalPolicyRule {
        subject,
        namespace: rule.namespace.clone(),
        claims: by_name(&rule.claims, String::clone),
        subject_from: subject_from.into(),
    }
}

fn triggers(triggers: &Triggers) -> pb::Triggers {
    pb::Triggers {
        schedule: triggers.schedule.as_ref().map(schedule).into(),
        webhooks: triggers.webhooks.iter().map(webhook).collect(),
        manual: triggers.manual.as_ref().map(|manual| manual.value.clone()).into(),
    }
}

pub(crate) fn webhook(webhook: &Webhook) -> pb::WebhookTrigger {
    let signal = webhook.signal.as_ref().map(|signal| pb::webhook_trigger::Signal {
        name: signal.name.value.clone(),
        correlate: signal.correlate.to_pb().into(),
        arguments: values(&signal.arguments),
    });
    pb::WebhookTrigger {
        signal: signal.into(),
        respond_within: webhook.respond_within.map(time::duration).into(),
        name: webhook.name.value.clone(),
        verify: values(&webhook.verify),
        idempotency_key: webhook.idempotency_key.to_pb().into(),
        when: webhook.when.as_ref().map(Slot::to_pb).into(),
        arguments: webhook.arguments.as_ref().map(|with| values(&with.value)).unwrap_or_default(),
    }
}

pub(crate) fn schedule(schedule: &Schedule) -> pb::ScheduleTrigger {
    pb::ScheduleTrigger {
        cron: schedule.cron.iter().map(|line| line.value.clone()).collect(),
        every: schedule.every.map(time::duration).into(),
        time_zone: text(&schedule.time_zone),
        jitter: schedule.jitter.map(time::duration).into(),
        overlap: schedule.overlap.unwrap_or_default().into(),
        calendars: schedule.calendars.iter().map(calendar).collect(),
        start_at: schedule.start_at.as_ref().map(|at| time::timestamp(at.value)).into(),
        end_at: schedule.end_at.as_ref().map(|at| time::timestamp(at.value)).into(),
        catchup_window: schedule.catchup_window.as_ref().map(|window| time::duration(window.value)).into(),
        pause_on_failure: schedule.pause_on_failure,
        resolved_cron: Vec::new(),
    }
}

fn calendar(calendar: &Calendar) -> pb::schedule_trigger::Calendar {
    use pb::schedule_trigger::{Calendar, calendar::Range};
    let [second, minute, hour, day_of_month, month, year, day_of_week] = calendar.ranges.each_ref().map(|ranges| {
        ranges.iter().map(|range| Range { start: range.start, end: range.end, step: range.step.unwrap_or(0) }).collect()
    });
    Calendar { second, minute, hour, day_of_month, month, year, day_of_week, comment: calendar.comment.clone() }
}
