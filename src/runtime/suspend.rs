//! Ctrl-Z. A process that stopped in the middle of a commit would keep every other from writing to the store.

use std::sync::Arc;

use flowstate_runtime::Store;

/// From now on, Ctrl-Z stops this process only once it holds no lock on `store`.
#[cfg(unix)]
pub(crate) fn suspend_between_commits(store: &Arc<Store>) {
    use rustix::process::{Signal, getpid, kill_process};
    use tokio::signal::unix::{SignalKind, signal};

    let Ok(mut requests) = signal(SignalKind::from_raw(Signal::TSTP.as_raw())) else { return };
    let store = store.clone();
    tokio::spawn(async move {
        while requests.recv().await.is_some() {
            let store = store.clone();
            let stop = || {
                let _goes_on = kill_process(getpid(), Signal::STOP);
                // Another thread may take the signal, and this one must not go on before it is stopped too.
                std::thread::sleep(std::time::Duration::from_millis(20));
            };
            let _resumed = tokio::task::spawn_blocking(move || store.between_commits(stop)).await;
        }
    });
}

#[cfg(not(unix))]
pub(crate) fn suspend_between_commits(_: &Arc<Store>) {}
