//! Reads the entries of `inputs` and `outputs`.

use flowstate_yaml::Node;

use super::mappings::Shape;
use super::secrets::Secrets;
use super::{Reader, hints};
use crate::fence::{self, Piece};
use crate::finding::{Edit, Finding};
use crate::syntax::{Condition, Input, Output};

pub(super) const INPUT: Shape = Shape {
    what: "an input",
    keys: &[
        "type",
        "required",
        "default",
        "example",
        "description",
        "sensitive",
        "values",
        "min_len",
        "max_len",
        "min_items",
        "max_items",
        "must",
    ],
    synonyms: &[
        ("options", "values"),
        ("enum", "values"),
        ("min_length", "min_len"),
        ("max_length", "max_len"),
        ("secret", "sensitive"),
    ],
    hint: hints::constraint,
};

pub(super) const OUTPUT: Shape =
    Shape::new("an output", &["value", "description", "sensitive", "must", "type", "values"]);

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn input(&mut self, node: &'a Node) -> Option<Input<'a>> {
        let input = self.mapping(node, &INPUT)?;
        let [min_len, max_len, min_items, max_items] = ["min_len", "max_len", "min_items", "max_items"]
            .map(|key| self.optional(input, key, |r, node| r.count(node, u64::MAX)));
        let [default, example] =
            ["default", "example"].map(|key| self.optional(input, key, |r, node| r.slot(node, Secrets::AsWhole)));
        let must = self.optional(input, "must", Self::must);
        let ty = self.required(input, "type", Self::typing);
        Some(Input {
            span: node.span,
            required: self.optional(input, "required", Self::bool).unwrap_or(false),
            default,
            example,
            description: self.optional(input, "description", Self::string),
            sensitive: self.optional(input, "sensitive", Self::bool).unwrap_or(false)
                || ty.as_ref().is_some_and(|ty| ty.is_sensitive),
            values: self.spanned(input, "values", |r, node| r.list(node, Self::string)),
            min_len,
            max_len,
            min_items,
            max_items,
            must: ty.as_ref()?.must(must, node),
            ty: ty?,
        })
    }

    pub(super) fn output(&mut self, node: &'a Node) -> Option<Output<'a>> {
        let output = self.mapping(node, &OUTPUT)?;
        let ty = self.optional(output, "type", Self::typing).unwrap_or_default();
        Some(Output {
            span: node.span,
            description: self.optional(output, "description", Self::string),
            sensitive: self.optional(output, "sensitive", Self::bool).unwrap_or(false) || ty.is_sensitive,
            must: ty.must(self.optional(output, "must", Self::must), node),
            ty,
            values: self.spanned(output, "values", |r, node| r.list(node, Self::string)),
            value: self.required(output, "value", Self::expression)?,
        })
    }

    pub(super) fn must(&mut self, node: &Node) -> Option<Condition> {
        let text = node.as_str().unwrap_or_default();
        if let Ok([Piece::Source(source)]) = fence::scan(text).as_deref() {
            let edit = Edit::string(node.span, text[source.clone()].trim());
            return self.refuse(Finding::new(node.span, "`must` is CEL already; write it without `${...}`").edit(edit));
        }
        let must = self.text(node).filter(|must| !must.value.is_empty())?;
        self.condition(must)
    }
}
