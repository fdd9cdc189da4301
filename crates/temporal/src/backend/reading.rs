//! Recomputes a segment's state from its history, in the same way as the worker that wrote the history.

use std::collections::{HashMap, VecDeque};

use flowstate_cel::Timestamp;
use flowstate_engine::Run;

use crate::payloads::{Ending, Unreadable, details, first, unpack};
use crate::protos::common::Payload;
use crate::protos::history::HistoryEvent;
use crate::protos::history::history_event::Attributes;
use crate::segment::{Command, Input, Segment, WorkflowTask};
use crate::time;

const MISFIT: &str = "its history does not fit what this release does with the workflow; use the workers' release";

/// A segment as of the events taken so far.
#[derive(Default)]
pub(crate) struct Reading {
    segment: Option<Segment>,
    /// Why the segment cannot be trusted, if so.
    fault: Option<Unreadable>,
    /// What no worker has answered yet.
    pub(super) pending: Vec<Input>,
    /// The workflow task that a worker has now. What arrives meanwhile is not in the history until it ends.
    pub(super) started: Option<StartedTask>,
    pub(super) last_event: i64,
    /// The ids of the activities that the history is to schedule next.
    expected: VecDeque<(u32, String)>,
    /// The number of each activity, by the event that scheduled it.
    activities: HashMap<i64, u32>,
    /// The run as its worker recorded it at the end.
    pub(crate) recorded: Option<Run>,
    /// The run before it started, if this is its first segment.
    pub(super) start: Option<Run>,
    pub(super) previous: Option<String>,
    pub(super) next: Option<String>,
    pub(super) is_closed: bool,
}

#[derive(Clone, Copy)]
pub(super) struct StartedTask {
    pub(super) event: i64,
    at: Timestamp,
    is_crowded: bool,
}

impl Reading {
    pub(crate) fn take(&mut self, events: Vec<HistoryEvent>) {
        for HistoryEvent { event_id, event_time, attributes, .. } in events {
            self.last_event = event_id;
            let at = time::read(event_time).unwrap_or(Timestamp::UNIX_EPOCH);
            if let Some(Err(fault)) = attributes.map(|attributes| self.event(event_id, at, attributes)) {
                self.fault.get_or_insert(fault);
            }
        }
    }

    /// The segment, unless its history could not be followed.
    pub(crate) fn segment(&self) -> Result<&Segment, Unreadable> {
        match (&self.fault, &self.segment) {
            (None, Some(segment)) => Ok(segment),
            (fault, _) => Err(fault.clone().unwrap_or_else(|| Unreadable::damaged("its history is empty"))),
        }
    }

    /// The segment as far as its history could be followed.
    pub(super) fn so_far(&self) -> Option<&Segment> {
        self.segment.as_ref()
    }

    /// The run as it stands. One that has ended is as it was recorded, whatever this release would compute.
    pub(super) fn run(&self) -> Result<&Run, Unreadable> {
        self.recorded.as_ref().map_or_else(|| self.segment().map(Segment::run), Ok)
    }

    /// The run once a worker has taken all that is pending.
    pub(super) fn caught_up(&self) -> Result<Run, Unreadable> {
        self.segment()?.dry_run(time::now(), &self.pending)
    }

