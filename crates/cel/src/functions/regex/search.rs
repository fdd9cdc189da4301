//! Runs a regular expression, paying for what each search does.
//!
//! At worst a search tries every position of the pattern at every byte, and a short search is charged that. Most do far
//! less. So before a longer one, a lazy DFA called the *scout* reads the same text, and is charged for each byte and for
//! each transition that it has to compute. The scout's cache lasts for one evaluation, so the cost does not depend on
//! what ran before.

use std::ops::ControlFlow;
use std::sync::Arc;

use regex_automata::Input;
use regex_automata::hybrid::dfa::Cache;
use regex_automata::util::captures::Captures;

use super::pattern::Pattern;
use crate::eval::Charged;
use crate::{Budget, EvalError};

const SEARCH_WORK: u64 = 16;
/// The work of trying one position of the pattern at one byte.
const TRY_WORK: u64 = 2;
const BYTES_PER_WORK: u64 = 2;
/// Once an evaluation has been charged this much at the worst price, it uses the scout.
const MAX_UNSCOUTED_WORK: u64 = 20_000;

/// A pattern, as one evaluation uses it.
pub(crate) struct Search {
    pattern: Arc<Pattern>,
    unscouted_work: u64,
    cache: Option<Cache>,
}

impl Search {
    pub(super) fn new(pattern: Arc<Pattern>) -> Self {
        Self { pattern, unscouted_work: 0, cache: None }
    }

    /// The number of capturing groups.
    pub(super) fn groups(&self) -> usize {
        self.pattern.groups()
    }

    pub(super) fn is_match(&mut self, text: &str, budget: &mut Budget) -> Result<bool, EvalError> {
        self.pay_for(&Input::new(text).earliest(true), budget)?;
        Ok(self.pattern.regex.is_match(text))
    }

    pub(super) fn first(&mut self, text: &str, budget: &mut Budget) -> Result<Option<Captures>, EvalError> {
        let mut captures = self.pattern.regex.create_captures();
        self.find(&Input::new(text), &mut captures, budget)?;
        Ok(captures.is_match().then_some(captures))
    }

    /// Visits each match, skipping one that overlaps the previous match or is empty and starts where that ended.
    ///
    /// A search can read far past the match that it reports, and the next search reads that text again. The total can
    /// be quadratic, so each search is charged.
    pub(super) fn each(
        &mut self,
        text: &str,
        budget: &mut Budget,
        mut visit: impl FnMut(&Captures, &mut Budget) -> Result<ControlFlow<()>, EvalError>,
    ) -> Charged {
        let mut captures = self.pattern.regex.create_captures();
        let mut from = 0;
        let mut last_end = None;
        while from <= text.len() {
            self.find(&Input::new(text).range(from..), &mut captures, budget)?;
            let Some(found) = captures.get_match() else { break };
            if last_end != Some(found.end()) && visit(&captures, budget)?.is_break() {
                break;
            }
            last_end = Some(found.end());
            from = found.end()
                + if found.is_empty() { text[found.end()..].chars().next().map_or(1, char::len_utf8) } else { 0 };
        }
        Ok(())
    }

    fn find(&mut self, input: &Input<'_>, captures: &mut Captures, budget: &mut Budget) -> Charged {
        let was_scouted = self.pay_for(input, budget)?;
        // No DFA finds groups, or is sure to find where a match starts, so the match itself is paid for at the worst price.
        if was_scouted && let Some(found) = self.pattern.regex.search(input) {
            budget.work(self.worst_price(found.len()))?;
        }
        self.pattern.regex.search_captures(input, captures);
        Ok(())
    }

    fn worst_price(&self, bytes: usize) -> u64 {
        (bytes as u64 + 1).saturating_mul((self.pattern.positions + 1) * TRY_WORK)
    }

    /// Pays for finding where the first match in `input` ends, and says whether the scout set the price.
    fn pay_for(&mut self, input: &Input<'_>, budget: &mut Budget) -> Result<bool, EvalError> {
        budget.work(SEARCH_WORK)?;
        let worst = self.worst_price(input.get_span().len());
        self.unscouted_work = self.unscouted_work.saturating_add(worst);
        let was_scouted = self.unscouted_work > MAX_UNSCOUTED_WORK && self.scout(input, budget)?;
        budget.work(if was_scouted { 0 } else { worst }).map(|()| was_scouted)
    }

    /// False if the pattern has no DFA.
    fn scout(&mut self, input: &Input<'_>, budget: &mut Budget) -> Result<bool, EvalError> {
        const PAID_AT_ONCE: usize = 4096;
        let transition_price = self.worst_price(0);
        let Some(dfa) = self.pattern.scout() else { return Ok(false) };
        if self.cache.is_none() {
            budget.work(self.pattern.scout_price())?;
        }
        let cache = self.cache.get_or_insert_with(|| dfa.create_cache());
        let Ok(mut state) = dfa.start_state_forward(cache, input) else { return Ok(false) };
        for part in input.haystack()[input.start()..].chunks(PAID_AT_ONCE) {
            for (read, &byte) in part.iter().enumerate() {
                let known = (!state.is_tagged()).then(|| dfa.next_state_untagged(cache, state, byte));
                if let Some(next) = known.filter(|next| !next.is_unknown()) {
                    state = next;
                } else {
                    budget.work(transition_price)?;
                    let Ok(next) = dfa.next_state(cache, state, byte) else { return Ok(false) };
                    state = next;
                }
                if state.is_dead() || (state.is_match() && input.get_earliest()) {
                    return budget.work(read as u64 / BYTES_PER_WORK).map(|()| true);
                }
            }
            budget.work(part.len() as u64 / BYTES_PER_WORK)?;
        }
        Ok(true)
    }
}
