//! A task request as bytes, for a driver that makes its attempts in other processes.

use std::sync::Arc;

use flowstate_api::buffa::Message;
use flowstate_api::{expr, pb, wire};

use super::SnapshotError;
use super::wire::{Malformed, Reader, Wire, Writer, encoded, wire_enum, wire_struct};
use crate::{Expression, Input, SecretRef, TaskRequest};

impl TaskRequest {
    /// The request as bytes. Its secrets are references, there as here.
    pub fn encode(&self) -> Vec<u8> {
        encoded(self)
    }

    /// The request that [`encode`](Self::encode) wrote.
    pub fn decode(bytes: &[u8]) -> Result<Self, SnapshotError> {
        Ok(Reader::new(bytes)?.whole()?)
    }
}

wire_struct! {
    TaskRequest { address, step, is_undo, in_callee, task, plugin, attempt, inputs, scope, timeout }
    SecretRef { scheme, name }
}

wire_enum! {
    Input { 0 => Value(value), 1 => Secret(secret), 2 => Deferred(expression), 3 => List(items), 4 => Map(entries) }
}

impl Wire for Arc<pb::ResolvedPlugin> {
    fn put(&self, out: &mut Writer) {
        out.bytes(&self.encode_to_vec());
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        wire::decode(input.bytes()?).map(Arc::new).or(Err(Malformed))
    }
}

impl Wire for Arc<Expression> {
    fn put(&self, out: &mut Writer) {
        out.bytes(&expr::to_pb(self.ast()).encode_to_vec());
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, Malformed> {
        let ast = expr::from_pb(&wire::decode(input.bytes()?).or(Err(Malformed))?).or(Err(Malformed))?;
        Expression::new(ast).map(Arc::new).or(Err(Malformed))
    }
}
