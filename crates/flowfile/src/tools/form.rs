//! The kinds of value in a Flowfile, and finding which one each node of a tree is meant to be.

use flowstate_yaml::{Node, Span};

use crate::read::grammar::{STEP, WHOLE_FILE};
use crate::syntax::SHAPING_INPUT;

/// What may stand in some place of a Flowfile.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// Any value. Its strings may have fences.
    Any,
    /// Null, or nothing at all.
    Nothing,
    /// A string.
    Text,
    /// `true` or `false`.
    Bool,
    /// A whole number.
    Count,
    /// Any number.
    Number,
    /// Such as `90s`.
    Duration,
    /// As `Any`, but a string without a fence is CEL.
    Expression,
    /// CEL without a fence.
    Rule,
    /// A type.
    TypeName,
    /// A kind of error.
    ErrorName,
    /// Another file.
    Path,
    /// One of these.
    Words(&'static [&'static str]),
    /// A mapping with these keys.
    Mapping(&'static [Key]),
    /// A list.
    List(&'static Form),
    /// A mapping whose keys the author chooses.
    Entries(&'static Form),
    /// Named values whose order means nothing.
    Arguments,
    /// One of several forms.
    Either(&'static [Form]),
    /// A step.
    Step,
    /// One task.
    Undo,
    /// The inputs of the task whose name is the key above.
    Inputs {
        /// Whether the task is built in, so that its `outputs` is known to shape its result.
        is_built_in: bool,
    },
}

/// One key of a mapping.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Key {
    /// As it is written.
    pub name: &'static str,
    /// What stands under it.
    pub form: Form,
    /// What it means.
    pub about: &'static str,
    /// Whether the mapping must have it.
    pub is_required: bool,
}

impl Form {
    /// A whole Flowfile or module.
    pub const FILE: Self = WHOLE_FILE;

    /// The forms that it allows.
    pub fn choices(self) -> Vec<Self> {
        match self {
            Self::Either(forms) => forms.iter().flat_map(|form| form.choices()).collect(),
            form => vec![form],
        }
    }

    /// Which of its choices `node` is meant as.
    pub fn fitting(self, node: &Node) -> Self {
        let Self::Either(_) = self else { return self };
        let fit = |form: &Self| match (form, node.as_map()) {
            (Self::Mapping(keys), Some(_)) => {
                1 + keys.iter().filter(|key| key.is_required && node.get(key.name).is_some()).count()
            }
            (Self::List(_), _) => usize::from(node.as_list().is_some()),
            (Self::Mapping(_) | Self::Nothing, _) | (_, Some(_)) => 0,
            _ => usize::from(node.as_list().is_none()),
        };
        self.choices().into_iter().rev().max_by_key(fit).unwrap_or(Self::Any)
    }

    /// Its fixed keys. A step may also have the name of a task.
    pub fn keys(self) -> &'static [Key] {
        match self {
            Self::Mapping(keys) => keys,
            Self::Step => STEP.keys(),
            _ => &[],
        }
    }

    /// What stands under `name`.
    pub fn under(self, name: &str) -> Self {
        match (self, self.keys().iter().find(|key| key.name == name)) {
            (_, Some(key)) => key.form,
            (Self::Step | Self::Undo, None) => Self::Inputs { is_built_in: !name.contains('.') },
            (Self::Inputs { is_built_in: true }, _) if name == SHAPING_INPUT => Self::Arguments,
            (Self::Entries(form), _) => *form,
            _ => Self::Any,
        }
    }

    /// What its items are.
    pub fn item(self) -> Self {
        if let Self::List(form) = self { *form } else { Self::Any }
    }
}

/// A node, and how its parent holds it.
#[derive(Clone, Copy, Debug)]
pub struct Level<'a> {
    /// Empty for an item of a list, and for the root.
    pub key: &'a str,
    /// Where that key is.
    pub key_span: Option<Span>,
    /// The node.
    pub node: &'a Node,
    /// What may stand there.
    pub form: Form,
}

impl<'a> Level<'a> {
    pub(crate) fn root(node: &'a Node) -> Self {
        Self { key: "", key_span: None, node, form: Form::FILE }
    }

    /// The entries or the items of its node.
    pub fn children(&self) -> Vec<Self> {
        let form = self.form.fitting(self.node);
        let entries = self.node.as_map().unwrap_or_default().iter();
        let entries = entries.map(|pair| Self {
            key: &pair.key,
            key_span: Some(pair.key_span),
            node: &pair.value,
            form: form.under(&pair.key),
        });
        let items = self.node.as_list().unwrap_or_default().iter();
        entries.chain(items.map(|node| Self { key: "", key_span: None, node, form: form.item() })).collect()
    }

    /// From its key to the end of its value.
    pub fn span(&self) -> Span {
        let first_key = || self.node.as_map()?.first().map(|pair| pair.key_span);
        let key = self.key_span.or_else(first_key).unwrap_or(self.node.span);
        Span { start: key.start.min(self.node.span.start), end: key.end.max(self.node.span.end) }
    }
}

/// The levels from the root to the innermost entry or item that holds `offset`.
pub fn path_to(root: &Node, offset: usize) -> Vec<Level<'_>> {
    let holds = |level: &Level<'_>| (level.span().start..=level.span().end).contains(&offset);
    std::iter::successors(Some(Level::root(root)), |level| level.children().into_iter().rfind(holds)).collect()
}

/// Gives `visit` the path to each node, parents first.
pub fn walk<'a>(root: &'a Node, visit: &mut impl FnMut(&[Level<'a>])) {
    let mut path = Vec::new();
    let mut pending = vec![(0, Level::root(root))];
    while let Some((depth, level)) = pending.pop() {
        path.truncate(depth);
        path.push(level);
        visit(&path);
        pending.extend(level.children().into_iter().rev().map(|child| (depth + 1, child)));
    }
}
