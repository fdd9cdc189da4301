//! A driver that keeps a journal, as a store does, and that a test moves by hand or by chance.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use flowstate_api::pb;
use flowstate_cel::json::{Numbers, from_json, to_json};
use flowstate_cel::{Map, Timestamp};
use flowstate_engine::{
    Address, Catalog, Changes, Delivery, Edit, Effect, EffectDigest, ErrorKind, Event, Identity, Journal, JournalEntry,
    Origin, Plan, Poll, Resumption, Review, Run, Sender, TaskError, TaskRequest, TaskSchema, Unresumable,
};
use flowstate_flowfile::{Files, compile};
use flowstate_rehearse::testing::{Export, Exported, Submitted, Suite, TestOptions};
use flowstate_tasks::{EgressPolicy, Tasks};
use serde_json::{Value, json};

pub(crate) fn map(json: &Value) -> Map {
    from_json(json, Numbers::AsWritten).as_map().unwrap().clone()
}

pub(crate) fn refused() -> Result<Map, TaskError> {
    Err(TaskError::new(ErrorKind::InvalidInput, "refused"))
}

/// They know nothing of `work`, so it has an effect and is unsafe to repeat.
pub(crate) fn tasks() -> Tasks {
    Tasks::new(EgressPolicy::deny_all())
}

/// Who submits each edit.
pub(crate) fn editor() -> Identity {
    Identity { subject: "editor".into(), ..Identity::local() }
}

fn file(name: &str, body: &str) -> String {
    format!("edition: v2026.3\nname: {name}\n{body}")
}

fn catalog() -> Catalog {
    Catalog::builtin().with(TaskSchema::unchecked("work"))
}

#[derive(Clone)]
pub(crate) struct Real {
    source: String,
    files: Vec<(String, String)>,
    workflow: pb::Workflow,
    /// Set if the text above is a correction, on which the run is to be resumed.
    edit: Option<Edit>,
    start: Run,
    entries: Vec<JournalEntry>,
    pub(crate) run: Run,
    pub(crate) now: Timestamp,
    /// The address of each attempt that this run started.
    pub(crate) started: Vec<String>,
}

impl Real {
    /// `body` follows the two lines that every Flowfile starts with, as does that of the callee `sub.yaml`.
    pub(crate) fn of(body: &str, callee: &str, inputs: &Value) -> Self {
        Self::new(file("main", body), vec![("sub.yaml".into(), file("sub", callee))], inputs)
    }

    pub(crate) fn new(source: String, files: Vec<(String, String)>, inputs: &Value) -> Self {
        let workflow = compile("main.yaml", source.as_bytes(), &catalog(), &Files::from_iter(files.clone()));
        let workflow = workflow.unwrap_or_else(|faults| panic!("{}\n{source}", faults.lines("main.yaml")));
        let origin =
            Origin { workflow_id: "the-id".into(), run_id: "first".into(), ..Origin::local(Identity::local()) };
        let start = Run::new(Plan::new(&workflow, &catalog()).unwrap(), &map(inputs), origin).unwrap();
        let run = start.clone();
        let now = "2026-03-01T02:00:00Z".parse().unwrap();
        let mut real =
            Self { source, files, workflow, edit: None, start, entries: Vec::new(), run, now, started: Vec::new() };
        real.send(Event::Started);
        real
    }

    pub(crate) fn send(&mut self, event: Event) {
        let encoded = event.encode();
        let mut digest = EffectDigest::default();
        if self.run.apply(self.now, event).is_err() {
            return;
        }
        let yielded = loop {
            match self.run.poll() {
                Poll::Effect(effect) => {
                    digest.add(&effect);
                    if let Effect::StartTask(request) = effect {
                        self.started.push(request.address.to_string());
                    }
                }
                rest => break rest == Poll::Yield,
            }
        };
        self.entries.push(JournalEntry { at: self.now, event: encoded, effects: digest.finish() });
        if yielded {
            self.send(Event::Continue);
        }
    }

    pub(crate) fn pass(&mut self, time: Duration) {
        self.now = self.now.saturating_add(time);
    }

    pub(crate) fn answer(&mut self, address: &str, result: Result<Map, TaskError>) {
        let request = self.run.tasks_in_flight().find(|request| request.address.as_str() == address);
        let TaskRequest { address, attempt, .. } = request.unwrap_or_else(|| panic!("{address} is not in flight"));
        self.send(Event::TaskFinished { address, attempt, took: Duration::from_millis(5), result });
    }

    pub(crate) fn succeed(&mut self, address: &str, outputs: &Value) {
        self.answer(address, Ok(map(outputs)));
    }

    pub(crate) fn signal(&mut self, name: &str, payload: &Value, gate: Option<Address>) {
        let identity = Identity { subject: "approver".into(), ..Identity::local() };
        let sender = Sender { identity, accepted_at: Some(self.now), local: false, is_agent: false };
        self.send(Event::Accepted { delivery: Delivery::new(name, map(payload), sender), gate });
    }

