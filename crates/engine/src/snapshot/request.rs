//! A task request as bytes, for a driver that makes its attempts in other processes.

use std::sync::Arc;

use flowstate_api::buffa::Message;
use flowstate_api::{expr, pb, wire};

use super::SnapshotError::{self, Damaged};
use super::wire::{Reader, Result, Wire, Writer, decoded, encoded, wire_enum, wire_struct};
use crate::{Expression, Handling, Input, OutputsRead, SecretRef, TaskRequest};

impl TaskRequest {
    /// The request as bytes. Its secrets are references, there as here.
    pub fn encode(&self) -> Vec<u8> {
        encoded(self)
    }

    /// The request that [`encode`](Self::encode) wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, SnapshotError> {
        decoded(bytes)
    }
}

wire_struct! {
    TaskRequest {
        1 address, 2 step, 3 is_undo, 4 in_callee, 5 task, 6 plugin, 7 attempt, 8 inputs, 9 scope, 10 timeout,
        11 handling,
    }
    OutputsRead { 1 names, 2 keep_all_up_to }
    SecretRef { 1 scheme, 2 name }
}

wire_enum! {
    Input {
        0 => Value(1 value),
        1 => Secret(1 secret),
        2 => Deferred(1 expression),
        3 => List(1 items),
        4 => Map(1 entries),
    }
}

/// Unlike other structs it may be missing, as it is in a request that an earlier release queued.
impl Wire for Handling {
    fn put(&self, out: &mut Writer) {
        out.field(1, &self.has_written_retry);
        out.field(2, &self.shape);
        out.field(3, &self.outputs_read);
        out.end_fields();
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        let read = Self { has_written_retry: input.field(1)?, shape: input.field(2)?, outputs_read: input.field(3)? };
        input.end_fields().map(|()| read)
    }

    fn empty() -> Option<Self> {
        Some(Self::default())
    }

    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Wire for Arc<pb::ResolvedPlugin> {
    fn put(&self, out: &mut Writer) {
        out.bytes(&self.encode_to_vec());
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        wire::decode(input.bytes()?).map(Arc::new).or(Err(Damaged))
    }
}

impl Wire for Arc<Expression> {
    fn put(&self, out: &mut Writer) {
        out.bytes(&expr::to_pb(self.ast()).encode_to_vec());
    }

    fn get(input: &mut Reader<'_>) -> Result<Self> {
        let ast = expr::from_pb(&wire::decode(input.bytes()?).or(Err(Damaged))?).or(Err(Damaged))?;
        Expression::new(ast).map(Arc::new).or(Err(Damaged))
    }
}
