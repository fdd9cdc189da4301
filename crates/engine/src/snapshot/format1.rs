//! Converts the bytes of format 1 to today's. A store's migration and Temporal's old histories are its only users.
//!
//! Format 1 wrote the fields of a struct in order, with no tags. Today's tags are those positions, from 1, and the
//! table of values is the same. So the conversion needs only the shapes below, which never change.

use self::Shape::{Enum, Failure, Number, Optional, Sequence, Struct, Text};
use super::wire::{Reader, Result, Wire, Writer};
use super::{Envelope, SnapshotError, VERSION};
use crate::{Address, Delivery, ErrorKind, SideEffect, TaskError};

/// Converts a snapshot of version 1, or of version 2, which added a resumed run's kept results.
pub fn upgrade_snapshot(snapshot: &[u8]) -> Result<Vec<u8>> {
    static WITHOUT_KEPT: Shape = Struct(&[&STATE]);
    static WITH_KEPT: Shape = Struct(&[&STATE, &Sequence(&[&Number, &KEPT])]);
    let envelope = Envelope::open(snapshot)?;
    let contents = match envelope.version {
        1 => convert(envelope.contents, &WITHOUT_KEPT)?,
        2 => convert(envelope.contents, &WITH_KEPT)?,
        _ => return Err(SnapshotError::Damaged),
    };
    Ok(Envelope::seal(envelope.plan_shape, |bytes| bytes.extend(contents)))
}

/// Converts an event.
pub fn upgrade_event(event: &[u8]) -> Result<Vec<u8>> {
    Ok([vec![VERSION], convert(event, &EVENT)?].concat())
}

/// Converts a task request.
pub fn upgrade_request(request: &[u8]) -> Result<Vec<u8>> {
    Ok([vec![VERSION], convert(request, &REQUEST)?].concat())
}

/// An accepted signal in format 1, for a Temporal worker that is still finishing a run in that format.
pub fn accepted_signal(delivery: &Delivery, gate: Option<Address>) -> Vec<u8> {
    const ACCEPTED: u32 = 6;
    let identity = &delivery.sender.identity;
    let mut out = Writer::default();
    ACCEPTED.put(&mut out);
    delivery.name.put(&mut out);
    delivery.payload.put(&mut out);
    for text in [&identity.subject, &identity.issuer, &identity.namespace, &identity.deployment] {
        text.put(&mut out);
    }
    identity.claims.put(&mut out);
    (delivery.sender.accepted_at, delivery.sender.local).put(&mut out);
    gate.put(&mut out);
    let mut bytes = Vec::new();
    out.finish(&mut bytes);
    bytes
}

type Shapes = &'static [&'static Shape];

