//! Compiles regular expressions, paying for the worst that each could take.

use std::collections::btree_map::{BTreeMap, Entry};

use std::sync::{Arc, OnceLock};

use regex_automata::hybrid::dfa::DFA;
use regex_automata::meta;
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::search::Search;
use super::{CompiledOnce, re2};
use crate::error::brief;

use crate::value::Quoted;
use crate::{Budget, EvalError};

const MAX_PATTERN_BYTES: usize = 32 << 10;
const MAX_AUTOMATON_BYTES: usize = 10 << 20;
const MAX_GROUPS: usize = 100;
const SEARCH_CACHE_BYTES: usize = 256 << 10;

const COMPILE_WORK: u64 = 4_096;
const WORK_PER_PATTERN_BYTE: u64 = 64;
/// For each character range, counted again for each repetition.
const WORK_PER_RANGE: u64 = 64;
/// A search keeps room for every group in every state.
const WORK_PER_RANGE_AND_GROUP: u64 = 16;
const WIDE_CLASS_WORK: u64 = 4_096;
const FOLDED_WIDE_CLASS_WORK: u64 = 400_000;

/// The patterns that one evaluation has paid for.
#[derive(Default)]
pub(crate) struct Patterns(BTreeMap<Arc<str>, Search>);

impl Patterns {
    /// An evaluation pays once for each pattern even if an earlier one compiled it, so that its
    /// cost does not depend on what ran before.
    pub(crate) fn compile(
        &mut self,
        source: &Arc<str>,
        literal: Option<&CompiledOnce>,
        budget: &mut Budget,
    ) -> Result<&mut Search, EvalError> {
        budget.scan(source.len())?;
        let unpaid = match self.0.entry(source.clone()) {
            Entry::Occupied(paid_for) => return Ok(paid_for.into_mut()),
            Entry::Vacant(unpaid) => unpaid,
        };
        let pattern = match literal.and_then(CompiledOnce::get) {
            Some(compiled) => budget.work(compiled.price).map(|()| compiled.clone())?,
            None => {
                let pattern = Arc::new(Pattern::new(source, budget)?);
                literal.inspect(|literal| literal.keep(&pattern));
                pattern
            }
        };
        Ok(unpaid.insert(Search::new(pattern)))
    }
}

/// A compiled regular expression.
#[derive(Debug)]
pub(crate) struct Pattern {
    pub(super) regex: meta::Regex,
    hir: Hir,
    /// A lazy DFA that finds what a search will cost.
    scout: OnceLock<Option<DFA>>,
    /// The work of compiling.
    price: u64,
    /// Its size with its repetitions written out.
    pub(super) positions: u64,
}

impl Pattern {
    fn new(source: &str, budget: &mut Budget) -> Result<Self, EvalError> {
        let invalid =
            |why: String| EvalError::new(format!("invalid regular expression {}: {why}", brief(Quoted(source))));
        if source.len() > MAX_PATTERN_BYTES {
            return Err(invalid(format!("it is longer than {MAX_PATTERN_BYTES} bytes")));
        }
        let mut price = 0_u64;
        let mut pay = |work: u64| budget.work(work).map(|()| price += work);

        pay(COMPILE_WORK + source.len() as u64 * WORK_PER_PATTERN_BYTE)?;
        let translation = re2::translate(source).map_err(|error| invalid(error.to_string()))?;
        pay(translation.wide_classes
            * if translation.may_ignore_case { FOLDED_WIDE_CLASS_WORK } else { WIDE_CLASS_WORK })?;
        let hir = regex_syntax::parse(&translation.text).map_err(|error| invalid(reason(&error)))?;
        let groups = hir.properties().explicit_captures_len();
        if groups > MAX_GROUPS {
            return Err(invalid(format!("it has more than {MAX_GROUPS} capturing groups; write some as `(?:…)`")));
        }
        pay(size(&hir, ranges).saturating_mul(WORK_PER_RANGE + groups as u64 * WORK_PER_RANGE_AND_GROUP))?;
        let config =
            meta::Config::new().nfa_size_limit(Some(MAX_AUTOMATON_BYTES)).hybrid_cache_capacity(SEARCH_CACHE_BYTES);
        let regex = meta::Builder::new()
            .configure(config)
            .build_from_hir(&hir)
            .map_err(|_| invalid(format!("it compiles to more than {MAX_AUTOMATON_BYTES} bytes; repeat less")))?;
        Ok(Self { regex, positions: size(&hir, |_| 1), hir, scout: OnceLock::new(), price })
    }

    /// About how much memory it holds once it has searched.
    pub(super) fn most_bytes(&self) -> usize {
        self.regex.memory_usage() + SEARCH_CACHE_BYTES
    }

    /// The number of capturing groups.
    pub(super) fn groups(&self) -> usize {
        self.regex.captures_len() - 1
    }

    /// The work of preparing the scout for an evaluation.
    pub(super) fn scout_price(&self) -> u64 {
        size(&self.hir, ranges)
    }

    pub(super) fn scout(&self) -> Option<&DFA> {
        let build = || {
            let config = thompson::Config::new().which_captures(WhichCaptures::None);
            let nfa = thompson::Compiler::new().configure(config).build_from_hir(&self.hir).ok()?;
            let config = DFA::config().cache_capacity(SEARCH_CACHE_BYTES).skip_cache_capacity_check(true);
            DFA::builder().configure(config).build_from_nfa(nfa).ok()
        };
        self.scout.get_or_init(build).as_ref()
    }
}

/// The size of a pattern with its repetitions written out.
fn size(hir: &Hir, of_class: fn(&Class) -> u64) -> u64 {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => 1,
        HirKind::Literal(literal) => literal.0.len() as u64,
        HirKind::Class(class) => of_class(class).max(1),
        HirKind::Capture(group) => size(&group.sub, of_class).saturating_add(1),
        HirKind::Repetition(repeated) => {
            size(&repeated.sub, of_class).saturating_mul(repeated.max.unwrap_or(repeated.min).max(1).into())
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(|part| size(part, of_class)).fold(0, u64::saturating_add)
        }
    }
}

fn ranges(class: &Class) -> u64 {
    match class {
        Class::Unicode(class) => class.ranges().len() as u64,
        Class::Bytes(class) => class.ranges().len() as u64,
    }
}

/// Only the reason for the error. Its full text quotes our translation of the RE2 pattern, which the author never wrote.
fn reason(error: &regex_syntax::Error) -> String {
    match error {
        regex_syntax::Error::Parse(error) => error.kind().to_string(),
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        other => other.to_string(),
    }
}
