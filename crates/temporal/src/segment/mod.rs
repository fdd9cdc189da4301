//! One Temporal execution of a run, as a pure function from the inputs of each workflow task to its commands.
//!
//! A segment stays with the version of the workers that began it, but every later server reads its history with this
//! code. So whatever changes the commands for some inputs, a limit in this module included, needs an upgrade step.

mod attempts;
mod commands;
mod errands;
mod inputs;
mod notes;

use std::time::Duration;

use flowstate_api::pb;
use flowstate_backend::{Driver, Moved, failure_of};
use flowstate_cel::Timestamp;
use flowstate_engine::{Arrival, Disclosure, Event, Origin, Run};

use self::attempts::Attempts;
use self::commands::Commands;
pub(crate) use self::commands::{Activity, Command, Purpose};
use self::errands::Errands;
pub(crate) use self::inputs::Input;
use self::notes::Notes;
use crate::payloads::{Ending, SegmentInput, Successor, Unreadable, is_format_1, pack, unpack};
use crate::protos::common::Payload;

/// How many times a run may yield and continue within one workflow task. Temporal puts a time limit on each.
const MAX_YIELDS: u32 = 4;
const SHORTEST_TIMER: Duration = Duration::from_millis(1);
/// If a run is too large to continue as new, how many workflow tasks to wait before trying again.
const TASKS_BETWEEN_TRIES: u32 = 32;
/// With an object store, a segment takes its number of steps once more for each of these that it begins with.
const BYTES_PER_LENGTHENING: u64 = 256 << 10;
/// It ends once its reports are larger than this, and than its input.
const MAX_REPORT_BYTES: u64 = 64 << 20;

/// One workflow task.
pub(crate) struct WorkflowTask {
    pub(crate) now: Timestamp,
    /// Whether Temporal suggests continuing as new.
    pub(crate) is_crowded: bool,
    pub(crate) inputs: Vec<Input>,
}

pub(crate) struct Segment {
    /// The segment's input, without the parts that were moved into `driver` and `notes`.
    pub(crate) carry: SegmentInput,
    pub(crate) notes: Notes,
    /// Whether its input is in format 1. Its workers may then know no other, and run no errands.
    pub(crate) is_format_1: bool,
    driver: Driver,
    attempts: Attempts,
    errands: Errands,
    commands: Commands,
    /// One Temporal timer stands for all of the run's. This is its number and when it is due.
    timer: Option<(u32, Timestamp)>,
    timers_started: u32,
    shown_gates: Vec<pb::PendingWait>,
    shown_failure: String,
    /// The run that is to take this one's place.
    successor: Option<Successor>,
    /// A run that has ended closes its segment once its errands are done.
    is_closed: bool,
    steps_at_start: u64,
    input_bytes: u64,
    tasks_until_try: u32,
    has_outgrown: bool,
}

impl Segment {
    /// The segment that has this input. A run takes its ids from Temporal, so that a schedule's runs get theirs.
    pub(crate) fn open(input: Option<&Payload>, workflow_id: &str, execution_id: &str) -> Result<Self, Unreadable> {
        let mut carry: SegmentInput = unpack(input)?;
        let (_, mut run) = carry.open()?;
        carry.snapshot = Vec::new();
        if !carry.continued {
            carry.run_id = execution_id.into();
        } else if carry.run_id.is_empty() {
            carry.run_id.clone_from(&run.origin().run_id);
        }
        // A resumed run keeps the origin of the run that it goes on from.
        if !carry.continued && carry.resumption.is_none() {
            let mut origin =
                Origin { workflow_id: workflow_id.into(), run_id: execution_id.into(), ..run.origin().clone() };
            if origin.trigger.kind == "schedule" {
                // Temporal ends the id of a schedule's run with the time that was meant.
                let time = workflow_id.get(workflow_id.len().saturating_sub("2026-01-01T00:00:00Z".len())..);
                origin.trigger.scheduled_at = time.and_then(|time| time.parse().ok());
            }
            run = run.with_origin(origin);
        }
        Ok(Self {
            notes: Notes::take_from(&mut carry),
            is_format_1: input.is_some_and(is_format_1),
            attempts: Attempts::take_from(&mut carry, &run),
            errands: Errands::new(&carry, &run),
            commands: Commands::default(),
            carry,
            shown_failure: failure_of(&run).unwrap_or_default(),
            successor: None,
            is_closed: false,
            timer: None,
            timers_started: 0,
            shown_gates: run.pending_waits(Disclosure::Redacted),
            steps_at_start: run.completed_steps(),
            input_bytes: input.map_or(0, |input| input.data.len() as u64),
            tasks_until_try: 0,
            has_outgrown: false,
            driver: Driver::new(run),
        })
    }

