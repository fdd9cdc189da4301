//! The values of a declared type at which a workflow is most likely to go wrong.

use flowstate_api::pb;
use flowstate_api::pb::input_declaration::Type as Outline;
use flowstate_api::pb::r#type::{Kind, Scalar};
use flowstate_cel::{Map, Value};

/// Below this, a list is empty and a record has only what it must.
const MAX_DEPTH: usize = 3;
/// The most values of one part that are tried, and the longest text or list that is made.
const MAX_OF_A_PART: usize = 12;
const MAX_LENGTH: u64 = 4096;

/// Values for `input`, the plainest first. There are none for a type that says too little.
pub(super) fn of(input: &pb::InputDeclaration, types: &[pb::TypeDeclaration]) -> Vec<Value> {
    Samples { types, depth: 0 }.declared(input)
}

#[derive(Clone, Copy)]
struct Samples<'a> {
    types: &'a [pb::TypeDeclaration],
    depth: usize,
}

impl Samples<'_> {
    fn declared(self, input: &pb::InputDeclaration) -> Vec<Value> {
        if !input.values.is_empty() {
            return input.values.iter().map(|member| member.as_str().into()).collect();
        }
        // A rule may admit little else than these.
        let given = [&input.example, &input.default]
            .into_iter()
            .filter_map(|it| flowstate_api::value::from_literal(it.as_option()?).ok());
        let lengths = [input.min_len, input.max_len]
            .into_iter()
            .flatten()
            .map(|length| "x".repeat(length.min(MAX_LENGTH) as usize).into());
        let typed = input
            .value_type
            .as_option()
            .map_or_else(|| plain(input.r#type.as_known().unwrap_or_default()), |ty| self.typed(ty));
        given.chain(lengths).chain(typed).collect()
    }

    fn typed(self, ty: &pb::Type) -> Vec<Value> {
        let inner = Self { depth: self.depth + 1, ..self };
        let parts =
            |ty| if self.depth < MAX_DEPTH { inner.typed(ty) } else { Vec::new() }.into_iter().take(MAX_OF_A_PART);
        match &ty.kind {
            Some(Kind::Scalar(scalar)) => plain(match scalar.as_known() {
                Some(Scalar::SCALAR_INT) => Outline::TYPE_INT,
                Some(Scalar::SCALAR_DOUBLE) => Outline::TYPE_FLOAT,
                Some(Scalar::SCALAR_BOOL) => Outline::TYPE_BOOL,
                Some(Scalar::SCALAR_BYTES) => Outline::TYPE_BYTES,
                Some(Scalar::SCALAR_TIMESTAMP) => Outline::TYPE_TIMESTAMP,
                Some(Scalar::SCALAR_DURATION) => Outline::TYPE_DURATION,
                _ => Outline::TYPE_STRING,
            }),
            Some(Kind::List(element)) => {
                let elements = Vec::from_iter(parts(element));
                let lists =
                    elements.chunks(1).chain(elements.chunks_exact(2).take(1)).map(|items| items.to_vec().into());
                plain(Outline::TYPE_LIST).into_iter().chain(lists).collect()
            }
            Some(Kind::Map(map)) => plain(Outline::TYPE_STRUCT)
                .into_iter()
                .chain(parts(&map.value).map(|value| Map::from_iter([("a", value)]).into()))
                .collect(),
            Some(Kind::Message(name)) if self.depth < MAX_DEPTH => {
                self.types.iter().find(|it| it.name == *name).map(|record| inner.record(record)).unwrap_or_default()
            }
            _ => Vec::new(),
        }
    }

    /// A full record, a minimal one, and the full one with each field changed in turn.
    fn record(self, record: &pb::TypeDeclaration) -> Vec<Value> {
        let fields = Vec::from_iter(record.fields.iter().map(|field| (field, self.declared(field))));
        let with = |wanted: fn(&pb::InputDeclaration) -> bool| {
            Map::from_iter(
                fields
                    .iter()
                    .filter(|(field, _)| wanted(field))
                    .filter_map(|(field, values)| Some((field.name.as_str(), values.first()?.clone()))),
            )
        };
        let full = with(|_| true);
        let changes = fields
            .iter()
            .flat_map(|(field, values)| values.iter().skip(1).take(MAX_OF_A_PART).map(move |value| (field, value)));
        let changed = changes.map(|(field, value)| {
            let mut record = full.clone();
            record.insert(field.name.as_str(), value.clone());
            record
        });
        [full.clone(), with(|field| field.required)].into_iter().chain(changed).map(Value::Map).collect()
    }
}

fn plain(ty: Outline) -> Vec<Value> {
    let texts = |texts: &[&str]| texts.iter().map(|text| Value::from(*text)).collect();
    match ty {
        Outline::TYPE_STRING => texts(&["a", "", " ", "żółć 日本語 🙂", "a/b?c=d&e#f'\""]),
        Outline::TYPE_INT => [1, 0, -1, 1 << 31, (1 << 53) - 1].map(Value::Int).into(),
        Outline::TYPE_FLOAT => [1.0, 0.0, -1.0, 0.5, 1e15].map(Value::Double).into(),
        Outline::TYPE_BOOL => vec![true.into(), false.into()],
        Outline::TYPE_TIMESTAMP => texts(&["2024-02-29T23:59:59Z", "1970-01-01T00:00:00Z", "2100-01-01T00:00:00Z"]),
        Outline::TYPE_DURATION => texts(&["1s", "0s", "8760h"]),
        Outline::TYPE_BYTES => texts(&["YQ==", "", "/wA="]),
        Outline::TYPE_LIST => vec![Vec::<Value>::new().into()],
        Outline::TYPE_STRUCT => vec![Map::default().into()],
        Outline::TYPE_ENUM | Outline::TYPE_UNSPECIFIED => Vec::new(),
    }
}
