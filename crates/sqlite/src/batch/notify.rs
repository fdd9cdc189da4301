//! Writing to the outbox, in the commit that causes each notification or audit line.

use std::time::Duration;

use flowstate_api::pb;
use flowstate_backend::{AuditLine, Topic, notification};
use flowstate_engine::{Effect, Run, Status};

use super::Batch;
use crate::error::Result;
use crate::tables::runs::Header;
use crate::tables::{audit, outbox};

impl Batch<'_> {
    pub(super) fn notify(&self, topic: Topic, notification: pb::Notification) -> Result<()> {
        outbox::add(self.db, topic, self.now, notification)
    }

    /// `header` is the run's from before the effect.
    pub(super) fn notify_of_effect(&self, header: &Header, run: &Run, effect: &Effect) -> Result<()> {
        // The other events are rare, and are kept in case a channel has been added that this store has yet to hear of.
        let has_completed = *effect == Effect::Finished && run.status() == Status::Completed;
        if has_completed && !outbox::is_wanted(self.db, Topic::RunCompleted.as_str())? {
            return Ok(());
        }
        notification::of_effect(run, effect, header.is_held).map_or(Ok(()), |(topic, told)| self.notify(topic, told))
    }

    /// Audits a change that no remote caller asked for, if some process keeps an audit log of this store.
    pub(crate) fn audit(&self, line: impl FnOnce() -> AuditLine) -> Result<()> {
        if audit::is_wanted(self.db)? {
            self.keep_line(line(), Duration::ZERO)?;
        }
        Ok(())
    }

    /// Adds a line that any process may write after `delay`. Gives its row, and the line with its id and time.
    pub(crate) fn keep_line(&self, line: AuditLine, delay: Duration) -> Result<(i64, AuditLine)> {
        let now = self.now.timestamp();
        let line = AuditLine { id: uuid::Uuid::now_v7().to_string(), at: now.to_string(), ..line };
        Ok((audit::add(self.db, &line, now.saturating_add(delay).into())?, line))
    }
}
