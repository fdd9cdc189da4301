//! Mends a Flowfile by editing its text. Lines that need no edit keep their bytes.

mod aliases;
mod edition;

use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_yaml::{Lines, Options, Span, parse};

use super::with_line_ends;
use crate::finding::{Code, Finding, Safety};
use crate::{Diagnostics, Resolver, analyze};

/// One edit can uncover another fault, and a file shows at most 100 at a time.
const MAX_ROUNDS: usize = 64;

/// What to do beside the safe edits of diagnostics.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fixes {
    /// Expand aliases, and rewrite the file for the current edition.
    pub rewrites: bool,
    /// Update the stale digests of `use` entries.
    pub repin: bool,
}

/// A file after its fixes.
#[derive(Clone, Debug, Default)]
pub struct Fixed {
    /// Its new text.
    pub text: String,
    /// What was changed. A line is as of the moment of that change.
    pub changes: Vec<pb::FixChange>,
    /// Why the file cannot be converted. If there are any, `text` is as it was.
    pub refusals: Vec<pb::Diagnostic>,
}

/// `text` in place of `span`.
struct Change {
    span: Span,
    text: String,
    /// Empty if another change speaks for it.
    message: String,
}

/// Fixes the Flowfile or module `name`. Faults that have no safe edit stay in it.
pub fn fix(name: &str, text: &str, catalog: &Catalog, resolver: &dyn Resolver, fixes: Fixes) -> Fixed {
    let faults = |text: &str| analyze(name, text.as_bytes(), catalog, resolver).result.err();
    let mut fixed = Fixed { text: text.into(), ..Fixed::default() };
    let outcome =
        fixed.mend(fixes, &faults).and_then(|()| if fixes.rewrites { fixed.rewrite(fixes, &faults) } else { Ok(()) });
    match outcome {
        Ok(()) => fixed,
        Err(refusal) => Fixed { text: text.into(), changes: Vec::new(), refusals: refusal.iter().cloned().collect() },
    }
}

/// A test file has only its `edition` to update.
pub fn fix_test_file(text: &str) -> Fixed {
    let mut fixed = Fixed { text: text.into(), ..Fixed::default() };
    fixed.apply(Vec::from_iter(parse(text, Options { aliases: true }).ok().as_ref().and_then(edition::new_edition)));
    fixed
}

impl Fixed {
    /// Makes safe edits until none is left.
    fn mend(&mut self, fixes: Fixes, faults: &impl Fn(&str) -> Option<Diagnostics>) -> Result<(), Diagnostics> {
        let expanded = parse(&self.text, Options { aliases: true }).ok().filter(|_| fixes.rewrites);
        if let Some(expanded) = expanded {
            aliases::expand(self, &expanded).map_err(|finding| self.refusal(finding))?;
        }
        for _ in 0..MAX_ROUNDS {
            let Some(found) = faults(&self.text) else { return Ok(()) };
            let is_wanted = |code, safety| {
                safety == Safety::Safe || (fixes.repin && (code, safety) == (Code::ModulePinMismatch, Safety::Pin))
            };
            let edits = found
                .edits()
                .filter(|(code, edit, _)| is_wanted(*code, edit.safety) && self.text[edit.span.range()] != edit.text);
            let changes = Vec::from_iter(edits.map(|(_, edit, fault)| {
                let cause = fault.message.split(';').next().unwrap_or_default();
                Change { span: edit.span, text: edit.text.clone(), message: format!("{cause}: {}", edit.title) }
            }));
            if changes.is_empty() {
                let has_bad_module =
                    found.coded().any(|(code, _)| matches!(code, Code::ModuleRefused | Code::ModulePinMismatch));
                return if fixes.repin && has_bad_module { Err(found) } else { Ok(()) };
            }
            self.apply(changes);
        }
        Err(Diagnostics::of_file("each repair leads to another; mend the faults that `flow validate` shows by hand"))
    }

    /// Rewrites for the current edition, which must add no fault.
    fn rewrite(&mut self, fixes: Fixes, faults: &impl Fn(&str) -> Option<Diagnostics>) -> Result<(), Diagnostics> {
        let changes = edition::rewrites(&self.text).map_err(|finding| self.refusal(finding))?;
        if changes.is_empty() {
            return Ok(());
        }
        let count = |found: &Diagnostics| found.iter().count();
        let before = faults(&self.text).as_ref().map_or(0, count);
        self.apply(changes);
        faults(&self.text).filter(|found| count(found) > before).map_or_else(|| self.mend(fixes, faults), Err)
    }

    fn refusal(&self, finding: Box<Finding>) -> Diagnostics {
        Diagnostics::new(&self.text, None, [*finding].into_iter().collect())
    }

    /// Of two changes that overlap, only the first is made.
    fn apply(&mut self, mut changes: Vec<Change>) {
        changes.sort_by_key(|change| change.span);
        let lines = Lines::new(&self.text);
        let mut text = String::new();
        let mut done = 0;
        for Change { span, text: new, message } in changes {
            if span.start >= done {
                text.extend([
                    &self.text[done..span.start],
                    &with_line_ends(&quoted_like(new, &self.text[span.range()]), &self.text),
                ]);
                done = span.end;
                let line = lines.position(span.start).line as u32;
                self.changes.extend((!message.is_empty()).then_some(pb::FixChange { line, message }));
            }
        }
        self.text = text + &self.text[done..];
    }
}

/// One name in place of another keeps its quotes, so that a file that is JSON stays JSON.
fn quoted_like(new: String, old: &str) -> String {
    let is_name = new.starts_with(char::is_alphabetic)
        && new.chars().all(|letter| letter.is_alphanumeric() || "_.-".contains(letter))
        && !["true", "false", "null"].contains(&&*new);
    match ['"', '\'']
        .into_iter()
        .find(|&quote| is_name && old.starts_with(quote) && old.ends_with(quote) && old.matches(quote).count() == 2)
    {
        Some(quote) => format!("{quote}{new}{quote}"),
        None => new,
    }
}