    pub(crate) fn run(&self) -> &Run {
        &self.driver.run
    }

    /// The gates that are open. Their prompts are redacted.
    pub(crate) fn gates(&self) -> &[pb::PendingWait] {
        &self.shown_gates
    }

    /// Why the run has not started, or nothing.
    pub(crate) fn turn_notice(&self) -> &str {
        &self.errands.notice
    }

    /// The run as a worker will have it, once that has taken `inputs` and the timers that are due.
    pub(crate) fn dry_run(&self, now: Timestamp, inputs: &[Input]) -> Result<Run, Unreadable> {
        let mut driver = self.driver.clone();
        catch_up(&mut driver, now, self.sort(now, inputs)?.posted, &mut Moved::default());
        Ok(driver.run)
    }

    /// Ends the run as Temporal has, from outside.
    pub(crate) fn terminate(&mut self, now: Timestamp, reason: String) {
        let mut moved = Moved::default();
        self.driver.apply(now, Event::Terminate(reason), &mut moved);
        self.notes.record(&mut moved);
        self.errands.notice.clear();
    }

    /// Answers one workflow task.
    pub(crate) fn advance(&mut self, task: &WorkflowTask) -> Result<Vec<Command>, Unreadable> {
        let mut moved = Moved::default();
        if task.inputs.is_empty() || self.is_closed {
            return Ok(Vec::new());
        }
        self.take(task, &mut moved)?;
        let last = loop {
            self.settle(task, &mut moved);
            if self.run().has_ended() && self.errands.is_idle() {
                self.is_closed = true;
                break Some(self.end());
            }
            if !self.is_draining(task) || !self.attempts.flying.is_empty() || !self.errands.is_idle() {
                break None;
            }
            match self.hand_over() {
                Ok(input) => break Some(Command::Continue(input)),
                Err(size) => self.stay(task, size, &mut moved),
            }
        };
        if !self.is_closed {
            self.show_gates();
        }
        self.show_failure();
        match last {
            Some(last) => self.commands.push(last),
            None => self.set_timer(task),
        }
        Ok(self.commands.finish())
    }

    /// Gives the run the inputs of `task`.
    fn take(&mut self, task: &WorkflowTask, moved: &mut Moved) -> Result<(), Unreadable> {
        let has_fired = task.inputs.iter().any(|input| matches!(input, Input::Timer));
        self.timer.take_if(|_| has_fired);
        let mail = self.sort(task.now, &task.inputs)?;
        for input in &task.inputs {
            if let Input::Activity(number, report) = input {
                self.attempts.ended(*number, report.as_ref());
            }
        }
        self.attempts.begin_workflow_task();
        self.tasks_until_try = self.tasks_until_try.saturating_sub(1);
        self.notes.log(mail.logs);
        self.notes.refuse(mail.refusals);
        self.attempts.parked.extend(mail.parked);
        let turn = self.errands.take(task.now, &task.inputs).map(|event| Arrival::new(task.now, event));
        catch_up(&mut self.driver, task.now, mail.posted.into_iter().chain(turn).collect(), moved);
        if moved.applied.iter().any(|applied| applied.event == Event::Resumed) {
            self.successor = mail.successor;
        }
        Ok(())
    }

    /// Carries out the run's effects. An attempt that ends without becoming an activity causes further effects, which
    /// are carried out too.
    fn settle(&mut self, task: &WorkflowTask, moved: &mut Moved) {
        let is_draining = loop {
            let is_draining = self.is_draining(task);
            if !self.is_format_1 {
                self.errands.hear(&self.driver.run, &moved.effects);
            }
            let effects = std::mem::take(&mut moved.effects).into_iter();
            let mut ended =
                Vec::from_iter(effects.filter_map(|effect| self.attempts.carry_out(effect, &mut self.commands)));
            if ended.is_empty() && !is_draining {
                ended.extend(self.attempts.fetch(self.has_outgrown, &mut self.commands));
                ended.extend(self.attempts.schedule(&self.driver.run, &mut self.commands));
            }
            if ended.is_empty() {
                break is_draining;
            }
            ended.into_iter().for_each(|event| self.driver.apply(task.now, event, moved));
        };
        self.errands.schedule(task.now, &self.driver.run, is_draining, &mut self.commands);
        self.notes.record(moved);
    }

