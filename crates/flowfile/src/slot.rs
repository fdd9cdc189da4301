//! A value or an expression as written, and the arm of `Value` that it compiles to.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use flowstate_api::{expr, pb, value};
use flowstate_cel::{Ast, Expr, ExprKind, SyntaxError, Value};
use flowstate_yaml::{Node, Span};

/// What stands under a key that takes a value or an expression.
pub(crate) struct Slot<'a> {
    pub(crate) term: Term<'a>,
    /// An interpolation, or a collection with a fence and no secret inside, as the one expression that it means.
    pub(crate) joined: Option<Box<Ast>>,
}

pub(crate) struct Term<'a> {
    pub(crate) span: Span,
    pub(crate) form: Form<'a>,
}

pub(crate) enum Form<'a> {
    Scalar(Value),
    Secret(pb::SecretRef),
    /// A string that is one expression, and keeps its type.
    Whole(Box<Fence<'a>>),
    Interpolation(Vec<Part<'a>>),
    List(Vec<Term<'a>>),
    Map(Vec<(&'a str, Term<'a>)>),
    /// Its fault has been reported.
    Unreadable,
}

pub(crate) enum Part<'a> {
    Text(String),
    Fence(Box<Fence<'a>>),
}

/// One expression in a string: in `${...}`, or the whole string of an expression slot.
pub(crate) struct Fence<'a> {
    pub(crate) scalar: &'a Node,
    /// Where the CEL source lies in the string.
    pub(crate) range: Range<usize>,
    pub(crate) ast: Ast,
    /// The same with the file's functions put in, if it calls any.
    pub(crate) inlined: Option<Ast>,
}

impl Fence<'_> {
    pub(crate) fn source(&self) -> &str {
        &self.scalar.as_str().unwrap_or_default()[self.range.clone()]
    }

    pub(crate) fn compiled(&self) -> &Ast {
        self.inlined.as_ref().unwrap_or(&self.ast)
    }

    /// Whether it is written without `${...}`.
    pub(crate) fn is_bare(&self) -> bool {
        self.range.start == 0
    }

    /// Where a part of the source is in the file.
    pub(crate) fn locate(&self, text: &str, part: Range<usize>) -> Option<Span> {
        self.scalar.locate(text, self.range.start + part.start..self.range.start + part.end)
    }

    /// Where the fence is in the file, from `${` to `}`.
    pub(crate) fn span(&self, text: &str) -> Span {
        let braced = self.range.start.checked_sub(2).map(|start| start..self.range.end + 1);
        braced.and_then(|range| self.scalar.locate(text, range)).unwrap_or(self.scalar.span)
    }
}

pub(crate) fn bytes(span: flowstate_cel::Span) -> Range<usize> {
    span.start as usize..span.end as usize
}

impl<'a> Slot<'a> {
    pub(crate) fn span(&self) -> Span {
        self.term.span
    }

    pub(crate) fn is_secret(&self) -> bool {
        matches!(self.term.form, Form::Secret(_))
    }

    pub(crate) fn is_collection(&self) -> bool {
        matches!(self.term.form, Form::List(_) | Form::Map(_))
    }

    /// The expression that it compiles to, if it does.
    pub(crate) fn ast(&self) -> Option<&Ast> {
        self.joined.as_deref().or(self.whole().map(|fence| &fence.ast))
    }

    pub(crate) fn whole(&self) -> Option<&Fence<'a>> {
        if let Form::Whole(fence) = &self.term.form { Some(fence) } else { None }
    }

    /// The names of an expression that is exactly `root.a.b`: the root, then `N - 1` fields.
    pub(crate) fn path<const N: usize>(&self) -> Option<[&str; N]> {
        path(&self.whole()?.ast.root)
    }

    /// Its value, if it holds no expression and no secret.
    pub(crate) fn literal(&self) -> Option<Value> {
        self.term.literal()
    }

    pub(crate) fn to_pb(&self) -> pb::Value {
        let parsed = match (&self.joined, self.whole()) {
            (Some(ast), _) => expr::to_pb(ast),
            (None, Some(Fence { inlined: Some(ast), .. })) => expr::to_pb(ast),
            (None, Some(fence)) => expr::to_pb(canonical(fence).as_ref().unwrap_or(&fence.ast)),
            (None, None) if self.term.secret().is_some() => {
                return self.term.to_structure().expect("reading the slot has built this once");
            }
            (None, None) => return arm(pb::value::Kind::Literal(self.term.to_literal().into())),
        };
        arm(pb::value::Kind::Expr(parsed.into()))
    }
}

