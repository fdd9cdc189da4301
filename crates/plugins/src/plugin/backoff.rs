//! When a plugin that has ended is started again.

use std::time::Duration;

const MINUTE: Duration = Duration::from_secs(60);
const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_RESTARTS: u32 = 5;

/// The delays before the restarts of one plugin.
#[derive(Default)]
pub(super) struct Backoff {
    restarts: u32,
}

impl Backoff {
    /// The delay for a plugin that ended after `uptime`; none after five restarts with never a minute of uptime.
    pub(super) fn next(&mut self, uptime: Duration) -> Option<Duration> {
        if uptime >= MINUTE {
            self.restarts = 0;
        }
        let delay = (self.restarts < MAX_RESTARTS).then(|| FIRST_DELAY * (1 << self.restarts))?;
        self.restarts += 1;
        Some(delay.mul_f64(0.5 + fastrand::f64() / 2.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_five_times_and_a_minute_of_uptime_starts_them_over() {
        let mut backoff = Backoff::default();
        for longest in [250, 500, 1000, 2000, 4000] {
            let delay = backoff.next(Duration::ZERO).unwrap().as_millis();
            assert!((longest / 2..=longest).contains(&delay), "{delay} for {longest}");
        }
        assert_eq!(backoff.next(Duration::from_secs(59)), None);
        assert!(backoff.next(MINUTE).unwrap() <= FIRST_DELAY);
    }
}
