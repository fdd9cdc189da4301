//! Every occurrence of a step, with its state and its times.

use std::collections::{BTreeMap, HashMap};

use flowstate_api::pb::step_run::State;
use flowstate_api::{pb, time};
use flowstate_cel::Timestamp;
use flowstate_engine::catalog::AGENT;
use flowstate_engine::{Address, Effect, Event, Review, Run, Seen, StepKind, Trace, TraceKind, Usage};

use super::{cut, watch};
use crate::Redaction;

/// Past this many, a step that finished well is left out.
const MAX_STEPS: usize = 50_000;
const MAX_ERROR_BYTES: usize = 512;

/// The steps of a run, redacted. Gives nothing if `is_cancelled` turns true first.
pub fn steps(review: &Review, is_cancelled: &dyn Fn() -> bool) -> Option<pb::GetStepsResponse> {
    let end = review.end();
    let start = review.journal().entries.first().map_or(end.now(), |entry| entry.at);
    let mut list =
        List { start, redaction: Redaction::of(end), rows: BTreeMap::new(), open: HashMap::new(), made: 0, omitted: 0 };
    watch(review, is_cancelled, |run, seen| list.see(run, seen))?;

    let is_over = end.has_ended() || end.held().is_some();
    for (address, index) in &list.open {
        let Some(row) = list.rows.get_mut(index) else { continue };
        if is_over {
            row.state = State::STATE_STOPPED.into();
            row.end_ms = row.end_ms.or(Some(millis(start, end.now())));
        } else if end.timer(address).is_some() || end.request_at(address).is_some() {
            row.state = State::STATE_WAITING.into();
            row.end_ms = None;
        } else if row.end_ms.is_some() && row.error.is_empty() {
            // An async step reports only when it is joined.
            row.state = State::STATE_COMPLETED.into();
        }
    }
    Some(pb::GetStepsResponse {
        name: end.plan().name().into(),
        start_time: time::timestamp(start).into(),
        steps: list.rows.into_values().collect(),
        omitted: list.omitted,
        ..Default::default()
    })
}

struct List {
    start: Timestamp,
    redaction: Redaction,
    /// By the order of beginning.
    rows: BTreeMap<u64, pb::StepRun>,
    /// The rows of the steps under way.
    open: HashMap<Address, u64>,
    made: u64,
    omitted: i64,
}

impl List {
    fn see(&mut self, run: &Run, seen: Seen<'_>) {
        let now = millis(self.start, run.now());
        match seen {
            Seen::Trace(trace) => self.trace(run, trace, now),
            Seen::Effect(Effect::StartTask(request)) => {
                let row = self.row(&request.address, now);
                row.kind = request.resolved().task.to_string();
                row.attempts = request.attempt.try_into().unwrap_or(i32::MAX);
                row.end_ms = None;
            }
            Seen::Event(Event::TaskFinished { address, result, .. }) if self.open.contains_key(address) => {
                let usage = result.as_ref().map_or_else(|error| error.usage, Usage::among);
                let error = result.as_ref().err().map(|error| self.error(&error.to_string()));
                let row = self.row(address, now);
                if row.kind == flowstate_engine::catalog::LLM {
                    row.tokens = row.tokens.saturating_add_unsigned(usage.map_or(0, Usage::total));
                }
                row.error = error.unwrap_or_default();
                row.end_ms = Some(now);
            }
            Seen::Effect(_) | Seen::Event(_) => {}
        }
    }

    fn trace(&mut self, run: &Run, Trace { address, step, kind }: &Trace, now: f64) {
        let plan = run.plan();
        let step_kind = plan.kind(*step);
        let error = match kind {
            TraceKind::Failed { error, .. } | TraceKind::Undone(Some(error)) => self.error(error),
            _ => String::new(),
        };
        let row = self.row(address, now);
        if row.kind.is_empty() {
            row.kind = step_kind.word().into();
        }
        let is_task = matches!(step_kind, StepKind::Task(_));
        let state = match kind {
            TraceKind::Entering | TraceKind::Chose(_) => return,
            TraceKind::Waiting(_) => return row.state = State::STATE_WAITING.into(),
            TraceKind::Answered(_) => return row.answered = true,
            TraceKind::Skipped => State::STATE_SKIPPED,
            TraceKind::Completed(_) if is_task && row.attempts == 0 => State::STATE_KEPT,
            TraceKind::Completed(_) | TraceKind::Undone(None) => State::STATE_COMPLETED,
            TraceKind::Failed { tolerated: true, .. } => State::STATE_TOLERATED,
            TraceKind::Failed { .. } | TraceKind::Undone(Some(_)) => State::STATE_FAILED,
        };
        row.state = state.into();
        row.end_ms = row.end_ms.or(Some(now));
        row.error = error;

        let Some(index) = self.open.remove(address) else { return };
        let has_failed = matches!(state, State::STATE_FAILED | State::STATE_TOLERATED);
        // An agent's bookkeeping is not in the user's Flowfile.
        let is_bookkeeping = !has_failed
            && (state == State::STATE_SKIPPED || step_kind == StepKind::Value)
            && std::iter::successors(plan.parent(*step), |&step| plan.parent(step))
                .any(|holder| plan.kind(holder) == StepKind::Call(AGENT));
        let holds_others = self.rows.last_key_value().is_some_and(|(last, row)| {
            *last > index
                && row.address.strip_prefix(address.as_str()).is_some_and(|it| it.starts_with(['[', '#', '?', '(']))
        });
        let is_surplus = self.rows.len() > MAX_STEPS && state != State::STATE_FAILED && !holds_others;
        if is_bookkeeping || is_surplus {
            self.rows.remove(&index);
            self.omitted += i64::from(!is_bookkeeping);
        }
    }

    /// The row of a step under way, which is added if the step is new.
    fn row(&mut self, address: &Address, now: f64) -> &mut pb::StepRun {
        self.made += 1;
        let index = *self.open.entry(address.clone()).or_insert(self.made);
        self.rows.entry(index).or_insert_with(|| pb::StepRun {
            address: address.to_string(),
            state: State::STATE_RUNNING.into(),
            start_ms: now,
            ..Default::default()
        })
    }

    fn error(&self, text: &str) -> String {
        cut(self.redaction.text(text), MAX_ERROR_BYTES)
    }
}

fn millis(start: Timestamp, now: Timestamp) -> f64 {
    now.since(start).as_secs_f64() * 1000.0
}
