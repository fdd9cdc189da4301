//! Following the edits of files that a server has loaded.

use std::path::PathBuf;
use std::time::Duration;

use crate::failure::{Failure, Outcome};

const INTERVAL: Duration = Duration::from_secs(1);

/// Calls `load` whenever one of `paths` changes, until the process ends. `what` names them in the log.
///
/// If `load` fails, what was loaded before stays. A pipe cannot be read twice, so files among which is one are left alone.
pub(crate) fn follow(what: &'static str, paths: Vec<PathBuf>, load: impl Fn() -> Outcome + Send + 'static) {
    if paths.iter().any(|path| flowstate_runtime::is_pipe(path)) {
        return;
    }

    let contents = move || Vec::from_iter(paths.iter().map(|path| std::fs::read(path).ok()));
    let mut seen = contents();
    std::thread::spawn(move || {
        // They may have changed since the caller read them. If they are now broken, their next change is reported.
        drop(load());
        loop {
            std::thread::sleep(INTERVAL);
            let now = contents();
            if now != seen {
                match load() {
                    Ok(()) => tracing::info!("{what} changed, and is now in use"),
                    Err(failure) => {
                        let cause =
                            if let Failure::Refused(reasons) = failure { reasons.join("; ") } else { String::new() };
                        tracing::error!(cause, "{what} changed but cannot be used, so the old one stays in use");
                    }
                }
                seen = now;
            }
        }
    });
}
