//! What a segment asks of Temporal.

use std::time::Duration;

use flowstate_api::pb;
use flowstate_engine::TaskRequest;

use crate::payloads::cut;
use crate::protos::common::Payload;

pub(crate) enum Command {
    Schedule(Box<Activity>),
    CancelActivity(u32),
    StartTimer(u32, Duration),
    CancelTimer(u32),
    ShowGates(Vec<pb::PendingWait>),
    /// Why the run has failed, or nothing.
    ShowFailure(String),
    /// Continue as new, with this input.
    Continue(Payload),
    /// The run has ended. Continue as new with the input of another: one that resumes it and has this `about`, or else
    /// one that takes its unread signals.
    StartNextRun {
        input: Payload,
        about: Option<Vec<u8>>,
    },
    /// Close as the run's status says, with this `Ending`.
    End(Payload),
}

pub(crate) struct Activity {
    pub(crate) number: u32,
    pub(crate) purpose: Purpose,
    pub(crate) input: Payload,
}

pub(crate) enum Purpose {
    Attempt(TaskRequest),
    /// One of the [errands](crate::errands), by its activity type.
    Errand(&'static str),
}

impl Activity {
    /// The activity's id: its number, which identifies it when a history is read, and some words for people.
    pub(crate) fn id(&self) -> String {
        let words = match &self.purpose {
            Purpose::Attempt(request) => request.address.as_str(),
            Purpose::Errand(kind) => kind,
        };
        cut(&format!("{} {words}", self.number)).into()
    }
}

/// The commands of the workflow task that is being answered.
#[derive(Default)]
pub(super) struct Commands {
    list: Vec<Command>,
    /// How many activities the segment has scheduled.
    scheduled: u32,
}

impl Commands {
    pub(super) fn push(&mut self, command: Command) {
        self.list.push(command);
    }

    /// Gives the activity's number.
    pub(super) fn schedule(&mut self, purpose: Purpose, input: Payload) -> u32 {
        self.scheduled += 1;
        self.push(Command::Schedule(Activity { number: self.scheduled, purpose, input }.into()));
        self.scheduled
    }

    /// Takes back the attempt of this number, if it was scheduled in this workflow task.
    pub(super) fn withdraw(&mut self, number: u32) -> Option<TaskRequest> {
        let index =
            self.list.iter().position(|it| matches!(it, Command::Schedule(activity) if activity.number == number))?;
        let Command::Schedule(activity) = self.list.remove(index) else { return None };
        if let Purpose::Attempt(request) = activity.purpose { Some(request) } else { None }
    }

    pub(super) fn finish(&mut self) -> Vec<Command> {
        std::mem::take(&mut self.list)
    }
}
