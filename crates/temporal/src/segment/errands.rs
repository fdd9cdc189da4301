//! When a segment runs its [errands](crate::errands): asking for the run's turn, and telling what the run has done.

use std::time::Duration;

use flowstate_api::{pb, time};
use flowstate_backend::{Slot, Topic, notification};
use flowstate_cel::Timestamp;
use flowstate_engine::{Effect, Event, Run};

use super::commands::{Commands, Purpose};
use super::inputs::Input;
use crate::errands::{ASK, Ask, News, Sender, TELL, Told, Turn};
use crate::payloads::{SegmentInput, pack, unpack};

/// A run that waits is nudged when its turn comes. It also asks by itself, since a run that Temporal's own tools
/// terminate nudges nobody. The pause doubles with each answer, and is longer further back in the line.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_mins(10);
const MAX_PLACES_COUNTED: u32 = 12;
const MAX_TOLD_AT_ONCE: usize = 256;

pub(super) struct Errands {
    sender: Sender,
    /// Set until the run may start.
    waiting: Option<Waiting>,
    /// Why the run has not started.
    pub(super) notice: String,
    /// The numbers of the open activities.
    asking: Option<u32>,
    telling: Option<u32>,
    untold: Vec<Told>,
    /// Whether the run has, or may have, a place in the line for its slot.
    is_in_line: bool,
    tells_completion: bool,
    was_held: bool,
}

struct Waiting {
    ask: Ask,
    ask_at: Timestamp,
    pause: Duration,
    is_nudged: bool,
}

impl Errands {
    pub(super) fn new(carry: &SegmentInput, run: &Run) -> Self {
        let origin = run.origin();
        let slot = Slot::of(run);
        let sender = Sender {
            tenant: origin.identity.namespace.clone(),
            workflow_id: origin.workflow_id.clone(),
            run_id: carry.run_id.clone(),
            ticket: carry.ticket.clone(),
            workflow: run.plan().name().into(),
            slot: slot.map(|slot| hex::encode(slot.digest)).unwrap_or_default(),
            schedule: if origin.trigger.kind == "schedule" { origin.trigger.name.clone() } else { String::new() },
        };
        let must_ask = carry.awaits_turn || (!carry.continued && (slot.is_some() || carry.overlap.is_some()));
        let waiting = must_ask.then(|| {
            let on_conflict = slot.map_or(0, |slot| slot.on_conflict as i32);
            let ask = Ask { run: sender.clone(), on_conflict, overlap: carry.overlap, has_waited: carry.awaits_turn };
            Waiting { ask, ask_at: Timestamp::MIN, pause: FIRST_PAUSE, is_nudged: false }
        });
        Self {
            sender,
            waiting,
            notice: String::new(),
            asking: None,
            telling: None,
            untold: Vec::new(),
            is_in_line: slot.is_some(),
            tells_completion: carry.tells_completion,
            was_held: run.held().is_some(),
        }
    }

    pub(super) fn awaits_turn(&self) -> bool {
        self.waiting.is_some()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.asking.is_none() && self.telling.is_none()
    }

    /// When to ask next.
    pub(super) fn next_due(&self) -> Option<Timestamp> {
        self.waiting.as_ref().filter(|_| self.asking.is_none()).map(|waiting| waiting.ask_at)
    }

    /// Takes the inputs that are for errands. Gives the event that ends the run's wait, if its wait is over.
    pub(super) fn take(&mut self, now: Timestamp, inputs: &[Input]) -> Option<Event> {
        let mut turn = None;
        for input in inputs {
            match input {
                Input::Activity(number, _) if self.telling == Some(*number) => self.telling = None,
                Input::Activity(number, answer) if self.asking == Some(*number) => {
                    self.asking = None;
                    turn = Some(unpack::<Turn>(answer.as_ref()).unwrap_or_default());
                }
                Input::Nudge => self.waiting.iter_mut().for_each(|waiting| waiting.is_nudged = true),
                _ => {}
            }
        }
        let waiting = self.waiting.as_mut()?;
        if let Some(Turn { may_start, is_skipped, notice, runs_ahead }) = turn {
            self.notice = notice;
            if may_start || is_skipped {
                self.waiting = None;
                return Some(if may_start { Event::Started } else { Event::Cancel });
            }
            waiting.ask.has_waited = true;
            waiting.ask_at = now.saturating_add(waiting.pause * runs_ahead.clamp(1, MAX_PLACES_COUNTED));
            waiting.pause = (waiting.pause * 2).min(LONGEST_PAUSE);
        }
        // An answer that is on its way may be from before what the nudge was about.
        if self.asking.is_none() && std::mem::take(&mut waiting.is_nudged) {
            waiting.ask_at = now;
            waiting.pause = FIRST_PAUSE;
        }
        None
    }

    /// Notes what is to be told of `effects`.
    pub(super) fn hear(&mut self, run: &Run, effects: &[Effect]) {
        let notifications = effects.iter().filter_map(|effect| notification::of_effect(run, effect, self.was_held));
        for (topic, told) in notifications.filter(|(topic, _)| *topic != Topic::RunCompleted || self.tells_completion) {
            let time = time::timestamp(run.now()).into();
            self.untold.push(Told::new(topic, &pb::Notification { run_id: self.sender.run_id.clone(), time, ..told }));
        }
        self.was_held |= run.held().is_some();
    }

    /// Schedules what is due. A segment that is draining still tells, but asks nothing.
    pub(super) fn schedule(&mut self, now: Timestamp, run: &Run, is_draining: bool, commands: &mut Commands) {
        if run.has_ended() && self.waiting.take().is_some() {
            self.notice.clear();
        }
        if let Some(waiting) =
            self.waiting.as_ref().filter(|it| it.ask_at <= now && self.asking.is_none() && !is_draining)
        {
            self.asking = Some(commands.schedule(Purpose::Errand(ASK), pack(&waiting.ask)));
        }
        // An open question could still put the run in line, so it leaves only after the answer.
        let has_ended = run.has_ended() && self.is_in_line && self.asking.is_none();
        if self.telling.is_none() && (has_ended || !self.untold.is_empty()) {
            self.is_in_line &= !has_ended;
            let notifications = self.untold.drain(..self.untold.len().min(MAX_TOLD_AT_ONCE)).collect();
            let news = News { run: self.sender.clone(), notifications, has_ended };
            self.telling = Some(commands.schedule(Purpose::Errand(TELL), pack(&news)));
        }
    }
}
