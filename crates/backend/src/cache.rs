//! A cache that is bounded by the size of what it holds.

use std::hash::Hash;

use quick_cache::Weighter;

/// A low estimate keeps the cache to a single shard, so that one entry may take nearly all of its capacity.
const EXPECTED_ENTRIES: usize = 32;

/// Keeps values up to a total size, and drops those that are least used.
pub struct Cache<K, V>(quick_cache::sync::Cache<K, (V, usize), BySize>);

#[derive(Clone)]
struct BySize;

impl<K, V> Weighter<K, (V, usize)> for BySize {
    fn weight(&self, _: &K, (_, bytes): &(V, usize)) -> u64 {
        *bytes as u64
    }
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    /// An empty cache with room for `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self(quick_cache::sync::Cache::with_weighter(EXPECTED_ENTRIES, bytes as u64, BySize))
    }

    /// The value of `key`, if it is still kept.
    pub fn get(&self, key: &K) -> Option<V> {
        self.0.get(key).map(|(value, _)| value)
    }

    /// Keeps `value`, which counts for `bytes`, if that fits.
    pub fn insert(&self, key: K, value: V, bytes: usize) {
        self.0.insert(key, (value, bytes));
    }
}
