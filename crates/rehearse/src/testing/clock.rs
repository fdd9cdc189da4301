//! A run on the virtual clock: its timers and its scripted signals. Whoever drives it answers its tasks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use flowstate_cel::{Map, Timestamp};
use flowstate_engine::{
    Address, Delivery, Effect, Event, Identity, Poll, Rejection, Run, Sender, TaskError, TaskRequest, Timers, Trace,
    TraceKind,
};

use super::script::Signal;

/// When the virtual clock starts: 2020-01-01T00:00:00Z.
pub(super) fn start_time() -> Timestamp {
    Timestamp::UNIX_EPOCH.saturating_add(Duration::from_secs(1_577_836_800))
}

/// A signal, and when it is to be sent.
type Due = (Duration, Arc<Signal>);

#[derive(Clone)]
pub(super) struct Clocked {
    pub(super) run: Run,
    pub(super) elapsed: Duration,
    timers: Timers,
    /// The signals still to send, the next one last.
    unsent: Vec<Due>,
    /// The signals that name a gate which the run has yet to open.
    reserved: BTreeMap<Address, Due>,
    /// Who sends the signals that name nobody.
    sender: Option<Arc<Identity>>,
    has_started: bool,
}

/// What [`Clocked::tick`] came to.
pub(super) enum Tick {
    Trace(Trace),
    /// An attempt, to be [answered](Clocked::answer) before the next tick.
    Task(TaskRequest),
    Sent {
        signal: Arc<Signal>,
        rejection: Option<Rejection>,
    },
    Working,
    /// Everything waits for a signal that will never come.
    Stuck,
    Ended,
}

impl Clocked {
    pub(super) fn new(mut run: Run, signals: &[Arc<Signal>], sender: Option<Arc<Identity>>) -> Self {
        run.trace();
        let mut unsent = Vec::new();
        let mut reserved = BTreeMap::new();
        for due in signals.iter().filter_map(|signal| Some((*signal.at.as_ref().ok()?, signal.clone()))) {
            match due.1.gate.clone() {
                Some(gate) => drop(reserved.entry(gate).or_insert(due)),
                None => unsent.push(due),
            }
        }
        unsent.sort_by_key(|(at, _)| *at);
        unsent.reverse();
        Self { run, elapsed: Duration::ZERO, timers: Timers::default(), unsent, reserved, sender, has_started: false }
    }

    pub(super) fn tick(&mut self) -> Tick {
        // A signal that is due and has no open gate joins the queue first, so that a gate with no time to wait finds it.
        if self.unsent.last().is_some_and(|due| self.can_queue(due)) {
            return self.send_signal();
        }
        if !std::mem::replace(&mut self.has_started, true) {
            self.apply(Event::Started);
        }
        match self.run.poll() {
            Poll::Trace(trace) => {
                let is_due = self.reserved.get(&trace.address).is_some_and(|due| self.can_queue(due));
                if is_due && trace.kind == TraceKind::Entering {
                    self.release(&trace.address);
                }
                return Tick::Trace(trace);
            }
            Poll::Effect(Effect::StartTask(request)) => return Tick::Task(request),
            Poll::Effect(Effect::SetTimer(timer)) => self.timers.set(timer),
            Poll::Effect(Effect::CancelTimer(address)) => self.timers.cancel(&address),
            Poll::Effect(Effect::GateOpened(address)) => self.release(&address),
            Poll::Effect(Effect::CancelTask(_) | Effect::Finished) => {}
            Poll::Yield => self.apply(Event::Continue),
            Poll::Idle if self.run.has_ended() => return Tick::Ended,
            Poll::Idle => return self.pass_time(),
        }
        Tick::Working
    }

    pub(super) fn answer(&mut self, request: &TaskRequest, result: Result<Map, TaskError>) {
        let address = request.address.clone();
        let attempt = request.attempt;
        self.apply(Event::TaskFinished { address, attempt, took: Duration::ZERO, result });
    }

    /// The signals whose gate the run has not come to.
    pub(super) fn reserved(&self) -> impl Iterator<Item = (&Address, &Signal)> {
        self.reserved.iter().map(|(gate, (_, signal))| (gate, &**signal))
    }

    fn now(&self) -> Timestamp {
        start_time().saturating_add(self.elapsed)
    }

    fn apply(&mut self, event: Event) {
        // A rejected event is one that the run no longer waits for.
        let _stale = self.run.apply(self.now(), event);
    }

    fn can_queue(&self, (at, signal): &Due) -> bool {
        *at <= self.elapsed && !self.run.has_open_gate(&signal.name)
    }

    /// Schedules the signal that is reserved for `gate`: at the signal's own time, or at the gate's deadline if that is
    /// sooner.
    fn release(&mut self, gate: &Address) {
        let Some((at, signal)) = self.reserved.remove(gate) else { return };
        let at = self.run.timer(gate).map_or(at, |timer| at.min(timer.due.since(start_time())));
        self.unsent.insert(self.unsent.partition_point(|(later, _)| *later > at), (at, signal));
    }

    /// Moves the clock to the next signal or timer. A signal wins a tie.
    fn pass_time(&mut self) -> Tick {
        let timer = self.timers.next_due().map(|due| due.since(start_time()));
        match (self.unsent.last(), timer) {
            (Some((at, _)), timer) if timer.is_none_or(|timer| *at <= timer) => self.send_signal(),
            (_, Some(timer)) => {
                self.elapsed = self.elapsed.max(timer);
                if let Some(address) = self.timers.pop_due(self.now()) {
                    self.apply(Event::TimerFired(address));
                }
                Tick::Working
            }
            (_, None) => Tick::Stuck,
        }
    }

    fn send_signal(&mut self) -> Tick {
        let Some((at, signal)) = self.unsent.pop() else { return Tick::Working };
        self.elapsed = self.elapsed.max(at);
        let identity = signal.sender.as_ref().or(self.sender.as_ref());
        let sender = Sender::local(identity.map(|identity| (**identity).clone()).unwrap_or_default());
        let delivery =
            Delivery { name: signal.name.clone(), payload: signal.payload.clone(), sender, starts_run: false };
        let gate = signal.gate.clone().filter(|_| self.run.has_open_gate(&signal.name));
        let sent = self.run.admit(&delivery, gate.as_ref());
        let rejection = sent.and_then(|()| self.run.apply(self.now(), Event::Accepted { delivery, gate })).err();
        Tick::Sent { signal, rejection }
    }
}
