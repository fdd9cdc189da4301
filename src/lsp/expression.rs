//! What an expression can read at the cursor. The expression itself may be half written.

use std::collections::BTreeMap;

use flowstate_cel::{FunctionDoc, Type};
use flowstate_flowfile::tools::{Form, Level, line_before, path_to};
use flowstate_yaml::{Document, Node, Span};

use super::text::{holds, spliced};
use super::workspace::Query;

/// How many macros within macros are followed to find the type of a variable.
const MAX_MACROS: usize = 8;

pub(super) struct Expression {
    pub(super) scope: BTreeMap<String, Type>,
    /// The signatures of the file's own functions, and of those that it imports.
    pub(super) functions: BTreeMap<String, String>,
    /// Where its scalar starts in the file.
    pub(super) start: usize,
}

impl Expression {
    /// The expression that the cursor is in. `text` is the file's, perhaps with a letter added at the cursor, and `level` is
    /// what its tree has there.
    pub(super) fn at(query: &Query<'_>, text: &str, level: &Level<'_>) -> Option<Self> {
        let offset = query.offset;
        let span = Some(level.node.span).filter(|&span| level.node.as_str().is_some() && holds(span, offset))?;
        let before = &text[span.start..offset];
        let forms = level.form.choices();
        let is_inside = match before.rfind("${") {
            Some(fence) => before[fence..].matches('{').count() > before[fence..].matches('}').count(),
            None => forms.contains(&Form::Expression) || forms.contains(&Form::Rule),
        };
        // The scope depends only on the place, so an expression that parses stands in for the real one.
        let span = Span { end: span.start + text[span.range()].trim_end().len(), ..span };
        let index = is_inside.then(|| {
            query.workspace.inspect_as(query.file, &spliced(text, span, "'${x}'"), Some(span.start + 1)).index
        })?;
        let scope = if forms.contains(&Form::Rule) {
            BTreeMap::from([("this".into(), Type::Dyn)])
        } else {
            index.scope.unwrap_or_default()
        };
        Some(Self { scope, functions: index.functions, start: span.start })
    }

    /// The type of the reference that `source` ends with, such as `steps.a.results[0]`.
    pub(super) fn type_of(&self, source: &str) -> Option<Type> {
        self.follow(source, MAX_MACROS)
    }

    fn follow(&self, mut source: &str, macros: usize) -> Option<Type> {
        // From the end. `None` is an index.
        let mut selections = Vec::new();
        let root = loop {
            if source.ends_with(']') {
                source = &source[..source.rfind('[')?];
                selections.push(None);
                continue;
            }
            let (before, name) = last_name(source);
            match receiver(before) {
                Some(operand) => source = operand,
                None => break name,
            }
            selections.push(Some(name));
        };
        let root = self.scope.get(root).cloned().or_else(|| {
            // The variable of a macro, as in `items.map(item, item.id)`.
            let (call, _) = source.rsplit_once(&format!("({root},"))?;
            select(&self.follow(receiver(last_name(call).0)?, macros.checked_sub(1)?)?, None)
        })?;
        selections.into_iter().rev().try_fold(root, |ty, name| select(&ty, name))
    }
}

fn select(ty: &Type, name: Option<&str>) -> Option<Type> {
    match (ty, name) {
        (Type::Record(record), Some(name)) => record.fields().get(name).cloned(),
        (Type::List(element), None) | (Type::Map(_, element), _) => Some((**element).clone()),
        (Type::Optional(inner), _) => select(inner, name),
        (Type::Dyn, _) => Some(Type::Dyn),
        _ => None,
    }
}

fn last_name(source: &str) -> (&str, &str) {
    source.split_at(source.trim_end_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_').len())
}

/// What comes before a final `.` or `.?`.
pub(super) fn receiver(source: &str) -> Option<&str> {
    source.strip_suffix(".?").or_else(|| source.strip_suffix('.'))
}

/// The tree of `text`. If the value on the line of `offset` is not valid YAML yet, plain text of its length stands for it.
pub(super) fn tree(text: &str, offset: usize) -> Node {
    let document = Document::parse(text);
    let line_start = offset - line_before(text, offset).len();
    let end = text[offset..].find(['\r', '\n']).map_or(text.len(), |length| offset + length);
    let is_read = path_to(&document.root, offset).last().is_some_and(|level| level.node.as_str().is_some());
    match text[line_start..offset].find(": ").map(|colon| line_start + colon + 2) {
        Some(start) if !is_read && !document.errors.is_empty() => {
            Document::parse(&spliced(text, (start..end).into(), &"x".repeat(end - start))).root
        }
        _ => document.root,
    }
}

/// The ways to call a built-in function, one a line.
pub(super) fn usage(function: &FunctionDoc) -> String {
    if function.is_macro { function.example.clone() } else { function.signatures.join("\n") }
}
