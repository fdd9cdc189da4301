//! Reads typed values from a tree, collecting every fault instead of stopping at the first.

use flowstate_cel::nearest;

use crate::stray::{is_false_hyphen, is_unseen};
use crate::{Error, Kind, Node, Options, Pair, Problems, Span, Style, decode, parse, quote, stray};

/// Decodes and parses a file and gives its root to `interpret`, whose result stands only if it
/// reported no fault.
pub fn read<T>(bytes: &[u8], options: Options, interpret: impl FnOnce(&mut Reader, &Node) -> T) -> Result<T, Problems> {
    let text = decode(bytes).map_err(|error| Problems::locate("", vec![error]))?;
    let locate = |errors| Problems::locate(&text, errors);
    let root = parse(&text, options).map_err(locate)?;
    let mut reader = Reader::default();
    let value = interpret(&mut reader, &root);
    if reader.errors.is_empty() { Ok(value) } else { Err(locate(reader.errors)) }
}

/// Typed access to nodes. An accessor that returns `None` has recorded why.
///
/// `what` names the node as a message should: `` "`timeout`" `` or `"a rule"`.
#[derive(Debug, Default)]
pub struct Reader {
    errors: Vec<Error>,
}

/// A mapping whose keys were checked against a list.
#[derive(Clone, Copy, Debug)]
pub struct Mapping<'a> {
    node: &'a Node,
}

impl<'a> Mapping<'a> {
    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.node.get(key)
    }

    /// The value under `key`, unless it is null or omitted.
    pub fn present(&self, key: &str) -> Option<&'a Node> {
        self.get(key).filter(|node| !matches!(node.kind, Kind::Null | Kind::Omitted))
    }
}

impl Reader {
    /// Records a fault.
    pub fn error(&mut self, span: Span, message: impl Into<String>) {
        self.errors.push(Error::new(span, message));
    }

    /// The faults, in the order they were found.
    pub fn into_errors(self) -> Vec<Error> {
        self.errors
    }

    /// A mapping that may have only `keys`. Each other key is a fault, but the rest is still read.
    pub fn mapping<'a>(&mut self, node: &'a Node, what: &str, keys: &[&str]) -> Option<Mapping<'a>> {
        for pair in self.pairs(node, what)?.iter().filter(|pair| !keys.contains(&&*pair.key)) {
            let remedy = match nearest(&pair.key, keys.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the keys are {}", keys.join(", ")),
            };
            self.error(pair.key_span, format!("unknown key {} in {what}; {remedy}", quote(&pair.key)));
        }
        Some(Mapping { node })
    }

    /// The value under a key that `mapping` must have.
    pub fn required<'a>(&mut self, mapping: Mapping<'a>, what: &str, key: &str) -> Option<&'a Node> {
        let value = mapping.get(key);
        if value.is_none() {
            self.error(mapping.node.span, format!("{what} has no `{key}`; add it"));
        }
        value
    }

    /// The entries of a mapping with any keys.
    pub fn pairs<'a>(&mut self, node: &'a Node, what: &str) -> Option<&'a [Pair]> {
        node.as_map().or_else(|| self.mismatch(node, what, "a mapping"))
    }

    /// The items of a list.
    pub fn list<'a>(&mut self, node: &'a Node, what: &str) -> Option<&'a [Node]> {
        node.as_list().or_else(|| self.mismatch(node, what, "a list"))
    }

    /// A string.
    pub fn text<'a>(&mut self, node: &'a Node, what: &str) -> Option<&'a str> {
        node.as_str().or_else(|| self.mismatch(node, what, "a string"))
    }

    /// A boolean.
    pub fn bool(&mut self, node: &Node, what: &str) -> Option<bool> {
        match node.kind {
            Kind::Bool(value) => Some(value),
            _ => self.mismatch(node, what, "true or false"),
        }
    }

    /// An integer from `min` to `max`, as the type of those.
    pub fn int<T>(&mut self, node: &Node, what: &str, min: T, max: T) -> Option<T>
    where
        T: TryFrom<i128> + PartialOrd + std::fmt::Display,
    {
        let written = match node.kind {
            Kind::Int(value) => i128::from(value),
            Kind::Uint(value) => i128::from(value),
            _ => return self.mismatch(node, what, "an integer"),
        };
        let value = T::try_from(written).ok().filter(|value| *value >= min && *value <= max);
        if value.is_none() {
            self.error(node.span, format!("{what} must be from {min} to {max}, not {written}"));
        }
        value
    }

    fn mismatch<T>(&mut self, node: &Node, what: &str, expected: &str) -> Option<T> {
        let remedy = match (&node.kind, expected) {
            (Kind::Omitted, _) => "; give it a value or remove it",
            (Kind::Bool(_) | Kind::Int(_) | Kind::Uint(_) | Kind::Double(_), "a string") => "; put it in quotes",
            (Kind::String(_), "an integer" | "true or false") if node.style == Style::Quoted => "; remove the quotes",
            (_, "a list") => "; put it in `[...]`",
            _ => "",
        };
        let unseen = node.as_str().and_then(|text| stray(text.chars().find(|c| is_unseen(*c) || is_false_hyphen(*c))?));
        let remedy = unseen.map_or_else(|| remedy.into(), |unseen| format!(": {unseen}"));
        let found = node.kind.describe();
        self.error(node.span, format!("{what} must be {expected}, not {found}{remedy}"));
        None
    }
}
