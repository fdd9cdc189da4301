//! Writes arranged entries as YAML.

use flowstate_yaml::Style;

use super::entries::{Comment, Entry};
use super::scalars::{self, Context};

const INDENT: usize = 2;
/// A list of scalars goes on its key's line if that is then no longer than this.
const MAX_LINE_CHARS: usize = 100;

pub(super) fn print(text: &str, entries: Vec<Entry<'_>>) -> String {
    let mut printer = Printer { text, entries: &entries, out: String::new(), takes_blank: false };
    let root = &entries[0];
    printer.comments(&root.above, 0);
    printer.blank_if(root.is_spaced);
    printer.children(root, 0);
    printer.comments(&root.below, 0);
    printer.out
}

struct Printer<'a> {
    text: &'a str,
    entries: &'a [Entry<'a>],
    out: String,
    /// False at the start of a block, after a blank line, and where a blank line would be part of a value.
    takes_blank: bool,
}

impl<'a> Printer<'a> {
    fn line(&mut self, indent: usize, line: &str) {
        if !line.is_empty() {
            self.out.extend(std::iter::repeat_n(' ', indent));
        }
        self.out.extend([line, "\n"]);
        self.takes_blank = true;
    }

    fn blank_if(&mut self, is_spaced: bool) {
        if is_spaced && std::mem::take(&mut self.takes_blank) {
            self.out.push('\n');
        }
    }

    fn comments(&mut self, comments: &[Comment<'_>], indent: usize) {
        for comment in comments {
            self.blank_if(comment.is_spaced);
            self.line(indent, comment.text);
        }
    }

    fn children(&mut self, parent: &Entry<'_>, indent: usize) {
        self.takes_blank = false;
        parent.children.iter().for_each(|&child| self.with_comments_above(&self.entries[child], indent));
    }

    fn with_comments_above(&mut self, entry: &'a Entry<'a>, indent: usize) {
        self.comments(&entry.above, indent);
        self.blank_if(entry.is_spaced);
        // An item's first key shares the line of its dash, so that key's comments go above the dash.
        let mut inner = entry;
        while let (None, Some(&first)) = (inner.level.key_span, inner.children.first()) {
            inner = &self.entries[first];
            self.comments(&inner.above, indent);
        }
        self.entry(entry, indent, &" ".repeat(indent));
    }

    /// `start` is what its first line begins with: spaces, and the dashes of the items that it is first in.
    fn entry(&mut self, entry: &'a Entry<'a>, indent: usize, start: &str) {
        let level = entry.level;
        let head = match level.key_span {
            Some(span) => {
                format!("{start}{}:", scalars::string(level.key, self.text[span.range()] == *level.key, Context::Key))
            }
            None => format!("{start}-"),
        };
        let beside = entry.beside.map(|comment| format!(" {comment}")).unwrap_or_default();
        let inner = indent + INDENT;
        if let Some(value) =
            scalars::one_line(self.text, level.node, Context::Value).or_else(|| self.in_brackets(entry, &head))
        {
            self.line(0, &format!("{}{beside}", format!("{head} {value}").trim_end_matches(' ')));
        } else if let (None, [first, rest @ ..]) = (level.key_span, &entry.children[..]) {
            self.entry(&self.entries[*first], inner, &format!("{head} "));
            rest.iter().for_each(|&child| self.with_comments_above(&self.entries[child], inner));
        } else if !entry.children.is_empty() {
            self.line(0, &format!("{head}{beside}"));
            self.children(entry, inner);
        } else if level.node.style == Style::Block {
            let (header, lines) = scalars::block(self.text, level.node, entry.header);
            self.line(0, &format!("{head} {header}{beside}"));
            lines.into_iter().for_each(|line| self.line(inner, line));
            self.takes_blank = !header.ends_with('+');
        } else {
            let written = format!("{}{beside}", &self.text[level.node.span.range()]);
            let mut lines = written.split('\n').map(|line| line.trim_start_matches([' ', '\t']));
            self.line(0, &format!("{head} {}", lines.next().unwrap_or_default()));
            lines.for_each(|line| self.line(inner, line));
        }
        self.comments(&entry.below, indent);
    }

    /// A short list of scalars, with no fence and no comment among them, as `[a, b]`.
    fn in_brackets(&self, entry: &Entry<'_>, head: &str) -> Option<String> {
        entry.level.node.as_list()?;
        let item = |&index: &usize| {
            let item = Some(&self.entries[index]).filter(|item| item.is_bare())?;
            scalars::one_line(self.text, item.level.node, Context::InBrackets).filter(|text| !text.contains("${"))
        };
        let list = format!("[{}]", entry.children.iter().map(item).collect::<Option<Vec<_>>>()?.join(", "));
        (head.chars().count() + 1 + list.chars().count() <= MAX_LINE_CHARS).then_some(list)
    }
}
