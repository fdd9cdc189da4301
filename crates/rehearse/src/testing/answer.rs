//! Answering an attempt from a case's stubs.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use flowstate_api::pb;
use flowstate_cel::{Budget, Map, Scope, Timestamp, Value};
use flowstate_engine::catalog::{AGENT, LLM};
use flowstate_engine::{Catalog, ErrorKind, Input, MAX_STATE_BYTES, Run, StepScope, TaskError, TaskRequest};
use flowstate_tasks::{Scrubber, Secret};

use super::case::Case;
use super::script::{Reply, Script, Stub, Target};
use super::secrecy::{cut, shown_within};
use super::template::Template;
use super::workflow::Compiled;
use super::{models, response};

/// The most of each input, and of each `where` and its error, that an unmatched call shows.
const MAX_LISTED_BYTES: usize = 200;

/// Shorter secrets, such as `x` or `test`, are not scrubbed. They would match a response by chance, which the real
/// secret would not.
const MIN_SCRUBBED_BYTES: usize = 8;

/// What a case's stubs have done so far.
#[derive(Clone)]
pub(super) struct Stubs {
    /// How many times each has answered.
    answers: Vec<u64>,
    /// For each written step and its task, how many of the first stubs can never answer it again.
    passed: BTreeMap<(String, Arc<str>), usize>,
    /// A warning for each step, or its `undo`, that no stub answered or that the real task would have refused.
    misfits: BTreeMap<(Arc<str>, bool), pb::Diagnostic>,
    /// Whether some call had no stub.
    pub(super) has_missed: bool,
}

type Answer = Result<Map, TaskError>;

/// Why a stub for the right task did not answer.
enum Miss {
    OtherStep,
    Undo,
    Spent(u64),
    False,
    NotBool(String),
    Error(String),
}

impl Stubs {
    pub(super) fn new(script: &Script) -> Self {
        Self {
            answers: vec![0; script.stubs.len()],
            passed: BTreeMap::new(),
            misfits: BTreeMap::new(),
            has_missed: false,
        }
    }

    /// The attempt's result, and the stub that gave it.
    pub(super) fn answer(
        &mut self,
        case: &Case,
        workflow: &Compiled,
        run: &Run,
        request: &TaskRequest,
    ) -> (Option<Arc<Stub>>, Answer) {
        // A call by `tool` is also answered by a stub for the tool that it names, which sees the arguments as its inputs.
        let resolved = request.resolved();
        let is_passed = |(stub, answers): &(&Arc<Stub>, &u64)| {
            is_open(stub, **answers, request).is_err()
                || ![request, &resolved].iter().any(|it| is_for(stub, workflow, it))
        };
        let passed = self.passed.entry((request.address.without_iterations(), resolved.task.clone())).or_default();
        *passed += case.script.stubs.iter().zip(&self.answers).skip(*passed).take_while(is_passed).count();
        // A call that no stub answers lists them all, with why each did not.
        let has_no_condition = case.script.stubs.get(*passed).is_some_and(|stub| stub.condition.is_none());
        let stubs = case.script.stubs.iter().zip(&mut self.answers).skip(if has_no_condition { *passed } else { 0 });
        let mut candidates = stubs
            .filter_map(|(stub, answers)| {
                Some((stub, answers, [request, &resolved].into_iter().find(|it| is_for(stub, workflow, it))?))
            })
            .peekable();
        if candidates.peek().is_none() {
            let task = &resolved.task;
            let cause =
                format!("the case has no stub for it, and a test runs no real task; add `- task: {task}` to `stubs`");
            return (None, Err(TaskError::new(ErrorKind::InvalidInput, cause)));
        }
        let mut secrets = Secrets { bound: &case.script.secrets, used: Vec::new() };
        let mut scope = StubScope { step: run.scope(&request.address), inputs: Map::default() };
        let mut misses = Vec::new();
        for (stub, answers, seen) in candidates {
            scope.inputs = match secrets.resolve_inputs(seen, case.workflow.catalog()) {
                Ok(inputs) => inputs,
                Err(error) => return (None, Err(error)),
            };
            match fit(stub, *answers, request, &scope) {
                Ok(()) => {
                    *answers += 1;
                    if let Some(Err(fault)) =
                        case.workflow.catalog().task(&resolved.task).map(|task| task.check_inputs(&resolved.inputs))
                    {
                        let warning = format!(
                            "the real `{}` would refuse the inputs of {}: {fault}",
                            resolved.task, request.address
                        );
                        self.misfits
                            .entry((request.step.clone(), request.is_undo))
                            .or_insert_with(|| stub.place.finding("stubs", warning));
                    }
                    let mut answer = reply(stub, request, &scope, &secrets, run.now());
                    if *request.task == *LLM && request.handling.shape.is_none() {
                        answer = answer.map(|returned| models::completed(&returned, case.workflow.catalog()));
                    }
                    return (Some(stub.clone()), answer);
                }
                Err(miss) => misses.push((&**stub, miss)),
            }
        }
        (None, Err(unmatched(case, run, &scope.inputs, &misses)))
    }

