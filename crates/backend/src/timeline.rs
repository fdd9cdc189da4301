//! A run's timeline: what a back end notes of its events and effects.

use flowstate_api::pb::timeline_entry::Kind;
use flowstate_api::{pb, time};
use flowstate_cel::Timestamp;
use flowstate_engine::{Address, Effect, Event, Identity, Run, Status, TaskError, TimerKind};

use crate::RunRef;

const MAX_LABEL_BYTES: usize = 256;

/// The entry for `event`, which is about to be applied to `run`.
pub fn of_event(run: &Run, now: Timestamp, event: &Event) -> Option<pb::TimelineEntry> {
    let attempt = |kind, address, attempt: &u32, failure: String| pb::TimelineEntry {
        attempt: (*attempt).try_into().unwrap_or(i32::MAX),
        failure,
        ..at_step(kind, now, address, None)
    };
    Some(match event {
        Event::TaskFinished { address, result: Err(TaskError { need: Some(need), is_deferred: true, .. }), .. } => {
            pb::TimelineEntry {
                failure: format!("it waits for {need}"),
                ..at_step(Kind::KIND_PERMISSION_REQUESTED, now, address, None)
            }
        }
        Event::Decided { need, is_granted } => {
            let kind = if *is_granted { Kind::KIND_PERMISSION_GRANTED } else { Kind::KIND_PERMISSION_DENIED };
            let request = run.requests().find(|request| **need == *request.need)?;
            at_step(kind, now, request.address, None)
        }
        Event::TaskFinished { result: Err(error), .. } if error.is_deferred => return None,
        Event::TaskFinished { address, attempt: nth, result: Ok(_), .. } => {
            attempt(Kind::KIND_STEP_COMPLETED, address, nth, String::new())
        }
        Event::TaskFinished { address, attempt: nth, result: Err(error), .. } => {
            let kind = match () {
                () if run.is_stopping() => Kind::KIND_STEP_CANCELED,
                () if error.timed_out => Kind::KIND_STEP_TIMED_OUT,
                () => Kind::KIND_STEP_FAILED,
            };
            attempt(kind, address, nth, error.to_string())
        }
        Event::TaskLost { address, attempt: nth, .. } => {
            attempt(Kind::KIND_STEP_FAILED, address, nth, "the attempt was lost with the process that ran it".into())
        }
        Event::TimerFired(address) => at_timer(Kind::KIND_TIMER_FIRED, now, address, run.timer(address)?.kind)?,
        Event::Signal(delivery) | Event::Accepted { delivery, .. } => pb::TimelineEntry {
            step: delivery.name.clone(),
            sender: delivery.sender.identity.principal(),
            ..entry(Kind::KIND_SIGNAL_RECEIVED, now)
        },
        Event::Started
        | Event::Continue
        | Event::ClockSet { .. }
        | Event::Resumed
        | Event::Unread(_)
        | Event::Cancel
        | Event::TimeOut(_)
        | Event::Terminate(_)
        | Event::Outgrown(_) => return None,
    })
}

/// The entry for `effect`, which `run` has just given.
pub fn of_effect(run: &Run, effect: &Effect) -> Option<pb::TimelineEntry> {
    match effect {
        Effect::StartTask(request) if request.attempt == 1 => Some(pb::TimelineEntry {
            attempt: 1,
            ..at_step(Kind::KIND_STEP_SCHEDULED, run.now(), &request.address, None)
        }),
        Effect::SetTimer(timer) => at_timer(Kind::KIND_TIMER_STARTED, run.now(), &timer.address, timer.kind),
        Effect::Finished | Effect::Held => {
            let kind = if *effect == Effect::Held { Kind::KIND_RUN_HELD } else { Kind::KIND_RUN_ENDED };
            let failure = run.verdict().or(run.held()).filter(|verdict| verdict.status == Status::Failed);
            Some(pb::TimelineEntry {
                failure: failure.map(|verdict| verdict.message.clone()).unwrap_or_default(),
                address: failure
                    .and_then(|verdict| verdict.address.as_ref())
                    .map(Address::to_string)
                    .unwrap_or_default(),
                ..entry(kind, run.now())
            })
        }
        _ => None,
    }
}

/// The first entry of a run that goes on from `stopped`.
pub fn of_resume(now: Timestamp, stopped: &RunRef, by: &Identity) -> pb::TimelineEntry {
    let resumed_run_id = stopped.run_id.clone().unwrap_or_default();
    pb::TimelineEntry { sender: by.principal(), resumed_run_id, ..entry(Kind::KIND_RUN_RESUMED, now) }
}

fn entry(kind: Kind, now: Timestamp) -> pb::TimelineEntry {
    pb::TimelineEntry { kind: kind.into(), time: time::timestamp(now).into(), ..Default::default() }
}

fn at_step(kind: Kind, now: Timestamp, address: &Address, suffix: Option<&str>) -> pb::TimelineEntry {
    pb::TimelineEntry { step: label(address, suffix), address: address.to_string(), ..entry(kind, now) }
}

fn at_timer(kind: Kind, now: Timestamp, address: &Address, timer: TimerKind) -> Option<pb::TimelineEntry> {
    match timer {
        TimerKind::Sleep => Some(at_step(kind, now, address, Some("sleep"))),
        TimerKind::Gate => Some(at_step(kind, now, address, Some("wait timeout"))),
        TimerKind::Retry => None,
    }
}

/// Such as `` `pages` > `page` · sleep ``.
pub fn label(address: &Address, suffix: Option<&str>) -> String {
    let mut ids = address.step_ids().rev();
    let own = ids.next().unwrap_or_default();
    if address.is_undo() {
        return format!("`{own}` · undo");
    }
    let mut label = suffix.map_or_else(|| format!("`{own}`"), |suffix| format!("`{own}` · {suffix}"));
    for id in ids {
        if label.len() + id.len() + "… > `` > ".len() > MAX_LABEL_BYTES {
            return format!("… > {label}");
        }
        label = format!("`{id}` > {label}");
    }
    label
}
