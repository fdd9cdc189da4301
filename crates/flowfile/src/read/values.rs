//! Reads the slots that take a value or an expression.

use std::ops::Range;

use flowstate_cel::{SyntaxError, Value};
use flowstate_yaml::{Kind, Node, Pair, Style, quote};

use super::mappings::all;
use super::secrets::Secrets;
use super::{Reader, hints, quoting};
use crate::fence::{self, Fault, MAX_FENCES, Piece};
use crate::finding::{Edit, Finding};
use crate::slot::{self, Fence, Form, Part, Slot, Term};
use crate::syntax::{Delay, Slots};

/// The most expression nodes in one compilation. No workflow within the size limit has this many, and without the check
/// their trees could fill memory before the workflow's size is known.
const MAX_PARTS: usize = 400_000;

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn value(&mut self, node: &'a Node) -> Option<Slot<'a>> {
        self.slot(node, Secrets::Refused)
    }

    pub(super) fn slots(&mut self, node: &'a Node) -> Option<Slots<'a>> {
        self.entries(node, Self::value)
    }

    /// As a value, but a string without a fence is CEL source.
    pub(super) fn expression(&mut self, node: &'a Node) -> Option<Slot<'a>> {
        let Some(source) = node.as_str() else { return self.value(node) };
        self.isolated(node, |r| {
            let pieces = r.pieces(node, source)?;
            let form = match pieces[..] {
                [] | [Piece::Text(_)] => r.whole(node, 0..source.len())?,
                _ => r.string_form(node, pieces)?,
            };
            r.finish(Term { span: node.span, form }, Secrets::Refused)
        })
    }

    /// Text, which may have fences.
    pub(super) fn text_or_fence(&mut self, node: &'a Node) -> Option<Slot<'a>> {
        if node.as_str().is_none() {
            self.string(node)?;
        }
        self.value(node)
    }

    /// A fault inside a value changes no name, so all around it can still be checked.
    fn isolated(&mut self, node: &Node, read: impl FnOnce(&mut Self) -> Option<Slot<'a>>) -> Option<Slot<'a>> {
        let was_damaged = self.is_damaged;
        let slot = read(self);
        self.is_damaged = was_damaged;
        slot.or(Some(Slot { term: Term { span: node.span, form: Form::Unreadable }, joined: None }))
    }

    /// A duration, or one fence.
    pub(super) fn delay(&mut self, node: &'a Node) -> Option<Delay<'a>> {
        if !node.as_str().is_some_and(|text| text.contains("${")) {
            return self.duration(node).map(Delay::Fixed);
        }
        let slot = self.value(node)?;
        if !matches!(slot.term.form, Form::Whole(_) | Form::Unreadable) {
            let message = "a computed duration must be one `${...}` with nothing around it, as \
                           in `${minutes(inputs.n)}`";
            return self.refuse(Finding::new(node.span, message));
        }
        Some(Delay::Computed(slot))
    }

    pub(super) fn slot(&mut self, node: &'a Node, secrets: Secrets) -> Option<Slot<'a>> {
        self.isolated(node, |r| r.term(node).and_then(|term| r.finish(term, secrets)))
    }

    fn finish(&mut self, term: Term<'a>, secrets: Secrets) -> Option<Slot<'a>> {
        self.place_secrets(&term, secrets)?;
        if matches!(term.form, Form::Whole(_)) || term.first_fence().is_none() {
            return Some(Slot { term, joined: None });
        }
        let joined = match term.secret() {
            Some(_) => term.to_structure().map(|_| None),
            None => flowstate_cel::parse(&term.to_string()).map(|ast| Some(ast.into())),
        };
        match joined {
            Ok(joined) => Some(Slot { term, joined }),
            Err(SyntaxError { message, .. }) => self.refuse(Finding::new(
                term.span,
                format!(
                    "this value has a `${{...}}`, so all of it is one expression, and \
                     {message}; move its fixed parts to `vars`"
                ),
            )),
        }
    }

    fn term(&mut self, node: &'a Node) -> Option<Term<'a>> {
        let form = match &node.kind {
            Kind::Omitted => {
                return self.mismatch(node, "a value; write `null` if that is what you mean");
            }
            Kind::Null => Form::Scalar(Value::Null),
            Kind::Bool(bool) => Form::Scalar(Value::Bool(*bool)),
            Kind::Int(int) => Form::Scalar(Value::Int(*int)),
            Kind::Uint(uint) => Form::Scalar(Value::Uint(*uint)),
            Kind::Double(double) => Form::Scalar(Value::Double(*double)),
            Kind::String(text) => {
                let pieces = self.pieces(node, text)?;
                self.string_form(node, pieces)?
            }
            Kind::List(items) => Form::List(self.nested(node.span, |r| all(items.iter().map(|item| r.item(item))))?),
            Kind::Map(pairs) => Form::Map(self.nested(node.span, |r| {
                all(pairs.iter().map(|Pair { key, value, .. }| Some((key.as_str(), r.term(value)?))))
            })?),
        };
        Some(Term { span: node.span, form })
    }

    /// Reads a list item. A `-` with nothing after it is null, although a mapping key with nothing after it is an error.
    fn item(&mut self, node: &'a Node) -> Option<Term<'a>> {
        match node.kind {
            Kind::Omitted => Some(Term { span: node.span, form: Form::Scalar(Value::Null) }),
            _ => self.term(node),
        }
    }

    pub(super) fn pieces(&mut self, node: &Node, text: &str) -> Option<Vec<Piece>> {
        let fault = match fence::scan(text) {
            Ok(mut pieces) => {
                // A block's last line break is no part of a value that is one fence, unless `|+` asks for it.
                if node.style == Style::Block
                    && matches!(&pieces[..], [Piece::Source(_), Piece::Text(rest)] if rest == "\n")
                    && !self.keeps_line_breaks(node)
                {
                    pieces.pop();
                }
                return Some(pieces);
            }
            Err(_) if self.findings.is_cut => return None,
            Err(fault) => fault,
        };
        let (open, finding) = match fault {
            Fault::Unclosed(open) => (
                open,
                quoting::cut_by_comment(self.text, node).unwrap_or_else(|| {
                    Finding::new(
                        node.span,
                        "this `${` is never closed; add the `}` or the quote that is missing, \
                         or write `$${` for the characters `${`",
                    )
                }),
            ),
            Fault::Empty(open) => (
                open,
                Finding::new(
                    node.span,
                    "this `${}` is empty; write an expression in it, or `$${` for the \
                     characters `${`",
                ),
            ),
            Fault::TooMany(open) => (
                open,
                Finding::new(
                    node.span,
                    format!(
                        "one string has over {MAX_FENCES} `${{...}}` expressions; build parts \
                         of it in `vars`"
                    ),
                ),
            ),
        };
        self.refuse(finding.underline(node.locate(self.text, open..open + 2)))
    }

    fn keeps_line_breaks(&self, block: &Node) -> bool {
        let header = self.text[..block.span.start].trim_end().rsplit(['\n', '\r']).next().unwrap_or_default();
        header.split_whitespace().any(|word| word.starts_with(['|', '>']) && word.contains('+'))
    }

    fn string_form(&mut self, node: &'a Node, pieces: Vec<Piece>) -> Option<Form<'a>> {
        match &pieces[..] {
            [] => return Some(Form::Scalar("".into())),
            [Piece::Text(text)] => return Some(Form::Scalar(text.as_str().into())),
            [Piece::Source(range)] => return self.whole(node, range.clone()),
            _ => {}
        }
        let part = |piece| match piece {
            Piece::Text(text) => Some(Part::Text(text)),
            Piece::Source(range) => {
                self.fence(node, range).and_then(|fence| self.without_secret(fence)).map(Part::Fence)
            }
        };
        all(pieces.into_iter().map(part)).map(Form::Interpolation)
    }

    fn whole(&mut self, node: &'a Node, range: Range<usize>) -> Option<Form<'a>> {
        let fence = self.fence(node, range)?;
        match fence.ast.root.as_call("secret") {
            Some(arguments) => self.secret(&fence, arguments).map(Form::Secret),
            None => self.without_secret(fence).map(Form::Whole),
        }
    }

    fn fence(&mut self, scalar: &'a Node, range: Range<usize>) -> Option<Box<Fence<'a>>> {
        if self.session.parts > MAX_PARTS {
            let message = "with its macros expanded, the workflow is over the limit of 1 MiB once compiled; \
                           write fewer or shorter expressions";
            return if self.findings.list.is_empty() { self.refuse(Finding::new(scalar.span, message)) } else { None };
        }
        match flowstate_cel::parse(&scalar.as_str()?[range.clone()]) {
            Ok(ast) => {
                self.session.parts += ast.positions.len();
                let inlined = self.inline(&ast.root, scalar.span)?;
                Some(Box::new(Fence { scalar, range, ast, inlined }))
            }
            Err(_) if self.findings.is_cut => None,
            Err(error) => self.refuse(self.syntax_fault(scalar, range, &error)),
        }
    }

    fn syntax_fault(&self, scalar: &Node, range: Range<usize>, error: &SyntaxError) -> Finding {
        let source = &scalar.as_str().unwrap_or_default()[range.clone()];
        let locate = |part: Range<usize>| scalar.locate(self.text, range.start + part.start..range.start + part.end);
        let wrong = slot::bytes(error.span);
        let word = source.get(wrong.clone()).unwrap_or_default();
        let fault = format!("syntax error in {}: {}", quote(source.trim()), error.message);
        let is_bare = range.start == 0;
        let (message, edit) =
            if !is_bare && source.starts_with('{') && source.ends_with('}') && hints::is_actions_body(source) {
                let edit = locate(0..source.len()).and_then(|span| {
                    let inner = self.written(span).strip_prefix('{')?.strip_suffix('}')?.trim();
                    Some(Edit::write(span, inner).titled("write one pair of braces"))
                });
                (
                    format!(
                        "{fault}; `${{{{ }}}}` is GitHub Actions syntax, and a Flowfile writes \
                     `${{...}}`"
                    ),
                    edit,
                )
            } else if let Some(operator) = hints::operator(word) {
                (fault, locate(wrong.clone()).map(|span| Edit::write(span, operator)))
            } else if is_bare {
                (
                    format!(
                        "{fault}; a string here is CEL source even without `${{...}}`, so write \
                     text as `${{'some text'}}`"
                    ),
                    None,
                )
            } else {
                (fault, None)
            };
        let spot = locate(wrong);
        Finding::new(scalar.span, message).reported_at(spot.unwrap_or(scalar.span)).underline(spot).edit(edit)
    }
}