enum Shape {
    /// A varint: a number, a bool, a time, or a row of the table of values.
    Number,
    /// A length and that many bytes.
    Text,
    Optional(&'static Shape),
    /// A count, and that many of these in turn. A map has two: its key and its value.
    Sequence(Shapes),
    Struct(Shapes),
    /// The number of a variant, and then its fields.
    Enum(&'static [Shapes]),
    /// A task's error, which has gained fields.
    Failure,
}

fn convert(bytes: &[u8], shape: &Shape) -> Result<Vec<u8>> {
    let mut input = Reader::new(bytes, None)?;
    let table = &bytes[..bytes.len() - input.unread()];
    let mut out = Writer::default();
    copy(shape, &mut input, &mut out)?;
    input.finish()?;
    Ok([table, out.body()].concat())
}

fn copy(shape: &Shape, input: &mut Reader<'_>, out: &mut Writer) -> Result<()> {
    match shape {
        Number => out.varint(input.varint()?),
        Text => out.bytes(input.bytes()?),
        Optional(inner) => {
            let is_some = bool::get(input)?;
            is_some.put(out);
            if is_some {
                copy(inner, input, out)?;
            }
        }
        Sequence(parts) => {
            let count = input.count()?;
            out.varint(count as u128);
            input.nested(|input| (0..count).flat_map(|_| *parts).try_for_each(|part| copy(part, input, out)))?;
        }
        Struct(fields) => {
            for (tag, field) in (1..).zip(*fields) {
                out.varint(tag);
                copy(field, input, out)?;
            }
            out.end_fields();
        }
        Enum(variants) => {
            let variant = u32::get(input)?;
            variant.put(out);
            copy(&Struct(variants.get(variant as usize).ok_or(SnapshotError::Damaged)?), input, out)?;
        }
        Failure => {
            let error = TaskError::new(ErrorKind::get(input)?, String::get(input)?);
            let timed_out = error.cause.contains("timed out: one attempt exceeded");
            TaskError { retry_after: Wire::get(input)?, side_effect: side_effect(&error), timed_out, ..error }.put(out);
        }
    }
    Ok(())
}

/// Format 1 did not record a failure's side effect, so it is read from the sentences that `http` wrote then.
fn side_effect(error: &TaskError) -> SideEffect {
    const AFTER_AN_ANSWER: [&str; 3] = ["expect must evaluate", "outputs must evaluate", " (redirect: "];
    let cause = &error.cause;
    let leads = [" returned status ", " (status "].into_iter().filter_map(|lead| Some((cause.find(lead)?, lead)));
    match leads.min().and_then(|(at, lead)| cause[at + lead.len()..].chars().next()) {
        _ if error.side_effect != SideEffect::NotApplied => error.side_effect,
        Some('4') => SideEffect::NotApplied,
        Some('5') => SideEffect::Unknown,
        Some(_) => SideEffect::Applied,
        None if AFTER_AN_ANSWER.iter().any(|words| cause.contains(words)) => SideEffect::Applied,
        None => SideEffect::NotApplied,
    }
}

// The fields are named in `layout.rs` and `request.rs`, in the same order.
const N: &Shape = &Number;
const T: &Shape = &Text;
const MAYBE: &Shape = &Optional(N);
const CLAIMS: &Shape = &Sequence(&[T, T]);
const BYTES: &Shape = &Struct(&[N, N]);
const ARGUMENTS: &Shape = &Struct(&[N, N]);
const IDENTITY: &Shape = &Struct(&[T, T, T, T, CLAIMS]);
const DELIVERY: &Shape = &Struct(&[T, N, &Struct(&[IDENTITY, MAYBE, N])]);
const RESULT: &Shape = &Enum(&[&[N], &[&Failure]]);

const ORIGIN: &Shape = &Struct(&[T, T, N, IDENTITY, &Optional(IDENTITY), &Struct(&[T, T, T, T])]);
const POLICY: &Shape = &Struct(&[&Sequence(&[&Struct(&[T, T, CLAIMS])]), N]);
const VERDICT: &Shape = &Struct(&[&Enum(&[&[], &[], &[], &[], &[], &[]]), T, &Optional(T), MAYBE]);
const PHASE: &Shape = &Enum(&[&[], &[], &[VERDICT], &[&Struct(&[VERDICT, N, N])], &[MAYBE], &[VERDICT]]);

const STEP_FAILURE: &Shape = &Struct(&[T, T, MAYBE, T, MAYBE]);
const OUTCOME: &Shape = &Struct(&[N, &Optional(STEP_FAILURE)]);
const RECORDS: &Shape = &Sequence(&[N, &Struct(&[N, N, N, N])]);
const ROLE: &Shape = &Enum(&[&[N, N], &[N, MAYBE], &[N], &[MAYBE]]);
const LAUNCHED: &Shape = &Sequence(&[&Struct(&[N, &Optional(OUTCOME)])]);
const BLOCK: &Shape = &Struct(&[MAYBE, N, ROLE, N, RECORDS, LAUNCHED, N, &Optional(STEP_FAILURE), N, BYTES]);

/// An optional pair has the bytes of a sequence of none or one.
const FAN: &Shape = &Struct(&[N, N, N, &Sequence(&[N, STEP_FAILURE])]);
const RESULTS: &Shape = &Struct(&[&Sequence(&[N, N]), N, N]);
const PROGRESS: &Shape = &Enum(&[&[], &[], &[N], &[FAN, N, RESULTS], &[RESULTS], &[FAN, &Sequence(&[N, RECORDS])]]);
const ACTIVE: &Shape = &Struct(&[N, N, N, N, PROGRESS, BYTES]);

const CALL: &Shape = &Struct(&[MAYBE, N, ARGUMENTS, N, N, N, &Enum(&[&[], &[], &[N]]), T]);
const TIMER: &Shape = &Struct(&[N, N, &Enum(&[&[], &[], &[]])]);

static STATE: Shape = Struct(&[
    ORIGIN,
    &Sequence(&[T, POLICY]),                                       // policies
    PHASE,                                                         // phase
    MAYBE,                                                         // started_at
    N,                                                             // now
    &Struct(&[&Sequence(&[N, BLOCK]), N]),                         // blocks
    &Struct(&[&Sequence(&[N, ACTIVE]), N]),                        // actives
    &Sequence(&[&Enum(&[&[N], &[N]])]),                            // ready
    N,                                                             // worked
    &Sequence(&[N, CALL]),                                         // calls
    &Sequence(&[N]),                                               // queue
    N,                                                             // in_flight
    &Sequence(&[N, &Struct(&[N, MAYBE, T])]),                      // waits
    &Struct(&[&Sequence(&[DELIVERY]), N]),                         // inbox
    &Sequence(&[&Sequence(&[N]), &Struct(&[N, N, ARGUMENTS])]),    // undo
    &Sequence(&[T, N]),                                            // sensitive
    N,                                                             // completed_steps
    BYTES,                                                         // held
    &Sequence(&[&Enum(&[&[N], &[N], &[TIMER], &[N], &[N], &[]])]), // outbox
]);

static KEPT: Shape = Enum(&[&[RESULT], &[OUTCOME, &Optional(DELIVERY)], &[N]]);

static EVENT: Shape = Enum(&[
    &[],                // Started
    &[],                // Continue
    &[N, N, N, RESULT], // TaskFinished
    &[N, N, N],         // TaskLost
    &[N],               // TimerFired
    &[DELIVERY],        // Signal
    &[DELIVERY, MAYBE], // Accepted
    &[],                // Cancel
    &[N],               // TimeOut
    &[T],               // Terminate
    &[T],               // Outgrown
]);

static INPUT: Shape = Enum(&[&[N], &[&Struct(&[T, T])], &[T], &[&Sequence(&[&INPUT])], &[&Sequence(&[T, &INPUT])]]);
static REQUEST: Shape = Struct(&[N, N, N, N, N, &Optional(T), N, &Sequence(&[T, &INPUT]), N, N]);
