//! Runs CPU-heavy work, such as compiling, without holding up other requests.
//!
//! The work is a future that computes between its awaits. Each poll runs on a thread that Tokio treats as blocked, so
//! the operating system shares the processors among them. While the future waits, it holds no thread.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use flowstate_service::{Caller, effort};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

use crate::shares::Shares;

/// How many threads may be computing at once: for one caller and method, and for all callers together.
const THREADS_EACH: usize = 4;
const THREADS: usize = 64;

thread_local! {
    static HAS_TURN: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Turns {
    each: Shares,
    all: Semaphore,
}

impl Turns {
    pub(crate) fn new() -> Self {
        Self { each: Shares::new(THREADS_EACH), all: Semaphore::new(THREADS) }
    }

    /// As [`take`](Self::take), but the work stays on this thread until it calls `announce_long_work`.
    pub(crate) async fn take_once_long<T>(
        &self,
        caller: &Caller,
        purpose: &'static str,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = pin!(work);
        let done = {
            let mut brief = pin!(effort::while_brief(work.as_mut()));
            poll_fn(|cx| on_turn(|| brief.as_mut().poll(cx))).await
        };
        match done {
            Some(done) => done,
            None => self.take(caller, purpose, work).await,
        }
    }

    /// Does `work`. It queues only behind what the same caller has asked for the same purpose.
    pub(crate) async fn take<T>(&self, caller: &Caller, purpose: &'static str, work: impl Future<Output = T>) -> T {
        if HAS_TURN.get() || Handle::current().runtime_flavor() != RuntimeFlavor::MultiThread {
            return work.await;
        }
        let share = self.each.of(caller, purpose);
        let mut work = pin!(work);
        loop {
            let turn = (share.acquire().await, self.all.acquire().await);
            let polled = poll_fn(|cx| Poll::Ready(on_turn(|| block_in_place(|| work.as_mut().poll(cx))))).await;
            drop(turn);
            match polled {
                Poll::Ready(done) => return done,
                Poll::Pending => until_woken().await,
            }
        }
    }
}

/// Runs `stretch` with `HAS_TURN` set, so that nested work does not queue for a second turn.
fn on_turn<T>(stretch: impl FnOnce() -> T) -> T {
    struct Reset;
    impl Drop for Reset {
        fn drop(&mut self) {
            HAS_TURN.set(false);
        }
    }
    HAS_TURN.set(true);
    let _also_on_panic = Reset;
    stretch()
}

/// Waits until this task is woken. The work was polled with this task's waker, so it wakes the task when it can go on.
async fn until_woken() {
    let mut has_waited = false;
    poll_fn(|_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, mpsc};
    use std::time::Duration;

    use flowstate_engine::Identity;

    use super::*;

    fn caller(subject: &str) -> Caller {
        Caller {
            identity: Identity { subject: subject.into(), ..Identity::default() },
            local: false,
            has_other_issuers: false,
            role: flowstate_service::CallerRole::Author,
        }
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn work_that_never_yields_holds_up_only_its_like() {
        let turns = Arc::new(Turns::new());
        let (begin, begun) = mpsc::channel();
        let mut releases = Vec::new();
        for _ in 0..=THREADS_EACH {
            let turns = turns.clone();
            let begin = begin.clone();
            let (release, released) = mpsc::channel::<()>();
            releases.push(release);
            let endless = async move { (begin.send(()), released.recv()) };
            tokio::spawn(async move { turns.take(&caller("greedy"), "Compile", endless).await });
        }
        let has_begun = || begun.recv_timeout(Duration::from_secs(100)).is_ok();
        assert!((0..THREADS_EACH).all(|_| has_begun()));
        for (subject, purpose) in [("other", "Compile"), ("greedy", "Get")] {
            let turns = turns.clone();
            let nested = async move {
                turns
                    .take(&caller(subject), purpose, turns.take(&caller("greedy"), "Compile", tokio::task::yield_now()))
                    .await
            };
            tokio::spawn(nested).await.unwrap();
        }
        assert!(begun.try_recv().is_err(), "one caller got more than their share");
        drop(releases);
        assert!(has_begun());
    }
}
