//! The `buf.validate` rules of a field, read from the wire form of its options.

use buffa_descriptor::generated::descriptor::{EnumDescriptorProto, FieldDescriptorProto};
use flowstate_api::buffa::{ExtensionSet, UnknownFieldData, UnknownFields};
use flowstate_api::rules::{Rule, Unit};
use flowstate_cel::{Map, Value};
use flowstate_engine::{Constraint, Expression};

use super::{numbers, strings};

/// `buf.validate.field`, in FieldOptions.
const EXTENSION: u32 = 1159;

// The fields of FieldRules.
const STRING: u32 = 14;
const ENUM: u32 = 16;
const REPEATED: u32 = 18;
const MAP: u32 = 19;
const CEL: u32 = 23;
const REQUIRED: u32 = 25;
const IGNORE: u32 = 27;
const CEL_EXPRESSION: u32 = 29;

const IGNORE_ALWAYS: u64 = 3;

/// The enum that a field's values belong to, if they do.
pub(super) type Element<'a> = Option<&'a EnumDescriptorProto>;

/// A message of `buf.validate`, by its field numbers.
#[derive(Default)]
pub(super) struct Rules(UnknownFields);

impl Rules {
    pub(super) fn of(field: &FieldDescriptorProto) -> Self {
        let options = field.options.as_option().map(|options| Self(options.unknown_fields().clone()));
        options.unwrap_or_default().field_rules(EXTENSION)
    }

    pub(super) fn all(&self, number: u32) -> impl Iterator<Item = &UnknownFieldData> {
        self.0.iter().filter(move |field| field.number == number).map(|field| &field.data)
    }

    fn chunks(&self, number: u32) -> impl Iterator<Item = &[u8]> {
        self.all(number).filter_map(|data| match data {
            UnknownFieldData::LengthDelimited(bytes) => Some(bytes.as_slice()),
            _ => None,
        })
    }

    /// The message in field `number`. If the field occurs several times, its parts are merged, as protobuf requires.
    pub(super) fn message(&self, number: u32) -> Self {
        Self::decode(&Vec::from_iter(self.chunks(number)).concat())
    }

    fn decode(bytes: &[u8]) -> Self {
        Self(UnknownFields::decode_from_slice(bytes).unwrap_or_default())
    }

    fn field_rules(&self, number: u32) -> Self {
        let rules = self.message(number);
        if rules.count(IGNORE) == Some(IGNORE_ALWAYS) { Self::default() } else { rules }
    }

    pub(super) fn texts(&self, number: u32) -> Vec<String> {
        self.chunks(number).map(|bytes| String::from_utf8_lossy(bytes).into_owned()).collect()
    }

    pub(super) fn text(&self, number: u32) -> Option<String> {
        self.texts(number).pop()
    }

    pub(super) fn count(&self, number: u32) -> Option<u64> {
        if let UnknownFieldData::Varint(count) = self.all(number).last()? { Some(*count) } else { None }
    }

    pub(super) fn flag(&self, number: u32) -> bool {
        self.count(number).is_some_and(|flag| flag != 0)
    }

    pub(super) fn is_required(&self) -> bool {
        self.flag(REQUIRED) || self.message(REPEATED).flag(1) && !self.flag(IGNORE)
    }

    pub(super) fn of_single(&self, element: Element<'_>) -> Vec<Constraint> {
        let own = strings::rules(&self.message(STRING)).into_iter().chain(numbers::rules(self)).map(Constraint::from);
        let members = element.map(|declared| membership(declared, &self.message(ENUM)));
        members.into_iter().chain(self.completed(own)).collect()
    }

    pub(super) fn of_list(&self, element: Element<'_>) -> Vec<Constraint> {
        let rules = self.message(REPEATED);
        let unique = rules.flag(3).then(|| Constraint::new("no item twice", is_unique));
        let items = rules.field_rules(4).of_single(element).into_iter().map(Constraint::of_items);
        self.completed(rules.item_count().into_iter().chain(unique).chain(items))
    }

    pub(super) fn of_map(&self, element: Element<'_>) -> Vec<Constraint> {
        let rules = self.message(MAP);
        let keys = rules.field_rules(4).of_single(None).into_iter().map(Constraint::of_keys);
        let values = rules.field_rules(5).of_single(element).into_iter().map(Constraint::of_values);
        self.completed(rules.item_count().into_iter().chain(keys).chain(values))
    }

    fn item_count(&self) -> Option<Constraint> {
        Rule::size(Unit::Item, self.count(1), self.count(2)).map(Constraint::from)
    }

    /// `own`, followed by the field's CEL rules. If `ignore` is set, none of them applies to a zero value.
    fn completed(&self, own: impl Iterator<Item = Constraint>) -> Vec<Constraint> {
        let described = self.chunks(CEL).map(Self::decode).filter_map(|rule| Some(in_cel(rule.text(3)?, rule.text(2))));
        let all = own.chain(described).chain(self.texts(CEL_EXPRESSION).into_iter().map(|source| in_cel(source, None)));
        if self.flag(IGNORE) { all.map(Constraint::unless_empty).collect() } else { all.collect() }
    }
}

/// The constraint for an enum. An author may write `ENGINE_SQLITE` or `sqlite`, but never `ENGINE_UNSPECIFIED`.
fn membership(declared: &EnumDescriptorProto, rules: &Rules) -> Constraint {
    let members = declared.value.iter().filter_map(|member| Some((member.name.as_deref()?, member.number?)));
    let prefix = members.clone().find_map(|(name, _)| name.strip_suffix("UNSPECIFIED")).unwrap_or_default();
    let [only, listed, barred] = [1, 3, 4].map(|number| numbers::INT32.list(rules, number));
    let is_allowed = |&(name, number): &(&str, i32)| {
        let admits = |list: &[f64]| list.is_empty() || list.contains(&number.into());
        admits(&only) && admits(&listed) && !barred.contains(&number.into()) && !name.ends_with("UNSPECIFIED")
    };
    let full: Vec<_> = members.filter(is_allowed).map(|(name, _)| name).collect();
    let short: Vec<_> = full.iter().map(|name| name.strip_prefix(prefix).unwrap_or(name).to_lowercase()).collect();
    let phrase = format!("one of {}", short.join(", "));
    let spellings: Vec<_> = full.into_iter().map(str::to_owned).chain(short).collect();
    Constraint::new(phrase, move |value| {
        value.as_str().is_none_or(|written| spellings.iter().any(|name| name.eq_ignore_ascii_case(written)))
    })
}

/// A rule gives false or a complaint when it is broken. One that cannot be evaluated here is left to the plugin.
fn in_cel(source: String, message: Option<String>) -> Constraint {
    let expression = Expression::parse(&source).ok();
    Constraint::new(message.filter(|message| !message.is_empty()).unwrap_or(source), move |value| {
        match expression.as_ref().map(|expression| expression.eval(&Map::from_iter([("this", value.clone())]))) {
            Some(Ok(Value::Bool(holds))) => holds,
            Some(Ok(Value::String(complaint))) => complaint.is_empty(),
            _ => true,
        }
    })
}

fn is_unique(value: &Value) -> bool {
    let mut seen = std::collections::BTreeSet::new();
    value.as_list().is_none_or(|list| list.iter().all(|item| seen.insert(item.to_string())))
}
