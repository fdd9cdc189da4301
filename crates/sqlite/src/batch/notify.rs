//! Writing to the outbox, in the commit that causes each notification.

use flowstate_api::pb;
use flowstate_backend::{Topic, asks_a_person, notification};
use flowstate_engine::{Disclosure, Effect, Run, Status};

use super::Batch;
use crate::error::Result;
use crate::tables::outbox;
use crate::tables::runs::Header;

impl Batch<'_> {
    pub(super) fn notify(&self, topic: Topic, notification: pb::Notification) -> Result<()> {
        outbox::add(self.db, topic, self.now, notification)
    }

    /// `header` is the run's from before the effect.
    pub(super) fn notify_of_effect(&self, header: &Header, run: &Run, effect: &Effect) -> Result<()> {
        match (effect, run.status()) {
            (Effect::GateOpened(address), _) => match run.pending_wait(address, Disclosure::Redacted) {
                Some(gate) if asks_a_person(&run.origin().workflow_id, &gate) => {
                    self.notify(Topic::GateOpened, notification::of_gate(run, gate))
                }
                _ => Ok(()),
            },
            (Effect::Held, Status::Running) => self.notify(Topic::RunHeld, notification::of_failure(run)),
            // The failure of a held run was told when it was held.
            (Effect::Finished, Status::Failed | Status::TimedOut) if !header.is_held => {
                self.notify(Topic::RunFailed, notification::of_failure(run))
            }
            // The others are rare, and are kept in case a channel has been added that this store has yet to hear of.
            (Effect::Finished, Status::Completed) if outbox::is_wanted(self.db, Topic::RunCompleted)? => {
                self.notify(Topic::RunCompleted, notification::of_run(run))
            }
            _ => Ok(()),
        }
    }
}
