//! Keeping waits to their length when the clock is corrected.
//!
//! A driver that saw the correction says by how much, with `Event::ClockSet`, and the waits move by that.
//!
//! Otherwise the run only sees a time that is earlier than its latest. Say that `sleep: 10s` began while the clock was an
//! hour ahead. Its deadline is now an hour away, so the sleep is counted again from the present.
//!
//! Either way, the correction could be the error. So if the clock is past the sleep's start again when the earlier
//! deadline comes, the first deadline is restored.

use std::time::Duration;

use flowstate_cel::Timestamp;

use super::Stepper;
use super::state::{Outgoing, Stage, State};
use crate::plan::Work;
use crate::{Address, Plan, Run, Timer, TimerKind};

/// A time that is earlier than the latest by no more than this is put down to two clocks that differ, and is ignored.
pub const CLOCK_TOLERANCE: Duration = Duration::from_secs(2);

impl Run {
    /// Whether `now` shows that the clock has been set back since the run's latest event.
    pub fn is_ahead_of(&self, now: Timestamp) -> bool {
        self.state.is_ahead_of(now)
    }
}

impl State {
    pub(super) fn is_ahead_of(&self, now: Timestamp) -> bool {
        self.now.since(now) > CLOCK_TOLERANCE
    }

    pub(super) fn timer(&self, plan: &Plan, address: &Address) -> Option<Timer> {
        let waiting = self.waits.get(address).map(|wait| &plan[self.actives[wait.owner].step].work);
        let kind = match waiting {
            Some(Work::Gate(_)) => TimerKind::Gate,
            Some(_) => TimerKind::Sleep,
            None => TimerKind::Retry,
        };
        Some(Timer { address: address.clone(), due: self.timer_due(address)?, kind })
    }
}

impl Stepper<'_> {
    pub(super) fn move_with_clock(&mut self, since: Timestamp, from: Timestamp, to: Timestamp) {
        let shifted = |time: Timestamp| {
            Timestamp::from_unix_nanos(time.unix_nanos() + to.unix_nanos() - from.unix_nanos()).unwrap_or(time)
        };
        let mut moved = Vec::new();
        for (address, wait) in self.state.waits.iter_mut() {
            let (Some((began, first_deadline)), Some(deadline)) = (wait.span, wait.deadline) else { continue };
            let began_since = deadline >= since.saturating_add(first_deadline.since(began));
            let was_moved_back = to > from && deadline < first_deadline;
            if began_since || was_moved_back {
                wait.deadline = Some(shifted(deadline));
                moved.push(address.clone());
            }
        }
        if self.state.now >= since {
            self.state.now = shifted(self.state.now);
            for (address, call) in &mut self.state.calls {
                if let Stage::DelayedUntil(due) = &mut call.stage {
                    *due = shifted(*due);
                    moved.push(address.clone());
                }
            }
        }
        moved.iter().for_each(|address| self.set_timer_again(address));
    }

    pub(super) fn set_clock_back(&mut self, now: Timestamp) {
        let before = std::mem::replace(&mut self.state.now, now);
        let mut moved = Vec::new();
        for (address, wait) in self.state.waits.iter_mut() {
            let Some((began, first_deadline)) = wait.span else { continue };
            let due = now.saturating_add(first_deadline.since(began));
            if due < began && wait.deadline.is_some_and(|deadline| due < deadline) {
                wait.deadline = Some(due);
                moved.push(address.clone());
            }
        }
        for (address, call) in &mut self.state.calls {
            if let Stage::DelayedUntil(due) = &mut call.stage {
                *due = now.saturating_add(due.since(before));
                moved.push(address.clone());
            }
        }
        moved.iter().for_each(|address| self.set_timer_again(address));
    }

    /// Gives the wait at `address` its first deadline back, if that is still to come and the clock is past its start.
    pub(super) fn restore_deadline(&mut self, address: &Address) -> bool {
        let now = self.state.now;
        let Some(wait) = self.state.waits.get_mut(address) else { return false };
        match wait.span {
            Some((began, first_deadline)) if wait.deadline < Some(began) && (began..first_deadline).contains(&now) => {
                wait.deadline = Some(first_deadline);
                self.set_timer_again(address);
                true
            }
            _ => false,
        }
    }

    fn set_timer_again(&mut self, address: &Address) {
        let timer = self.state.timer(self.plan, address);
        self.state.outbox.extend(timer.map(Outgoing::SetTimer));
    }
}