    /// Notes that no stub answered `request`.
    pub(super) fn note_unanswered(&mut self, script: &Script, request: &TaskRequest) {
        self.has_missed = true;
        let warning = || {
            script
                .place
                .finding("stubs", format!("no stub answered {}, so that call failed; add one for it", request.address))
        };
        self.misfits.entry((request.step.clone(), request.is_undo)).or_insert_with(warning);
    }

    pub(super) fn misfits(&self) -> impl Iterator<Item = pb::Diagnostic> {
        self.misfits.values().cloned()
    }

    /// A warning for each of the case's own stubs that never answered.
    pub(super) fn unused(&self, script: &Script) -> impl Iterator<Item = pb::Diagnostic> {
        let unused =
            script.stubs.iter().zip(&self.answers).take(script.own_stubs).filter(|(_, answers)| **answers == 0);
        unused.map(|(stub, _)| {
            stub.place.finding("stubs", format!("the stub for {} never answered; correct it or remove it", stub.target))
        })
    }
}

/// The step's scope, with the task's inputs in place of the run's.
struct StubScope<'a> {
    step: StepScope<'a>,
    inputs: Map,
}

impl Scope for StubScope<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        if name == "inputs" { Some(self.inputs.clone().into()) } else { self.step.get(name) }
    }

    fn select(&self, name: &str, field: &str) -> Option<Option<Value>> {
        if name == "inputs" { None } else { self.step.select(name, field) }
    }
}

fn is_for(stub: &Stub, workflow: &Compiled, request: &TaskRequest) -> bool {
    match (&stub.target, &stub.reply) {
        (Target::Task(name), Reply::Turns(_)) => name == AGENT && models::turn_of(request).is_some(),
        (Target::Step(id), Reply::Turns(_)) => models::turn_of(request).is_some_and(|(agent, _)| agent == id),
        (Target::Task(name), _) => **name == *request.task,
        (Target::Step(id), _) => workflow.outline.tasks.get(id).is_some_and(|tasks| tasks.contains(&*request.task)),
    }
}

/// The case's secrets, as one attempt reads them.
struct Secrets<'a> {
    bound: &'a BTreeMap<String, Arc<str>>,
    used: Vec<&'a str>,
}

impl Secrets<'_> {
    /// The inputs that the step wrote, but for those that the task itself evaluates.
    fn resolve_inputs(&mut self, request: &TaskRequest, catalog: &Catalog) -> Answer {
        let schema = catalog.task(&request.task);
        let is_deferred = |name: &str| schema.and_then(|schema| schema.input(name)).is_some_and(|field| field.deferred);
        let inputs = request.inputs.iter().filter(|(name, _)| !is_deferred(name));
        inputs.map(|(name, input)| Ok((name.as_str(), self.resolve(input)?))).collect()
    }

    fn resolve(&mut self, input: &Input) -> Result<Value, TaskError> {
        Ok(match input {
            Input::Value(value) => value.clone(),
            Input::Secret(reference) => {
                let secret = self.bound.get(&reference.to_string()).ok_or_else(|| {
                    let cause =
                        format!("resolving reference {reference}: the case does not bind it; add it under `secrets`");
                    TaskError::new(ErrorKind::InvalidInput, cause)
                })?;
                self.used.push(secret);
                secret.clone().into()
            }
            Input::Deferred(expression) => format!("${{{expression}}}").into(),
            Input::List(items) => Value::List(items.iter().map(|item| self.resolve(item)).collect::<Result<_, _>>()?),
            Input::Map(entries) => {
                let entries = entries.iter().map(|(name, entry)| Ok((name.as_str(), self.resolve(entry)?)));
                Value::Map(entries.collect::<Result<_, TaskError>>()?)
            }
        })
    }

    fn scrubber(&self) -> Scrubber {
        let mut scrubber = Scrubber::default();
        for secret in self.used.iter().filter(|secret| secret.trim().len() >= MIN_SCRUBBED_BYTES) {
            scrubber.add(&Secret::new(*secret));
        }
        scrubber
    }
}

