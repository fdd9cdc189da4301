//! One Temporal execution of a run, as a pure function from the inputs of each workflow task to its commands.
//!
//! A segment stays with the version of the workers that began it, but every later server reads its history with this
//! code. So whatever changes the commands for some inputs, a limit in this module included, needs an upgrade step.

mod attempts;
mod inputs;
mod notes;

use std::time::Duration;

use flowstate_api::pb;
use flowstate_backend::{Driver, Moved};
use flowstate_cel::Timestamp;
use flowstate_engine::{Arrival, Disclosure, Event, Origin, Run};

pub(crate) use self::attempts::Activity;
use self::attempts::Attempts;
pub(crate) use self::inputs::Input;
use self::notes::Notes;
use crate::payloads::{Ending, MAX_PAYLOAD_BYTES, SegmentInput, Unreadable, is_format_1, pack, unpack};
use crate::protos::common::Payload;

/// How many times a run may yield and continue within one workflow task. Temporal puts a time limit on each.
const MAX_YIELDS: u32 = 4;
const SHORTEST_TIMER: Duration = Duration::from_millis(1);
/// If a run is too large to continue as new, how many workflow tasks to wait before trying again.
const TASKS_BETWEEN_TRIES: u32 = 32;

/// One workflow task.
pub(crate) struct WorkflowTask {
    pub(crate) now: Timestamp,
    /// Whether Temporal suggests continuing as new.
    pub(crate) is_crowded: bool,
    pub(crate) inputs: Vec<Input>,
}

/// What a segment asks of Temporal.
pub(crate) enum Command {
    Schedule(Box<Activity>),
    CancelActivity(u32),
    StartTimer(u32, Duration),
    CancelTimer(u32),
    ShowGates(Vec<pb::PendingWait>),
    /// Continue as new, with this input.
    Continue(Payload),
    /// The run has ended. Continue as new with this input, which is that of the run that takes its unread signals.
    StartNextRun(Payload),
    /// Close as the run's status says, with this [`Ending`].
    End(Payload),
}

