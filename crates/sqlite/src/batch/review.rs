//! Recovers from a commit that was reported as failed, but may have reached the disk.

use super::Batch;
use crate::error::{Error, Result};
use crate::loaded::Loaded;
use crate::tables::{RunKey, runs};

impl Batch<'_> {
    /// Nothing in that commit's `After` was done, so some of its runs would never advance unless they are woken here.
    pub(crate) fn review(&mut self) -> Result<()> {
        // Wake the runs that this executor owns. Loading one finds the attempts that were never launched, and reports
        // them as lost.
        self.executor.id.iter().try_for_each(|&id| runs::wake_owned(self.db, id))?;
        for key in self.executor.attempts.runs() {
            if self.has_given_up_its_attempts(key)? {
                self.abandon(key);
            }
        }
        Ok(())
    }

    fn has_given_up_its_attempts(&self, key: RunKey) -> Result<bool> {
        let Some(header) = runs::header(self.db, key)?.filter(|header| !header.is_closed()) else { return Ok(true) };
        match Loaded::read(self.db, self.shared, &header) {
            Err(Error::Unreadable(_)) => Ok(false),
            loaded => Ok(loaded?.driver.run.is_stopping()),
        }
    }
}
