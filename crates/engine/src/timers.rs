//! A driver's queue of one run's timers.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_cel::Timestamp;

use crate::{Address, Effect, Poll, Run, Timer};

/// The timers that a run has set, earliest first. Timers that are due at the same time keep the order in which they were set.
///
/// A clone shares them until one of the two changes.
#[derive(Clone, Debug, Default)]
pub struct Timers {
    queue: Arc<BTreeMap<(Timestamp, u64), Address>>,
    places: Arc<BTreeMap<Address, (Timestamp, u64)>>,
    set_so_far: u64,
}

impl Timers {
    /// Those that `run` has set.
    pub fn of(run: &Run) -> Self {
        let mut timers = Self::default();
        run.timers().for_each(|timer| timers.set(timer));
        timers
    }

    /// Lets `run` work until it waits or yields, and says whether it yielded. `hear` gets every effect, and those on
    /// timers are carried out here.
    pub fn drive(&mut self, run: &mut Run, mut hear: impl FnMut(&Run, Effect)) -> bool {
        loop {
            let effect = match run.poll() {
                Poll::Effect(effect) => effect,
                Poll::Trace(_) => continue,
                Poll::Yield => return true,
                Poll::Idle => return false,
            };
            match &effect {
                Effect::SetTimer(timer) => self.set(timer.clone()),
                Effect::CancelTimer(address) => self.cancel(address),
                _ => {}
            }
            hear(run, effect);
        }
    }

    /// Carries out [`Effect::SetTimer`].
    pub fn set(&mut self, Timer { address, due, .. }: Timer) {
        self.cancel(&address);
        self.set_so_far += 1;
        Arc::make_mut(&mut self.places).insert(address.clone(), (due, self.set_so_far));
        Arc::make_mut(&mut self.queue).insert((due, self.set_so_far), address);
    }

    /// Carries out [`Effect::CancelTimer`].
    pub fn cancel(&mut self, address: &Address) {
        if let Some(place) = Arc::make_mut(&mut self.places).remove(address) {
            Arc::make_mut(&mut self.queue).remove(&place);
        }
    }

    /// When the earliest comes due.
    pub fn next_due(&self) -> Option<Timestamp> {
        self.queue.keys().next().map(|(due, _)| *due)
    }

    /// Takes the earliest, if it is due at `now`.
    pub fn pop_due(&mut self, now: Timestamp) -> Option<Address> {
        let address = self.queue.first_key_value().filter(|((due, _), _)| *due <= now)?.1.clone();
        self.cancel(&address);
        Some(address)
    }
}
