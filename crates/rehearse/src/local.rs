//! A local run: real tasks, real time, and nothing stored.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, SystemTime};

use flowstate_api::pb;
use flowstate_cel::Timestamp;
use flowstate_engine::{Address, Disclosure, Effect, Event, Poll, Run, TaskRequest, Timers, Trace};
use flowstate_tasks::{Context, Live, LogRecord, Tasks};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

/// Timers follow the wall clock, which can jump ahead of a sleeping thread, so no sleep is longer than this.
const LONGEST_NAP: Duration = Duration::from_secs(1);

/// How to run a workflow here and now.
#[derive(Clone)]
pub struct LocalRun {
    /// What its steps may call.
    pub tasks: Live<Tasks>,
    /// How long it may take before it is stopped. Compensation comes on top.
    pub timeout: Option<Duration>,
    /// Cancels the run, which then compensates.
    pub cancel: CancellationToken,
    /// Whether its logs and prompts show sensitive values.
    pub disclosure: Disclosure,
}

/// Something that a local run has to tell while it goes.
#[derive(Clone, Debug)]
pub enum Progress {
    /// A `log` step ran.
    Log(LogRecord),
    /// A `wait_for_signal` step has parked.
    GateOpened(pb::PendingWait),
    /// An attempt began.
    TaskStarted(Address),
}

impl LocalRun {
    /// Starts `run`, and gives it back when it has ended.
    pub async fn drive(self, run: Run, report: impl FnMut(Progress) + Send) -> Run {
        let mut driver = Driver::start(self, run, report);
        loop {
            match driver.run.poll() {
                Poll::Effect(effect) => driver.carry_out(effect),
                Poll::Trace(_) => {}
                Poll::Idle | Poll::Yield if driver.run.has_ended() => return driver.run,
                Poll::Idle => driver.wait(Awaited::Anything).await,
                Poll::Yield => driver.wait(Awaited::Nothing).await,
            }
        }
    }
}

/// What a driver waits for, beside an interruption.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Awaited {
    /// The run has more to do, so only what is ready is taken.
    Nothing,
    /// The end of an attempt. Timers that come due meanwhile are left for later.
    Attempt,
    Anything,
}

pub(crate) struct Driver<R> {
    pub(crate) run: Run,
    settings: LocalRun,
    context: Arc<Context>,
    report: R,
    logs: mpsc::Receiver<LogRecord>,
    attempts: FuturesUnordered<Pin<Box<dyn Future<Output = Event> + Send>>>,
    stops: BTreeMap<Address, CancellationToken>,
    timers: Timers,
    began: Instant,
    stopping: bool,
}

impl<R: FnMut(Progress) + Send> Driver<R> {
    pub(crate) fn start(settings: LocalRun, run: Run, report: R) -> Self {
        let (sink, logs) = mpsc::channel();
        let origin = run.origin();
        let context = Arc::new(Context {
            identity: origin.identity.clone(),
            workflow: run.plan().name().to_owned(),
            run_id: origin.run_id.clone(),
            local: true,
            state: Some(Arc::new(settings.tasks.get().scratch_state(&origin.identity.namespace, run.plan().name()))),
            logs: Arc::new(move |record| drop(sink.send(record))),
        });
        let mut driver = Self {
            run,
            settings,
            context,
            report,
            logs,
            attempts: FuturesUnordered::new(),
            stops: BTreeMap::new(),
            timers: Timers::default(),
            began: Instant::now(),
            stopping: false,
        };
        driver.apply(Event::Started);
        driver
    }

    /// Advances a traced run to its next trace, after the debugger paused it for `held`. Returns `None` once the run
    /// has ended.
    ///
    /// Each attempt ends before the run goes on. So no attempt is in flight during a pause, where it could time out.
    pub(crate) async fn next_trace(&mut self, held: Duration) -> Option<Trace> {
        self.began += held;
        // Tell the run the current time before it starts anything. Otherwise the pause would be taken out of its next wait.
        let event = self.interruption().unwrap_or(Event::Continue);
        self.apply(event);
        loop {
            if !self.attempts.is_empty() && !self.stopping {
                self.wait(Awaited::Attempt).await;
                continue;
            }
            match self.run.poll() {
                Poll::Effect(effect) => self.carry_out(effect),
                Poll::Trace(trace) => return Some(trace),
                Poll::Idle | Poll::Yield if self.run.has_ended() => return None,
                Poll::Idle => self.wait(Awaited::Anything).await,
                Poll::Yield => self.apply(Event::Continue),
            }
        }
    }

