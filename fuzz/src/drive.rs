//! Moves a run through events chosen from a seed, with no task behind them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use flowstate_backend::timeline;
use flowstate_cel::json::{Numbers, from_json};
use flowstate_cel::{Map, Timestamp};
use flowstate_engine::{
    Delivery, Disclosure, Effect, EffectDigest, Effects, ErrorKind, Event, Identity, Journal, JournalEntry, Origin,
    Plan, Poll, Run, Sender, TaskError, TaskRequest,
};
use serde_json::json;

const MAX_EVENTS: usize = 24;

/// A run of `plan` that has not started, unless `inputs` are refused.
pub fn launch(plan: Arc<Plan>, inputs: &Map) -> Option<Run> {
    Run::new(plan, inputs, Origin::local(Identity::local())).ok()
}

/// Gives `start` a few events, and shows `settled` the run after each. A run that yields is left there, for speed.
pub fn drive(start: Run, seed: u64, mut settled: impl FnMut(&Run)) -> Journal {
    let mut run = start.clone();
    let mut rng = Rng::with_seed(seed);
    let mut entries = Vec::new();
    let mut next = (run.now(), Event::Started);
    for _ in 0..MAX_EVENTS {
        let (at, event) = next;
        timeline::of_event(&run, at, &event);
        let encoded = event.encode();
        let is_taken = run.apply(at, event).is_ok();
        let (effects, rest) = settle(&mut run);
        entries.extend(is_taken.then_some(JournalEntry { at, event: encoded, effects }));
        settled(&run);
        if run.has_ended() || rest == Poll::Yield {
            break;
        }
        next = next_event(&run, &mut rng);
    }
    for disclosure in [Disclosure::Redacted, Disclosure::Revealed] {
        flowstate_api::json::to_json(&run.response(disclosure));
    }
    Journal { start, entries: entries.into(), status: run.status() }
}

/// Polls until the run rests. Gives the digest of its effects, and how it rests.
fn settle(run: &mut Run) -> (Effects, Poll) {
    let mut digest = EffectDigest::default();
    loop {
        match run.poll() {
            Poll::Effect(effect) => {
                timeline::of_effect(run, &effect);
                if let Effect::GateOpened(gate) = &effect {
                    run.pending_wait(gate, Disclosure::Redacted);
                }
                digest.add(&effect);
            }
            Poll::Trace(_) => {}
            rest @ (Poll::Idle | Poll::Yield) => return (digest.finish(), rest),
        }
    }
}

fn next_event(run: &Run, rng: &mut Rng) -> (Timestamp, Event) {
    let now = run.now().saturating_add(Duration::from_millis(rng.u64(0..100)));
    let mut possible = Vec::from_iter(run.tasks_in_flight().take(4).map(|request| (now, ending(request, rng))));
    let earliest = run.timers().min_by_key(|timer| timer.due);
    possible.extend(earliest.map(|timer| (timer.due, Event::TimerFired(timer.address))));
    let signals = run.plan().awaited_signals().filter(|name| run.has_open_gate(name) || rng.u8(..8) == 0);
    possible.extend(signals.map(|name| (now, signal(name))));
    match rng.u8(..64) {
        0 | 1 => (now, Event::Cancel),
        2 => (now, Event::Terminate("enough".into())),
        3 => (now, Event::TimeOut(Duration::from_secs(1))),
        4 => (now, Event::Outgrown("too long".into())),
        _ => rng.choice(possible).unwrap_or((now, Event::Continue)),
    }
}

fn ending(TaskRequest { address, attempt, .. }: TaskRequest, rng: &mut Rng) -> Event {
    let result = match rng.u8(..12) {
        0 => return Event::TaskLost { address, attempt, repeatable: rng.bool() },
        1 => Err(TaskError::new(ErrorKind::InvalidInput, "refused")),
        2 | 3 => Err(TaskError::new(ErrorKind::Upstream, "busy")),
        _ => Ok(data()),
    };
    Event::TaskFinished { address, attempt, took: Duration::from_millis(50), result }
}

fn signal(name: &str) -> Event {
    let claims = BTreeMap::from([("team".to_owned(), "depot".to_owned())]);
    let identity = Identity { subject: "clerk".into(), issuer: "https://id.test".into(), claims, ..Identity::local() };
    Event::Signal(Delivery::new(name, data(), Sender::local(identity)))
}

/// What every task gives, and every signal carries.
pub(crate) fn data() -> Map {
    let data =
        json!({"status_code": 200, "approved": true, "body": "añb", "json": {"id": 7, "tags": ["a", 1.5, null]}});
    from_json(&data, Numbers::AsWritten).as_map().cloned().expect("it is an object")
}
