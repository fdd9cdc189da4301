//! How a call tells a server that it is about to do CPU-heavy work, and should move to a thread of its own.
//!
//! Most calls of a method that the schema marks `brief` finish faster than a switch of threads would. Any other method
//! is assumed to be slow throughout.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;

/// The most that a request, or a run that is shown, may hold for the work on it to be brief.
pub const MAX_BRIEF_BYTES: usize = 16 << 10;

thread_local! {
    /// Set while [`while_brief`] polls: whether long work has been announced.
    static IS_LONG: Cell<Option<bool>> = const { Cell::new(None) };
}

/// Polls `work` until it ends, or returns `None` once it calls `announce_long_work`. The caller can then finish it on
/// another thread.
pub async fn while_brief<T>(mut work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
    struct Reset;
    impl Drop for Reset {
        fn drop(&mut self) {
            IS_LONG.set(None);
        }
    }
    poll_fn(|cx| {
        IS_LONG.set(Some(false));
        let _also_on_panic = Reset;
        match work.as_mut().poll(cx) {
            Poll::Pending if IS_LONG.get() == Some(true) => Poll::Ready(None),
            polled => polled.map(Some),
        }
    })
    .await
}

/// Outside [`while_brief`] this does nothing.
pub(crate) async fn announce_long_work() {
    poll_fn(|cx| {
        if IS_LONG.get().is_none() {
            return Poll::Ready(());
        }
        IS_LONG.set(Some(true));
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
