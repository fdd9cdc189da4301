//! One instance of a plugin or an MCP server for each tenant, so that nothing it remembers can reach another.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

/// Bounds on the instances of one plugin or server.
#[derive(Clone, Copy, Debug)]
pub struct TenantLimits {
    /// How many may run at once.
    pub instances: usize,
    /// How long one may go without a call before it is stopped. The last one is never stopped for that.
    pub idle: Duration,
}

impl Default for TenantLimits {
    fn default() -> Self {
        Self { instances: 32, idle: Duration::from_mins(10) }
    }
}

/// Why a tenant gets no instance now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is busy with calls of {0} other tenants, which is the most that it serves at once; try again later")]
pub(crate) struct Busy(usize);

/// The instances. Each ends when the token that it was started with is cancelled.
pub(crate) struct Tenants<T> {
    limits: TenantLimits,
    stopping: CancellationToken,
    state: Arc<Mutex<State<T>>>,
}

struct State<T> {
    /// The instance that was started to list the tasks. The first tenant to call takes it.
    unclaimed: Option<Entry<T>>,
    claimed: BTreeMap<String, Entry<T>>,
    is_sweeping: bool,
}

struct Entry<T> {
    instance: Arc<T>,
    stop: CancellationToken,
    calls: usize,
    last_used: Instant,
}

/// A tenant's instance, which is not stopped while this is held.
pub(crate) struct Lease<'a, T> {
    instance: Arc<T>,
    tenant: &'a str,
    state: &'a Mutex<State<T>>,
}

impl<T: Send + Sync + 'static> Tenants<T> {
    /// `first` ends when `stop` is cancelled, and every instance when `stopping` is.
    pub(crate) fn new(
        first: Arc<T>,
        stop: CancellationToken,
        limits: TenantLimits,
        stopping: CancellationToken,
    ) -> Self {
        let state = State { unclaimed: Some(Entry::new(first, stop)), claimed: BTreeMap::new(), is_sweeping: false };
        Self { limits, stopping, state: Arc::new(Mutex::new(state)) }
    }

    /// The instance of `tenant`, which `start` makes if there is none. At the limit, the one that has been idle
    /// longest makes room.
    pub(crate) fn lease<'a>(
        &'a self,
        tenant: &'a str,
        start: impl FnOnce(CancellationToken) -> Arc<T>,
    ) -> Result<Lease<'a, T>, Busy> {
        let mut guard = lock(&self.state);
        let state = &mut *guard;
        let is_full = state.claimed.len() >= self.limits.instances;
        if is_full && !state.claimed.contains_key(tenant) && !state.stop_one_idle_for(Duration::ZERO) {
            return Err(Busy(self.limits.instances));
        }
        let entry = state.claimed.entry(tenant.into()).or_insert_with(|| {
            state.unclaimed.take().unwrap_or_else(|| {
                let stop = self.stopping.child_token();
                Entry::new(start(stop.clone()), stop)
            })
        });
        entry.calls += 1;
        let instance = entry.instance.clone();
        if state.claimed.len() > 1 && !std::mem::replace(&mut state.is_sweeping, true) {
            let sweeping = sweep(Arc::downgrade(&self.state), self.limits.idle);
            tokio::spawn(self.stopping.clone().run_until_cancelled_owned(sweeping));
        }
        Ok(Lease { instance, tenant, state: &self.state })
    }
}

/// Stops idle instances for as long as there is more than one.
async fn sweep<T>(state: Weak<Mutex<State<T>>>, idle: Duration) {
    loop {
        sleep(idle / 10).await;
        let Some(state) = state.upgrade() else { return };
        let mut state = lock(&state);
        while state.claimed.len() > 1 && state.stop_one_idle_for(idle) {}
        if state.claimed.len() <= 1 {
            state.is_sweeping = false;
            return;
        }
    }
}

impl<T> State<T> {
    fn stop_one_idle_for(&mut self, idle: Duration) -> bool {
        let candidates = self.claimed.iter().filter(|(_, entry)| entry.calls == 0 && entry.last_used.elapsed() >= idle);
        let tenant = candidates.min_by_key(|(_, entry)| entry.last_used).map(|(tenant, _)| tenant.clone());
        let Some(entry) = tenant.and_then(|tenant| self.claimed.remove(&tenant)) else { return false };
        entry.stop.cancel();
        true
    }
}

impl<T> Entry<T> {
    fn new(instance: Arc<T>, stop: CancellationToken) -> Self {
        Self { instance, stop, calls: 0, last_used: Instant::now() }
    }
}

impl<T> Deref for Lease<'_, T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.instance
    }
}

impl<T> Drop for Lease<'_, T> {
    fn drop(&mut self) {
        if let Some(entry) = lock(self.state).claimed.get_mut(self.tenant) {
            entry.calls -= 1;
            entry.last_used = Instant::now();
        }
    }
}

fn lock<T>(state: &Mutex<State<T>>) -> MutexGuard<'_, State<T>> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each instance is its own token, which shows whether it was stopped.
    fn tenants(instances: usize, idle: Duration) -> Tenants<CancellationToken> {
        let first = CancellationToken::new();
        Tenants::new(first.clone().into(), first, TenantLimits { instances, idle }, CancellationToken::new())
    }

    #[tokio::test]
    async fn at_the_limit_only_an_idle_instance_makes_room() {
        let tenants = tenants(2, Duration::from_hours(1));
        let blue = tenants.lease("blue", |_| unreachable!("the first instance is free")).unwrap();
        let green = tenants.lease("green", Arc::new).unwrap();
        assert_eq!(tenants.lease("red", Arc::new).err(), Some(Busy(2)));
        assert!(Arc::ptr_eq(&blue, &tenants.lease("blue", Arc::new).unwrap()));

        let was_green = Arc::clone(&green);
        drop(green);
        let red = tenants.lease("red", Arc::new).unwrap();
        assert_eq!([&blue, &was_green, &red].map(|instance| instance.is_cancelled()), [false, true, false]);
    }

    #[tokio::test]
    async fn idle_instances_are_stopped_but_for_the_last() {
        let tenants = tenants(8, Duration::from_millis(10));
        let blue = tenants.lease("blue", Arc::new).unwrap();
        let green = Arc::clone(&tenants.lease("green", Arc::new).unwrap());
        green.cancelled().await;
        assert!(!blue.is_cancelled());
        assert!(!lock(&tenants.state).is_sweeping);
    }
}
