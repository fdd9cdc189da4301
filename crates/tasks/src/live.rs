//! A value that can change while the process runs, such as the tasks of a profile whose files are edited.

use std::sync::Arc;

/// Gives the current value each time that it is asked. A clone follows the same changes.
pub struct Live<T>(Arc<dyn Fn() -> T + Send + Sync>);

impl<T: 'static> Live<T> {
    /// The value that `current` gives.
    pub fn new(current: impl Fn() -> T + Send + Sync + 'static) -> Self {
        Self(Arc::new(current))
    }

    /// The value as it is now.
    pub fn get(&self) -> T {
        self.0()
    }

    /// A value that is derived from this one.
    pub fn map<U: 'static>(self, derive: impl Fn(T) -> U + Send + Sync + 'static) -> Live<U> {
        Live::new(move || derive(self.get()))
    }
}

/// A value that never changes.
impl<T: Clone + Send + Sync + 'static> From<T> for Live<T> {
    fn from(value: T) -> Self {
        Self::new(move || value.clone())
    }
}

impl<T> Clone for Live<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
