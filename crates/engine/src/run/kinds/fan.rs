//! Runs a step's blocks concurrently, for `for_each` and `parallel`.
//!
//! The step opens one block at a time, and pushes itself below that block on the `ready` stack. So each block runs
//! until it parks before the next one opens, and a driver that answers tasks at once sees them in written order.

use crate::run::Stepper;
use crate::run::failure::Failure;
use crate::run::state::{ActiveId, Fan, Progress, Ready};

/// What a step that runs blocks side by side does next.
pub(super) enum Next {
    Open(u32),
    Wait,
    Finish(Option<Failure>),
}

impl Stepper<'_> {
    /// Moves on a step that has `count` blocks to run, `width` at a time.
    pub(super) fn advance_concurrent_blocks(&mut self, id: ActiveId, count: u32, width: u32) -> Next {
        let fan = self.fan(id);
        fan.scheduled = false;
        // With `width` 1, a failure stops further blocks from opening. With more, all of them run, or timing would
        // decide which did.
        let can_open = |fan: &Fan| fan.opened < count && fan.open < width && (width > 1 || fan.failure.is_none());
        if !can_open(fan) {
            return if fan.open > 0 {
                Next::Wait
            } else {
                Next::Finish(fan.failure.take().map(|(_, failure)| failure))
            };
        }
        let index = fan.opened;
        fan.opened += 1;
        fan.open += 1;
        if can_open(fan) {
            self.schedule_fan(id);
        }
        Next::Open(index)
    }

    pub(super) fn close_fanned(&mut self, id: ActiveId, index: u32, failure: Option<Failure>) {
        let fan = self.fan(id);
        fan.open -= 1;
        if let Some(failure) = failure
            && fan.failure.as_ref().is_none_or(|(lowest, _)| index < *lowest)
        {
            fan.failure = Some((index, failure));
        }
        self.schedule_fan(id);
    }

    pub(super) fn schedule_fan(&mut self, id: ActiveId) {
        if !std::mem::replace(&mut self.fan(id).scheduled, true) {
            self.state.ready.push(Ready::Active(id));
        }
    }

    fn fan(&mut self, id: ActiveId) -> &mut Fan {
        match &mut self.state.actives[id].progress {
            Progress::ForEach { fan, .. } | Progress::Parallel { fan, .. } => fan,
            _ => unreachable!("only for_each and parallel fan out"),
        }
    }
}
