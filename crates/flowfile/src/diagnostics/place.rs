//! Reads a fault's step and field from where it lies in the file, so that no check has to carry
//! them.

use flowstate_yaml::{Kind, Node, Span, Style};

use self::Segment::{Index, Key};
use crate::read::is_step_grammar;

#[derive(Default)]
pub(super) struct Place<'a> {
    pub(super) step: &'a str,
    pub(super) field: String,
    pub(super) in_undo: bool,
    /// The offset of the `|` or `>`, if the subject is a block scalar under a key.
    pub(super) block_header: Option<usize>,
}

#[derive(Clone, Copy)]
enum Segment<'a> {
    Key(&'a str, Span),
    Index(usize, &'a Node),
}

impl<'a> Place<'a> {
    pub(super) fn of(subject: Span, root: &'a Node, text: &str) -> Self {
        let (path, node) = path_to(subject, root);
        let block_header = match (path.last(), node) {
            (Some(Key(_, key)), Node { style: Style::Block, kind: Kind::String(_), span }) if *span == subject => {
                text.get(key.end..span.start).and_then(|gap| gap.find(['|', '>'])).map(|at| key.end + at)
            }
            _ => None,
        };
        let [Key("steps", _), Index(_, step), rest @ ..] = &path[..] else {
            return Self { field: spelled(&path), block_header, ..Self::default() };
        };
        let (step, rest) = innermost_step(step, rest);
        let field = match rest {
            [Key("undo", _), _, input, ..] => spelled(&[*input]),
            [undo @ Key("undo", _), ..] => spelled(&[*undo]),
            [Key(task, _), inputs @ ..] if !is_step_grammar(task) => spelled(&inputs[..inputs.len().min(1)]),
            [Key("vars" | "with", _), _, ..] => spelled(&rest[..2]),
            _ => spelled(rest),
        };
        let step = step.get("id").and_then(Node::as_str).unwrap_or_default();
        Self { step, field, in_undo: matches!(rest, [Key("undo", _), ..]), block_header }
    }
}

/// The keys and indexes that lead to `subject`, and the node that they lead to.
fn path_to(subject: Span, mut node: &Node) -> (Vec<Segment<'_>>, &Node) {
    let holds = |span: Span| span.start <= subject.start && subject.end <= span.end;
    let mut path = Vec::new();
    loop {
        let is_inside = node.span != subject;
        let next = match &node.kind {
            Kind::Map(pairs) => pairs
                .iter()
                .find(|pair| holds(pair.key_span) || (is_inside && holds(pair.value.span)))
                .map(|pair| (Key(&pair.key, pair.key_span), &pair.value)),
            Kind::List(items) if is_inside => {
                items.iter().position(|item| holds(item.span)).map(|at| (Index(at, &items[at]), &items[at]))
            }
            _ => None,
        };
        let Some((segment, child)) = next else { return (path, node) };
        path.push(segment);
        node = child;
    }
}

fn innermost_step<'p, 'a>(step: &'a Node, path: &'p [Segment<'a>]) -> (&'a Node, &'p [Segment<'a>]) {
    match path {
        [Key("for_each" | "loop", _), Key("steps", _), Index(_, step), rest @ ..]
        | [Key("parallel", _), Index(..), Key("steps", _), Index(_, step), rest @ ..]
        | [Key("switch", _), Key("default", _), Key("steps", _), Index(_, step), rest @ ..]
        | [Key("switch", _), Key("cases", _), Index(..), Key("steps", _), Index(_, step), rest @ ..] => {
            innermost_step(step, rest)
        }
        _ => (step, path),
    }
}

fn spelled(path: &[Segment]) -> String {
    let spell = |(at, segment): (usize, &Segment)| match segment {
        Key(key, _) if at == 0 => (*key).to_owned(),
        Key(key, _) => format!(".{key}"),
        Index(index, _) => format!("[{index}]"),
    };
    path.iter().enumerate().map(spell).collect()
}
