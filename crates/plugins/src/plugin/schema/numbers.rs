//! The `buf.validate` rules of numbers. The twelve types share their field numbers, and differ in encoding.

use flowstate_api::buffa::UnknownFieldData;
use flowstate_api::buffa::encoding::decode_varint;
use flowstate_api::rules::{Bound, Rule};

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
    // Convert through decimal text, so that an `f32` bound of 0.1 becomes the `f64` 0.1 that an author writes.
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
pub(super) fn rules(field: &Rules) -> Vec<Rule> {
    (1..).zip(TYPES).flat_map(|(number, encoding)| of_type(&field.message(number), encoding)).collect()
}

fn of_type(declared: &Rules, encoding: Encoding) -> Vec<Rule> {
    let bound = |number, is_inclusive| encoding.list(declared, number).pop().map(|limit| Bound { limit, is_inclusive });
    let mut rules = Vec::from_iter(Rule::range(bound(4, false).or(bound(5, true)), bound(2, false).or(bound(3, true))));
    for (number, is_wanted) in [(1, true), (6, true), (7, false)] {
        let list = encoding.list(declared, number);
        rules.extend((!list.is_empty()).then_some(Rule::Numbers(list, is_wanted)));
    }
    rules
}