    /// Fires the earliest timer, when it is due.
    pub(crate) fn tick(&mut self) {
        let timer = self.run.timers().min_by_key(|timer| timer.due).unwrap();
        self.now = self.now.max(timer.due);
        self.send(Event::TimerFired(timer.address));
    }

    pub(crate) fn flying(&self) -> Vec<String> {
        self.run.tasks_in_flight().map(|request| request.address.to_string()).collect()
    }

    /// Lets one thing happen: a task ends as `result` says, a timer fires, or with `signals`, a signal may come.
    pub(crate) fn drift(
        &mut self,
        rng: &mut Rng,
        signals: bool,
        result: impl FnOnce(&TaskRequest, &mut Rng) -> Result<Map, TaskError>,
    ) {
        self.pass(Duration::from_secs(rng.u64(0..900)));
        let is_due = self.run.timers().any(|timer| timer.due <= self.now);
        match rng.choice(Vec::from_iter(self.run.tasks_in_flight())) {
            _ if is_due => self.tick(),
            _ if signals && rng.u32(0..4) == 0 => {
                let gates = self.run.pending_waits(Default::default());
                let gate = rng.choice(gates).filter(|_| rng.bool()).map(|gate| gate.address.into());
                self.signal(flowstate_testkit::SIGNAL, &json!({"n": rng.u32(..), "approved": true}), gate);
            }
            Some(request) => self.answer(request.address.as_str(), result(&request, rng)),
            None => {}
        }
    }

    pub(crate) fn journal(&self) -> Journal {
        Journal { start: self.start.clone(), entries: Arc::from(self.entries.clone()), status: self.run.status() }
    }

    pub(crate) fn review(&self) -> Review {
        Review::of(self.journal(), || false).unwrap().unwrap()
    }

    /// Its Flowfile and then its callees, by name.
    pub(crate) fn texts(&self) -> Vec<(String, String)> {
        [("main.yaml".into(), self.source.clone())].into_iter().chain(self.files.clone()).collect()
    }

    /// The same run, to be resumed on these texts. None if they do not compile.
    pub(crate) fn with_texts(&self, mut files: Vec<(String, String)>) -> Option<Self> {
        let source = files.remove(0).1;
        let workflow = compile("main.yaml", source.as_bytes(), &catalog(), &Files::from_iter(files.clone())).ok()?;
        let edit = Some(Edit { plan: Plan::new(&workflow, &catalog()).unwrap(), by: editor() });
        Some(Self { source, files, workflow, edit, ..self.clone() })
    }

    pub(crate) fn edited(&self, body: &str, callee: &str) -> Self {
        let texts = vec![(String::new(), file("main", body)), ("sub.yaml".into(), file("sub", callee))];
        self.with_texts(texts).unwrap_or_else(|| Self::of(body, callee, &json!({})))
    }

    /// A new run of its present text, with its inputs.
    pub(crate) fn afresh(&self) -> Self {
        Self::new(self.source.clone(), self.files.clone(), &to_json(&self.run.inputs().clone().into()).unwrap())
    }

    pub(crate) fn plan_resume(&self, rerun: &[&str]) -> Result<Resumption, Unresumable> {
        let rerun = rerun.iter().map(ToString::to_string).collect();
        let changes = Changes { edit: self.edit.clone(), rerun, confirms_unknown_outcomes: true };
        self.review().resume(&changes, &tasks(), self.now)
    }

    pub(crate) fn resume(&self) -> Result<Self, Unresumable> {
        self.plan_resume(&[]).map(|resumption| self.begin(&resumption))
    }

    pub(crate) fn resume_with(&self, rerun: &[&str]) -> Self {
        self.begin(&self.plan_resume(rerun).unwrap())
    }

    /// The run that goes on from this one, by way of the bytes that a store would keep.
    fn begin(&self, Resumption { run, blockers, .. }: &Resumption) -> Self {
        assert_eq!(blockers, &[]);
        let start = Run::restore(run.plan().clone(), &run.snapshot()).unwrap();
        let mut resumed =
            Self { run: start.clone(), start, entries: Vec::new(), started: Vec::new(), edit: None, ..self.clone() };
        resumed.send(Event::Started);
        resumed
    }

    pub(crate) fn try_export(&self) -> Result<Exported, flowstate_api::Refusal> {
        let export =
            Export { review: &self.review(), workflow: &self.workflow, run_id: "first", workflow_path: "w.yaml" };
        export.write(|| false).unwrap()
    }

    /// The result of the first case of `tests`, on this workflow.
    pub(crate) fn verdict(&self, tests: &str) -> pb::TestCase {
        let source = Submitted::new(self.source.clone(), Files::from_iter(self.files.clone()));
        let suite = Suite::load("t", tests.as_bytes(), source, &catalog()).unwrap();
        suite.run(&TestOptions::default(), drop).report.cases.remove(0)
    }

    /// The exported file, which has been run as a user would run it, and has passed.
    pub(crate) fn export(&self) -> Exported {
        let exported = self.try_export().unwrap();
        let case = self.verdict(&exported.text);
        assert!(case.passed, "{case:?}\n{}\n{}", exported.text, self.source);
        exported
    }
}