pub(crate) struct Segment {
    /// The segment's input, without the parts that were moved into `driver` and `notes`.
    pub(crate) carry: SegmentInput,
    pub(crate) notes: Notes,
    /// Whether its input is in format 1, so that its workers may know no other.
    pub(crate) is_format_1: bool,
    driver: Driver,
    attempts: Attempts,
    /// One Temporal timer stands for all of the run's. This is its number and when it is due.
    timer: Option<(u32, Timestamp)>,
    timers_started: u32,
    shown_gates: Vec<pb::PendingWait>,
    steps_at_start: u64,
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
            let mut origin =
                Origin { workflow_id: workflow_id.into(), run_id: execution_id.into(), ..run.origin().clone() };
            if origin.trigger.kind == "schedule" {
                // Temporal ends the id of a schedule's run with the time that was meant.
                let time = workflow_id.get(workflow_id.len().saturating_sub("2026-01-01T00:00:00Z".len())..);
                origin.trigger.scheduled_at = time.and_then(|time| time.parse().ok());
            }
            run = run.with_origin(origin);
        }
        let mut attempts = Attempts::default();
        (attempts.held, attempts.largest_report) = (run.tasks_in_flight().collect(), carry.largest_report);
        Ok(Self {
            notes: Notes::take_from(&mut carry),
            is_format_1: input.is_some_and(is_format_1),
            carry,
            attempts,
            timer: None,
            timers_started: 0,
            shown_gates: run.pending_waits(Disclosure::Redacted),
            steps_at_start: run.completed_steps(),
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
        self.note(&mut moved);
    }

    /// Answers one workflow task.
    pub(crate) fn advance(&mut self, task: &WorkflowTask) -> Result<Vec<Command>, Unreadable> {
        let mut commands = Vec::new();
        let mut moved = Moved::default();
        if task.inputs.is_empty() || self.run().has_ended() {
            return Ok(commands);
        }
        self.take(task, &mut moved)?;
        let last = loop {
            self.settle(task, &mut moved, &mut commands);
            if self.run().has_ended() {
                break Some(self.end());
            }
            if !self.is_draining(task) || !self.attempts.flying.is_empty() {
                break None;
            }
            match self.hand_over() {
                Ok(input) => break Some(Command::Continue(input)),
                Err(size) => self.stay(task, size, &mut moved),
            }
        };
        if !matches!(last, Some(Command::End(_) | Command::StartNextRun(_))) {
            self.show_gates(&mut commands);
        }
        match last {
            Some(last) => commands.push(last),
            None => self.set_timer(task, &mut commands),
        }
        Ok(commands)
    }

    /// Gives the run the inputs of `task`.
    fn take(&mut self, task: &WorkflowTask, moved: &mut Moved) -> Result<(), Unreadable> {
        let has_fired = task.inputs.iter().any(|input| matches!(input, Input::Timer));
        self.timer.take_if(|_| has_fired);
        let mail = self.sort(task.now, &task.inputs)?;
        for input in &task.inputs {
            if let Input::Attempt(number, report) = input {
                self.attempts.ended(*number, report.as_ref());
            }
        }
        self.attempts.begin_workflow_task();
        self.tasks_until_try = self.tasks_until_try.saturating_sub(1);
        self.notes.log(mail.logs);
        self.notes.refuse(mail.refusals);
        catch_up(&mut self.driver, task.now, mail.posted, moved);
        Ok(())
    }

    /// Carries out the run's effects. An attempt that ends without becoming an activity causes further effects, which
    /// are carried out too.
    fn settle(&mut self, task: &WorkflowTask, moved: &mut Moved, commands: &mut Vec<Command>) {
        loop {
            let effects = std::mem::take(&mut moved.effects).into_iter();
            let mut ended = Vec::from_iter(effects.filter_map(|effect| self.attempts.carry_out(effect, commands)));
            if ended.is_empty() && !self.is_draining(task) {
                ended.extend(self.attempts.schedule(&self.driver.run, commands));
            }
            if ended.is_empty() {
                break;
            }
            ended.into_iter().for_each(|event| self.driver.apply(task.now, event, moved));
        }
        self.note(moved);
    }

    fn note(&mut self, moved: &mut Moved) {
        self.notes.timeline.extend(moved.applied.drain(..).flat_map(|applied| applied.timeline));
        self.notes.refuse(moved.refusals.drain(..).map(|rejection| rejection.to_string()));
    }

    /// Whether the segment is to end as soon as no activity is open, and so starts none.
    fn is_draining(&self, task: &WorkflowTask) -> bool {
        let steps = self.run().completed_steps() - self.steps_at_start;
        let is_long = task.is_crowded || steps >= self.carry.max_steps.max(1).into();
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
                "the workflow and the run's state grew to {size} bytes together, over Temporal's limit of \
                 {MAX_PAYLOAD_BYTES}; keep less of each result, for example with `outputs:` on an http step"
            );
            self.driver.apply(task.now, Event::Outgrown(message), moved);
        }
    }

    fn end(&self) -> Command {
        if let Some(next) = self.run().next_run("") {
            let SegmentInput { workflow, max_steps, source, .. } = self.carry.clone();
            if let Ok(input) =
                (SegmentInput { workflow, max_steps, source, snapshot: next.snapshot(), ..Default::default() }).fitted()
            {
                return Command::StartNextRun(input);
            }
        }
        let snapshot = Some(self.run().snapshot()).filter(|snapshot| snapshot.len() <= MAX_PAYLOAD_BYTES);
        Command::End(pack(&Ending { snapshot: snapshot.unwrap_or_default() }))
    }

    fn show_gates(&mut self, commands: &mut Vec<Command>) {
        let open = self.run().pending_waits(Disclosure::Redacted);
        if open != self.shown_gates {
            self.shown_gates.clone_from(&open);
            commands.push(Command::ShowGates(open));
        }
    }

    fn set_timer(&mut self, task: &WorkflowTask, commands: &mut Vec<Command>) {
        let now = task.now;
        let wanted = match self.is_draining(task) {
            // Set no timer: the open activities will wake the run, and a history that is nearly full should not grow
            // meanwhile.
            true if task.is_crowded => None,
            false if self.attempts.can_schedule() => Some(now),
            _ if self.driver.has_yielded() => Some(now),
            _ => self.driver.next_due(),
        };
        let is_right =
            |(_, due): (u32, Timestamp)| wanted.is_some_and(|wanted| wanted == due || wanted.max(due) <= now);
        if self.timer.is_some_and(is_right) {
            return;
        }
        commands.extend(self.timer.take().map(|(number, _)| Command::CancelTimer(number)));
        if let Some(due) = wanted {
            self.timers_started += 1;
            self.timer = Some((self.timers_started, due));
            commands.push(Command::StartTimer(self.timers_started, due.since(now).max(SHORTEST_TIMER)));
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
