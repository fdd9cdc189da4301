//! What a runtime does in the background: following edits, and releasing the runs that those allow.

use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::time::Duration;

use flowstate_sqlite::{Checked, Store};
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Notice, Profiles};
use crate::load::Loader;

/// The pause between two checks for runs whose requests have been met.
const RELEASE_PAUSE: Duration = Duration::from_millis(200);
/// All requests are checked again this often, since an adoption may have given their runs another profile.
const FULL_CHECK: Duration = Duration::from_mins(1);
/// After an edit, how often to look whether the last attempt of a removed plugin or MCP server has ended.
const UNUSED_CHECK: Duration = Duration::from_secs(5);

/// Lets runs go on once what they wait for has been granted. It ends with the store.
pub(super) async fn release_granted(
    store: Weak<Store>,
    mut commits: watch::Receiver<u64>,
    mut edits: watch::Receiver<()>,
) {
    let mut checked = Checked::default();
    let mut full_check_at = Instant::now() + FULL_CHECK;
    loop {
        tokio::time::sleep(RELEASE_PAUSE).await;
        let Some(store) = store.upgrade() else { return };
        if edits.borrow_and_update().has_changed() || Instant::now() >= full_check_at {
            checked = Checked::default();
            full_check_at = Instant::now() + FULL_CHECK;
        }
        commits.mark_unchanged();
        // The writer reports any trouble.
        let is_settled = store.release_granted(&mut checked).await == Ok(true);
        drop(store);
        if is_settled {
            tokio::select! {
                _ = commits.changed() => {}
                _ = edits.changed() => edits.mark_changed(),
                () = tokio::time::sleep_until(full_check_at) => {}
            }
        }
    }
}

/// An edit takes effect once two reads in a row agree, so a half-written file is never used.
pub(super) async fn follow_edits(
    loader: Arc<Mutex<Loader>>,
    profiles: Arc<RwLock<Profiles>>,
    stopped: CancellationToken,
) {
    let (mut previous, watch) = {
        let loader = loader.lock().await;
        loader.files.register(&loader.watch);
        (loader.files.clone(), loader.watch.clone())
    };
    let mut patience = Duration::MAX;
    while stopped.run_until_cancelled(tokio::time::timeout(patience, watch.changed())).await.is_some() {
        let mut loader = loader.lock().await;
        let loaded_from = loader.files.clone();
        let Ok(now) = tokio::task::spawn_blocking(move || loaded_from.reread()).await else { continue };
        if now != loader.files && now == previous && !stopped.is_cancelled() {
            loader.files = now.clone();
            let notice = match loader.load_all().await {
                Ok(own) => {
                    let mut profiles = profiles.write().unwrap_or_else(PoisonError::into_inner);
                    profiles.own = own;
                    profiles.derived.clear();
                    profiles.edits.send_replace(());
                    Notice::Reloaded
                }
                Err(error) => Notice::BrokenEdit(error),
            };
            (loader.on_notice)(notice);
            loader.files.register(&watch);
            patience = UNUSED_CHECK;
        }
        previous = now;
        loader.children.stop_unused().await;
    }
    loader.lock().await.children.stop_all().await;
}
