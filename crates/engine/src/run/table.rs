//! A table that numbers its rows, and never gives a number out twice.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// The number of a row of `T`. Later rows have greater numbers.
pub(crate) struct Id<T>(pub(crate) u64, PhantomData<fn() -> T>);

impl<T> Id<T> {
    pub(crate) const FIRST: Self = Self::new(0);

    pub(crate) const fn new(number: u64) -> Self {
        Self(number, PhantomData)
    }
}

/// Rows by number. A run holds only numbers of rows that exist, and a restored snapshot is checked for that.
#[derive(Clone, Debug)]
pub(crate) struct Table<T> {
    pub(crate) rows: BTreeMap<Id<T>, T>,
    pub(crate) next: u64,
}

impl<T> Table<T> {
    pub(crate) fn new() -> Self {
        Self { rows: BTreeMap::new(), next: 0 }
    }

    pub(crate) fn insert(&mut self, row: T) -> Id<T> {
        let id = Id::new(self.next);
        self.next += 1;
        self.rows.insert(id, row);
        id
    }

    pub(crate) fn remove(&mut self, id: Id<T>) -> T {
        self.rows.remove(&id).expect("the row exists")
    }
}

impl<T> Index<Id<T>> for Table<T> {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        &self.rows[&id]
    }
}

impl<T> IndexMut<Id<T>> for Table<T> {
    fn index_mut(&mut self, id: Id<T>) -> &mut T {
        self.rows.get_mut(&id).expect("the row exists")
    }
}

// These are written by hand, because `derive` would require `T` to implement the same traits.
impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Id<T> {}

impl<T> PartialOrd for Id<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Id<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> fmt::Debug for Id<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
