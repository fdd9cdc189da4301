//! Records: maps whose keys are known, and how one type suits another field by field.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::Type;

/// A field that holds more levels of records than this is `dyn`.
const MAX_DEPTH: usize = 12;
/// How many pairs of types one comparison looks at. Records share their parts, so a full walk could be exponential.
const MAX_COMPARED: u32 = 4096;

/// How sure the checker is that a record has no other fields than those that it lists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fields {
    /// It can have no other. These are the ones that it must have.
    Closed(BTreeSet<String>),
    /// It was written with exactly these.
    Written,
    /// Another program says that it has these.
    Described,
    /// It may have any other.
    Open,
}

/// The type of a map whose keys are known. Two are equal only if one is a clone of the other.
#[derive(Clone)]
pub struct Record(Arc<Parts>);

struct Parts {
    name: String,
    fields: BTreeMap<String, Type>,
    extent: Fields,
    depth: usize,
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Record {}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Record {
    fn new(name: &str, extent: Fields, fields: impl IntoIterator<Item = (String, Type)>) -> Self {
        let shallow = |(name, ty): (String, Type)| (name, if ty.record_depth() < MAX_DEPTH { ty } else { Type::Dyn });
        let fields = BTreeMap::from_iter(fields.into_iter().map(shallow));
        let depth = 1 + fields.values().map(Type::record_depth).max().unwrap_or(0);
        Self(Arc::new(Parts { name: name.into(), fields, extent, depth }))
    }

    /// How a message names it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its fields, by name.
    pub fn fields(&self) -> &BTreeMap<String, Type> {
        &self.0.fields
    }

    pub(super) fn extent(&self) -> &Fields {
        &self.0.extent
    }

    /// The record that a value of either has. It looks one level down.
    pub(super) fn merged(&self, other: &Self) -> Self {
        if self == other {
            return self.clone();
        }
        let shared =
            |(name, ty): (&String, &Type)| (other.fields().get(name) == Some(ty)).then(|| (name.clone(), ty.clone()));
        Self::new("map", Fields::Open, self.fields().iter().filter_map(shared))
    }
}

/// Whether a value is converted before it is compared with its declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    /// It is used as it is, as a function's argument is.
    None,
    /// Text may stand for a time, a duration or bytes, and null for a field that is left out.
    Binding,
}

impl Type {
    /// A record that messages call `name`.
    pub fn record<N: Into<String>>(name: &str, extent: Fields, fields: impl IntoIterator<Item = (N, Self)>) -> Self {
        Self::Record(Record::new(name, extent, fields.into_iter().map(|(name, ty)| (name.into(), ty))))
    }

    /// A map that is written with exactly these fields.
    pub fn written(fields: Vec<(String, Self)>) -> Self {
        Self::record("map", Fields::Written, fields.into_iter().map(|(name, ty)| (name, ty.kept_or_optional())))
    }

    /// Inside an expression a map may hold an optional, and once it is kept it does not. So nothing is known of one.
    fn kept_or_optional(self) -> Self {
        if self.kept() == self { self } else { Self::Dyn }
    }

    fn record_depth(&self) -> usize {
        match self {
            Self::Record(record) => record.0.depth,
            _ => self.params().map(Self::record_depth).max().unwrap_or(0),
        }
    }

    /// Why no value of this type could be a `wanted`, such as `string at .lines[], where int is declared`.
    pub fn mismatch(&self, wanted: &Self, conversion: Conversion) -> Option<String> {
        Comparison { conversion, left: MAX_COMPARED }.mismatch(self, wanted, "")
    }

    /// Whether every value of `other` is surely one of this type, with the same types in its parts.
    pub fn covers(&self, other: &Self) -> bool {
        Comparison { conversion: Conversion::None, left: MAX_COMPARED }.covers(self, other)
    }
}

struct Comparison {
    conversion: Conversion,
    left: u32,
}

impl Comparison {
    fn mismatch(&mut self, given: &Type, wanted: &Type, path: &str) -> Option<String> {
        self.left = self.left.checked_sub(1)?;
        let at = if path.is_empty() { String::new() } else { format!(" at {path}") };
        let is_bound = self.conversion == Conversion::Binding;
        match (given, wanted) {
            _ if given == wanted || given.is_number() && wanted.is_number() => None,
            (Type::Dyn, _) | (_, Type::Dyn) | (Type::StringOrBytes, Type::String | Type::Bytes) => None,
            (Type::String | Type::StringOrBytes, Type::Timestamp | Type::Duration | Type::Bytes) if is_bound => None,
            (Type::List(given), Type::List(wanted)) => self.mismatch(given, wanted, &format!("{path}[]")),
            (Type::Map(_, given), Type::Map(_, wanted)) => self.mismatch(given, wanted, &format!("{path}[]")),
            (Type::Map(..), Type::Record(_)) => None,
            (Type::Record(given), Type::Map(_, wanted)) => {
                given.fields().iter().find_map(|(name, ty)| self.mismatch(ty, wanted, &format!("{path}.{name}")))
            }
            (Type::Record(given), Type::Record(wanted)) => {
                let is_written = *given.extent() == Fields::Written;
                let required = if let Fields::Closed(required) = wanted.extent() { Some(required) } else { None };
                let mut required = required.into_iter().flatten().filter(|_| is_written);
                let name = wanted.name();
                let unfit = given.fields().iter().find_map(|(field, ty)| match wanted.fields().get(field) {
                    Some(wanted) => self.mismatch(ty, wanted, &format!("{path}.{field}")),
                    None => is_written.then(|| format!("a field `{field}` that {name} does not declare{at}")),
                });
                let missing = required.find(|field| !given.fields().contains_key(*field));
                unfit.or(missing.map(|field| format!("no required field `{field}` of {name}{at}")))
            }
            _ if path.is_empty() => Some(format!("`{given}`")),
            _ => Some(format!("`{given}`{at}, where `{wanted}` is declared")),
        }
    }

    fn covers(&mut self, wide: &Type, narrow: &Type) -> bool {
        let Some(left) = self.left.checked_sub(1) else { return false };
        self.left = left;
        match (wide, narrow) {
            _ if wide == narrow || *wide == Type::Dyn => true,
            (Type::Record(wide), Type::Record(narrow)) => {
                wide.fields().keys().eq(narrow.fields().keys())
                    && wide.extent() == narrow.extent()
                    && wide
                        .fields()
                        .values()
                        .zip(narrow.fields().values())
                        .all(|(wide, narrow)| self.covers(wide, narrow))
            }
            (Type::List(_), Type::List(_)) | (Type::Map(..), Type::Map(..) | Type::Record(_)) => {
                wide.params().zip(narrow.params()).all(|(wide, narrow)| self.covers(wide, narrow))
            }
            _ => false,
        }
    }
}
