//! Reads the entries of `inputs` and `outputs`.

use flowstate_api::pb;
use flowstate_yaml::Node;

use super::mappings::Shape;
use super::secrets::Secrets;
use super::{Reader, hints};
use crate::fence::{self, Piece};
use crate::finding::{Edit, Finding};
use crate::syntax::{INPUT_TYPES, Input, Output, Text};

const INPUT: Shape = Shape {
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

const OUTPUT: Shape = Shape::new("an output", &["value", "description", "sensitive", "must"]);

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn input(&mut self, node: &'a Node) -> Option<Input<'a>> {
        let input = self.mapping(node, &INPUT)?;
        let [min_len, max_len, min_items, max_items] = ["min_len", "max_len", "min_items", "max_items"]
            .map(|key| self.optional(input, key, |r, node| r.count(node, u64::MAX)));
        let [default, example] =
            ["default", "example"].map(|key| self.optional(input, key, |r, node| r.slot(node, Secrets::AsWhole)));
        Some(Input {
            span: node.span,
            required: self.optional(input, "required", Self::bool).unwrap_or(false),
            default,
            example,
            description: self.optional(input, "description", Self::string),
            sensitive: self.optional(input, "sensitive", Self::bool).unwrap_or(false),
            values: self.spanned(input, "values", |r, node| r.list(node, Self::string)),
            min_len,
            max_len,
            min_items,
            max_items,
            must: self.optional(input, "must", Self::must),
            ty: self.required(input, "type", Self::input_type)?,
        })
    }

    pub(super) fn output(&mut self, node: &'a Node) -> Option<Output<'a>> {
        let output = self.mapping(node, &OUTPUT)?;
        Some(Output {
            span: node.span,
            description: self.optional(output, "description", Self::string),
            sensitive: self.optional(output, "sensitive", Self::bool).unwrap_or(false),
            must: self.optional(output, "must", Self::must),
            value: self.required(output, "value", Self::expression)?,
        })
    }

    fn input_type(&mut self, node: &Node) -> Option<pb::input_declaration::Type> {
        let word = self.string(node)?;
        let known = INPUT_TYPES.iter().find(|(name, _)| *name == word).map(|(_, ty)| *ty);
        known.or_else(|| self.unknown_word(node, "type", &INPUT_TYPES.map(|(name, _)| name), hints::input_type(&word)))
    }

    fn must(&mut self, node: &Node) -> Option<Text> {
        let text = node.as_str().unwrap_or_default();
        if let Ok([Piece::Source(source)]) = fence::scan(text).as_deref() {
            let edit = Edit::string(node.span, text[source.clone()].trim());
            return self.refuse(Finding::new(node.span, "`must` is CEL already; write it without `${...}`").edit(edit));
        }
        self.text(node).filter(|must| !must.value.is_empty())
    }
}
