//! Reads what a file says about failing: `errors`, `fail`, `continue_on_error`, time limits, `retry` and their defaults.

use std::collections::BTreeSet;

use flowstate_api::{pb, time};
use flowstate_cel::format_duration;
use flowstate_engine::ErrorKind;
use flowstate_yaml::{Kind, Node, quote};

use super::Reader;
use super::mappings::{Mapping, Shape};
use crate::finding::{Advice, Code, Finding};
use crate::syntax::{Attempts, Fail, Named, Text};

/// The most declared errors, and the most kinds in a list.
const MAX_KINDS: usize = 64;

pub(super) const ERROR: Shape = Shape::new("an error", &["description"]);
pub(super) const FAIL: Shape =
    Shape::new("`fail`", &["error", "message"]).synonyms(&[("kind", "error"), ("name", "error")]);
pub(super) const DEFAULTS: Shape = Shape::new("`step_defaults`", &["timeout", "total_timeout", "retry"]);
pub(super) const RETRY: Shape =
    Shape::new("`retry`", &["attempts", "interval", "backoff", "max_interval", "only", "except"]).synonyms(&[
        ("max_attempts", "attempts"),
        ("initial_interval", "interval"),
        ("delay", "interval"),
        ("backoff_coefficient", "backoff"),
    ]);

impl<'a> Reader<'a, '_, '_> {
    /// Each declared error, with its description.
    pub(super) fn errors(&mut self, node: &'a Node) -> Option<Vec<Named<'a, Option<String>>>> {
        if node.as_map().is_some_and(|errors| errors.len() > MAX_KINDS) {
            return self.refuse(Finding::new(node.span, format!("there are over {MAX_KINDS} errors; declare fewer")));
        }
        let errors = self.entries(node, |r, node| match node.kind {
            Kind::Omitted | Kind::Null => Some(None),
            _ => r.mapping(node, &ERROR).map(|error| r.optional(error, "description", Self::string)),
        })?;
        for Named { name, key, .. } in &errors {
            let fault = match crate::names::is_type(name) {
                true if ErrorKind::built_in().all(|kind| kind != *name) => continue,
                true => "is a built-in kind; choose another name",
                false => {
                    "cannot name an error; start with a capital, and use up to 128 letters, digits and `_`, as in `OutOfStock`"
                }
            };
            self.report(Finding::new(*key, format!("{} {fault}", quote(name))).value(*name));
        }
        Some(errors)
    }

    pub(super) fn fail(&mut self, node: &'a Node) -> Option<Fail<'a>> {
        let fail = self.mapping(node, &FAIL)?;
        Some(Fail {
            message: self.optional(fail, "message", Self::value),
            error: self.required(fail, "error", Self::text)?,
        })
    }

    /// The kinds that `continue_on_error` lists. For `true` the list is empty, and for `false` there is none.
    pub(super) fn tolerance(&mut self, node: &'a Node) -> Option<Vec<Text>> {
        if node.as_list().is_some() { self.kinds(node) } else { self.bool(node)?.then(Vec::new) }
    }

    fn kinds(&mut self, node: &'a Node) -> Option<Vec<Text>> {
        let node = self.filled(node, "kind of error")?;
        let kinds = self.list(node, Self::text)?;
        let mut seen = BTreeSet::new();
        let fault = match kinds.iter().find(|kind| !seen.insert(&kind.value)) {
            Some(again) => Finding::new(again.span, format!("{} is listed twice; remove one", quote(&again.value))),
            None if kinds.len() > MAX_KINDS => {
                Finding::new(node.span, format!("there are over {MAX_KINDS} kinds here; list fewer"))
            }
            None => return Some(kinds),
        };
        self.refuse(fault.code(Code::ConstraintViolation))
    }

    pub(super) fn step_defaults(&mut self, node: &'a Node) -> Option<Attempts> {
        let node = self.filled(node, "of `timeout`, `total_timeout` and `retry`")?;
        let defaults = self.mapping(node, &DEFAULTS)?;
        Some(self.attempts(defaults, true))
    }

    /// The time limits and `retry` of `holder`. A task takes each that it leaves out from `step_defaults`.
    pub(super) fn attempts(&mut self, holder: Mapping<'a>, takes_defaults: bool) -> Attempts {
        let defaults = if takes_defaults { self.defaults.clone() } else { Attempts::default() };
        let attempts = Attempts {
            timeout: self.optional(holder, "timeout", Self::duration).or(defaults.timeout),
            total_timeout: self.optional(holder, "total_timeout", Self::duration).or(defaults.total_timeout),
            retry: self.optional(holder, "retry", Self::retry).or(defaults.retry),
        };
        // If the step writes neither, the fault is in the defaults, and was reported there.
        if let (Some(one), Some(all)) = (attempts.timeout, attempts.total_timeout)
            && all < one
            && let Some(written) = holder.node.get("total_timeout").or(holder.node.get("timeout"))
        {
            let [one, all] = [one, all].map(format_duration);
            let message = format!(
                "`total_timeout` bounds all attempts together, so its {all} cannot be shorter than the `timeout` of \
                 {one}; write both here, with the total longer"
            );
            self.report(Finding::new(written.span, message).code(Code::ConstraintViolation));
        }
        attempts
    }

    fn retry(&mut self, node: &'a Node) -> Option<pb::RetryPolicy> {
        if matches!(node.kind, Kind::Omitted | Kind::Null) {
            return Some(pb::RetryPolicy::default());
        }
        let retry = self.mapping(node, &RETRY)?;
        let mut policy = pb::RetryPolicy {
            max_attempts: self.optional(retry, "attempts", |r, node| r.count(node, i32::MAX)).unwrap_or(0),
            initial_interval: self.optional(retry, "interval", Self::duration).map(time::duration).into(),
            backoff_coefficient: self.optional(retry, "backoff", Self::number).unwrap_or(0.0),
            max_interval: self.optional(retry, "max_interval", Self::duration).map(time::duration).into(),
            only: self.optional(retry, "only", Self::retried_kinds).unwrap_or_default(),
        };
        if let Some(except) = self.spanned(retry, "except", Self::retried_kinds) {
            if retry.pair("only").is_some() {
                self.report(Finding::new(except.span, "`only` and `except` exclude each other; keep one"));
            }
            policy.only = ErrorKind::RETRIED
                .iter()
                .map(ToString::to_string)
                .filter(|kind| !except.value.contains(kind))
                .collect();
            if policy.only.is_empty() {
                policy.max_attempts = 1;
            }
        }
        Some(policy)
    }

    fn retried_kinds(&mut self, node: &'a Node) -> Option<Vec<String>> {
        let kinds = self.kinds(node)?;
        let retried = ErrorKind::RETRIED;
        for kind in kinds.iter().filter(|kind| !ErrorKind::from(kind.value.as_str()).is_retried()) {
            let advice = Advice::new(&kind.value, "kinds that are", retried.iter().map(ErrorKind::as_str));
            let message = format!("{} is never retried; {advice}", quote(&kind.value));
            self.report(
                Finding::new(kind.span, message)
                    .code(Code::ConstraintViolation)
                    .value(&kind.value)
                    .edit(advice.edit(kind.span)),
            );
        }
        Some(kinds.into_iter().map(|kind| kind.value).collect())
    }
}