    fn event(&mut self, id: i64, at: Timestamp, attributes: Attributes) -> Result<(), Unreadable> {
        match attributes {
            Attributes::WorkflowExecutionStartedEventAttributes(it) => {
                let mut segment =
                    Segment::open(first(it.input).as_ref(), &it.workflow_id, &it.original_execution_run_id)?;
                self.previous = segment.carry.continued.then_some(it.continued_execution_run_id);
                self.start = (!segment.carry.continued).then(|| segment.run().clone());
                segment.notes.journal = Some(Vec::new());
                self.segment = Some(segment);
                self.pending.push(Input::Began);
            }
            Attributes::WorkflowTaskStartedEventAttributes(it) => {
                self.started = Some(StartedTask { event: id, at, is_crowded: it.suggest_continue_as_new });
            }
            Attributes::WorkflowTaskFailedEventAttributes(_) | Attributes::WorkflowTaskTimedOutEventAttributes(_) => {
                self.started = None;
            }
            Attributes::WorkflowTaskCompletedEventAttributes(_) => self.replay_workflow_task()?,
            Attributes::ActivityTaskScheduledEventAttributes(it) => {
                let expected = self.expected.pop_front().filter(|(_, expected)| *expected == it.activity_id);
                self.activities.insert(id, expected.ok_or_else(|| Unreadable::damaged(MISFIT))?.0);
            }
            Attributes::ActivityTaskCompletedEventAttributes(it) => {
                self.attempt(it.scheduled_event_id, first(it.result))
            }
            Attributes::ActivityTaskFailedEventAttributes(it) => {
                self.attempt(it.scheduled_event_id, details(it.failure))
            }
            Attributes::ActivityTaskTimedOutEventAttributes(it) => self.attempt(it.scheduled_event_id, None),
            Attributes::ActivityTaskCanceledEventAttributes(it) => self.attempt(it.scheduled_event_id, None),
            Attributes::TimerFiredEventAttributes(_) => self.pending.push(Input::Timer),
            Attributes::WorkflowExecutionCancelRequestedEventAttributes(_) => self.pending.push(Input::Cancel),
            Attributes::WorkflowExecutionSignaledEventAttributes(it) => {
                self.pending.push(Input::of_signal(&it.signal_name, first(it.input)));
            }
            other => return self.closing(at, other),
        }
        Ok(())
    }

    fn replay_workflow_task(&mut self) -> Result<(), Unreadable> {
        let inputs = std::mem::take(&mut self.pending);
        let started = self.started.take();
        let (Some(segment), Some(task), None) = (&mut self.segment, started, &self.fault) else { return Ok(()) };
        for command in segment.advance(&WorkflowTask { now: task.at, is_crowded: task.is_crowded, inputs })? {
            if let Command::Schedule(activity) = command {
                self.expected.push_back((activity.number, activity.id()));
            }
        }
        Ok(())
    }

    fn attempt(&mut self, scheduled: i64, report: Option<Payload>) {
        self.pending.extend(self.activities.remove(&scheduled).map(|number| Input::Activity(number, report)));
    }

    fn closing(&mut self, at: Timestamp, attributes: Attributes) -> Result<(), Unreadable> {
        let ending = match attributes {
            Attributes::WorkflowExecutionCompletedEventAttributes(it) => first(it.result).ok_or_else(String::new),
            Attributes::WorkflowExecutionCanceledEventAttributes(it) => first(it.details).ok_or_else(String::new),
            Attributes::WorkflowExecutionFailedEventAttributes(it) => {
                let message = it.failure.as_ref().map(|failure| failure.message.clone());
                details(it.failure).ok_or(message.unwrap_or_default())
            }
            Attributes::WorkflowExecutionTimedOutEventAttributes(_) => Err("Temporal timed it out".into()),
            Attributes::WorkflowExecutionContinuedAsNewEventAttributes(it) => {
                self.is_closed = self.segment.as_ref().is_some_and(|segment| segment.run().has_ended());
                self.next = (!self.is_closed).then_some(it.new_execution_run_id);
                return Ok(());
            }
            Attributes::WorkflowExecutionTerminatedEventAttributes(it) => {
                (self.is_closed, self.started) = (true, None);
                self.segment.iter_mut().for_each(|segment| segment.terminate(at, it.reason.clone()));
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.is_closed = true;
        let Ending { snapshot } = unpack(Some(&ending.map_err(Unreadable::Damaged)?))?;
        let Some(segment) = &self.segment else { return Ok(()) };
        if !snapshot.is_empty() {
            self.recorded = Some(Run::restore(segment.run().plan().clone(), &snapshot)?);
        }
        if segment.run().has_ended() { Ok(()) } else { Err(Unreadable::damaged(MISFIT)) }
    }
}
