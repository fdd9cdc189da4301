//! What passes between a run and its driver: events in, effects and traces out.

use std::time::Duration;

use flowstate_cel::{Map, Timestamp};

use crate::{Address, Delivery, Need, StepIndex, TaskError, TaskRequest};

/// Something that happened to a run.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The run begins. Signals may come before it.
    Started,
    /// The run may go on after [`Poll::Yield`].
    Continue,
    /// An attempt ended.
    TaskFinished {
        /// The request's address.
        address: Address,
        /// The request's attempt.
        attempt: u32,
        /// How long the attempt ran. This is not computed from the event's time, which would include any downtime.
        took: Duration,
        /// The task's outputs, or why it failed.
        result: Result<Map, TaskError>,
    },
    /// An attempt will never report, because what ran it is gone.
    TaskLost {
        /// The request's address.
        address: Address,
        /// The request's attempt.
        attempt: u32,
        /// Whether the task is safe to repeat.
        repeatable: bool,
    },
    /// The timer at this address came due.
    TimerFired(Address),
    /// The machine's clock was corrected, and the waits that began under the wrong time are to keep their length.
    ClockSet {
        /// Since when it had been wrong, by its own reading.
        since: Timestamp,
        /// What it would have shown without the correction.
        from: Timestamp,
        /// What it showed.
        to: Timestamp,
    },
    /// What some tasks wait for was granted or denied.
    Decided {
        /// What was decided on.
        need: Box<Need>,
        /// Whether the tasks are to be tried again. If not, they fail.
        is_granted: bool,
    },
    /// Somebody sent a signal.
    Signal(Delivery),
    /// A signal that [`Run::admit`](crate::Run::admit) passed earlier. It is not judged again, so it cannot be lost.
    Accepted {
        /// The signal.
        delivery: Delivery,
        /// The one gate that it answers, if the sender named one.
        gate: Option<Address>,
    },
    /// A signal that was accepted, and that the run or its gate closed ahead of. It is only listed as unread, so it
    /// may follow the run's end.
    Unread(Delivery),
    /// Somebody asked the run to stop and compensate.
    Cancel,
    /// The run outlasted the driver's limit, and is to stop and compensate.
    TimeOut(Duration),
    /// Somebody ended the run at once, for this reason.
    Terminate(String),
    /// The run outgrew a limit of the driver's, and is to fail with this message and compensate.
    Outgrown(String),
    /// Another run goes on from this held one, which ends as failed and undoes nothing.
    Resumed,
}

/// Why an event was not applied. The run is as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    /// The run has ended, or is ending and takes no more signals.
    #[error("the run has ended")]
    Ended,
    /// The run was not waiting for this: a repeated start, a late result, a withdrawn timer.
    #[error("the run was not waiting for that event")]
    Stale,
    /// Nothing in the workflow or its callees waits for the signal.
    #[error("nothing in this workflow waits for a signal named {name:?}; {advice}")]
    UnknownSignal {
        /// The name that was sent.
        name: String,
        /// The near name, or the names that there are.
        advice: String,
    },
    /// The workflow's `signals:` policy refuses the sender.
    #[error("signal {name:?} was refused by the workflow's `signals:` policy: {reason} (the sender is {sender})")]
    Denied {
        /// The signal's name.
        name: String,
        /// Who sent it, in words.
        sender: String,
        /// Which part of the policy refused.
        reason: &'static str,
    },
    /// The sender named a gate that is not waiting for this signal.
    #[error("no gate at {gate:?} is waiting for signal {name:?}; it was answered or has lapsed, so read the run again")]
    GateClosed {
        /// The signal's name.
        name: String,
        /// The address that was given.
        gate: String,
    },
    /// The answer names no gate, and could be meant for an earlier question or for another that is open.
    #[error("signal {name:?} has already been answered, or belongs to several questions in this run, so an answer must give its `gate`; {}", OpenGate::advice(.open.as_ref()))]
    GateRequired {
        /// The signal's name.
        name: String,
        /// The gate that has waited longest for it.
        open: Option<OpenGate>,
    },
    /// The signal answers a prompt, and its `approved` is not a bool.
    #[error(
        "signal {name:?} was refused: `approved` must be true or false, and is of type {found}; the question is still unanswered"
    )]
    ApprovedIsNoBool {
        /// The signal's name.
        name: String,
        /// The type that it has.
        found: String,
    },
    /// The signal answers a prompt whose payload nothing reads, and says something other than `approved`.
    #[error(
        "signal {name:?} was refused: its payload has no `approved`, and the workflow reads nothing else of it; send \
         {{\"approved\": true}} or {{\"approved\": false}}"
    )]
    ApprovedIsMissing {
        /// The signal's name.
        name: String,
    },
    /// The payload does not fit what the gate declares.
    #[error("signal {name:?} was refused: {fault}; the gate stays open")]
    Unfit {
        /// The signal's name.
        name: String,
        /// What is wrong with the payload.
        fault: String,
    },
    /// The run has failed, and no gate of it is open.
    #[error("the run has failed and is held; resume it, and then send the signal")]
    Held,
    /// A model sent the signal, and it would answer a prompt.
    #[error(
        "signal {name:?} answers a question for a person, so it was not sent; once its gate is open, ask the user to answer"
    )]
    NeedsPerson {
        /// The signal's name.
        name: String,
    },
    /// The run cannot hold the signal.
    #[error("signal {name:?} was refused: {reason}")]
    TooMuch {
        /// The signal's name.
        name: String,
        /// Which limit it passes.
        reason: String,
    },
}

