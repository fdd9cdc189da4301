//! Waiting until this process has room for an attempt.
//!
//! An attempt that waits is noted in the store, and begins only once that note is gone again. So after a kill, the next
//! executor knows that it never began.

use std::pin::pin;
use std::sync::mpsc;
use std::time::Duration;

use flowstate_engine::TaskRequest;
use flowstate_tasks::{Place, Tasks};
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use crate::store::{IfMissing, request};
use crate::tables::{RunKey, queued};
use crate::writer::Command;

/// How long an attempt that was turned away waits, with its run parked.
const PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Queue<'a> {
    pub(crate) run: RunKey,
    pub(crate) writer: &'a mpsc::Sender<Command>,
    /// Cancelled when the run tells the attempt to stop.
    pub(crate) stop: &'a CancellationToken,
    /// Cancelled when this process takes no more work.
    pub(crate) closing: &'a CancellationToken,
}

impl Queue<'_> {
    /// The place to hold, if one is needed, or else how long to hand the attempt back for. Also says whether it waited.
    ///
    /// `outdated` ends when the wait should begin again, under other permissions.
    pub(crate) async fn wait_for_room(
        self,
        tasks: &Tasks,
        tenant: &str,
        attempt: &TaskRequest,
        outdated: impl Future<Output = ()>,
    ) -> (Result<Option<Place>, Duration>, bool) {
        let mut place = pin!(tasks.place_for(tenant, attempt));
        if let Some(place) = place.as_mut().now_or_never() {
            return (place.map(Some).ok_or(PAUSE), false);
        }
        let run = self.run;
        let address = attempt.address.clone();
        let noted = request(self.writer, IfMissing::Skip, move |batch| queued::note(batch.db, run, &address));
        let admitted = tokio::select! {
            biased;
            place = place => place.map(Some).ok_or(PAUSE),
            () = self.stop.cancelled() => Ok(None),
            () = self.closing.cancelled() => Err(Duration::ZERO),
            () = outdated => Err(Duration::ZERO),
        };
        let admitted = match admitted {
            Ok(Some(place)) => {
                let address = attempt.address.clone();
                let cleared =
                    request(self.writer, IfMissing::Skip, move |batch| queued::clear(batch.db, run, &address));
                cleared.await.map(|_| Some(place)).map_err(|_| Duration::from_secs(1))
            }
            other => other,
        };
        // The result clears the note, so it must not reach the writer first.
        let _only_spares_an_attempt = noted.await;
        (admitted, true)
    }
}
