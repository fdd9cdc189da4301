//! The `buf.validate` rules of strings. The numbers are those of the fields of StringRules.

use flowstate_api::rules::{Format, Place, Rule, Unit};

use super::rules::Rules;

const FORMATS: [(u32, Format); 8] = [
    (12, Format::EMAIL),
    (13, Format::HOSTNAME),
    (14, Format::IP),
    (15, Format::IPV4),
    (16, Format::IPV6),
    (17, Format::URI),
    (21, Format::HOST),
    (22, Format::UUID),
];

const PARTS: [(u32, Place); 4] = [(7, Place::Start), (8, Place::End), (9, Place::Anywhere), (23, Place::Nowhere)];

/// What the StringRules `declared` demand.
pub(super) fn rules(declared: &Rules) -> Vec<Rule> {
    let size = |unit, [exact, least, most]: [u32; 3]| {
        let exact = declared.count(exact);
        Rule::size(unit, exact.or(declared.count(least)), exact.or(declared.count(most)))
    };
    let mut rules = Vec::from_iter(size(Unit::Character, [19, 2, 3]));
    rules.extend(size(Unit::Byte, [20, 4, 5]));
    rules.extend(declared.text(6).map(Rule::pattern));
    rules.extend(PARTS.into_iter().filter_map(|(number, place)| Some(Rule::Has(place, declared.text(number)?))));
    for (number, is_wanted) in [(1, true), (10, true), (11, false)] {
        let list = declared.texts(number);
        rules.extend((!list.is_empty()).then_some(Rule::Texts(list, is_wanted)));
    }
    rules.extend(FORMATS.into_iter().filter(|(number, _)| declared.flag(*number)).map(|(_, it)| Rule::Format(it)));
    rules
}
