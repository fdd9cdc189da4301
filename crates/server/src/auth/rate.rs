//! Each tenant's rate of requests. A tenant may use a minute's requests at once, and then gets them back evenly.

use std::collections::HashMap;
use std::time::{Duration, Instant};

const MINUTE: Duration = Duration::from_mins(1);

/// For each tenant that has used some, when it will have all of its requests back.
#[derive(Default)]
pub(super) struct Rates(HashMap<String, Instant>);

impl Rates {
    /// Counts a request, or says how long it is until there is room for one.
    pub(super) fn take(&mut self, tenant: &str, per_minute: u32, now: Instant) -> Result<(), Duration> {
        let full_at = self.0.get(tenant).map_or(now, |&at| at.max(now)) + MINUTE / per_minute;
        if full_at > now + MINUTE {
            return Err(full_at - (now + MINUTE));
        }
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, at| *at > now);
        }
        self.0.insert(tenant.into(), full_at);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minutes_requests_may_come_at_once_and_return_evenly() {
        let (mut rates, start) = (Rates::default(), Instant::now());
        let mut take = |tenant, seconds| {
            rates.take(tenant, 3, start + Duration::from_secs(seconds)).map_err(|wait| wait.as_secs())
        };
        assert_eq!([0, 0, 0, 0, 5].map(|at| take("shop", at)), [Ok(()), Ok(()), Ok(()), Err(20), Err(15)]);
        assert_eq!(take("ledger", 5), Ok(()));
        assert_eq!([20, 20].map(|at| take("shop", at)), [Ok(()), Err(20)]);
        assert_eq!([999; 4].map(|at| take("shop", at)), [Ok(()), Ok(()), Ok(()), Err(20)]);
    }
}
