//! Reads the kinds of step that hold other steps.

use flowstate_yaml::Node;

use super::Reader;
use super::mappings::{Mapping, Shape};
use super::secrets::Secrets;
use crate::finding::Finding;
use crate::slot::Slot;
use crate::syntax::{Case, ForEach, Loop, Step, Switch, Text};

/// The most cases of a switch, and the most literals of a case.
const MAX_CASES: usize = 100;
const MAX_PARALLEL: i32 = 1000;
/// What `max_iterations: unlimited` stands for. At a round a second it lasts for 68 years.
const MAX_ITERATIONS: i32 = i32::MAX;

pub(super) const SWITCH: Shape =
    Shape::new("`switch`", &["value", "cases", "default"]).synonyms(&[("on", "value"), ("else", "default")]);
pub(super) const CASE: Shape = Shape::new("a case", &["case", "steps"]).synonyms(&[("when", "case")]);
pub(super) const DEFAULT: Shape = Shape::new("`default`", &["steps"]);
pub(super) const BRANCH: Shape = Shape::new("a branch of `parallel`", &["steps"]);
pub(super) const FOR_EACH: Shape = Shape::new("`for_each`", &["items", "steps", "as", "max_parallel"]).synonyms(&[
    ("iterator", "as"),
    ("in", "items"),
    ("body", "steps"),
    ("concurrency", "max_parallel"),
]);
pub(super) const LOOP: Shape = Shape::new("`loop`", &["steps", "until", "max_iterations", "as", "init", "update"])
    .synonyms(&[("iterator", "as"), ("state", "as"), ("initial", "init"), ("body", "steps")]);

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn switch(&mut self, node: &'a Node) -> Option<Switch<'a>> {
        let switch = self.mapping(node, &SWITCH)?;
        let value = self.required(switch, "value", Self::expression);
        let cases = self.required(switch, "cases", |r, node| {
            let node = r.some_cases(node)?;
            r.list(node, |r, case| r.nested(case.span, |r| r.case(case)))
        });
        let default = self.spanned(switch, "default", |r, node| {
            let default = r.mapping(node, &DEFAULT)?;
            r.required(default, "steps", Self::steps_or_none)
        });
        Some(Switch { value: value?, cases: cases?, default })
    }

    fn case(&mut self, node: &'a Node) -> Option<Case<'a>> {
        let case = self.mapping(node, &CASE)?;
        let values = self.required(case, "case", Self::case_values);
        let steps = self.required(case, "steps", Self::steps_or_none);
        Some(Case { values: values?, steps: steps? })
    }

    fn case_values(&mut self, node: &'a Node) -> Option<Vec<Slot<'a>>> {
        let node = if node.as_list().is_some() { self.some_cases(node)? } else { node };
        self.one_or_list(node, |r, value| r.slot(value, Secrets::AsWhole))
    }

    fn some_cases(&mut self, node: &'a Node) -> Option<&'a Node> {
        if node.as_list().is_some_and(|cases| cases.len() > MAX_CASES) {
            let message = format!("there are over {MAX_CASES} cases here; look the value up in a map instead");
            return self.refuse(Finding::new(node.span, message));
        }
        self.filled(node, "case")
    }

    pub(super) fn for_each(&mut self, node: &'a Node) -> Option<ForEach<'a>> {
        let each = self.mapping(node, &FOR_EACH)?;
        let items = self.required(each, "items", Self::expression);
        let steps = self.required(each, "steps", Self::steps);
        Some(ForEach {
            binding: self.binding(each),
            max_parallel: self.optional(each, "max_parallel", |r, node| r.count(node, MAX_PARALLEL)).unwrap_or(0),
            items: items?,
            steps: steps?,
        })
    }

    pub(super) fn repeat(&mut self, node: &'a Node) -> Option<Loop<'a>> {
        let repeat = self.mapping(node, &LOOP)?;
        let until = self.required(repeat, "until", Self::expression);
        let steps = self.required(repeat, "steps", Self::steps);
        Some(Loop {
            max_iterations: self
                .optional(repeat, "max_iterations", |r, node| match node.as_str() {
                    Some("unlimited") => Some(MAX_ITERATIONS),
                    _ => r.count(node, MAX_ITERATIONS),
                })
                .unwrap_or(0),
            binding: self.binding(repeat),
            init: self.optional(repeat, "init", Self::value),
            update: self.optional(repeat, "update", Self::value),
            until: until?,
            steps: steps?,
        })
    }

    fn binding(&mut self, block: Mapping<'a>) -> Option<Text> {
        self.optional(block, "as", Self::text).filter(|name| !name.value.is_empty())
    }

    pub(super) fn parallel(&mut self, node: &'a Node) -> Option<Vec<Vec<Step<'a>>>> {
        let node = self.filled(node, "branch")?;
        self.list(node, |r, branch| {
            if branch.get("id").is_some() && branch.get("steps").is_none() {
                let message = "`parallel` lists branches, not steps, and a branch needs \
                               `steps`; write `- steps: [...]` around this step";
                return r.refuse(Finding::new(branch.span, message).value("id"));
            }
            let branch = r.mapping(branch, &BRANCH)?;
            r.required(branch, "steps", Self::steps)
        })
    }
}
