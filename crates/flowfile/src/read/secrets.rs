//! Reads `secret('scheme:name')`, and keeps it out of every expression.

use flowstate_api::pb;
use flowstate_cel::{Expr, ExprKind, Value};
use flowstate_engine::SecretRef;
use flowstate_yaml::quote;

use super::Reader;
use crate::finding::Finding;
use crate::slot::{self, Fence, Form, Term};

/// The deepest collection that may hold a secret.
const MAX_STRUCTURE_DEPTH: usize = 32;

/// Where a slot may hold a secret.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Secrets {
    Refused,
    AsWhole,
    AsWholeOrLeaf,
}

impl<'a> Reader<'a, '_, '_> {
    /// Reads the `arguments` of a fence that is one call of `secret`.
    pub(super) fn secret(&mut self, fence: &Fence, arguments: &[Expr]) -> Option<pb::SecretRef> {
        let reference = match arguments {
            [Expr { kind: ExprKind::Const(Value::String(reference)), .. }] => reference,
            _ => {
                return self.refuse_in(
                    fence,
                    &fence.ast.root,
                    "`secret` takes one string literal; write `${secret('env:NAME')}`",
                );
            }
        };
        match SecretRef::parse(reference) {
            Ok(SecretRef { scheme, name }) => Some(pb::SecretRef { scheme, name }),
            Err(fault) => self.refuse_in(fence, &fence.ast.root, &format!("the secret {} {fault}", quote(reference))),
        }
    }

    pub(super) fn without_secret(&mut self, fence: Box<Fence<'a>>) -> Option<Box<Fence<'a>>> {
        let mut call = None;
        if fence.source().contains("credential") {
            fence.ast.root.walk(&mut |expr| call = call.or(expr.as_call("credential").map(|_| expr)));
        }
        if let Some(call) = call {
            return self.refuse_in(
                &fence,
                call,
                "`credential()` is not supported; keep a token as a secret, and write `${secret('user:NAME')}`",
            );
        }
        if fence.source().contains("secret") {
            fence.ast.root.walk(&mut |expr| call = call.or(expr.as_call("secret").map(|_| expr)));
        }
        let Some(call) = call else { return Some(fence) };
        let message = "a secret cannot be joined to text or used in an expression; make \
                       `${secret(...)}` the whole value, and for `Authorization: Bearer ...` \
                       use the `bearer` input of `http`";
        self.refuse_in(&fence, call, message)
    }

    pub(super) fn place_secrets(&mut self, term: &Term, secrets: Secrets) -> Option<()> {
        let Some(secret) = term.secret() else { return Some(()) };
        let (span, message) = match secrets {
            Secrets::Refused => (
                secret,
                "a secret cannot be used here, where its value would be stored with the run; \
                 write `${secret(...)}` in the input of the task that needs it"
                    .into(),
            ),
            _ if matches!(term.form, Form::Secret(_)) => return Some(()),
            Secrets::AsWhole => (
                secret,
                "a secret cannot stand inside this value; make it the whole of a task's input, \
                 or put it in the `headers`, `query`, `json`, `form` or `multipart` of `http`"
                    .into(),
            ),
            _ if term.depth() > MAX_STRUCTURE_DEPTH => (
                term.span,
                format!(
                    "a value that holds a secret nests over {MAX_STRUCTURE_DEPTH} levels; \
                     flatten it"
                ),
            ),
            _ => return Some(()),
        };
        self.refuse(Finding::new(span, message))
    }

    fn refuse_in<T>(&mut self, fence: &Fence, expr: &Expr, message: &str) -> Option<T> {
        let spot = fence.locate(self.text, slot::bytes(expr.span)).unwrap_or(fence.scalar.span);
        self.refuse(Finding::new(fence.scalar.span, message).reported_at(spot).underline(spot))
    }
}
