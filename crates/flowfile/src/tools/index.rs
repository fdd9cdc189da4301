//! Where each name of a file is declared and used, and what is in scope at one place of it.

use std::collections::BTreeMap;

use flowstate_api::pb;
use flowstate_cel::Type;
use flowstate_engine::Catalog;
use flowstate_yaml::{Node, Span};

use super::{Form, Level, walk};
use crate::session::{Passes, Session};
use crate::{Analysis, Resolver};

/// Something that a file names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Symbol {
    /// The step whose id is written here.
    Step(Span),
    /// The `as` or the step's var that is written here.
    Local(Span),
    /// An entry of a top-level key, such as `inputs` or `types`. A module's has its alias in front.
    Declared(&'static str, String),
    /// Another file, by its path as it is written.
    File(String),
    /// A field of some value. A step in a loop is one, of each entry of the loop's `results`.
    Field {
        /// Its name.
        name: String,
        /// Whether the expression also reads some `results`.
        is_near_results: bool,
    },
    /// All of `steps` or of `inputs`.
    Whole(&'static str),
}

/// One place where a symbol is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mention {
    /// The name alone.
    pub span: Span,
    /// What it names.
    pub symbol: Symbol,
    /// Whether this is where it is declared.
    pub is_declaration: bool,
}

/// What the compiler learns of a file's names. It has all that could be read, faults or not.
#[derive(Clone, Debug, Default)]
pub struct Index {
    /// By their start.
    pub mentions: BTreeMap<usize, Mention>,
    /// The names that the expression at the cursor can read, with their types.
    pub scope: Option<BTreeMap<String, Type>>,
    /// The signature of each function that the file declares or imports.
    pub functions: BTreeMap<String, String>,
    /// The types and the errors that it can name.
    pub types: Vec<pb::TypeDeclaration>,
    /// The kinds of error that its steps can fail with.
    pub errors: Vec<String>,

    pub(crate) cursor: Option<usize>,
}

/// All that the source tools know of a file.
#[derive(Clone, Debug)]
pub struct Inspection {
    /// Its workflow or its faults.
    pub analysis: Analysis,
    /// Its names.
    pub index: Index,
    /// Advice, if it is valid. The `code` of each is its rule.
    pub lints: Vec<pb::Diagnostic>,
}

/// As [`analyze`](crate::analyze). `cursor` is the offset at which to note the scope.
pub fn inspect(
    name: &str,
    text: &str,
    catalog: &Catalog,
    resolver: &dyn Resolver,
    cursor: Option<usize>,
) -> Inspection {
    let mut session = Session::new(catalog, resolver, Passes::Both);
    session.index = Some(Index { cursor, ..Index::default() });
    let (outline, warnings) = session.compile_root(name, text.as_bytes());
    let lints = if outline.is_ok() { session.lints } else { Vec::new() };
    Inspection {
        analysis: Analysis { result: outline.map(|outline| outline.workflow), warnings },
        index: session.index.unwrap_or_default(),
        lints,
    }
}

/// Each run of letters, digits, `_` and `joiners` in `text`, with its offset.
pub fn words<'t>(text: &'t str, joiners: &'t str) -> impl Iterator<Item = (usize, &'t str)> {
    let pieces =
        text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_' && !joiners.contains(letter));
    pieces.filter(|word| !word.is_empty()).map(|word| (word.as_ptr().addr() - text.as_ptr().addr(), word))
}

impl Index {
    /// The mention that `offset` is in, or at the end of.
    pub fn at(&self, offset: usize) -> Option<&Mention> {
        self.mentions
            .range(..=offset)
            .next_back()
            .map(|(_, mention)| mention)
            .filter(|mention| offset <= mention.span.end)
    }

    /// Where `symbol` is declared and used.
    pub fn of<'i>(&'i self, symbol: &'i Symbol) -> impl Iterator<Item = &'i Mention> {
        self.mentions.values().filter(move |mention| mention.symbol == *symbol)
    }

    pub(crate) fn note(&mut self, span: Span, symbol: Symbol) {
        self.mentions.insert(span.start, Mention { span, symbol, is_declaration: false });
    }

    /// Adds what is written outside expressions.
    pub(crate) fn note_tree(&mut self, text: &str, root: &Node) {
        walk(root, &mut |path| {
            if let Some((span, symbol)) = declaration(path) {
                self.mentions.insert(span.start, Mention { span, symbol, is_declaration: true });
            }
            let [.., Level { key, node, form, .. }] = *path else { return };
            let Some(value) = node.as_str() else { return };
            let section = match form.fitting(node) {
                Form::Path => return self.note(node.span, Symbol::File(value.into())),
                Form::TypeName => "types",
                Form::Any if key == "schema" => "types",
                Form::ErrorName => "errors",
                Form::Rule => "functions",
                _ => return,
            };
            for (at, word) in words(&text[node.span.range()], ".") {
                let is_known = match section {
                    "types" => self.types.iter().any(|ty| ty.name == word),
                    "functions" => self.functions.contains_key(word),
                    _ => true,
                };
                if is_known {
                    self.note(
                        (node.span.start + at..node.span.start + at + word.len()).into(),
                        Symbol::Declared(section, word.into()),
                    );
                }
            }
        });
    }
}

fn declaration(path: &[Level<'_>]) -> Option<(Span, Symbol)> {
    const SECTIONS: [&str; 7] = ["inputs", "vars", "outputs", "types", "errors", "functions", "use"];
    match path {
        [_, section, entry] => Some((
            entry.key_span?,
            Symbol::Declared(SECTIONS.into_iter().find(|name| *name == section.key)?, entry.key.into()),
        )),
        [.., Level { form: Form::Step, .. }, Level { key: "id", node, .. }] => {
            Some((node.span, Symbol::Step(node.span)))
        }
        [.., Level { form: Form::Step, .. }, Level { key: "for_each" | "loop", .. }, Level { key: "as", node, .. }] => {
            Some((node.span, Symbol::Local(node.span)))
        }
        [.., Level { form: Form::Step, .. }, Level { key: "vars", .. }, var] => {
            Some((var.key_span?, Symbol::Local(var.key_span?)))
        }
        _ => None,
    }
}