/// Whether `stub` is for the step of `request`, and is not used up.
fn is_open(stub: &Stub, answers: u64, request: &TaskRequest) -> Result<(), Miss> {
    match &stub.target {
        Target::Step(id) if (request.in_callee || **id != *request.step) && !matches!(stub.reply, Reply::Turns(_)) => {
            Err(Miss::OtherStep)
        }
        Target::Step(_) if request.is_undo => Err(Miss::Undo),
        _ if stub.times.is_some_and(|times| answers >= times) => Err(Miss::Spent(answers)),
        _ => Ok(()),
    }
}

fn fit(stub: &Stub, answers: u64, request: &TaskRequest, scope: &StubScope<'_>) -> Result<(), Miss> {
    is_open(stub, answers, request)?;
    let Some(Ok(condition)) = stub.condition.as_ref().map(|condition| &condition.expression) else {
        return Ok(());
    };
    match condition.eval(scope) {
        Ok(Value::Bool(true)) => Ok(()),
        Ok(Value::Bool(false)) => Err(Miss::False),
        Ok(other) => Err(Miss::NotBool(other.type_name().to_owned())),
        Err(error) => Err(Miss::Error(error.to_string())),
    }
}

fn reply(stub: &Stub, request: &TaskRequest, scope: &StubScope<'_>, secrets: &Secrets<'_>, now: Timestamp) -> Answer {
    let evaluate = |template: &Template, key: &str| {
        let value = template.eval(scope, &mut Budget::default());
        let value =
            value.map_err(|fault| TaskError::new(ErrorKind::Expression, format!("the stub's `{key}`: {fault}")))?;
        match value.measure().bytes {
            ..=MAX_STATE_BYTES => Ok(value),
            size => {
                let cause = format!("the stub's `{key}` is {size} bytes, over the limit of {MAX_STATE_BYTES}");
                Err(TaskError::new(ErrorKind::LimitExceeded, cause))
            }
        }
    };
    let map = |value: &Value| value.as_map().cloned().unwrap_or_default();
    match &stub.reply {
        Reply::Returns(outputs) => {
            evaluate(outputs, "returns").map(|outputs| response::returned(request, map(&outputs)))
        }
        Reply::Turns(turns) => {
            let index = models::turn_of(request).map_or(0, |(_, index)| index);
            match evaluate(turns, "turns")? {
                Value::List(turns) if index < turns.len() => Ok(map(&turns[index])),
                _ => Err(TaskError::new(
                    ErrorKind::InvalidInput,
                    format!("the stub has no turn {}; end `turns` with one that calls no tool", index + 1),
                )),
            }
        }
        Reply::Response(written) => {
            response::outcome(request, &map(&evaluate(written, "response")?), &secrets.scrubber(), now)
        }
        Reply::Fails(error) => Err(error.clone()),
        Reply::Broken(fault) => Err(TaskError::new(ErrorKind::Expression, fault)),
    }
}

fn unmatched(case: &Case, run: &Run, inputs: &Map, misses: &[(&Stub, Miss)]) -> TaskError {
    let redactor = case.redactor(run.sensitive_inputs().iter().map(|(_, value)| value));
    let brief = |text: &str| cut(redactor.text(text.trim()), MAX_LISTED_BYTES);
    let inputs = inputs.iter().map(|(name, value)| {
        format!("{}: {}", name.as_str().unwrap_or_default(), shown_within(&redactor, value, MAX_LISTED_BYTES))
    });
    let mut cause = format!("no matching stub for inputs {{{}}}", Vec::from_iter(inputs).join(", "));
    for (stub, miss) in misses {
        let condition = brief(stub.condition.as_ref().map_or("", |condition| &condition.source));
        let why = match miss {
            Miss::OtherStep => "is for another step".to_owned(),
            Miss::Undo => "does not answer an `undo`, as a `task` stub does".to_owned(),
            Miss::Spent(times) => format!("has used up `times: {times}`"),
            Miss::False => format!("has `where: {condition}`, which was false"),
            Miss::NotBool(kind) => {
                format!("has `where: {condition}`, which gave {kind} and not bool")
            }
            Miss::Error(error) => {
                format!("has `where: {condition}`, which failed: {}", brief(error))
            }
        };
        let _infallible = write!(cause, "; the stub for {} {why}", stub.target);
    }
    let errored = misses.iter().any(|(_, miss)| matches!(miss, Miss::Error(_)));
    TaskError::new(if errored { ErrorKind::Expression } else { ErrorKind::InvalidInput }, cause)
}
