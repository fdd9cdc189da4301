//! The part of a store's audit log that no request writes: firings, grants, and the lines that a crash left behind.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::{Status, pb};
use flowstate_backend::FileWatch;
use flowstate_sqlite::Store;
use tokio_util::sync::CancellationToken;

use crate::Config;

const PAUSE: Duration = Duration::from_secs(1);

/// Writes those lines until `stop` is cancelled. `config` is the configuration file, unless that is the default one.
pub async fn keep_audit_log(store: Arc<Store>, config: Option<PathBuf>, stop: CancellationToken) -> Result<(), Status> {
    store.begin_audit_log().await?;
    tokio::spawn(stop.run_until_cancelled_owned(async move {
        let mut audited = None;
        let mut commits = store.commits();
        let watch = FileWatch::new([Config::at(config.as_deref()).path]);
        loop {
            commits.mark_unchanged();
            let mut is_settled = true;
            let config = config.clone();
            // The process itself reports a broken configuration, and the store's writer reports its own trouble.
            let read = tokio::task::spawn_blocking(move || grants(config)).await.ok().flatten();
            if let Some((path, grants)) = read.filter(|(_, grants)| audited.as_ref() != Some(grants)) {
                audited = store.audit_grants(path, grants.clone()).await.is_ok().then_some(grants);
                is_settled = audited.is_some();
            }
            is_settled &= store.write_due_audit_lines().await == Ok(true);
            tokio::time::sleep(PAUSE).await;
            if is_settled {
                tokio::select! {
                    _ = commits.changed() => {}
                    () = watch.changed() => {}
                }
            }
        }
    }));
    Ok(())
}

/// The file's path, and what it grants beyond the defaults.
fn grants(path: Option<PathBuf>) -> Option<(String, Vec<pb::Grant>)> {
    let defaults = Config::at(path.as_deref()).grants();
    let config = Config::open(path.as_deref()).ok()?;
    let mut grants = config.grants();
    grants.retain(|grant| !defaults.contains(grant));
    Some((std::path::absolute(config.path()).ok()?.display().to_string(), grants))
}