    /// Whether the segment is to end as soon as no activity is open, and so starts none.
    fn is_draining(&self, task: &WorkflowTask) -> bool {
        let steps = self.run().completed_steps() - self.steps_at_start;
        let mut most = u64::from(self.carry.max_steps.max(1));
        let mut is_long = task.is_crowded;
        if self.carry.has_objects {
            // Each segment writes the whole run again, and each read of the run fetches all of the segment's reports.
            most *= 1 + self.input_bytes / BYTES_PER_LENGTHENING;
            is_long |= self.attempts.report_bytes > self.input_bytes.max(MAX_REPORT_BYTES);
        }
        is_long |= steps >= most;
        (task.is_crowded && !self.has_outgrown) || (is_long && self.tasks_until_try == 0)
    }

    /// The next segment's input, or its size if that is too large.
    fn hand_over(&self) -> Result<Payload, usize> {
        let carry = SegmentInput {
            snapshot: self.run().snapshot(),
            continued: true,
            signal: None,
            logs: self.notes.logs.clone().into(),
            earlier_entries: self.carry.earlier_entries + self.notes.timeline.len() as i64,
            dropped: self.notes.dropped.clone(),
            largest_report: self.attempts.largest_report,
            parked: self.attempts.parked.clone().into(),
            awaits_turn: self.errands.awaits_turn(),
            ..self.carry.clone()
        };
        carry.fitted()
    }

    /// Keeps a run in this segment when it is too large to continue as new. It may shrink, so it goes on while the
    /// history has room.
    fn stay(&mut self, task: &WorkflowTask, size: usize, moved: &mut Moved) {
        self.tasks_until_try = TASKS_BETWEEN_TRIES;
        if task.is_crowded {
            self.has_outgrown = true;
            let message = format!(
                "the workflow and the run's state grew to {size} bytes together, over {}; keep less of each result, for \
                 example with `outputs:` on an http step",
                self.carry.limit()
            );
            self.driver.apply(task.now, Event::Outgrown(message), moved);
        }
    }

    fn end(&mut self) -> Command {
        if let Some(Successor { input, about }) = self.successor.take() {
            return Command::StartNextRun { input: pack(&input), about: Some(about) };
        }
        if let Some(next) = self.run().next_run("") {
            let SegmentInput { workflow, max_steps, source, tells_completion, has_objects, .. } = self.carry.clone();
            let snapshot = next.snapshot();
            let next = SegmentInput {
                workflow,
                max_steps,
                source,
                tells_completion,
                has_objects,
                snapshot,
                ..Default::default()
            };
            if let Ok(input) = next.fitted() {
                return Command::StartNextRun { input, about: None };
            }
        }
        let snapshot = Some(self.run().snapshot()).filter(|snapshot| snapshot.len() <= self.carry.limit().bytes());
        Command::End(pack(&Ending { snapshot: snapshot.unwrap_or_default() }))
    }

    fn show_gates(&mut self) {
        let open = self.run().pending_waits(Disclosure::Redacted);
        if open != self.shown_gates {
            self.shown_gates.clone_from(&open);
            self.commands.push(Command::ShowGates(open));
        }
    }

    /// An open segment shows a failure only while the run is held.
    fn show_failure(&mut self) {
        let failure =
            failure_of(self.run()).filter(|_| self.is_closed || self.run().held().is_some()).unwrap_or_default();
        if failure != self.shown_failure && !self.is_format_1 {
            self.shown_failure.clone_from(&failure);
            self.commands.push(Command::ShowFailure(failure));
        }
    }

    fn set_timer(&mut self, task: &WorkflowTask) {
        let now = task.now;
        let wanted = match self.is_draining(task) {
            // Set no timer: the open activities will wake the run, and a history that is nearly full should not grow
            // meanwhile.
            true if task.is_crowded => None,
            false if self.attempts.can_schedule() => Some(now),
            _ if self.driver.has_yielded() => Some(now),
            false => self.driver.next_due().or(self.errands.next_due()),
            true => self.driver.next_due(),
        };
        let is_right =
            |(_, due): (u32, Timestamp)| wanted.is_some_and(|wanted| wanted == due || wanted.max(due) <= now);
        if self.timer.is_some_and(is_right) {
            return;
        }
        if let Some((number, _)) = self.timer.take() {
            self.commands.push(Command::CancelTimer(number));
        }
        if let Some(due) = wanted {
            self.timers_started += 1;
            self.timer = Some((self.timers_started, due));
            self.commands.push(Command::StartTimer(self.timers_started, due.since(now).max(SHORTEST_TIMER)));
        }
    }
}

/// Applies `posted` and the timers that are due, and lets the run do a bounded share of work.
fn catch_up(driver: &mut Driver, now: Timestamp, posted: Vec<Arrival>, moved: &mut Moved) {
    driver.catch_up(now, posted, moved);
    while moved.yields < MAX_YIELDS {
        if driver.fire_timer(now, moved) {
            continue;
        }
        if !driver.has_yielded() {
            break;
        }
        driver.apply(now, Event::Continue, moved);
    }
}
