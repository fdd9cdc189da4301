//! A durable run under the debugger: a replay of its journal, in which no task runs.

use std::sync::Arc;

use flowstate_cel::{Map, Scope, Value};
use flowstate_engine::{
    Address, Disclosure, Redactor, Replay, Replayed, Response, Review, Run, Status, Trace, TraceKind,
};

use super::debuggee::{Autopsy, Debuggee};
use super::describe::{ending, names_at};
use super::voice::Tone;
use crate::Redaction;
use crate::testing::Advance;

/// A run's journal, played again in the order in which things really happened.
#[derive(Clone)]
pub struct DebuggedRun {
    replay: Replay,
    redaction: Arc<Redaction>,
    /// The step at which the run failed, or at which it now waits.
    focus: Option<Address>,
    /// The scope of the `focus` step once the replay has reached it, and whether that step is in a callee.
    seen: Option<(Map, bool)>,
    /// What came back to that step, if it failed on that.
    response: Option<Response>,
    divergence: Option<String>,
    abandoned: bool,
}

impl DebuggedRun {
    /// Replays the journal of `review` from its start. The review has shown that it can be replayed.
    pub fn start(review: &Review) -> Self {
        let mut journal = review.journal().clone();
        let end = review.end();
        journal.start.trace();
        let gate = || end.pending_waits(Disclosure::Revealed).into_iter().next().map(|gate| gate.address.into());
        let focus = (end.verdict().or(end.held()).and_then(|verdict| verdict.address.clone()))
            .or_else(gate)
            .or_else(|| end.tasks_in_flight().next().map(|request| request.address))
            .or_else(|| end.timers().next().map(|timer| timer.address));
        let last = review.attempts().iter().rfind(|attempt| Some(&attempt.address) == focus.as_ref());
        Self {
            response: last.and_then(|attempt| attempt.result.as_ref().err()?.response.as_deref().cloned()),
            replay: Replay::new(journal),
            redaction: Arc::new(Redaction::of(end)),
            focus,
            seen: None,
            divergence: review.divergence(),
            abandoned: false,
        }
    }

    fn note(&mut self, Trace { address, step, kind }: &Trace) {
        let run = self.replay.run();
        match (kind, &mut self.seen) {
            _ if self.focus.as_ref() != Some(address) => {}
            (TraceKind::Entering, seen) => {
                let frame = flowstate_engine::Frame { address: address.clone(), step: *step };
                *seen = Some((names_at(run, &frame, Some(&self.redaction)), run.plan()[*step].in_callee()));
            }
            (TraceKind::Failed { error, .. }, Some((names, _))) => {
                let record = self.redaction.values(&Map::from_iter([("error", error.as_str().into())]));
                add_under(names, "steps", &Map::from_iter([(run.plan()[*step].id(), record.into())]));
            }
            _ => {}
        }
    }

    /// What the step in focus saw, with the steps that were recorded afterwards and how the run ended.
    fn last_scope(&self, error: &str) -> Map {
        let run = self.run();
        let root = |name| Some((name, self.redaction.named(name, &run.top_scope().get(name)?, false)));
        let top = || (["inputs", "vars", "run", "trigger"].into_iter().filter_map(root).collect(), false);
        let (mut names, in_callee) = self.seen.clone().unwrap_or_else(top);
        if !in_callee && let Value::Map(steps) = self.redaction.named("steps", &run.transcript().into(), false) {
            add_under(&mut names, "steps", &steps);
        }
        if let Some(response) = &self.response {
            names.insert("response", self.redaction.values(&response.fields).into());
        }
        add_under(
            &mut names,
            "run",
            &Map::from_iter([("failed", run.verdict().or(run.held()).is_some().into()), ("error", error.into())]),
        );
        names
    }
}

/// Adds to the map that `names` has under `root` those of `more` that it lacks.
pub(crate) fn add_under(names: &mut Map, root: &str, more: &Map) {
    let mut all = more.clone();
    for (name, value) in names.field(root).and_then(Value::as_map).into_iter().flat_map(Map::iter) {
        all.insert(name.clone(), value.clone());
    }
    names.insert(root, all.into());
}

impl Debuggee for DebuggedRun {
    fn advance(&mut self) -> Advance {
        if self.abandoned {
            return Advance::Ended;
        }
        match self.replay.advance() {
            Ok(Replayed::Trace(trace)) => {
                self.note(&trace);
                Advance::Trace(trace)
            }
            Ok(Replayed::Working) => Advance::Working,
            // The review has played the same journal with the same engine, so there is no error.
            Ok(Replayed::Ended) | Err(_) => Advance::Ended,
        }
    }

    fn run(&self) -> &Run {
        self.replay.run()
    }

    /// Redacts nothing, because `redaction` hides values before expressions see them. Redacting a command's output as
    /// well would tell its author when they had guessed a sensitive value.
    fn redactor(&self) -> Redactor {
        Redactor::default()
    }

    fn redaction(&self) -> Option<Arc<Redaction>> {
        Some(self.redaction.clone())
    }

    fn fork(&self) -> Option<Self> {
        Some(self.clone())
    }

    fn abandon(&mut self) {
        self.abandoned = true;
    }

    fn ending(&self) -> String {
        match self.run().status() {
            _ if self.abandoned => "the replay was left, and the run is untouched".into(),
            Status::Running => "the replay has come to the present".into(),
            status => ending(status),
        }
    }

    fn autopsy(&self) -> Option<Autopsy> {
        let run = Some(self.run()).filter(|_| !self.abandoned)?;
        let error = run.verdict().or(run.held()).map(|verdict| self.redaction.text(&verdict.message));
        let (place, sight) = match &self.focus {
            Some(address) if error.is_some() && run.status() != Status::Terminated => {
                (format!("at the failure of {address}"), "what that step saw")
            }
            Some(address) => (format!("at the present, where {address} is under way"), "what that step saw"),
            None if run.has_ended() => ("at the end of the run".into(), "the top level"),
            None => ("at the present".into(), "the top level"),
        };
        let mut account = vec![(Tone::Break, format!("autopsy: {place}"))];
        account.extend(error.iter().map(|error| (Tone::Danger, format!("  {error}"))));
        account.extend(self.divergence.clone().map(|note| (Tone::Info, note)));
        account.extend(self.response.as_ref().map(|response| {
            let cut = if response.is_whole { "" } else { ", without the fields that were too large to keep" };
            (Tone::Info, format!("`response` is what came back to that step{cut}"))
        }));
        account.push((Tone::Info, format!("`inspect` and `scope` see {sight}; `back` returns to the last step")));
        Some(Autopsy { account, scope: self.last_scope(&error.unwrap_or_default()), vars_label: "workflow vars" })
    }
}
