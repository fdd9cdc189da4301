//! The cost budget of an evaluation.
//!
//! There are two meters. *Units* follow the CEL profile's published cost model, in which many calls cost 1 whatever
//! they do. *Work* covers what that model leaves out: comparing, searching, and the size of literals. Separate meters
//! bound time and memory without tightening the published limit. Both are charged before the operation is done, and
//! depend only on the expression and its data.
//!
//! The default budget grows with the largest value that the expression reads. So mapping a large list works, and an
//! expression that runs away still stops in about a second.

use crate::{EvalError, Measure, Value};

/// The units that one evaluation may spend, unless its caller says otherwise.
const DEFAULT_UNITS: u64 = 1_000_000;
/// What the default budget gains for each value and each byte of its largest input, and the most that it gains.
const UNITS_PER_INPUT_VALUE: u64 = 64;
const UNITS_PER_INPUT_BYTE: u64 = 8;
const MAX_GAINED_UNITS: u64 = 80_000_000;
/// A smaller input gains nothing.
const MIN_GAINED_UNITS: u64 = 50_000;
const WORK_PER_GAINED_UNIT: u64 = 2;
/// The most new text, and the most members of new lists and maps, in one evaluation. These bound its memory.
const MAX_TEXT_BYTES: u64 = 256 << 20;
const MAX_MADE_VALUES: u64 = 16_000_000;
/// How much work is allowed for each unit of budget. Comparing two scalars costs about 1 work.
const WORK_PER_UNIT: u64 = 64;
/// The bytes of new text that a unit buys.
const BYTES_PER_UNIT: usize = 10;
/// How many bytes can be compared or searched for 1 work.
const BYTES_PER_WORK: u64 = 16;
/// The work of keeping one more value in memory.
const WORK_PER_VALUE: u64 = 16;

pub(crate) type Charged = Result<(), EvalError>;

/// The cost that evaluations may still incur. The default is 1,000,000 units, and more for large inputs.
#[derive(Clone, Debug)]
pub struct Budget {
    limit: u64,
    units_left: u64,
    work_left: u64,
    text_left: u64,
    made: u64,
    /// The units that it has gained. `None` for a fixed budget.
    gained: Option<u64>,
    largest_input: Measure,
}

impl Default for Budget {
    fn default() -> Self {
        Self { gained: Some(0), ..Self::new(DEFAULT_UNITS) }
    }
}

impl Budget {
    /// A fixed budget of so many cost units.
    pub fn new(units: u64) -> Self {
        let work_left = units.saturating_mul(WORK_PER_UNIT);
        Self {
            limit: units,
            units_left: units,
            work_left,
            text_left: MAX_TEXT_BYTES,
            made: 0,
            gained: None,
            largest_input: Measure::default(),
        }
    }

    /// The units spent, by whichever meter has run further.
    pub fn spent(&self) -> u64 {
        let work = self.limit.saturating_mul(WORK_PER_UNIT) + self.gained() * WORK_PER_GAINED_UNIT - self.work_left;
        (self.limit + self.gained() - self.units_left).max(work / WORK_PER_UNIT)
    }

    /// The units that it has gained for a large input.
    pub fn gained(&self) -> u64 {
        self.gained.unwrap_or(0)
    }

    pub(super) fn largest_input(&self) -> Measure {
        self.largest_input
    }

    /// Grows the budget, if an input of this size is the largest so far.
    #[inline]
    pub(crate) fn note_input(&mut self, size: Measure) {
        let earned =
            size.values.saturating_mul(UNITS_PER_INPUT_VALUE).max(size.bytes.saturating_mul(UNITS_PER_INPUT_BYTE));
        if earned >= MIN_GAINED_UNITS
            && let Some(gained) = &mut self.gained
        {
            let more = earned.min(MAX_GAINED_UNITS).saturating_sub(*gained);
            *gained += more;
            self.units_left += more;
            self.work_left += more * WORK_PER_GAINED_UNIT;
            self.largest_input.bytes = self.largest_input.bytes.max(size.bytes);
            self.largest_input.values = self.largest_input.values.max(size.values);
        }
    }

    /// About how many values were put in new lists and maps. A result's other values are shared with what it read.
    pub fn made(&self) -> u64 {
        self.made
    }

    /// Adds `count` values to the total that `made` reports. The caller pays for them separately.
    #[inline]
    pub(crate) fn make(&mut self, count: usize) -> Charged {
        self.made = self.made.saturating_add(count as u64);
        if self.made > MAX_MADE_VALUES { self.exhaust() } else { Ok(()) }
    }

    /// Fails with every unit spent, as any evaluation that is over its budget does.
    #[cold]
    fn exhaust(&mut self) -> Charged {
        self.units(u64::MAX)
    }

    #[inline]
    pub(crate) fn units(&mut self, units: u64) -> Charged {
        take(&mut self.units_left, units)
    }

    #[inline]
    pub(crate) fn work(&mut self, work: u64) -> Charged {
        take(&mut self.work_left, work)
    }

    /// Pays for a call's text or bytes result, beyond the unit that every call costs.
    pub(crate) fn text(&mut self, length: usize) -> Charged {
        take(&mut self.text_left, length as u64).or_else(|_| self.exhaust())?;
        self.units(length.div_ceil(BYTES_PER_UNIT).saturating_sub(1) as u64)
    }

    /// Pays for more of a result that [`Budget::text`] also pays for.
    pub(crate) fn more_text(&mut self, length: usize) -> Charged {
        take(&mut self.text_left, length as u64).or_else(|_| self.exhaust())?;
        self.units((length / BYTES_PER_UNIT) as u64)
    }

    /// Pays for the elements of a list that a call builds.
    pub(crate) fn elements(&mut self, count: usize) -> Charged {
        self.make(count)?;
        self.units(count as u64)
    }

    /// Pays for the members of a list or map that the cost model does not count.
    pub(crate) fn members(&mut self, count: usize) -> Charged {
        self.make(count)?;
        self.values(count)
    }

    /// Pays for holding values that the cost model does not count.
    pub(crate) fn values(&mut self, count: usize) -> Charged {
        self.work((count as u64).saturating_mul(WORK_PER_VALUE))
    }

    /// Pays for reading through bytes.
    #[inline]
    pub(crate) fn scan(&mut self, length: usize) -> Charged {
        self.work(length as u64 / BYTES_PER_WORK)
    }

    /// Pays for reading through a whole value.
    pub(crate) fn walk(&mut self, value: &Value) -> Charged {
        self.work(weight(value))
    }

    /// Pays for comparing two values, which ends with the smaller.
    #[inline]
    pub(crate) fn compare(&mut self, a: &Value, b: &Value) -> Charged {
        self.work(weight(a).min(weight(b)))
    }
}

#[inline]
fn weight(value: &Value) -> u64 {
    match value {
        Value::String(text) => 1 + text.len() as u64 / BYTES_PER_WORK,
        Value::Bytes(_) | Value::List(_) | Value::Map(_) | Value::Optional(_) => {
            let measure = value.measure();
            measure.values.saturating_add(measure.bytes / BYTES_PER_WORK)
        }
        _ => 1,
    }
}

#[inline]
fn take(left: &mut u64, amount: u64) -> Charged {
    let remaining = left.checked_sub(amount);
    *left = remaining.unwrap_or(0);
    remaining.map(drop).ok_or_else(EvalError::over_budget)
}