/// A gate that waits for an answer, as a sender may see it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenGate {
    /// What to give as `gate`.
    pub address: String,
    /// Its question, redacted; or nothing.
    pub prompt: String,
}

impl OpenGate {
    fn advice(open: Option<&Self>) -> String {
        match open {
            None => "none is open now, so wait for the next question".into(),
            Some(Self { address, prompt }) if prompt.is_empty() => format!("the open gate is {address:?}"),
            Some(Self { address, prompt }) => format!("the open gate is {address:?}, which asks: {prompt}"),
        }
    }
}

/// What a run has for its driver.
#[derive(Clone, Debug, PartialEq)]
pub enum Poll {
    /// Something to do.
    Effect(Effect),
    /// Something to know; only after [`Run::trace`](crate::Run::trace).
    Trace(Trace),
    /// The run has used up its slice of work, and has more to do. Any event, such as `Event::Continue`, lets it go on.
    Yield,
    /// Nothing happens until the next event.
    Idle,
}

/// Something that a run needs done.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Make an attempt, and report it with [`Event::TaskFinished`].
    StartTask(TaskRequest),
    /// Ask the attempt at this address to stop. The driver must still report how it ended.
    CancelTask(Address),
    /// Report this timer with [`Event::TimerFired`] when it comes due.
    SetTimer(Timer),
    /// Forget the timer at this address.
    CancelTimer(Address),
    /// The gate at this address has parked.
    GateOpened(Address),
    /// The run has failed, and waits with nothing undone.
    Held,
    /// The run has ended.
    Finished,
}

impl Effect {
    /// Whether it sets or cancels a timer.
    pub fn is_on_timer(&self) -> bool {
        matches!(self, Self::SetTimer(_) | Self::CancelTimer(_))
    }
}

/// A moment at which a run wants waking. An address has at most one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timer {
    /// The step that waits.
    pub address: Address,
    /// When it comes due.
    pub due: Timestamp,
    /// What it is for.
    pub kind: TimerKind,
}

/// What a timer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimerKind {
    /// A `sleep` or `wait_until`.
    Sleep,
    /// The `timeout` of a `wait_for_signal`.
    Gate,
    /// The delay before a task's next attempt.
    Retry,
}

/// What one occurrence of a step did. Tracing changes nothing about a run.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// The occurrence.
    pub address: Address,
    /// The step.
    pub step: StepIndex,
    /// What it did.
    pub kind: TraceKind,
}

/// What a step did.
#[derive(Clone, Debug, PartialEq)]
pub enum TraceKind {
    /// Its `if` was true. This is a *step boundary*, where a debugger can stop: the step's work begins at the next poll.
    Entering,
    /// Its `if` was false.
    Skipped,
    /// It began to wait, for at most this long.
    Waiting(Option<Duration>),
    /// A gate took a signal with this payload.
    Answered(Map),
    /// A `switch` chose.
    Chose(Choice),
    /// It succeeded with these outputs. An async step reports when it is joined.
    Completed(Map),
    /// It failed.
    Failed {
        /// The text of `steps.<id>.error`.
        error: String,
        /// Whether `continue_on_error` let the list go on.
        tolerated: bool,
    },
    /// Its compensation ran, and failed if there is an error.
    Undone(Option<String>),
}

/// The arm that a `switch` took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// A literal matched.
    Case {
        /// Which case, from 0.
        case: usize,
        /// Which of that case's literals, from 0.
        literal: usize,
    },
    /// Nothing matched, so the `default` runs.
    Default,
    /// Nothing matched, and there is no `default`.
    Nothing,
}

/// Where a run stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It has not ended.
    Running,
    /// It ran to its end.
    Completed,
    /// A failure that nothing tolerated ended it.
    Failed,
    /// [`Event::Cancel`] ended it.
    Canceled,
    /// [`Event::Terminate`] ended it.
    Terminated,
    /// [`Event::TimeOut`] ended it.
    TimedOut,
}
