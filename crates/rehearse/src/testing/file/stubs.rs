//! Reading a stub.

use std::sync::Arc;

use flowstate_cel::{Map, Value};
use flowstate_engine::{ErrorKind, TaskError};
use flowstate_yaml::Node;

use super::keys;
use super::reading::{Reading, stated, value_of};
use crate::testing::script::{Condition, Reply, Stub, Target};
use crate::testing::template::{self, Mixed, Template, unfenced};

impl Reading<'_> {
    pub(super) fn stub(&mut self, node: &Node) -> Option<Arc<Stub>> {
        self.mapping(node, "a stub", keys::STUB).then_some(())?;
        let target = self.target(node, "a stub");
        let condition = stated(node, "where").and_then(|source| self.text(source, "`where`"));
        let condition = condition.filter(|source| !source.trim().is_empty()).map(|source| {
            let expression = match unfenced(&source) {
                Some(_) => Err("it is already an expression; remove the `${` and `}`".into()),
                None => template::parse(&source),
            };
            Condition { source, expression }
        });
        let times =
            stated(node, "times").and_then(|times| self.reader.int(times, "`times`", 1, u32::MAX)).map(u64::from);
        let reply = self.reply(node, target.as_ref());
        Some(Arc::new(Stub { place: self.place(node.span), target: target?, condition, reply: reply?, times }))
    }

    pub(super) fn target(&mut self, stub: &Node, what: &str) -> Option<Target> {
        match (stated(stub, "task"), stated(stub, "step")) {
            (Some(task), None) => self.nonblank(task, "`task`").map(Target::Task),
            (None, Some(step)) => self.nonblank(step, "`step`").map(Target::Step),
            _ => {
                self.error(
                    stub.span,
                    format!("{what} needs exactly one of `task`, a task's name, and `step`, a step's id"),
                );
                None
            }
        }
    }

    fn reply(&mut self, stub: &Node, target: Option<&Target>) -> Option<Reply> {
        let replies = ["returns", "fails", "response"].map(|key| stated(stub, key));
        if let Some(turns) = stated(stub, "turns") {
            if let Some(other) = replies.into_iter().flatten().next() {
                self.error(other.span, "`turns` is all that the stub answers; remove this");
            }
            for turn in self.reader.list(turns, "`turns`")? {
                self.mapping(turn, "a turn", keys::TURN);
            }
            return Some(computed(turns, "turns", Reply::Turns));
        }
        match replies {
            [None, None, None] => Some(Reply::Returns(Template::Literal(Value::Map(Map::default())))),
            [Some(returns), None, None] => {
                self.reader.pairs(returns, "`returns`").map(|_| computed(returns, "returns", Reply::Returns))
            }
            [None, Some(fails), None] => self.failure(fails, "the stub fails").map(Reply::Fails),
            [None, None, Some(response)] => {
                if matches!(target, Some(Target::Task(task)) if task != "http") {
                    self.error(response.span, "`response` is only for `http`; use `returns`");
                }
                self.check_response(response);
                Some(computed(response, "response", Reply::Response))
            }
            _ => {
                self.error(stub.span, "a stub has at most one of `returns`, `fails` and `response`; for a sequence, write one stub for each, with `times`");
                None
            }
        }
    }

    pub(super) fn failure(&mut self, fails: &Node, otherwise: &str) -> Option<TaskError> {
        self.mapping(fails, "`fails`", keys::FAILS).then_some(())?;
        let [kind, message] = ["kind", "message"].map(|key| self.text_at(fails, key));
        let kind = if kind.is_empty() { ErrorKind::Upstream } else { kind.as_str().into() };
        Some(TaskError::new(kind, if message.is_empty() { otherwise } else { &message }))
    }

    fn check_response(&mut self, response: &Node) {
        self.mapping(response, "`response`", keys::RESPONSE);
        let literal = |key| stated(response, key).filter(|node| node.as_str().and_then(unfenced).is_none());
        if let Some(status) = literal("status_code") {
            self.reader.int(status, "`status_code`", 100, 999);
        }
        if let Some(headers) = literal("headers") {
            for header in self.reader.pairs(headers, "`headers`").unwrap_or_default() {
                self.check_number_as_text(&header.value);
            }
        }
    }
}

fn computed(node: &Node, key: &str, reply: fn(Template) -> Reply) -> Reply {
    Template::new(&value_of(node), Mixed::Fault).map_or_else(|fault| Reply::Broken(format!("`{key}`: {fault}")), reply)
}
