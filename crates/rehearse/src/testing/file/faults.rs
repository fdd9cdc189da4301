//! Reading a fault.

use std::sync::Arc;
use std::time::Duration;

use flowstate_cel::format_duration;
use flowstate_engine::ErrorKind;
use flowstate_yaml::Node;

use super::cases::{MAX_PER_CASE, offset};
use super::keys;
use super::reading::{Reading, stated, value_of};
use crate::testing::script::{Fault, FaultTarget};

const DEFAULT_RATE: f64 = 0.5;

impl Reading<'_> {
    pub(super) fn fault(&mut self, node: &Node) -> Option<Arc<Fault>> {
        self.mapping(node, "a fault", keys::FAULT).then_some(())?;
        let has = |key| stated(node, key).is_some();
        let is_signal = has("signal");
        let drops = stated(node, "drop").and_then(|flag| self.reader.bool(flag, "`drop`")) == Some(true);
        let on = Vec::from_iter(
            self.items(node, "on", MAX_PER_CASE)
                .iter()
                .filter_map(|nth| self.reader.int(nth, "`on`", 1, u32::MAX))
                .map(u64::from),
        );
        let fails = stated(node, "fails").and_then(|fails| self.failure(fails, "the fault fired"));
        let rate = stated(node, "rate")
            .map_or(Some(DEFAULT_RATE), |rate| value_of(rate).as_double())
            .filter(|rate| *rate > 0.0 && *rate <= 1.0);
        let mistakes = [
            (is_signal && (has("task") || has("step")), "a fault has exactly one of `task`, `step` and `signal`"),
            (
                is_signal && (has("fails") || drops == has("delay")),
                "a fault of a signal has exactly one of `drop: true` and `delay`",
            ),
            (
                !is_signal && (drops || !has("fails") && !has("delay")),
                "a fault of a task or a step has `fails`, `delay` or both",
            ),
            (
                has("on") && (on.is_empty() || has("rate") || has("at_most")),
                "`on` lists the calls at which a fault fires, in place of `rate` and `at_most`",
            ),
            (rate.is_none(), "`rate` is a chance above 0 and up to 1"),
            (
                fails.as_ref().is_some_and(|error| {
                    matches!(error.kind, ErrorKind::Internal | ErrorKind::Expression)
                        || error.kind.as_str() == "RunTimeout"
                }),
                "a fault is something that a task can meet, so its kind cannot be Internal, Expression or RunTimeout",
            ),
        ];
        if let Some((_, rule)) = mistakes.into_iter().find(|(is_made, _)| *is_made) {
            self.error(node.span, rule);
            return None;
        }
        let target = match is_signal {
            true => FaultTarget::Signal(self.required_text(node, "a fault", "signal")?),
            false => FaultTarget::Call(self.target(node, "a fault")?),
        };
        let longest = Duration::from_hours(if is_signal { 720 } else { 24 });
        let delay = stated(node, "delay").map_or(Some(Duration::ZERO), |delay| self.delay(delay, longest))?;
        let at_most = stated(node, "at_most")
            .and_then(|count| self.reader.int(count, "`at_most`", 1, 100_u32))
            .unwrap_or(1) as usize;
        Some(Arc::new(Fault { place: self.place(node.span), target, fails, delay, rate: rate?, at_most, on }))
    }

    fn delay(&mut self, node: &Node, longest: Duration) -> Option<Duration> {
        let delay = offset(&self.text(node, "`delay`")?).filter(|delay| !delay.is_zero() && *delay <= longest);
        if delay.is_none() {
            self.error(
                node.span,
                format!("`delay` must be a duration above zero and up to {}", format_duration(longest)),
            );
        }
        delay
    }
}
