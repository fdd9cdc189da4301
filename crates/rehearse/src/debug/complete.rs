//! What could finish a partial command: verbs, step ids and names, never values.

use std::collections::BTreeSet;
use std::sync::Arc;

use flowstate_cel::Map;
use flowstate_engine::{Plan, Redactor};

use super::command::first_word;
use super::describe::keys;
use super::target::ids;
use super::verb::Verb;
use super::voice::withholds;

const MAX_COMPLETIONS: usize = 200;

/// Completes commands as they would be read at one stop. It borrows nothing, so a line editor can own it.
#[derive(Clone, Debug)]
pub struct Completer {
    pub(super) verbs: &'static [Verb],
    pub(super) plan: Arc<Plan>,
    pub(super) breakpoints: Vec<String>,
    pub(super) names: Map,
    pub(super) redactor: Redactor,
}

/// The words that could replace the end of a partial command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completions {
    /// Where that end starts, in bytes.
    pub start: usize,
    /// The first 200 words, sorted.
    pub candidates: Vec<String>,
}

impl Completer {
    /// What could finish `partial`.
    pub fn complete(&self, partial: &str) -> Completions {
        let (typed, words) = self.words(partial);
        let shown = |word: &String| word.starts_with(typed) && self.redactor.text(word) == *word;
        let candidates: BTreeSet<_> = words.into_iter().filter(shown).collect();
        Completions {
            start: partial.len() - typed.len(),
            candidates: candidates.into_iter().take(MAX_COMPLETIONS).collect(),
        }
    }

    /// The unfinished word at the end of `partial`, and everything that could stand there.
    fn words<'a>(&self, partial: &'a str) -> (&'a str, Vec<String>) {
        let Some((word, argument)) = finished_word(partial) else {
            return (partial.trim_start(), self.verbs.iter().map(|verb| verb.name().to_owned()).collect());
        };
        let verb = Verb::spelled(word).filter(|verb| self.verbs.contains(verb));
        match (verb, finished_word(argument)) {
            (Some(Verb::Inspect), _) => self.paths(argument),
            (Some(Verb::Delete), None) => (argument, self.breakpoints.clone()),
            (Some(Verb::Break | Verb::Until), None) => {
                (argument.rsplit('/').next().unwrap_or_default(), ids(&self.plan).map(str::to_owned).collect())
            }
            (Some(Verb::Break), Some((_, rest))) => match finished_word(rest) {
                None => (rest, vec!["if".to_owned()]),
                Some(("if", condition)) => self.paths(condition),
                Some(_) => ("", Vec::new()),
            },
            _ => ("", Vec::new()),
        }
    }

    /// The dotted path at the end of `expression`, and each path with the same parent.
    fn paths<'a>(&self, expression: &'a str) -> (&'a str, Vec<String>) {
        let typed = expression.rsplit(|c| c != '.' && !is_name_char(c)).next().unwrap_or_default();
        let parent = &typed[..typed.rfind('.').map_or(0, |dot| dot + 1)];
        let map = parent
            .split_terminator('.')
            .try_fold(&self.names, |map, name| map.field(name)?.as_map().filter(|map| !withholds(&self.redactor, map)));
        let names = map.into_iter().flat_map(keys).filter(|name| is_name(name) && self.redactor.text(name) == *name);
        (typed, names.map(|name| format!("{parent}{name}")).collect())
    }
}

/// The first word of `text` and the rest, if a space has ended that word.
fn finished_word(text: &str) -> Option<(&str, &str)> {
    text.trim_start().contains(char::is_whitespace).then(|| first_word(text))
}

/// Whether a key can follow a dot. No other is offered, which also keeps control characters out.
fn is_name(key: &str) -> bool {
    key.starts_with(|c: char| !c.is_ascii_digit()) && key.chars().all(is_name_char)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
