//! Reads CEL's grammar by recursive descent, numbering nodes in cel-go's order.

use super::builder::{Builder, Parsed};
use super::error::cel_spelling;
use super::lexer::{Token, TokenKind, tokenize};
use super::macros::{self, WrittenCall};
use super::operators::{self as op, Infix, Precedence};
use super::{Ast, Entry, Expr, ExprKind, Span, SyntaxError};
use crate::Value;

/// The longest expression, in code points.
const MAX_SOURCE_CHARS: usize = 100_000;
/// How deeply brackets, arguments and conditionals may nest.
const MAX_NESTING: usize = 250;

/// The words that cannot be a bare name, but may follow a dot.
pub const RESERVED: [&str; 17] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "namespace",
    "package",
    "return",
    "var",
    "void",
    "while",
];

/// Parses an expression and expands its macros.
pub fn parse(source: &str) -> Result<Ast, SyntaxError> {
    if source.len() > MAX_SOURCE_CHARS && source.chars().nth(MAX_SOURCE_CHARS).is_some() {
        let message = format!("the expression is longer than {MAX_SOURCE_CHARS} characters; split it into steps");
        return Err(SyntaxError::new(Span::default(), message));
    }
    let mut parser = Parser { tokens: tokenize(source)?, next: 0, nesting: 0, builder: Builder::default() };
    if parser.peek().kind == TokenKind::End {
        return Err(SyntaxError::new(parser.peek().span, "the expression is empty"));
    }
    let root = parser.expression()?;
    if parser.peek().kind != TokenKind::End {
        return Err(parser.unexpected("an operator or the end of the expression"));
    }
    Ok(parser.builder.finish(root, source))
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
    nesting: usize,
    builder: Builder,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.next]
    }

    fn advance(&mut self) -> Token<'a> {
        let token = self.peek().clone();
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        token
    }

    fn eat(&mut self, symbol: &str) -> Option<Span> {
        (self.peek().text == symbol).then(|| self.advance().span)
    }

    fn expect(&mut self, symbol: &str) -> Parsed<Span> {
        self.eat(symbol).ok_or_else(|| self.unexpected(&format!("`{symbol}`")))
    }

    fn unexpected(&self, expected: &str) -> SyntaxError {
        SyntaxError::unexpected(self.tokens[..self.next].last(), self.peek(), expected)
    }

    fn expression(&mut self) -> Parsed {
        if self.nesting == MAX_NESTING {
            let message =
                format!("the expression nests more than {MAX_NESTING} levels deep; split it into steps or vars");
            return Err(SyntaxError::new(self.peek().span, message));
        }
        self.nesting += 1;
        let expr = self.conditional();
        self.nesting -= 1;
        expr
    }

    fn conditional(&mut self) -> Parsed {
        let condition = self.binary(Precedence::Or)?;
        let Some(question) = self.eat("?") else { return Ok(condition) };
        let chained = (self.peek().text == "." && self.peek().span.start == question.end).then(|| self.peek().span);
        let id = self.builder.reserve(question.start);
        let yes = self.binary(Precedence::Or)?;
        if let (Some(dot), Some(spelling), false) = (chained, cel_spelling("?."), self.peek().text == ":") {
            return Err(SyntaxError::new(question.to(dot), format!("unexpected `?.`: {spelling}")));
        }
        if self.peek().text == "?" {
            let message = "unexpected `?`: a conditional between `?` and `:` needs parentheses";
            return Err(SyntaxError::new(self.peek().span, message));
        }
        self.expect(":")?;
        let no = self.expression()?;
        self.builder.call(id, question, op::CONDITIONAL, vec![condition, yes, no])
    }

    /// Operands joined by operators that bind at least as tightly as `loosest`.
    fn binary(&mut self, loosest: Precedence) -> Parsed {
        let mut left = self.unary()?;
        while let Some(infix) = Infix::written(self.peek().text).filter(|infix| infix.precedence >= loosest) {
            left = if infix.is_logical() {
                self.logical_chain(infix, left)?
            } else {
                let span = self.advance().span;
                let id = self.builder.reserve(span.start);
                let right = self.binary(infix.precedence.tighter())?;
                self.builder.call(id, span, infix.function, vec![left, right])?
            };
        }
        Ok(left)
    }

    fn logical_chain(&mut self, infix: Infix, first: Expr) -> Parsed {
        let mut terms = vec![first];
        let mut ids = Vec::new();
        while let Some(span) = self.eat(infix.symbol) {
            terms.push(self.binary(infix.precedence.tighter())?);
            ids.push(self.builder.reserve(span.start));
        }
        self.balance(infix.function, terms, &ids)
    }

    /// Joins terms into a balanced tree, so that a long chain is not a deep one.
    fn balance(&mut self, function: &str, mut terms: Vec<Expr>, ids: &[i64]) -> Parsed {
        let middle = ids.len() / 2;
        let Some(id) = ids.get(middle) else { return Ok(terms.remove(0)) };
        let right_terms = terms.split_off(middle + 1);
        let left = self.balance(function, terms, &ids[..middle])?;
        let right = self.balance(function, right_terms, &ids[middle + 1..])?;
        self.builder.call(*id, left.span, function, vec![left, right])
    }

    fn unary(&mut self) -> Parsed {
        let (symbol, function) = match self.peek().text {
            "!" => ("!", op::NOT),
            "-" if !self.at_negative_number() => ("-", op::NEGATE),
            _ => return self.member(),
        };
        let span = self.peek().span;
        if std::iter::from_fn(|| self.eat(symbol)).count() % 2 == 0 {
            return self.member();
        }
        let id = self.builder.reserve(span.start);
        let operand = self.member()?;
        self.builder.call(id, span, function, vec![operand])
    }

    fn at_negative_number(&self) -> bool {
        self.peek().text == "-"
            && matches!(self.tokens[self.next + 1].kind, TokenKind::Int(_) | TokenKind::Literal(Value::Double(_)))
    }

    fn member(&mut self) -> Parsed {
        let mut expr = self.primary()?;
        loop {
            expr = if let Some(dot) = self.eat(".") {
                self.selection(expr, dot)?
            } else if let Some(open) = self.eat("[") {
                self.index(expr, open)?
            } else {
                return Ok(expr);
            };
        }
    }

    fn selection(&mut self, operand: Expr, dot: Span) -> Parsed {
        let is_optional = self.eat("?").is_some();
        if !matches!(self.peek().kind, TokenKind::Name | TokenKind::QuotedName) {
            return Err(self.unexpected("a field name; write any other key as `['key']`"));
        }
        let name = self.advance();
        let field = name.text.trim_matches('`');
        if is_optional {
            let key = self.builder.leaf(name.span, ExprKind::Const(field.into()))?;
            let id = self.builder.reserve(dot.start);
            return self.builder.call(id, dot, op::OPTIONAL_SELECT, vec![operand, key]);
        }
        if name.kind == TokenKind::Name && self.peek().text == "(" {
            return self.call(Some(operand), field, name.span);
        }
        let select = ExprKind::Select { operand: Box::new(operand), field: field.to_owned(), test_only: false };
        self.builder.leaf(dot.to(name.span), select)
    }

    fn index(&mut self, operand: Expr, open: Span) -> Parsed {
        let id = self.builder.reserve(open.start);
        let function = if self.eat("?").is_some() { op::OPTIONAL_INDEX } else { op::INDEX };
        let index = self.expression()?;
        let close = self.expect("]")?;
        self.builder.call(id, close, function, vec![operand, index])
    }

    fn call(&mut self, target: Option<Expr>, function: &str, name: Span) -> Parsed {
        let open = self.expect("(")?;
        let id = self.builder.reserve(open.start);
        let (args, close) = self.separated(")", Self::expression)?;
        let span = target.as_ref().map_or(name, |target| target.span).to(close);
        macros::expand(&mut self.builder, WrittenCall { id, offset: open.start, span, target, function, args })
    }

    /// Items with commas between them, and the span of the `close` that ends them.
    fn separated<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<(Vec<T>, Span)> {
        let mut items = Vec::new();
        loop {
            if let Some(end) = self.eat(close) {
                return Ok((items, end));
            }
            items.push(item(self)?);
            if self.eat(",").is_none() && self.peek().text != close {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
    }

    fn primary(&mut self) -> Parsed {
        match (&self.peek().kind, self.peek().text) {
            (TokenKind::Int(_) | TokenKind::Literal(_), _) => self.literal(),
            _ if self.at_negative_number() => self.literal(),
            (TokenKind::Name, _) | (_, ".") => self.name(),
            (_, "[") => self.list(),
            (_, "{") => self.map(),
            (_, "(") => {
                self.advance();
                let inner = self.expression()?;
                self.expect(")")?;
                Ok(inner)
            }
            _ => Err(self.unexpected("a value")),
        }
    }

    fn literal(&mut self) -> Parsed {
        let minus = self.eat("-");
        let token = self.advance();
        let span = minus.unwrap_or(token.span).to(token.span);
        let value = match token.kind {
            TokenKind::Int(magnitude) => {
                let int = i128::from(magnitude) * if minus.is_some() { -1 } else { 1 };
                let message = || format!("`{int}` is out of range for an int; end it with `.0` for a double");
                Value::Int(int.try_into().map_err(|_| SyntaxError::new(span, message()))?)
            }
            TokenKind::Literal(Value::Double(n)) if minus.is_some() => Value::Double(-n),
            TokenKind::Literal(value) => value,
            _ => return Err(self.unexpected("a literal")),
        };
        self.builder.leaf(span, ExprKind::Const(value))
    }

    fn name(&mut self) -> Parsed {
        let dot = self.eat(".");
        if self.peek().kind != TokenKind::Name {
            return Err(self.unexpected("a name"));
        }
        let Token { text, span, .. } = self.advance();
        if RESERVED.contains(&text) {
            let advice = cel_spelling(text).unwrap_or("choose another name");
            return Err(SyntaxError::new(span, format!("`{text}` is a reserved word: {advice}")));
        }
        let (name, span) = dot.map_or_else(|| (text.to_owned(), span), |dot| (format!(".{text}"), dot.to(span)));
        match self.peek().text {
            "(" => self.call(None, name.trim_start_matches('.'), span),
            _ => self.builder.leaf(span, ExprKind::Ident(name)),
        }
    }

    fn list(&mut self) -> Parsed {
        let open = self.advance().span;
        let id = self.builder.reserve(open.start);
        let (items, close) = self.separated("]", |parser| Ok((parser.eat("?").is_some(), parser.expression()?)))?;
        let optional_indices = (0..).zip(&items).filter(|(_, (optional, _))| *optional).map(|(at, _)| at).collect();
        let elements = items.into_iter().map(|(_, element)| element).collect();
        self.builder.node(id, open.to(close), ExprKind::List { elements, optional_indices })
    }

    fn map(&mut self) -> Parsed {
        let open = self.advance().span;
        let id = self.builder.reserve(open.start);
        let (entries, close) = self.separated("}", Self::entry)?;
        self.builder.node(id, open.to(close), ExprKind::Map { entries })
    }

    fn entry(&mut self) -> Parsed<Entry> {
        let id = self.builder.reserve(self.peek().span.start);
        let optional = self.eat("?").is_some();
        let key = self.expression()?;
        let colon = self.expect(":")?;
        self.builder.place(id, colon.start);
        Ok(Entry { id, key, value: self.expression()?, optional })
    }
}
