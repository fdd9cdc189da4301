//! The record types that a workflow declares.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flowstate_api::{Refusal, pb};
use flowstate_cel::{Fields, Type};

use super::value_type::ValueType;
use super::{Declaration, Must};

/// Gives the record of a name.
pub(super) type FindRecord<'a> = dyn FnMut(&str) -> Result<Arc<Record>, Refusal> + 'a;

/// A map with a fixed set of keys.
pub(super) struct Record {
    pub(super) name: String,
    pub(super) fields: Vec<Declaration>,
    pub(super) must: Option<Must>,
    pub(super) ty: Type,
    /// At any depth.
    pub(super) has_sensitive_field: bool,
}

/// Only its name, since records that share others would be printed over and over.
impl std::fmt::Debug for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

/// The records of one workflow, by name.
#[derive(Debug, Default)]
pub struct Records(BTreeMap<String, Arc<Record>>);

impl Records {
    /// Prepares the records among `types`.
    pub fn new(types: &[pb::TypeDeclaration]) -> Result<Self, Refusal> {
        let mut records = Self::default();
        let mut names = BTreeSet::new();
        for written in types.iter().filter(|written| written.base.is_none()) {
            if !names.insert(&written.name) {
                return Err(format!("the type {} is declared twice", written.name).into());
            }
            records.add(&written.name, types, &mut Vec::new())?;
        }
        Ok(records)
    }

    /// Prepares the record `name`, after those that it holds. `open` has the ones that are waiting for it.
    fn add(
        &mut self,
        name: &str,
        types: &[pb::TypeDeclaration],
        open: &mut Vec<String>,
    ) -> Result<Arc<Record>, Refusal> {
        let Some(written) = types.iter().find(|it| it.name == name && it.base.is_none() && !self.0.contains_key(name))
        else {
            return self.find(name);
        };
        if open.iter().any(|outer| outer == name) {
            return Err(format!("the type {name} would hold itself, through {}", open.join(" and ")).into());
        }
        open.push(name.into());
        let mut names = BTreeSet::new();
        let mut fields = Vec::new();
        for field in &written.fields {
            let declared = Declaration::prepare(field, &mut |inner| self.add(inner, types, open));
            let declared = declared
                .and_then(|it| if names.insert(&field.name) { Ok(it) } else { Err("it is declared twice".into()) });
            fields.push(declared.map_err(|fault| format!("the field {name}.{}: {fault}", field.name))?);
        }
        open.pop();
        let required = fields.iter().filter(|field| field.required).map(|field| field.name().into()).collect();
        let ty = Type::record(name, Fields::Closed(required), fields.iter().map(|field| (field.name(), field.ty())));
        let must = written.must.as_deref().map(|text| Must::new(text, ty.clone())).transpose();
        let record = Record {
            name: name.into(),
            has_sensitive_field: fields.iter().any(|field| field.sensitive || field.ty.has_sensitive_field()),
            must: must.map_err(|fault| format!("the type {name}: {fault}"))?,
            fields,
            ty,
        };
        Ok(self.0.entry(name.into()).or_insert(record.into()).clone())
    }

    /// `written` as the checker knows it.
    pub fn type_of(&self, written: &pb::Type) -> Result<Type, Refusal> {
        ValueType::written(written, &mut |name| self.find(name)).map(|ty| ty.in_cel())
    }

    pub(super) fn find(&self, name: &str) -> Result<Arc<Record>, Refusal> {
        self.0.get(name).cloned().ok_or_else(|| format!("the type {name} is not declared").into())
    }
}
