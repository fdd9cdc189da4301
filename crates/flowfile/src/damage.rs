//! Tells a fault of its own from one that only follows from text which could not be read.

use std::collections::BTreeSet;

use flowstate_yaml::Span;

use crate::finding::{Code, Finding};

/// What earlier faults have cost the syntax tree.
pub(crate) struct Damage<'a> {
    /// Where those faults are.
    faults: Vec<Span>,
    /// The steps and sections of which some part is missing from the tree.
    regions: Vec<Span>,
    /// The words in those. Any may be a name that the file declares.
    words: BTreeSet<&'a str>,
}

impl<'a> Damage<'a> {
    pub(crate) fn new(text: &'a str, faults: Vec<Span>, regions: Vec<Span>) -> Self {
        let split =
            |text: &'a str, marks: &'static str| text.split(move |c: char| !c.is_alphanumeric() && !marks.contains(c));
        let written = regions.iter().filter_map(|region| text.get(region.range()));
        let words = written
            .flat_map(|text| split(text, "_-").chain(split(text, "_")))
            .filter(|word| !word.is_empty())
            .collect();
        Self { faults, regions, words }
    }

    /// Whether `finding` could go away when the earlier faults are mended.
    pub(crate) fn explains(&self, finding: &Finding) -> bool {
        let Some(subject) = finding.subject else { return !self.regions.is_empty() };
        let overlaps = |spans: &[Span]| spans.iter().any(|span| span.start < subject.end && subject.start < span.end);
        let is_name = matches!(finding.code, Code::UnresolvedReference | Code::RetiredKey);
        let may_be_lost = is_name || matches!(finding.code, Code::General | Code::ConstraintViolation);
        overlaps(&self.faults)
            || is_name && overlaps(&self.regions)
            || may_be_lost && finding.value.split('.').any(|word| self.words.contains(word))
    }
}
