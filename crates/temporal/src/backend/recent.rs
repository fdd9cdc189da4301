//! The runs that this process has recently touched. Temporal's index lags, so a listing looks these up directly.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use flowstate_backend::Tenant;

const MAX_NAMES: usize = 32;
const LAG: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Recent(Mutex<VecDeque<(Tenant, String, Instant)>>);

impl Recent {
    pub(super) fn note(&self, tenant: &Tenant, name: &str) {
        let mut names = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        names.retain(|(owner, known, _)| (owner, known.as_str()) != (tenant, name));
        names.push_front((tenant.clone(), name.into(), Instant::now()));
        names.truncate(MAX_NAMES);
    }

    pub(super) fn of(&self, tenant: &Tenant) -> Vec<String> {
        let names = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        names
            .iter()
            .filter(|(owner, _, at)| owner == tenant && at.elapsed() < LAG)
            .map(|(_, name, _)| name.clone())
            .collect()
    }
}
