//! A run's sleeps and open gates, found by address or in the order in which their steps began.

use std::collections::BTreeMap;
use std::ops::Deref;

use super::state::{ActiveId, Wait};
use crate::Address;

#[derive(Clone, Debug, Default)]
pub(crate) struct Waits {
    by_address: BTreeMap<Address, Wait>,
    by_age: BTreeMap<ActiveId, Address>,
}

impl Waits {
    pub(super) fn insert(&mut self, address: Address, wait: Wait) {
        self.by_age.insert(wait.owner, address.clone());
        self.by_address.insert(address, wait);
    }

    pub(super) fn remove(&mut self, address: &Address) -> Option<Wait> {
        self.by_address.remove(address).inspect(|wait| drop(self.by_age.remove(&wait.owner)))
    }

    pub(super) fn take_all(&mut self) -> BTreeMap<Address, Wait> {
        std::mem::take(self).by_address
    }

    /// A wait's owner must not be changed.
    pub(super) fn get_mut(&mut self, address: &Address) -> Option<&mut Wait> {
        self.by_address.get_mut(address)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (&Address, &mut Wait)> {
        self.by_address.iter_mut()
    }

    /// The steps that wait, oldest first.
    pub(super) fn by_age(&self) -> impl Iterator<Item = (ActiveId, &Address)> {
        self.by_age.iter().map(|(owner, address)| (*owner, address))
    }
}

impl Deref for Waits {
    type Target = BTreeMap<Address, Wait>;

    fn deref(&self) -> &Self::Target {
        &self.by_address
    }
}

impl From<BTreeMap<Address, Wait>> for Waits {
    fn from(by_address: BTreeMap<Address, Wait>) -> Self {
        Self { by_age: by_address.iter().map(|(address, wait)| (wait.owner, address.clone())).collect(), by_address }
    }
}
