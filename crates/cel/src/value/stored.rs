//! Lists and maps that stay in a store until something reads their members.

use std::sync::{Arc, OnceLock};

use super::{List, Map, Measure, Value};

/// What is known of a list or a map without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    /// Names it in its store.
    pub digest: [u8; 32],
    /// How many members it has.
    pub len: usize,
    /// Its size.
    pub measure: Measure,
}

pub(super) struct Stored<T> {
    pub(super) summary: Summary,
    load: Box<dyn Fn() -> T + Send + Sync>,
    loaded: OnceLock<T>,
}

impl<T> Stored<T> {
    pub(super) fn new(summary: Summary, load: impl Fn() -> T + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { summary, load: Box::new(load), loaded: OnceLock::new() })
    }

    #[cold]
    pub(super) fn get(&self) -> &T {
        self.loaded.get_or_init(&self.load)
    }
}

impl Value {
    /// Set for a value that was made by [`List::stored`] or [`Map::stored`].
    pub fn stored_summary(&self) -> Option<&Summary> {
        match self {
            Self::List(list) => List::summary(list),
            Self::Map(map) => Map::summary(map),
            _ => None,
        }
    }
}
