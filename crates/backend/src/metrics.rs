//! Prometheus metrics about runs. They belong to the process, and no caller can choose a label.

use std::sync::LazyLock;
use std::time::Duration;

use flowstate_engine::{Event, Status};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

/// In seconds.
const WAIT_BUCKETS: [f64; 9] = [0.001, 0.01, 0.05, 0.25, 1.0, 5.0, 30.0, 300.0, 3600.0];

/// What this process has done since it started.
pub static RUN_METRICS: LazyLock<RunMetrics> = LazyLock::new(|| RunMetrics {
    ended: Family::default(),
    attempts: Family::default(),
    queue_wait: Histogram::new(WAIT_BUCKETS),
    missed_firings: Counter::default(),
    skipped_firings: Counter::default(),
    audit_lines: Family::default(),
});

type CountedBy = Family<[(&'static str, String); 1], Counter>;

/// The metrics that a back end and its executor keep.
pub struct RunMetrics {
    ended: CountedBy,
    attempts: CountedBy,
    queue_wait: Histogram,
    missed_firings: Counter,
    skipped_firings: Counter,
    audit_lines: CountedBy,
}

/// What is open now, of every tenant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Runs that have not ended.
    pub open_runs: i64,
    /// Gates that wait for a signal.
    pub open_gates: i64,
}

impl RunMetrics {
    /// Adds them to `registry`.
    pub fn register(&self, registry: &mut Registry) {
        // Prometheus sees no increase in a series that begins at 1, so an alert would miss the first failure.
        for status in [Status::Completed, Status::Failed, Status::Canceled, Status::Terminated, Status::TimedOut] {
            self.ended.get_or_create(&[("status", status_label(status))]).inc_by(0);
        }
        registry.register("runs_ended", "Runs that this process ended", self.ended.clone());
        registry.register("task_attempts", "Attempts that this process made", self.attempts.clone());
        registry.register("task_queue_wait_seconds", "How long attempts waited to begin", self.queue_wait.clone());
        registry.register("firings_missed", "Times of schedules that passed with no run", self.missed_firings.clone());
        registry.register("firings_skipped", "Firings that `overlap` dropped", self.skipped_firings.clone());
        registry.register("audit_lines", "Audited actions", self.audit_lines.clone());
    }

    /// Counts a run that has ended.
    pub fn count_end(&self, status: Status) {
        self.ended.get_or_create(&[("status", status_label(status))]).inc();
    }

    /// Counts firings that started no run.
    pub fn count_dropped_firings(&self, missed: i64, skipped: i64) {
        self.missed_firings.inc_by(missed.max(0).unsigned_abs());
        self.skipped_firings.inc_by(skipped.max(0).unsigned_abs());
    }

    /// Notes how long an attempt waited for room, or for a worker.
    pub fn note_queue_wait(&self, waited: Duration) {
        self.queue_wait.observe(waited.as_secs_f64());
    }

    pub(crate) fn count_attempt(&self, end: &Event) {
        let outcome = match end {
            Event::TaskFinished { result: Ok(_), .. } => "succeeded",
            Event::TaskFinished { result: Err(error), .. } if error.is_deferred => return,
            Event::TaskFinished { .. } => "failed",
            _ => "lost",
        };
        self.attempts.get_or_create(&[("outcome", outcome.into())]).inc();
    }

    pub(crate) fn count_audit_line(&self, action: &str) {
        self.audit_lines.get_or_create(&[("action", action.into())]).inc();
    }
}

pub(crate) fn status_label(status: Status) -> String {
    let label = match status {
        Status::Running => "running",
        Status::Completed => "completed",
        Status::Failed => "failed",
        Status::Canceled => "canceled",
        Status::Terminated => "terminated",
        Status::TimedOut => "timed_out",
    };
    label.into()
}
