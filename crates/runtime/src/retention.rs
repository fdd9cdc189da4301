//! Pruning a store in the background, if the configuration has `retention`.

use std::sync::{Arc, Weak};
use std::time::Duration;

use flowstate_sqlite::{Report, Store};
use serde::Deserialize;
use tokio::sync::watch;

/// How often old runs are looked for, unless they are kept for less than this.
const INTERVAL: Duration = Duration::from_hours(1);

/// For how long ended runs are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Retention(Duration);

impl TryFrom<String> for Retention {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let length = flowstate_cel::parse_duration(&text).ok().and_then(|length| length.to_std());
        length.filter(|length| length.as_secs() > 0).map(Self).ok_or("this is no length of time of at least 1s")
    }
}

/// Prunes every tenant's runs now, at intervals, and when `retention` changes. It ends with the store or the runtime.
pub(crate) async fn enforce(
    store: Weak<Store>,
    mut retention: watch::Receiver<Option<Retention>>,
    report: Arc<dyn Fn(Report) + Send + Sync>,
) {
    while let Some(store) = store.upgrade() {
        let age = retention.borrow_and_update().map(|Retention(age)| age);
        if let Some(age) = age
            && store.has_runs_older_than(age).await != Ok(false)
            && let Err(status) = store.prune(None, age).await
        {
            report(Report::Trouble(format!("runs past their `retention` were not pruned: {}", status.message)));
        }
        drop(store);
        let pause = age.map_or(INTERVAL, |age| age.min(INTERVAL));
        if let Ok(Err(_stopped)) = tokio::time::timeout(pause, retention.changed()).await {
            return;
        }
    }
}
