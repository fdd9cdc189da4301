//! The rules that our schema declares for one field.

use std::ops::Deref;
use std::sync::LazyLock;

use super::{Bound, Breach, Format, Rule, Subject, Unit};
use crate::pb;

/// The rules of a field, ready to apply. It dereferences to the rules as declared.
#[derive(Debug, Default)]
pub struct Rules {
    declared: pb::Rules,
    own: Vec<Rule>,
    key_rules: Option<Box<Rules>>,
    value_rules: Option<Box<Rules>>,
}

static NONE: LazyLock<Rules> = LazyLock::new(Rules::default);

impl Deref for Rules {
    type Target = pb::Rules;

    fn deref(&self) -> &pb::Rules {
        &self.declared
    }
}

impl Rules {
    pub(crate) fn new(declared: pb::Rules) -> Self {
        let size =
            |unit, least: Option<u32>, most: Option<u32>| Rule::size(unit, least.map(u64::from), most.map(u64::from));
        let bound = |limit| Bound { limit, is_inclusive: true };
        let own = [
            declared.required.then_some(Rule::NotEmpty),
            size(Unit::Item, declared.min_items, declared.max_items),
            size(Unit::Character, declared.min_len, declared.max_len),
            size(Unit::Byte, None, declared.max_bytes),
            declared.positive.then_some(Rule::Positive),
            Rule::range(declared.min.map(bound), declared.max.map(bound)),
            match declared.r#in.clone() {
                list if list.is_empty() => None,
                list if declared.any_case => Some(Rule::AnyCase(list)),
                list => Some(Rule::Texts(list, true)),
            },
            (!declared.pattern.is_empty()).then(|| Rule::pattern(declared.pattern.clone())),
            match declared.format.as_known() {
                Some(pb::rules::Format::FORMAT_UUID) => Some(Rule::Format(Format::UUID)),
                Some(pb::rules::Format::FORMAT_URI) => Some(Rule::Format(Format::URI)),
                _ => None,
            },
        ];
        let nested = |rules: Option<&pb::Rules>| rules.map(|rules| Box::new(Self::new(rules.clone())));
        let key_rules = nested(declared.keys.as_option());
        let value_rules = nested(declared.values.as_option());
        Self { declared, own: own.into_iter().flatten().collect(), key_rules, value_rules }
    }

    /// The rules for the field's value as a whole.
    pub fn own(&self) -> &[Rule] {
        &self.own
    }

    /// The rules for each key of a map.
    pub fn keys(&self) -> &Self {
        self.key_rules.as_deref().unwrap_or(&NONE)
    }

    /// The rules for each item of a list, or value of a map.
    pub fn values(&self) -> &Self {
        self.value_rules.as_deref().unwrap_or(&NONE)
    }

    pub(super) fn check(&self, subject: Subject<'_>) -> Result<(), Breach> {
        self.own.iter().try_for_each(|rule| rule.check(subject))
    }
}
