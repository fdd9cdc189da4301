//! How long a task may take, and how often and when it is tried again.

use std::time::Duration;

use crate::ErrorKind;

/// A task step's `timeout` and `retry`, with the defaults filled in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Retry {
    pub(crate) timeout: Duration,
    /// For all attempts and delays together.
    pub(crate) budget: Duration,
    /// Whether that is a `total_timeout`, which also counts the waits that a server asks for.
    pub(crate) is_budget_written: bool,
    /// For each of [`ErrorKind::RETRIED`], whether it is retried.
    pub(crate) kinds: [bool; 4],
    pub(crate) attempts: u32,
    pub(crate) interval: Duration,
    pub(crate) backoff: f64,
    pub(crate) max_interval: Duration,
}

impl Retry {
    pub(crate) const DEFAULT: Self = Self {
        timeout: Duration::from_mins(2),
        budget: Duration::from_mins(10),
        is_budget_written: false,
        kinds: [true; 4],
        attempts: 5,
        interval: Duration::from_secs(1),
        backoff: 2.0,
        max_interval: Duration::from_secs(30),
    };

    /// A model gets as long as its makers' SDKs give it.
    pub(crate) fn default_of(task: &str) -> Self {
        if task == crate::catalog::LLM {
            Self { timeout: Duration::from_mins(10), ..Self::DEFAULT }
        } else {
            Self::DEFAULT
        }
    }

    /// Sets the timeout of one attempt. It also raises the total `budget`, so that every attempt can use the whole timeout.
    pub(crate) fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, budget: self.budget.max(timeout.saturating_mul(self.attempts)), ..self }
    }

    pub(crate) fn covers(&self, kind: &ErrorKind) -> bool {
        ErrorKind::RETRIED.iter().zip(self.kinds).any(|(retried, is_on)| is_on && retried == kind)
    }

    /// The delay after `attempt`, which counts from 1.
    pub(crate) fn delay_after(&self, attempt: u32) -> Duration {
        // `powi` may round differently from one machine to the next; multiplication never does.
        let mut seconds = self.interval.as_secs_f64();
        let mut factor = self.backoff;
        let mut exponent = attempt.saturating_sub(1);
        while exponent > 0 {
            if exponent & 1 == 1 {
                seconds *= factor;
            }
            factor *= factor;
            exponent >>= 1;
        }
        Duration::try_from_secs_f64(seconds).map_or(self.max_interval, |delay| delay.min(self.max_interval))
    }
}
