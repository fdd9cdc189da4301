//! Gives each comment and blank line to an entry, and puts the entries in order.

use flowstate_engine::Catalog;
use flowstate_yaml::{Document, Kind, Span, Style};

use crate::syntax::SHAPING_INPUT;
use crate::tools::{Form, Level, line_before};

/// An entry of a mapping, an item of a list, or the root.
pub(super) struct Entry<'a> {
    pub(super) level: Level<'a>,
    /// Indexes into the file's entries.
    pub(super) children: Vec<usize>,
    /// The `|` or `>` of a block scalar, with its indicators.
    pub(super) header: &'a str,
    /// Whether a blank line comes before it.
    pub(super) is_spaced: bool,
    pub(super) above: Vec<Comment<'a>>,
    pub(super) beside: Option<&'a str>,
    pub(super) below: Vec<Comment<'a>>,
    parent: usize,
    /// Where its key or its dash is.
    start: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Comment<'a> {
    pub(super) text: &'a str,
    pub(super) is_spaced: bool,
}

impl Entry<'_> {
    pub(super) fn is_bare(&self) -> bool {
        !self.is_spaced && self.above.is_empty() && self.beside.is_none() && self.below.is_empty()
    }
}

/// All entries, with the root first. `text` has only line feeds.
pub(super) fn arrange<'a>(text: &'a str, document: &'a Document) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    let mut pending = vec![(0, Level::root(&document.root))];
    while let Some((parent, level)) = pending.pop() {
        let index = entries.len();
        entries.push(entry(text, &document.comments, level, parent));
        entries[parent].children.extend((index > 0).then_some(index));
        pending.extend(level.children().into_iter().rev().map(|child| (index, child)));
    }
    entries[0].start = 0;
    entries[0].is_spaced = false;
    let mut last_below = None;
    document.comments.iter().for_each(|&comment| attach(text, &mut entries, comment, &mut last_below));
    keep_heading_on_top(&mut entries);
    for index in 0..entries.len() {
        let Level { key, form, node, .. } = entries[index].level;
        let form = form.fitting(node);
        let mut children = std::mem::take(&mut entries[index].children);
        children.sort_by_key(|&child| rank(form, key, entries[child].level.key));
        // A block starts with no blank line.
        if let Some(&first) = children.first().filter(|&&first| index > 0 && entries[first].above.is_empty()) {
            entries[first].is_spaced = false;
        }
        entries[index].children = children;
    }
    entries
}

fn entry<'a>(text: &'a str, comments: &[Span], level: Level<'a>, parent: usize) -> Entry<'a> {
    let mut start = level.span().start;
    let mut header = "";
    if level.node.style == Style::Block && level.node.as_str().is_some() {
        let mut end = text[..level.node.span.start].trim_end().len();
        if let Some(comment) = comments.get(comments.partition_point(|it| it.end < end)).filter(|it| it.start < end) {
            end = text[..comment.start].trim_end().len();
        }
        header = text[..end].rsplit(char::is_whitespace).next().unwrap_or_default();
        start = start.min(end - header.len());
    }
    if level.key_span.is_none() {
        start = text[..start].trim_end().strip_suffix('-').map_or(start, str::len);
    }
    let is_spaced = is_spaced(text, start);
    Entry {
        level,
        children: Vec::new(),
        header,
        is_spaced,
        above: Vec::new(),
        beside: None,
        below: Vec::new(),
        parent,
        start,
    }
}

/// Whether `offset` begins a line that follows a blank one.
fn is_spaced(text: &str, offset: usize) -> bool {
    let before = &text[..offset];
    before[before.trim_end().len()..].matches('\n').count() > 1
}

/// `last_below` is the latest comment that went below an entry: which entry came next, and which one got it.
fn attach<'a>(text: &'a str, entries: &mut [Entry<'a>], span: Span, last_below: &mut Option<(usize, usize)>) {
    let comment = Comment { text: text[span.range()].trim_end(), is_spaced: is_spaced(text, span.start) };
    let next = entries.partition_point(|entry| entry.start <= span.start);
    let previous = last_below.filter(|(before, _)| *before == next).map_or(next - 1, |(_, holder)| holder);
    let open = Vec::from_iter(
        std::iter::successors(Some(previous), |&index| Some(entries[index].parent)).take_while(|&index| index > 0),
    );
    let before = line_before(text, span.start);
    if !before.trim_matches([' ', '\t', '-']).is_empty() && previous > 0 {
        // After `}` or `]`, it is about all that was just closed.
        let has_closed = |index: &&usize| {
            let node = entries[**index].level.node;
            node.style == Style::Plain && (span.start - before.len()..=span.start).contains(&node.span.end)
        };
        let entry = &mut entries[*open.iter().rfind(has_closed).unwrap_or(&previous)];
        let shares_its_line =
            entry.level.key_span.is_none() && matches!(entry.level.node.kind, Kind::Map(_) | Kind::List(_));
        match entry.beside {
            None if !shares_its_line => entry.beside = Some(comment.text),
            _ => entry.above.push(Comment { is_spaced: std::mem::take(&mut entry.is_spaced), ..comment }),
        }
        return;
    }
    // A comment that is indented further than what follows ends the block above it.
    let column = |index: usize| entries.get(index).map_or(0, |entry| line_before(text, entry.start).len());
    let is_first_above = entries.get(next).map_or(entries[0].below.is_empty(), |entry| entry.above.is_empty());
    let holder = open
        .iter()
        .copied()
        .find(|&index| is_first_above && (column(next) + 1..=before.len()).contains(&column(index)));
    match (holder, next < entries.len()) {
        (Some(holder), _) => {
            *last_below = Some((next, holder));
            entries[holder].below.push(comment);
        }
        (None, true) => entries[next].above.push(comment),
        (None, false) => entries[0].below.push(comment),
    }
}

/// The comments before the first key stay at the top, except those that stand right above a key that moves.
fn keep_heading_on_top(entries: &mut [Entry<'_>]) {
    let [root, first, ..] = entries else { return };
    let heading = match first.is_spaced || first.level.key == "edition" {
        true => first.above.len(),
        false => first.above.iter().rposition(|comment| comment.is_spaced).unwrap_or(0),
    };
    root.above = first.above.drain(..heading).collect();
    root.is_spaced = heading > 0 && first.above.first().map_or(first.is_spaced, |comment| comment.is_spaced);
}

/// Where `key` goes in the mapping under `parent`. Keys of equal rank keep their order.
fn rank<'a>(form: Form, parent: &str, key: &'a str) -> (usize, &'a str) {
    let place = |name| form.keys().iter().position(|key| key.name == name);
    match form {
        // Other tasks are not looked up, so that the layout does not depend on which servers are running.
        Form::Inputs { .. } => {
            let declared = Catalog::builtin()
                .task(parent)
                .and_then(|task| task.inputs.as_ref()?.iter().position(|input| input.name == key));
            (declared.filter(|_| key != SHAPING_INPUT).unwrap_or(usize::MAX), key)
        }
        Form::Arguments => (0, key),
        // A task stands where the other kinds of step do.
        _ => (place(key).or_else(|| place("value")).unwrap_or(0), ""),
    }
}
