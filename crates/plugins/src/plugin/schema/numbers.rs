//! The `buf.validate` rules of numbers. The twelve types share their field numbers, and differ in encoding.

use flowstate_api::buffa::UnknownFieldData;
use flowstate_api::buffa::encoding::decode_varint;
use flowstate_cel::Value;
use flowstate_engine::Constraint;

use super::rules::Rules;

/// How one type of number is written.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    /// In bytes; none for a varint.
    width: Option<usize>,
    from_bits: fn(u64) -> f64,
}

pub(super) const INT32: Encoding = Encoding { width: None, from_bits: |bits| bits.cast_signed() as f64 };
const UNSIGNED: Encoding = Encoding { width: None, from_bits: |bits| bits as f64 };
const ZIGZAG: Encoding =
    Encoding { width: None, from_bits: |bits| ((bits >> 1).cast_signed() ^ -(bits & 1).cast_signed()) as f64 };

/// In the order of their fields in FieldRules, from `float` = 1 to `sfixed64` = 12.
const TYPES: [Encoding; 12] = [
    // By way of its digits, so that a bound of 0.1 admits the 0.1 that an author writes.
    Encoding { width: Some(4), from_bits: |bits| f32::from_bits(bits as u32).to_string().parse().unwrap_or(f64::NAN) },
    Encoding { width: Some(8), from_bits: f64::from_bits },
    INT32,
    INT32,
    UNSIGNED,
    UNSIGNED,
    ZIGZAG,
    ZIGZAG,
    Encoding { width: Some(4), ..UNSIGNED },
    Encoding { width: Some(8), ..UNSIGNED },
    Encoding { width: Some(4), from_bits: |bits| (bits as u32).cast_signed().into() },
    Encoding { width: Some(8), ..INT32 },
];

impl Encoding {
    /// The values of a field, packed or not.
    pub(super) fn list(self, rules: &Rules, number: u32) -> Vec<f64> {
        let bits = rules.all(number).flat_map(|data| match data {
            UnknownFieldData::Varint(bits) | UnknownFieldData::Fixed64(bits) => vec![*bits],
            UnknownFieldData::Fixed32(bits) => vec![u64::from(*bits)],
            UnknownFieldData::LengthDelimited(packed) => self.unpack(packed),
            UnknownFieldData::Group(_) => Vec::new(),
        });
        bits.map(self.from_bits).collect()
    }

    fn unpack(self, mut packed: &[u8]) -> Vec<u64> {
        let little_endian = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match self.width {
            Some(width) => packed.chunks_exact(width).map(little_endian).collect(),
            None => std::iter::from_fn(|| decode_varint(&mut packed).ok()).collect(),
        }
    }
}

/// What the FieldRules `field` demand of a number.
pub(super) fn constraints(field: &Rules) -> Vec<Constraint> {
    (1..).zip(TYPES).flat_map(|(number, encoding)| of_type(&field.message(number), encoding)).collect()
}

fn of_type(rules: &Rules, encoding: Encoding) -> impl Iterator<Item = Constraint> + use<> {
    let bound = |number, words, admits| encoding.list(rules, number).pop().map(|limit| Bound { words, limit, admits });
    let upper = bound(2, "less than", f64::lt as Comparison).or_else(|| bound(3, "at most", f64::le));
    let lower = bound(4, "more than", f64::gt).or_else(|| bound(5, "at least", f64::ge));
    let range = match (lower, upper) {
        // A lower bound above the upper one excludes what is between them.
        (Some(low), Some(high)) if low.limit > high.limit => {
            Some(on_number(format!("{high} or {low}"), move |number| high.admits(number) || low.admits(number)))
        }
        (Some(low), Some(high)) => {
            Some(on_number(format!("{low} and {high}"), move |number| low.admits(number) && high.admits(number)))
        }
        (low, high) => low.or(high).map(|bound| on_number(bound.to_string(), move |number| bound.admits(number))),
    };
    let lists = [(1, "exactly", true), (6, "one of", true), (7, "none of", false)].map(|(field, words, wanted)| {
        let list = Some(encoding.list(rules, field)).filter(|list| !list.is_empty())?;
        let phrase = format!("{words} {}", Vec::from_iter(list.iter().map(f64::to_string)).join(", "));
        Some(on_number(phrase, move |number| list.contains(&number) == wanted))
    });
    range.into_iter().chain(lists.into_iter().flatten())
}

type Comparison = fn(&f64, &f64) -> bool;

#[derive(Clone, Copy)]
struct Bound {
    words: &'static str,
    limit: f64,
    admits: Comparison,
}

impl Bound {
    fn admits(self, number: f64) -> bool {
        (self.admits)(&number, &self.limit)
    }
}

impl std::fmt::Display for Bound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.words, self.limit)
    }
}

fn on_number(phrase: String, holds: impl Fn(f64) -> bool + Send + Sync + 'static) -> Constraint {
    Constraint::new(phrase, move |value| match value {
        Value::Int(number) => holds(*number as f64),
        Value::Uint(number) => holds(*number as f64),
        Value::Double(number) => holds(*number),
        _ => true,
    })
}
