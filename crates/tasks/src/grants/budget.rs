//! `--daily-tokens`: how much of a model all runs and processes may use in one day.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use flowstate_engine::{ErrorKind, TaskError};

use super::counter::Counter;

const DAY: u64 = 86_400;
/// A step that waits for the next day looks again this often, in case the budget has been raised.
const RECHECK: Duration = Duration::from_mins(10);

pub(crate) struct DailyBudget {
    tokens: u64,
    /// Holds a day's number, and the tokens that were used on it.
    file: PathBuf,
}

impl DailyBudget {
    pub(crate) fn new(tokens: u64, name: &str, folder: &Path) -> Self {
        Self { tokens, file: Counter::path(folder, &format!("tokens of {name}")) }
    }

    /// Once the day's tokens are used, a durable run waits for the next day, and a local one fails.
    pub(crate) async fn check(&self, model: &str, is_local: bool) -> Result<(), TaskError> {
        let used = self.add(0).await.map_err(|error| {
            TaskError::new(ErrorKind::Upstream, format!("the tokens of the model {model:?} cannot be counted: {error}"))
        })?;
        if used < self.tokens {
            return Ok(());
        }
        let cause = format!(
            "the model {model:?} has used {used} of its {} tokens for the day, which ends at midnight UTC; a person can raise its --daily-tokens",
            self.tokens
        );
        let rest_of_day = Duration::from_secs(DAY - seconds() % DAY);
        Err(if is_local {
            TaskError::new(ErrorKind::PolicyDenied, cause)
        } else {
            TaskError::deferred(cause, rest_of_day.min(RECHECK))
        })
    }

    pub(crate) async fn spend(&self, tokens: u64) {
        let _the_next_check_reports_it = self.add(tokens).await;
    }

    /// Gives the day's new total.
    async fn add(&self, tokens: u64) -> std::io::Result<u64> {
        let mut counter = Counter::lock(&self.file).await?;
        let [day, used] = counter.read();
        let today = seconds() / DAY;
        let used = if day == today { used.saturating_add(tokens) } else { tokens };
        counter.write(&[today, used]).map(|()| used)
    }
}

fn seconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
