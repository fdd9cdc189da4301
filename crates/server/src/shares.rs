//! Per-caller limits, so that one caller cannot use up a shared resource.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use flowstate_service::Caller;
use tokio::sync::Semaphore;

use crate::lock::lock;

/// Tenant, issuer, subject, and what they are doing.
type Key = (String, String, String, &'static str);

/// A semaphore for each caller and purpose, which exists while it is in use.
pub(crate) struct Shares {
    each: usize,
    by_key: Mutex<HashMap<Key, Weak<Semaphore>>>,
}

impl Shares {
    pub(crate) fn new(each: usize) -> Self {
        Self { each, by_key: Mutex::default() }
    }

    pub(crate) fn of(&self, Caller { identity, .. }: &Caller, purpose: &'static str) -> Arc<Semaphore> {
        let key = (identity.namespace.clone(), identity.issuer.clone(), identity.subject.clone(), purpose);
        let mut by_key = lock(&self.by_key);
        if let Some(share) = by_key.get(&key).and_then(Weak::upgrade) {
            return share;
        }
        if by_key.len() == by_key.capacity() {
            by_key.retain(|_, share| share.strong_count() > 0);
        }
        let share = Arc::new(Semaphore::new(self.each));
        by_key.insert(key, Arc::downgrade(&share));
        share
    }
}
