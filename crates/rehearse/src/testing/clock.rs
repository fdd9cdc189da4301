//! A run on the virtual clock: its timers and its scripted signals. Whoever drives it answers its tasks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use flowstate_cel::{Map, Timestamp, format_duration};
use flowstate_engine::{
    Address, Delivery, Effect, ErrorKind, Event, Identity, Poll, Rejection, Run, Sender, TaskError, TaskRequest,
    Timers, Trace, TraceKind,
};

use super::script::Signal;

/// When the virtual clock starts, unless a case says otherwise: 2020-01-01T00:00:00Z.
pub(super) fn start_time() -> Timestamp {
    Timestamp::UNIX_EPOCH.saturating_add(Duration::from_secs(1_577_836_800))
}

/// A signal, and when it is to be sent.
type Due = (Duration, Arc<Signal>);

#[derive(Clone)]
pub(super) struct Clocked {
    pub(super) run: Run,
    pub(super) elapsed: Duration,
    start: Timestamp,
    timers: Timers,
    /// The attempts that a fault has delayed, and when each ends.
    slow: BTreeMap<Address, (Duration, Event)>,
    /// The first of several signals of one moment. It is delivered once the others are queued, so they are one batch.
    leader: Option<Delivery>,
    /// The signals still to send, the next one last.
    unsent: Vec<Due>,
    /// The signals that name a gate which the run has yet to open.
    reserved: BTreeMap<Address, Vec<Due>>,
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
    pub(super) fn new(mut run: Run, signals: &[Arc<Signal>], sender: Option<Arc<Identity>>, start: Timestamp) -> Self {
        run.trace();
        let mut unsent = Vec::new();
        let mut reserved = BTreeMap::<_, Vec<_>>::new();
        for due in signals.iter().filter_map(|signal| Some((*signal.at.as_ref().ok()?, signal.clone()))) {
            match due.1.gate.clone() {
                Some(gate) => reserved.entry(gate).or_default().push(due),
                None => unsent.push(due),
            }
        }
        unsent.sort_by_key(|(at, _)| *at);
        unsent.reverse();
        Self {
            run,
            start,
            slow: BTreeMap::new(),
            leader: None,
            elapsed: Duration::ZERO,
            timers: Timers::default(),
            unsent,
            reserved,
            sender,
            has_started: false,
        }
    }

    pub(super) fn tick(&mut self) -> Tick {
        // A signal that is due and has no open gate joins the queue first, so that a gate with no time to wait finds it.
        if self.leader.is_some() || self.unsent.last().is_some_and(|due| self.can_queue(due)) {
            return self.send_signal();
        }
        if !std::mem::replace(&mut self.has_started, true) {
            self.apply(Event::Started);
        }
        match self.run.poll() {
            Poll::Trace(trace) => {
                let is_due =
                    self.reserved.get(&trace.address).is_some_and(|all| all.iter().all(|due| self.can_queue(due)));
                if is_due && trace.kind == TraceKind::Entering {
                    self.release(&trace.address);
                }
                return Tick::Trace(trace);
            }
            Poll::Effect(Effect::StartTask(request)) => return Tick::Task(request),
            Poll::Effect(Effect::SetTimer(timer)) => self.timers.set(timer),
            Poll::Effect(Effect::CancelTimer(address)) => self.timers.cancel(&address),
            Poll::Effect(Effect::GateOpened(address)) => self.release(&address),
            Poll::Effect(Effect::CancelTask(address)) => self.end_slow(&address),
            Poll::Effect(Effect::Held | Effect::Finished) => {}
            Poll::Yield => self.apply(Event::Continue),
            Poll::Idle if self.run.has_ended() => return Tick::Ended,
            Poll::Idle => return self.pass_time(),
        }
        Tick::Working
    }

    pub(super) fn answer(&mut self, request: &TaskRequest, result: Result<Map, TaskError>) {
        self.answer_after(Duration::ZERO, request, result);
    }

    /// An attempt that would take longer than its timeout fails then.
    pub(super) fn answer_after(&mut self, delay: Duration, request: &TaskRequest, mut result: Result<Map, TaskError>) {
        if delay > request.timeout {
            let cause = format!("timed out: one attempt exceeded {}", format_duration(request.timeout));
            result = Err(TaskError::new(ErrorKind::Upstream, cause).out_of_time());
        }
        let took = delay.min(request.timeout);
        let event = Event::TaskFinished { address: request.address.clone(), attempt: request.attempt, took, result };
        if took.is_zero() {
            self.apply(event)
        } else {
            drop(self.slow.insert(request.address.clone(), (self.elapsed + took, event)))
        }
    }

    fn end_slow(&mut self, address: &Address) {
        self.slow.remove(address).into_iter().for_each(|(_, event)| self.apply(event));
    }

    /// The signals whose gate the run has not come to.
    pub(super) fn reserved(&self) -> impl Iterator<Item = (&Address, &Signal)> {
        self.reserved.iter().flat_map(|(gate, all)| all.iter().map(move |(_, signal)| (gate, &**signal)))
    }

    fn now(&self) -> Timestamp {
        self.start.saturating_add(self.elapsed)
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
        for (at, signal) in self.reserved.remove(gate).unwrap_or_default() {
            let at = self.run.timer(gate).map_or(at, |timer| at.min(timer.due.since(self.start)));
            self.unsent.insert(self.unsent.partition_point(|(later, _)| *later > at), (at, signal));
        }
    }

    /// Moves the clock to the next answer, signal or timer, which is their order in a tie.
    fn pass_time(&mut self) -> Tick {
        let timer = self.timers.next_due().map(|due| due.since(self.start));
        let others = timer.into_iter().chain(self.unsent.last().map(|(at, _)| *at)).min();
        let answer = self.slow.iter().map(|(address, (at, _))| (*at, address.clone())).min();
        if let Some((at, address)) = answer.filter(|(at, _)| others.is_none_or(|other| *at <= other)) {
            self.elapsed = self.elapsed.max(at);
            self.end_slow(&address);
            return Tick::Working;
        }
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
            Delivery { id: signal.delivery_id.clone(), ..Delivery::new(&signal.name, signal.payload.clone(), sender) };
        let gate = signal.gate.clone().filter(|_| self.run.has_open_gate(&signal.name));
        let rejection = self.run.admit(&delivery, gate.as_ref()).err();
        let is_followed = self.unsent.last().is_some_and(|(at, next)| *at <= self.elapsed && next.name == signal.name);
        match (&rejection, &self.leader) {
            (Some(_), _) => {}
            (None, Some(_)) => self.run.queue_signal(delivery),
            (None, None) if is_followed && gate.is_none() && self.run.would_drain(&signal.name) => {
                self.leader = Some(delivery)
            }
            (None, None) => self.apply(Event::Accepted { delivery, gate }),
        }
        if let Some(delivery) = self.leader.take_if(|_| !is_followed) {
            self.apply(Event::Accepted { delivery, gate: None });
        }
        Tick::Sent { signal, rejection }
    }
}
