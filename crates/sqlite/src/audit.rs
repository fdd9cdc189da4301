//! Audit lines that a crash cannot lose.
//!
//! A line goes into the outbox in the commit of its change, and is deleted once it has left the process. The process that
//! took the request writes it at once. Any line that is left over is written by a process that keeps the audit log.

use std::collections::BTreeSet;
use std::sync::PoisonError;
use std::time::Duration;

use flowstate_api::Status;
use flowstate_api::pb::{self, Message};
use flowstate_backend::AuditLine;
use flowstate_backend::audit::{LogMark, Outcome};

use crate::Store;
use crate::batch::Batch;
use crate::error::Result;
use crate::store::IfMissing;
use crate::tables::audit;

/// How long written lines are gathered, so that one commit deletes many.
const GATHERING: Duration = Duration::from_millis(100);
/// How long a request's line is left to the process that took the request.
const HEAD_START: Duration = Duration::from_secs(3);

/// The rows of the lines that this process has given to its log since `mark`.
pub(crate) struct Logged {
    mark: LogMark,
    rows: Vec<i64>,
}

impl Store {
    /// As [`write`](Self::write), with the audit lines of `asked`.
    pub(crate) async fn change<T: Outcome>(
        &self,
        asked: Option<AuditLine>,
        if_missing: IfMissing,
        work: impl FnOnce(&mut Batch<'_>) -> Result<T> + Send + 'static,
    ) -> Result<Option<T>, Status> {
        let changed = self.write(if_missing, |batch| {
            let outcome = work(batch)?;
            let lines = asked.into_iter().flat_map(|asked| outcome.lines(asked));
            let kept = lines.map(|line| batch.keep_line(line, HEAD_START)).collect::<Result<Vec<_>>>()?;
            Ok((outcome, kept))
        });
        let Some((outcome, kept)) = changed.await? else { return Ok(None) };
        for (row, line) in kept {
            let mark = LogMark::now();
            line.write();
            self.note_logged(mark, row);
        }
        Ok(Some(outcome))
    }

    /// The line that `make` gives, if this handle has a caller.
    pub(crate) fn line(&self, make: impl FnOnce() -> AuditLine) -> Option<AuditLine> {
        self.caller.as_ref().map(|caller| make().by(caller))
    }

    fn note_logged(&self, mark: LogMark, row: i64) {
        let mut logged = self.shared.logged.lock().unwrap_or_else(PoisonError::into_inner);
        let first = || {
            let store = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(GATHERING).await;
                store.forget_logged().await;
            });
            Logged { mark, rows: Vec::new() }
        };
        logged.get_or_insert_with(first).rows.push(row);
    }

    pub(crate) async fn forget_logged(&self) {
        let logged = self.shared.logged.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(logged) = logged {
            let _else_they_are_written_again = self.forget(logged).await;
        }
    }

    /// Deletes the rows, and says whether it could: their lines must have left the process.
    async fn forget(&self, Logged { mark, rows }: Logged) -> Result<bool, Status> {
        if !mark.written().await {
            return Ok(false);
        }
        self.write(IfMissing::Skip, move |batch| audit::delete(batch.db, &rows)).await.map(|_| true)
    }

    /// From now on, firings and grants get audit lines, whichever process makes them.
    pub async fn begin_audit_log(&self) -> Result<(), Status> {
        self.write(IfMissing::Skip, |batch| audit::subscribe(batch.db)).await.map(drop)
    }

    /// Writes the lines that no other process is about to write, and says whether the outbox is then without any.
    pub async fn write_due_audit_lines(&self) -> Result<bool, Status> {
        loop {
            let due = self.view(|db, shared| audit::due(db, shared.host.now())).await?.unwrap_or_default();
            let mark = LogMark::now();
            // A log that is not being read would only fill with copies.
            if due.is_empty() || !mark.written().await {
                return Ok(self.view(|db, _| audit::is_empty(db)).await?.unwrap_or(true));
            }
            due.iter().for_each(|(_, line)| line.write());
            if !self.forget(Logged { mark, rows: due.into_iter().map(|(row, _)| row).collect() }).await? {
                return Ok(false);
            }
        }
    }

    /// Adds a line for each grant that the configuration file at `path` has gained or lost since the last call.
    pub async fn audit_grants(&self, path: String, grants: Vec<pb::Grant>) -> Result<(), Status> {
        let audited = self.write(IfMissing::Skip, move |batch| {
            let before = audit::grants(batch.db, &path)?;
            for (some, others, is_added) in [(&before, &grants, false), (&grants, &before, true)] {
                let others = BTreeSet::from_iter(others.iter().map(Message::encode_to_vec));
                for grant in some.iter().filter(|grant| !others.contains(&grant.encode_to_vec())) {
                    audit::set_grant(batch.db, &path, grant, is_added)?;
                    batch.audit(|| AuditLine::of_grant(grant, is_added))?;
                }
            }
            Ok(())
        });
        audited.await.map(drop)
    }
}