/// Parses the fence's canonical text, if that differs from its source. The compiled workflow then does not depend on
/// spacing or quote style.
fn canonical(fence: &Fence) -> Option<Ast> {
    let text = Some(fence.ast.to_string()).filter(|text| text != fence.source())?;
    flowstate_cel::parse(&text).ok().filter(|ast| ast.root.same_as(&fence.ast.root))
}

/// The names of an expression that is exactly `root.a.b`: the root, then `N - 1` fields.
pub(crate) fn path<const N: usize>(mut expr: &Expr) -> Option<[&str; N]> {
    let mut names = [""; N];
    for name in names[1..].iter_mut().rev() {
        let ExprKind::Select { operand, field, test_only: false } = &expr.kind else { return None };
        (*name, expr) = (field, operand);
    }
    names[0] = expr.as_ident()?;
    Some(names)
}

/// The operands of a chain of `operator`, left to right. Any other expression is its own only
/// operand.
pub(crate) fn operands<'e>(expr: &'e Expr, operator: &str) -> Vec<&'e Expr> {
    let mut found = Vec::new();
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        match expr.as_call(operator) {
            Some(sides) => pending.extend(sides.iter().rev()),
            None => found.push(expr),
        }
    }
    found
}

impl<'a> Term<'a> {
    /// Visits each expression in written order, with whether it is interpolated.
    pub(crate) fn each_fence<'t>(&'t self, visit: &mut impl FnMut(&'t Fence<'a>, bool)) {
        match &self.form {
            Form::Scalar(_) | Form::Secret(_) | Form::Unreadable => {}
            Form::Whole(fence) => visit(fence, false),
            Form::Interpolation(parts) => parts.iter().for_each(|part| {
                if let Part::Fence(fence) = part {
                    visit(fence, true);
                }
            }),
            Form::List(items) => items.iter().for_each(|item| item.each_fence(visit)),
            Form::Map(entries) => entries.iter().for_each(|(_, entry)| entry.each_fence(visit)),
        }
    }

    pub(crate) fn first_fence(&self) -> Option<&Fence<'a>> {
        let mut first = None;
        self.each_fence(&mut |fence, _| first = first.or(Some(fence)));
        first
    }

    /// Where its first secret is.
    pub(crate) fn secret(&self) -> Option<Span> {
        match &self.form {
            Form::Secret(_) => Some(self.span),
            Form::List(items) => items.iter().find_map(Term::secret),
            Form::Map(entries) => entries.iter().find_map(|(_, entry)| entry.secret()),
            _ => None,
        }
    }

    /// How many collections deep it is.
    pub(crate) fn depth(&self) -> usize {
        match &self.form {
            Form::List(items) => 1 + items.iter().map(Term::depth).max().unwrap_or(0),
            Form::Map(entries) => 1 + entries.iter().map(|(_, entry)| entry.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }

    fn literal(&self) -> Option<Value> {
        match &self.form {
            Form::Scalar(value) => Some(value.clone()),
            Form::List(items) => items.iter().map(Term::literal).collect::<Option<_>>().map(Value::List),
            Form::Map(entries) => {
                entries.iter().map(|(key, entry)| Some((*key, entry.literal()?))).collect::<Option<_>>().map(Value::Map)
            }
            _ => None,
        }
    }

    /// Not by way of [`Term::literal`], whose maps are sorted: the message keeps the written order.
    fn to_literal(&self) -> pb::cel::Value {
        use pb::cel::{ListValue, MapValue, map_value::Entry, value::Kind};
        let entry = |(key, entry): &(&str, Term)| Entry {
            key: value::to_cel_pb(&Value::from(*key)).into(),
            value: entry.to_literal().into(),
        };
        let kind = match &self.form {
            Form::Scalar(scalar) => return value::to_cel_pb(scalar),
            Form::Unreadable => return value::to_cel_pb(&Value::Null),
            Form::List(items) => {
                Kind::ListValue(ListValue { values: items.iter().map(Term::to_literal).collect() }.into())
            }
            Form::Map(entries) => Kind::MapValue(MapValue { entries: entries.iter().map(entry).collect() }.into()),
            Form::Secret(_) | Form::Whole(_) | Form::Interpolation(_) => {
                unreachable!("a literal holds only literals")
            }
        };
        pb::cel::Value { kind: Some(kind) }
    }

    /// A term that holds a secret. Each part with a fence and no secret becomes one expression.
    pub(crate) fn to_structure(&self) -> Result<pb::Value, SyntaxError> {
        use pb::value::structure::{Kind, List, Map};
        if self.secret().is_none() && self.first_fence().is_some() {
            return Ok(arm(pb::value::Kind::Expr(expr::to_pb(&flowstate_cel::parse(&self.to_string())?).into())));
        }
        Ok(match &self.form {
            Form::Secret(secret) => arm(pb::value::Kind::SecretRef(secret.clone().into())),
            Form::List(items) => {
                let values = items.iter().map(Term::to_structure).collect::<Result<_, _>>()?;
                structure(Kind::List(List { values }.into()))
            }
            Form::Map(written) => {
                let entries = written.iter().map(|(key, entry)| Ok(((*key).into(), entry.to_structure()?)));
                let entries = entries.collect::<Result<_, SyntaxError>>()?;
                let keys = written.iter().map(|(key, _)| *key);
                let key_order = if keys.clone().is_sorted() { Vec::new() } else { keys.map(String::from).collect() };
                structure(Kind::Map(Map { entries, key_order }.into()))
            }
            _ => arm(pb::value::Kind::Literal(self.to_literal().into())),
        })
    }
}

/// Writes the term as one CEL expression.
impl Display for Term<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mark = |at, mark| if at == 0 { "" } else { mark };
        match &self.form {
            Form::Scalar(value) => value.fmt(f),
            Form::Secret(_) => unreachable!("no expression holds a secret"),
            Form::Whole(fence) => fence.compiled().fmt(f),
            Form::Unreadable => f.write_str("null"),
            Form::Interpolation(parts) => parts.iter().enumerate().try_for_each(|(at, part)| match part {
                Part::Text(text) => {
                    write!(f, "{}{}", mark(at, " + "), Value::from(text.as_str()))
                }
                Part::Fence(fence) => write!(f, "{}string({})", mark(at, " + "), fence.compiled()),
            }),
            Form::List(items) => {
                f.write_str("[")?;
                items.iter().enumerate().try_for_each(|(at, item)| write!(f, "{}{item}", mark(at, ", ")))?;
                f.write_str("]")
            }
            Form::Map(entries) => {
                f.write_str("{")?;
                for (at, (key, entry)) in entries.iter().enumerate() {
                    write!(f, "{}{}: {entry}", mark(at, ", "), Value::from(*key))?;
                }
                f.write_str("}")
            }
        }
    }
}

fn arm(kind: pb::value::Kind) -> pb::Value {
    pb::Value { kind: Some(kind) }
}

fn structure(kind: pb::value::structure::Kind) -> pb::Value {
    arm(pb::value::Kind::Structure(pb::value::Structure { kind: Some(kind) }.into()))
}

pub(crate) fn map_structure(entries: BTreeMap<String, pb::Value>) -> pb::Value {
    structure(pb::value::structure::Kind::Map(pb::value::structure::Map { entries, key_order: Vec::new() }.into()))
}
