//! An input that is a URL, split into the text that the author wrote and the values that a run puts in.
//!
//! `https://api.example.com/labels/${inputs.name}` compiles to a chain of `+`. Its string literals are written text,
//! and its other operands are values, which [`join`] escapes for the place that each is in. A `format` or a
//! `join` of a list that is written out counts as such a chain.

mod join;

use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_cel::{Ast, Expr, ExprKind, Value};

pub(crate) use self::join::UrlError;
use self::join::{MAX_URL_BYTES, Piece, join};
use super::Operand;
use crate::Expression;

/// A URL that is put together from several parts.
#[derive(Debug)]
pub(crate) struct UrlTemplate(Group);

/// The operands of a `+` or a `?:`.
#[derive(Debug)]
struct Group {
    parts: Vec<Part>,
    /// Evaluated in their place if one of them is not a string, as in `${page + 1}`.
    whole: Operand,
}

#[derive(Debug)]
enum Part {
    Written(Arc<str>),
    Value(Operand),
    Choice { condition: Operand, yes: Vec<Part>, no: Vec<Part> },
    Fence(Group),
}

/// Evaluates an operand in the step's scope.
type Evaluate<'a, E> = &'a dyn Fn(&Operand) -> Result<Value, E>;

impl UrlTemplate {
    /// `None` if `expression` is one value, which is then the whole URL.
    pub(super) fn new(expression: &Arc<Expression>) -> Result<Option<Self>, Refusal> {
        let ast = expression.ast();
        let root = without_conversion(&ast.root);
        if !is_compound(root) {
            return Ok(None);
        }
        let parts = Splitter { ast, in_fence: false }.parts(root)?;
        Ok(Some(Self(Group { parts, whole: Operand::Expression(expression.clone()) })))
    }

    /// The expression that it was made of.
    pub(super) fn whole(&self) -> &Operand {
        &self.0.whole
    }

    /// The URL up to its first unknown part, if the host has ended by then. Values are not escaped.
    pub(super) fn known_start(&self, known: &dyn Fn(&Operand) -> Option<Value>) -> Option<String> {
        let mut start = String::new();
        for part in &self.0.parts {
            let value = match part {
                Part::Written(text) => Some(Value::from(&**text)),
                Part::Value(operand) | Part::Fence(Group { whole: operand, .. }) => known(operand),
                Part::Choice { .. } => None,
            };
            let Some(text) = value.and_then(|value| value.to_text().ok()) else {
                return start.split_once("://")?.1.contains(['/', '?']).then_some(start);
            };
            start += &text;
        }
        Some(start)
    }

    pub(crate) fn evaluate<E: From<UrlError>>(&self, evaluate: Evaluate<'_, E>) -> Result<Value, E> {
        let mut pieces = Pieces::default();
        if pieces.add_all(&self.0.parts, evaluate)? { Ok(join(&pieces.list)?.into()) } else { evaluate(&self.0.whole) }
    }
}

fn is_compound(expr: &Expr) -> bool {
    matches!(expr.as_call("_+_"), Some([_, _]))
        || matches!(expr.as_call("_?_:_"), Some([_, _, _]))
        || as_chain(expr).is_some()
}

/// The operands of the chain of `+` that means the same as `'a/%s'.format([x])` or `[a, x].join('/')`.
fn as_chain(expr: &Expr) -> Option<Vec<Expr>> {
    let ExprKind::Call { target: Some(target), function, args } = &expr.kind else { return None };
    let node = |like: &Expr, kind| Expr { kind, ..like.clone() };
    let mut chain = Vec::new();
    match (function.as_str(), args.as_slice()) {
        ("join", [] | [Expr { kind: ExprKind::Const(_), .. }]) => {
            for element in elements(target)? {
                if !chain.is_empty() {
                    chain.extend(args.first().cloned());
                }
                chain.push(element.clone());
            }
        }
        ("format", [list]) => {
            let written = |text: &str| node(target, ExprKind::Const(text.into()));
            let mut values = elements(list)?.iter();
            let mut rest = target.as_const()?.as_str()?;
            while let Some(start) = rest.find('%') {
                let end = start + 1 + rest[start + 1..].find(|c: char| c != '.' && !c.is_ascii_digit())?;
                chain.push(written(&rest[..start]));
                chain.push(match rest.get(start..=end)? {
                    "%%" => written("%"),
                    clause => {
                        let one =
                            ExprKind::List { elements: vec![values.next()?.clone()], optional_indices: Vec::new() };
                        let target = Some(written(clause).into());
                        node(expr, ExprKind::Call { target, function: function.clone(), args: vec![node(list, one)] })
                    }
                });
                rest = &rest[end + 1..];
            }
            chain.push(written(rest));
            // A format string that is only `%s` is a single value, not a chain. With too many arguments, let `format`
            // report the error.
            let is_lone = chain.len() == 3 && [&chain[0], &chain[2]].into_iter().all(|end| *end == written(""));
            if is_lone || values.next().is_some() {
                return None;
            }
        }
        _ => return None,
    }
    Some(chain)
}

