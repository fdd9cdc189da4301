//! A driver that a test moves by hand.

use std::sync::Arc;
use std::time::Duration;

use flowstate_cel::json::{Numbers, from_json, to_json};
use flowstate_cel::{Map, Timestamp, Value};
use flowstate_engine::{
    Catalog, Delivery, Effect, ErrorKind, Event, Identity, Input, Origin, Plan, Poll, Rejection, Run, Sender,
    TaskError, TaskRequest, TaskSchema, Timers,
};
use flowstate_flowfile::{Files, compile};
use serde_json::Value as Json;

/// Compiles a Flowfile, in which `work` is a task that takes and gives anything.
pub(crate) fn plan_of(source: &str, files: &[(String, String)]) -> Arc<Plan> {
    let catalog = Catalog::builtin().with(TaskSchema::unchecked("work"));
    let files: Files = files.iter().map(|(name, text)| (name.clone(), text.clone().into_bytes())).collect();
    match compile("main.yaml", source.as_bytes(), &catalog, &files) {
        Ok(workflow) => Plan::new(&workflow, &catalog).unwrap(),
        Err(diagnostics) => panic!("{}\n{source}", diagnostics.lines("main.yaml")),
    }
}

/// `body` under the two lines that every Flowfile starts with.
pub(crate) fn file(name: &str, body: &str) -> String {
    format!("edition: v2026.3\nname: {name}\n{body}")
}

pub(crate) fn map(json: Json) -> Map {
    from_json(&json, Numbers::AsWritten).as_map().unwrap().clone()
}

pub(crate) fn plain(map: &Map) -> Json {
    to_json(&Value::Map(map.clone())).unwrap()
}

pub(crate) fn signal(name: &str, payload: Json, sender: Identity) -> Event {
    Event::Signal(Delivery::new(name, map(payload), Sender::local(sender)))
}

pub(crate) fn key(request: &TaskRequest) -> Json {
    let Input::Value(value) = &request.inputs["key"] else { panic!("`key` is not a value") };
    to_json(value).unwrap()
}

pub(crate) struct Sim {
    pub(crate) run: Run,
    pub(crate) now: Timestamp,
    pub(crate) timers: Timers,
    pub(crate) in_flight: Vec<TaskRequest>,
    /// The address of every attempt so far.
    pub(crate) started: Vec<String>,
    pub(crate) told_to_stop: Vec<String>,
    /// How long the next attempt to be answered took.
    spent: Duration,
}

impl Sim {
    pub(crate) fn new(plan: Arc<Plan>, inputs: Json) -> Self {
        let run = Run::new(plan, &map(inputs), Origin::local(Identity::local())).unwrap();
        let in_flight = Vec::new();
        let started = Vec::new();
        let told_to_stop = Vec::new();
        Self {
            run,
            now: Timestamp::UNIX_EPOCH,
            timers: Timers::default(),
            in_flight,
            started,
            told_to_stop,
            spent: Duration::ZERO,
        }
    }

    pub(crate) fn start(body: &str) -> Self {
        Self::start_with(body, &[], serde_json::json!({}))
    }

    /// Each callee is a name and a body, and is called as `<name>.yaml`.
    pub(crate) fn start_with(body: &str, callees: &[(&str, &str)], inputs: Json) -> Self {
        let files: Vec<_> = callees.iter().map(|(name, body)| (format!("{name}.yaml"), file(name, body))).collect();
        let mut sim = Self::new(plan_of(&file("main", body), &files), inputs);
        sim.send(Event::Started).unwrap();
        sim
    }

    pub(crate) fn send(&mut self, event: Event) -> Result<(), Rejection> {
        self.run.apply(self.now, event)?;
        loop {
            match self.run.poll() {
                Poll::Idle => return Ok(()),
                Poll::Yield => self.run.apply(self.now, Event::Continue).unwrap(),
                Poll::Effect(Effect::StartTask(request)) => {
                    self.started.push(request.address.to_string());
                    self.in_flight.push(request);
                }
                Poll::Effect(Effect::CancelTask(address)) => self.told_to_stop.push(address.to_string()),
                Poll::Effect(Effect::SetTimer(timer)) => self.timers.set(timer),
                Poll::Effect(Effect::CancelTimer(address)) => self.timers.cancel(&address),
                Poll::Effect(Effect::GateOpened(_) | Effect::Held | Effect::Finished) | Poll::Trace(_) => {}
            }
        }
    }

    pub(crate) fn take(&mut self, address: &str) -> TaskRequest {
        let position = self.in_flight.iter().position(|request| request.address.as_str() == address);
        self.in_flight.remove(position.unwrap_or_else(|| panic!("{address} is not among {:?}", self.flying())))
    }

    pub(crate) fn answer(&mut self, address: &str, result: Result<Map, TaskError>) {
        let TaskRequest { address, attempt, .. } = self.take(address);
        let took = std::mem::take(&mut self.spent);
        self.send(Event::TaskFinished { address, attempt, took, result }).unwrap();
    }

    pub(crate) fn succeed(&mut self, address: &str, outputs: Json) {
        self.answer(address, Ok(map(outputs)));
    }

    pub(crate) fn fail(&mut self, address: &str, kind: ErrorKind) {
        self.answer(address, Err(TaskError::new(kind, "no luck")));
    }

    /// Lets every task succeed and every timer fire, until nothing is left to do.
    pub(crate) fn finish(mut self) -> Self {
        while !self.in_flight.is_empty() || self.timers.next_due().is_some() {
            match self.flying().first() {
                Some(address) => self.succeed(address, serde_json::json!({})),
                None => drop(self.tick()),
            }
        }
        self
    }

    /// Goes to the next timer and fires it. Says how long that took.
    pub(crate) fn tick(&mut self) -> Duration {
        let due = self.timers.next_due().unwrap();
        let waited = due.since(self.now);
        self.now = self.now.max(due);
        let address = self.timers.pop_due(due).unwrap();
        self.send(Event::TimerFired(address)).unwrap();
        waited
    }

    pub(crate) fn pass(&mut self, time: Duration) {
        self.now = self.now.saturating_add(time);
    }

    /// Lets time pass in an attempt.
    pub(crate) fn spend(&mut self, time: Duration) {
        self.pass(time);
        self.spent += time;
    }

    pub(crate) fn flying(&self) -> Vec<String> {
        self.in_flight.iter().map(|request| request.address.to_string()).collect()
    }

    pub(crate) fn steps(&self) -> Json {
        plain(&self.run.transcript())
    }

    pub(crate) fn message(&self) -> &str {
        &self.run.verdict().expect("the run has ended without completing").message
    }
}