    fn apply(&mut self, event: Event) {
        match &event {
            Event::TaskFinished { address, .. } => drop(self.stops.remove(address)),
            Event::Cancel | Event::TimeOut(_) => self.stopping = true,
            _ => {}
        }
        self.report_logs();
        // A rejected event is one that the run no longer waits for.
        let _stale = self.run.apply(now(), event);
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::StartTask(request) => self.attempt(request),
            Effect::CancelTask(address) => self.stops.get(&address).into_iter().for_each(|stop| stop.cancel()),
            Effect::SetTimer(timer) => self.timers.set(timer),
            Effect::CancelTimer(address) => self.timers.cancel(&address),
            Effect::GateOpened(address) => {
                if let Some(gate) = self.run.pending_wait(&address, self.settings.disclosure) {
                    (self.report)(Progress::GateOpened(gate));
                }
            }
            Effect::Held | Effect::Finished => {}
        }
    }

    fn attempt(&mut self, request: TaskRequest) {
        (self.report)(Progress::TaskStarted(request.address.clone()));
        let tasks = self.settings.tasks.get();
        let context = self.context.clone();
        let stop = CancellationToken::new();
        self.stops.insert(request.address.clone(), stop.clone());
        self.attempts.push(Box::pin(async move {
            let _place = stop.run_until_cancelled(tasks.place_for(&context.identity.namespace, &request)).await;
            let began = Instant::now();
            let result = tasks.attempt(&request, &context, &stop).await;
            Event::TaskFinished { address: request.address, attempt: request.attempt, took: began.elapsed(), result }
        }));
    }

    async fn wait(&mut self, awaited: Awaited) {
        let event = self.next_event(awaited).await;
        self.apply(event);
    }

    async fn next_event(&mut self, awaited: Awaited) -> Event {
        // Yield to other tasks, in case this run never has to wait for an event.
        tokio::task::coop::consume_budget().await;
        loop {
            if let Some(event) = self.interruption() {
                return event;
            }
            let heeds_timers = awaited != Awaited::Attempt;
            if heeds_timers && let Some(address) = self.timers.pop_due(now()) {
                return Event::TimerFired(address);
            }
            let until_timer = self.timers.next_due().filter(|_| heeds_timers).map(|due| due.since(now()));
            let until_limit = self.limit().map(|limit| limit.saturating_sub(self.began.elapsed()));
            let nap = until_timer.into_iter().chain(until_limit).fold(LONGEST_NAP, Duration::min);
            tokio::select! {
                biased;
                Some(event) = self.attempts.next() => return event,
                () = self.settings.cancel.cancelled(), if !self.stopping => {}
                () = tokio::task::yield_now(), if awaited == Awaited::Nothing => return Event::Continue,
                () = tokio::time::sleep(nap) => self.report_logs(),
            }
        }
    }

    fn limit(&self) -> Option<Duration> {
        self.settings.timeout.filter(|_| !self.stopping)
    }

    fn interruption(&self) -> Option<Event> {
        if !self.stopping && self.settings.cancel.is_cancelled() {
            return Some(Event::Cancel);
        }
        self.limit().filter(|limit| self.began.elapsed() >= *limit).map(Event::TimeOut)
    }

    fn report_logs(&mut self) {
        while let Ok(mut record) = self.logs.try_recv() {
            if self.settings.disclosure == Disclosure::Redacted {
                self.run.redactor().log(&mut record.message, &mut record.fields);
            }
            (self.report)(Progress::Log(record));
        }
    }
}

fn now() -> Timestamp {
    SystemTime::now().into()
}
