//! Finds what is valid, and probably means something other than its writer thinks.

use crate::stray::{is_curly_quote, is_unseen};
use crate::{Error, Kind, Node, Options, Problem, Problems, Span, Style, decode, parse, stray};

const MAX_WARNINGS: usize = 10;

/// A check for one kind of file. It gets a scalar and the nearest key above it, and may return a warning.
pub type Lint = fn(key: &str, scalar: &Node) -> Option<String>;

/// The first few warnings about a file. One that cannot be parsed has none.
pub fn warnings(bytes: &[u8], of_its_kind: Lint) -> Vec<Problem> {
    let text = decode(bytes).unwrap_or_default();
    let Ok(root) = parse(&text, Options { aliases: true }) else { return Vec::new() };
    let found = warnings_in(&root, of_its_kind);
    if found.is_empty() { Vec::new() } else { Problems::locate(&text, found).0 }
}

/// The first few warnings about a tree.
pub fn warnings_in(root: &Node, of_its_kind: Lint) -> Vec<Error> {
    let mut search = Search { of_its_kind, found: Vec::new() };
    search.visit("", root);
    search.found
}

struct Search {
    of_its_kind: Lint,
    found: Vec<Error>,
}

impl Search {
    fn visit(&mut self, key: &str, node: &Node) {
        match &node.kind {
            _ if self.found.len() == MAX_WARNINGS => {}
            Kind::List(items) => items.iter().for_each(|item| self.visit(key, item)),
            Kind::Map(pairs) => {
                for pair in pairs {
                    self.note(pair.key_span, (pair.key_style == Style::Plain).then(|| unquoted(&pair.key)).flatten());
                    self.visit(&pair.key, &pair.value);
                }
            }
            kind => {
                let warning = match kind {
                    Kind::String(text) if node.style == Style::Plain => unquoted(text),
                    _ => None,
                };
                self.note(node.span, warning.or_else(|| (self.of_its_kind)(key, node)));
            }
        }
    }

    fn note(&mut self, span: Span, warning: Option<String>) {
        // Each alias of a node would repeat its warning, so keep one for each span.
        let is_wanted =
            |_: &String| self.found.len() < MAX_WARNINGS && self.found.iter().all(|known| known.span != span);
        let warning = warning.filter(is_wanted);
        self.found.extend(warning.map(|warning| Error::new(span, warning)));
    }
}

fn unquoted(text: &str) -> Option<String> {
    let first = text.trim_start_matches('-').chars().next()?;
    let last = text.chars().next_back()?;
    if is_curly_quote(first) && is_curly_quote(last) {
        return Some("curly quotes do not quote, and are read as part of this text; write straight ones".into());
    }
    let unseen = [first, last].into_iter().find(|c| is_unseen(*c))?;
    Some(format!("{}, or quote the text that it is read as part of", stray(unseen)?))
}
