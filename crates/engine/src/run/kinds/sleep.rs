//! `sleep` and `wait_until`: parks until a moment.

use std::time::Duration;

use flowstate_cel::{Map, Timestamp, Value, parse_duration};

use super::gate::Decision;
use super::{Begun, one};
use crate::plan::{Delay, Operand, Work};
use crate::run::Stepper;
use crate::run::failure::Failure;
use crate::run::ledger::Bytes;
use crate::run::state::{ActiveId, Outgoing, Wait};
use crate::{Address, Timer, TimerKind, TraceKind};

impl Stepper<'_> {
    pub(super) fn begin_sleep(&mut self, id: ActiveId, delay: &Delay) -> Begun {
        let deadline = self.deadline(id, delay, "sleep")?;
        self.sleep_until(id, deadline)
    }

    pub(super) fn begin_wait_until(&mut self, id: ActiveId, moment: &Operand) -> Begun {
        let value = self.evaluate_timed(id, moment, "wait_until")?;
        let deadline = match &value {
            Value::Timestamp(moment) => Some(*moment),
            Value::String(text) => text.parse().ok(),
            Value::Duration(delay) => Some(self.state.now.saturating_add(forward(*delay).unwrap_or_default())),
            other => other.as_int().and_then(|seconds| Timestamp::from_unix_nanos(i128::from(seconds) * 1_000_000_000)),
        };
        let wanted = "a timestamp, an RFC 3339 string, whole Unix seconds, or a duration";
        self.sleep_until(id, deadline.ok_or_else(|| produced("wait_until", &value, wanted))?)
    }

    pub(in crate::run) fn sleep_until(&mut self, id: ActiveId, deadline: Timestamp) -> Begun {
        if deadline <= self.state.now {
            return Ok(Some(slept()));
        }
        self.park(id, Some(deadline), TimerKind::Sleep, String::new());
        Ok(None)
    }

    /// The moment at which `delay`, begun now, is over.
    pub(super) fn deadline(&self, id: ActiveId, delay: &Delay, place: &str) -> Result<Timestamp, Failure> {
        let operand = match delay {
            Delay::Fixed(delay) => return Ok(self.state.now.saturating_add(*delay)),
            Delay::Computed(operand) => operand,
        };
        let value = self.evaluate_timed(id, operand, place)?;
        let delay = match &value {
            Value::Duration(delay) => Some(*delay),
            Value::String(text) => parse_duration(text).ok(),
            _ => None,
        };
        let delay =
            delay.ok_or_else(|| produced(place, &value, "a duration, or a string such as \"90s\" or \"2d\""))?;
        let delay = forward(delay)
            .ok_or_else(|| Failure::internal(format!("{place} computed {delay}, and a wait cannot be negative")))?;
        Ok(self.state.now.saturating_add(delay))
    }

    /// Evaluates an operand that may read `now`.
    pub(super) fn evaluate_timed(&self, id: ActiveId, operand: &Operand, place: &str) -> Result<Value, Failure> {
        let now = [("now", self.state.now.into())];
        self.evaluate(operand, &self.scope(id).with(&now)).map_err(|f| f.within(format_args!("evaluating {place}")))
    }

    pub(super) fn park(
        &mut self,
        id: ActiveId,
        deadline: Option<Timestamp>,
        kind: TimerKind,
        prompt: String,
    ) -> Address {
        let address = self.state.address_of(self.plan, id);
        let now = self.state.now;
        self.trace_step(id, || TraceKind::Waiting(deadline.map(|due| due.since(now))));
        self.charge(id, Bytes::parked(&address));
        self.charge(id, Bytes::working(prompt.len() as u64));
        self.state.outbox.extend(deadline.map(|due| Outgoing::SetTimer(Timer { address: address.clone(), due, kind })));
        let is_absolute = matches!(self.plan[self.state.actives[id].step].work, Work::WaitUntil(_));
        let span = deadline.filter(|_| !is_absolute).map(|due| (now, due));
        self.state.waits.insert(address.clone(), Wait { owner: id, deadline, prompt, span, ballots: Vec::new() });
        address
    }

    /// Ends a parked wait at its deadline.
    pub(in crate::run) fn wake(&mut self, wait: Wait) {
        let plan = self.plan;
        let result = match &plan[self.state.actives[wait.owner].step].work {
            Work::Gate(gate) => self.close_gate(wait.owner, gate, wait.ballots, Decision::TimedOut, Some(&wait.prompt)),
            _ => Ok(slept()),
        };
        self.finish(wait.owner, result);
    }
}

fn slept() -> Map {
    one("timed_out", false)
}

/// The length of a duration that is not negative.
fn forward(delay: flowstate_cel::Duration) -> Option<Duration> {
    u128::try_from(delay.as_nanos()).ok().map(Duration::from_nanos_u128)
}

pub(super) fn produced(place: &str, value: &Value, wanted: &str) -> Failure {
    const MAX_QUOTED_BYTES: u64 = 256;
    let shown = if value.measure().bytes <= MAX_QUOTED_BYTES { format!(" {value}") } else { String::new() };
    Failure::internal(format!("{place} produced the {}{shown}; it needs {wanted}", value.type_name()))
}