fn elements(list: &Expr) -> Option<&[Expr]> {
    match &list.kind {
        ExprKind::List { elements, optional_indices } if optional_indices.is_empty() => Some(elements),
        _ => None,
    }
}

/// Strips the `string(…)` that a `${...}` inside text compiles to.
fn without_conversion(expr: &Expr) -> &Expr {
    if let Some([converted]) = expr.as_call("string") { converted } else { expr }
}

#[derive(Clone, Copy)]
struct Splitter<'a> {
    ast: &'a Ast,
    in_fence: bool,
}

impl Splitter<'_> {
    fn parts(self, expr: &Expr) -> Result<Vec<Part>, Refusal> {
        if let Some([left, right]) = expr.as_call("_+_") {
            let mut parts = self.parts(left)?;
            parts.extend(self.parts(right)?);
            return Ok(parts);
        }
        if let Some(chain) = as_chain(expr) {
            let parts: Result<Vec<_>, _> = chain.iter().map(|operand| self.parts(operand)).collect();
            return Ok(parts?.into_iter().flatten().collect());
        }
        let part = if let Some([condition, yes, no]) = expr.as_call("_?_:_") {
            Part::Choice { condition: self.operand(condition)?, yes: self.parts(yes)?, no: self.parts(no)? }
        } else if let Some(text) = expr.as_const().and_then(Value::as_str) {
            // A fragment is never sent, so a `#` inside a fence, as in `${sharp ? 'f#' : 'f'}`, must be a literal
            // character. Escape it.
            Part::Written(if self.in_fence { text.replace('#', "%23").into() } else { text.into() })
        } else if !self.in_fence && is_compound(without_conversion(expr)) {
            let parts = Self { in_fence: true, ..self }.parts(without_conversion(expr))?;
            Part::Fence(Group { parts, whole: self.operand(expr)? })
        } else {
            Part::Value(self.operand(expr)?)
        };
        Ok(vec![part])
    }

    fn operand(self, expr: &Expr) -> Result<Operand, Refusal> {
        let mut ast = Ast {
            root: expr.clone(),
            macro_calls: Default::default(),
            positions: Vec::new(),
            line_offsets: Vec::new(),
        };
        // Keep the macro calls, so that an error shows each macro as it was written.
        expr.walk(&mut |node| {
            ast.macro_calls.extend(self.ast.macro_calls.get(&node.id).map(|call| (node.id, call.clone())));
        });
        Ok(Operand::Expression(Arc::new(Expression::new(ast)?)))
    }
}

/// The evaluated parts so far.
#[derive(Default)]
struct Pieces<'a> {
    list: Vec<Piece<'a>>,
    bytes: usize,
}

impl<'a> Pieces<'a> {
    /// Evaluates and appends `parts`. Stops and returns false at a part whose type cannot be joined as text.
    fn add_all<E: From<UrlError>>(&mut self, parts: &'a [Part], evaluate: Evaluate<'_, E>) -> Result<bool, E> {
        for part in parts {
            let is_text = match part {
                Part::Written(text) => self.push(text.clone(), None).map(|()| true)?,
                Part::Value(operand) => self.add_value(operand, evaluate)?,
                Part::Choice { condition, yes, no } => match evaluate(condition)? {
                    Value::Bool(truth) => self.add_all(if truth { yes } else { no }, evaluate)?,
                    _ => false,
                },
                Part::Fence(group) => self.add_group(group, evaluate)?,
            };
            if !is_text {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn add_group<E: From<UrlError>>(&mut self, group: &'a Group, evaluate: Evaluate<'_, E>) -> Result<bool, E> {
        let count = self.list.len();
        let bytes = self.bytes;
        if self.add_all(&group.parts, evaluate)? {
            return Ok(true);
        }
        self.list.truncate(count);
        self.bytes = bytes;
        self.add_value(&group.whole, evaluate)
    }

    fn add_value<E: From<UrlError>>(&mut self, operand: &'a Operand, evaluate: Evaluate<'_, E>) -> Result<bool, E> {
        let Value::String(text) = evaluate(operand)? else { return Ok(false) };
        self.push(text, Some(operand))?;
        Ok(true)
    }

    fn push(&mut self, text: Arc<str>, source: Option<&'a Operand>) -> Result<(), UrlError> {
        self.bytes += text.len();
        if self.bytes > MAX_URL_BYTES {
            return Err(UrlError::TooLong);
        }
        self.list.push(Piece { text, source });
        Ok(())
    }
}

/// The source of a value, as its author wrote it.
fn source_text(operand: &Operand) -> String {
    let Operand::Expression(expression) = operand else { return operand.to_string() };
    let ast = expression.ast();
    Ast { root: without_conversion(&ast.root).clone(), ..ast.clone() }.to_string()
}
