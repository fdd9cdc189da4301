//! What each kind of step does, as a plan holds it.

use std::fmt;
use std::time::Duration;

use flowstate_cel::Value;

use super::{Fail, Gate, ListIndex, Name, Named, Operand, Reads, Retry, TaskInput, WorkflowIndex};
use crate::Handling;

/// What a step does, in outline. It displays as a debugger names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind<'a> {
    /// The task of this name.
    Task(&'a str),
    /// `value`.
    Value,
    /// `fail`.
    Fail,
    /// `switch`.
    Switch,
    /// `for_each`.
    ForEach,
    /// `loop`.
    Loop,
    /// `parallel`.
    Parallel,
    /// A `call` of the workflow of this name.
    Call(&'a str),
    /// `sleep` or `wait_until`.
    Wait,
    /// A wait for the signal of this name.
    WaitForSignal(&'a str),
}

impl<'a> StepKind<'a> {
    /// The task's name, or one word for any other kind.
    pub fn word(self) -> &'a str {
        match self {
            Self::Task(name) | Self::Call(name @ crate::catalog::AGENT) => name,
            Self::Value => "value",
            Self::Fail => "fail",
            Self::Switch => "switch",
            Self::ForEach => "for_each",
            Self::Loop => "loop",
            Self::Parallel => "parallel",
            Self::Call(_) => "call",
            Self::Wait => "wait",
            Self::WaitForSignal(_) => "gate",
        }
    }
}

impl fmt::Display for StepKind<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(name) => write!(f, "task {name:?}"),
            Self::Value => f.write_str("value"),
            Self::Fail => f.write_str("fail"),
            Self::Switch => f.write_str("switch"),
            Self::ForEach => f.write_str("for_each"),
            Self::Loop => f.write_str("loop"),
            Self::Parallel => f.write_str("parallel"),
            Self::Call(name) => write!(f, "call {name:?}"),
            Self::Wait => f.write_str("wait"),
            Self::WaitForSignal(name) => write!(f, "wait_for_signal {name:?}"),
        }
    }
}

#[derive(Debug)]
pub(crate) enum Work {
    Task(Box<Task>),
    Value(Operand),
    Fail(Fail),
    Switch(Switch),
    ForEach(ForEach),
    Loop(Box<Loop>),
    Parallel(Vec<ListIndex>),
    Call(Call),
    Sleep(Delay),
    WaitUntil(Operand),
    Gate(Box<Gate>),
}

#[derive(Debug)]
pub(crate) struct Task {
    pub(crate) call: TaskCall,
    pub(crate) retry: Retry,
    pub(crate) undo: Option<TaskCall>,
}

#[derive(Debug)]
pub(crate) struct TaskCall {
    pub(crate) name: Name,
    pub(crate) inputs: Vec<(Name, TaskInput)>,
    /// What the deferred inputs read.
    pub(crate) captures: Reads,
    /// The task gets the whole scope instead.
    pub(crate) needs_scope: bool,
    pub(crate) handling: Handling,
}

#[derive(Debug)]
pub(crate) struct Switch {
    pub(crate) value: Operand,
    pub(crate) cases: Vec<(Vec<Value>, ListIndex)>,
    pub(crate) default: Option<ListIndex>,
}

#[derive(Debug)]
pub(crate) struct ForEach {
    pub(crate) items: Operand,
    pub(crate) binding: Name,
    pub(crate) body: ListIndex,
    pub(crate) max_parallel: u32,
}

#[derive(Debug)]
pub(crate) struct Loop {
    pub(crate) body: ListIndex,
    pub(crate) until: Operand,
    pub(crate) max_iterations: u32,
    pub(crate) state: Option<LoopState>,
}

#[derive(Debug)]
pub(crate) struct LoopState {
    pub(crate) binding: Name,
    pub(crate) init: Operand,
    pub(crate) update: Operand,
}

#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) workflow: WorkflowIndex,
    pub(crate) arguments: Named,
}

#[derive(Debug)]
pub(crate) enum Delay {
    Fixed(Duration),
    Computed(Operand),
}
