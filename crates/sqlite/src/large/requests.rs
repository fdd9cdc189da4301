//! What a request about a large run does before and after its write, so that the write is short.

use std::time::Duration;

use flowstate_api::Status;
use flowstate_backend::RunRef;
use flowstate_engine::{Disclosure, Run};
use rusqlite::Connection;

use super::Beginning;
use crate::Store;
use crate::error::Result;
use crate::loaded::{Loaded, guarded};
use crate::store::IfMissing;
use crate::tables::runs::{self, Header};
use crate::tables::{ExecutorId, inbox, summaries};

/// How long a request waits for the turn that a run is taking, which it would otherwise compute again.
const TURN_LIMIT: Duration = Duration::from_secs(3);

impl Store {
    /// Stores the values of a run that is about to be added, if it is large. It may go on from `stopped`.
    pub(crate) async fn beginning(&self, run: &Run, stopped: Option<&RunRef>) -> Result<Option<Beginning>, Status> {
        let inherited = match stopped {
            Some(stopped) => self.prepare(stopped).await.and_then(|header| header.large),
            None => None,
        };
        Beginning::of(&self.shared, self.commands(), run, inherited).await.map_err(|error| self.status(&error))
    }

    /// If the run is large, leaves a current copy for the writer, and gives its header. The write reports any fault.
    pub(crate) async fn prepare(&self, run: &RunRef) -> Option<Header> {
        let mut commits = self.shared.watchers.commits();
        let header = self.peek(|db| large_header(db, run)).await.ok()???;
        let has_returned = |db: &Connection| {
            let Some(now) = runs::header(db, header.key)? else { return Ok(true) };
            Ok(now.head != header.head || now.state.owner == ExecutorId::NOBODY || inbox::is_empty(db, now.key)?)
        };
        let turn =
            async { while self.peek(has_returned).await == Ok(Some(false)) && commits.changed().await.is_ok() {} };
        let _else_the_write_computes_it = tokio::time::timeout(TURN_LIMIT, turn).await;
        let key = header.key;
        let keep = self.view(move |db, shared| {
            runs::header(db, key)?.map(|header| Loaded::read_and_keep(db, shared, &header).map(drop)).transpose()
        });
        let _the_write_reads_it_again = keep.await;
        Some(header)
    }

    /// Stops listing the gates of a large run that will be closed once its inbox is applied.
    pub(crate) async fn hide_answered_gates(&self, run: &RunRef) -> Result<(), Status> {
        self.prepare(run).await;
        let named = run.clone();
        let found = self.view(move |db, shared| {
            let header = runs::named(db, &named)?;
            if header.is_closed() || header.state.gates.is_none() || inbox::is_empty(db, header.key)? {
                return Ok(None);
            }
            let caught_up = Loaded::read(db, shared, &header)?.dry_run(db, shared, &header, shared.host.now())?;
            guarded(|| Ok(Some((header, caught_up.run().pending_waits(Disclosure::Redacted)))))
        });
        let Some((header, still_open)) = found.await?.flatten() else { return Ok(()) };
        let hidden = self.write(IfMissing::Skip, move |batch| match runs::header(batch.db, header.key)? {
            Some(now) if now.head == header.head => summaries::keep_gates(batch.db, header.key, still_open),
            _ => Ok(()),
        });
        hidden.await.map(drop)
    }
}

fn large_header(db: &Connection, run: &RunRef) -> Result<Option<Header>> {
    let header = runs::find(db, run)?.map(|key| runs::header(db, key)).transpose()?;
    Ok(header.flatten().filter(|header| header.large.is_some()))
}
