//! What a model's answer must fit: a JSON Schema, or a record type of the workflow.

use flowstate_api::pb::input_declaration::Type as Outline;
use flowstate_api::pb::r#type::{Kind, Scalar};
use flowstate_api::pb::{self, Message};
use flowstate_api::{Refusal, wire};
use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Type, Value};
use jsonschema::{PatternOptions, Validator};
use serde_json::{Map, Value as Json, json};

use super::shape::Shapes;
use crate::inputs::{Declaration, MustCost, Records};

/// The most parts and levels of a schema, with each `$ref` followed. This bounds the work of checking an answer.
const MAX_PARTS: usize = 10_000;
const MAX_DEPTH: usize = 128;
/// How many of an answer's faults the model is told.
const MAX_FAULTS: usize = 5;

/// The `schema` of an `llm` step.
pub struct AnswerSchema {
    /// What the model is shown.
    pub json: Json,
    judge: Judge,
}

enum Judge {
    Schema(Validator),
    Record(Box<Declaration>),
}

impl AnswerSchema {
    /// Prepares a JSON Schema.
    pub fn of_json(schema: &Value) -> Result<Self, Refusal> {
        let json = json::to_json(schema)
            .filter(Json::is_object)
            .ok_or("it must be a JSON Schema, or the name of a record type")?;
        check_size(&json, &json, 0, &mut 0)?;
        let options = jsonschema::options().with_pattern_options(PatternOptions::regex());
        let validator =
            options.build(&json).map_err(|fault| format!("it is not a JSON Schema: {}", describe(&fault)))?;
        Ok(Self { json, judge: Judge::Schema(validator) })
    }

    /// The `record` input that stands for the type `name` among `types`.
    pub fn encode_record(name: &str, types: &[pb::TypeDeclaration]) -> Vec<u8> {
        pb::Workflow { name: name.into(), declared_types: types.into(), ..Default::default() }.encode_to_vec()
    }

    /// Prepares what [`encode_record`](Self::encode_record) made.
    pub fn of_record(encoded: &[u8]) -> Result<Self, Refusal> {
        let pb::Workflow { name, declared_types: types, .. } =
            wire::decode(encoded).map_err(|_| "`record` is for the compiler; name the type under `schema`")?;
        let written = pb::InputDeclaration {
            name: "json".into(),
            r#type: Outline::TYPE_STRUCT.into(),
            value_type: pb::Type { kind: Some(Kind::Message(name.clone())) }.into(),
            ..Default::default()
        };
        let declaration = Declaration::new(&written, &Records::new(&types)?)?;
        let mut writer = RecordWriter { types: &types, definitions: Map::new() };
        let mut json = writer.record(&name);
        if !writer.definitions.is_empty() {
            json["$defs"] = writer.definitions.into();
        }
        Ok(Self { json, judge: Judge::Record(declaration.into()) })
    }

    /// The type of an answer that fits.
    pub fn static_type(&self) -> Type {
        match &self.judge {
            Judge::Schema(_) => Shapes::new(&self.json).read(&self.json, 0).static_type(),
            Judge::Record(declaration) => declaration.ty(),
        }
    }

    /// `answer` as a value, with a record's defaults filled in, or else what is wrong with it.
    pub fn fit(&self, answer: &Json) -> Result<Value, Refusal> {
        let value = json::from_json(answer, Numbers::AsWritten);
        match &self.judge {
            Judge::Record(declaration) => declaration
                .fit_output(&value, &MustCost::default())
                .map_err(|fault| format!("the answer {fault}").into()),
            Judge::Schema(validator) => {
                let faults =
                    Vec::from_iter(validator.iter_errors(answer).take(MAX_FAULTS).map(|fault| describe(&fault)));
                if faults.is_empty() { Ok(value) } else { Err(faults.join("; ").into()) }
            }
        }
    }
}

fn describe(fault: &jsonschema::ValidationError<'_>) -> String {
    const MAX_CHARS: usize = 400;
    let text = String::from_iter(fault.to_string().chars().take(MAX_CHARS));
    match fault.instance_path().as_str() {
        "" => text,
        path => format!("at {path}, {text}"),
    }
}

fn check_size(root: &Json, part: &Json, depth: usize, parts: &mut usize) -> Result<(), Refusal> {
    *parts += 1;
    if *parts > MAX_PARTS || depth > MAX_DEPTH {
        return Err(format!(
            "it refers to itself, or has over {MAX_PARTS} parts with each `$ref` followed; simplify it"
        )
        .into());
    }
    let mut check = |inner| check_size(root, inner, depth + 1, parts);
    match part {
        Json::Array(items) => items.iter().try_for_each(check),
        Json::Object(members) => members.iter().try_for_each(|(key, member)| match (key.as_str(), member.as_str()) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", Some(target)) => {
                let found =
                    target.strip_prefix('#').filter(|_| key == "$ref").and_then(|pointer| root.pointer(pointer));
                check(found.ok_or_else(|| format!("it has no part {target:?}; refer to one as `#/$defs/NAME`"))?)
            }
            ("$id", Some(_)) if depth > 0 => Err("only its top level may have an `$id`".into()),
            _ => check(member),
        }),
        _ => Ok(()),
    }
}

/// Writes records as JSON Schema. A rule that the schema cannot hold goes into the description.
struct RecordWriter<'a> {
    types: &'a [pb::TypeDeclaration],
    definitions: Map<String, Json>,
}

impl RecordWriter<'_> {
    fn record(&mut self, name: &str) -> Json {
        let Some(record) = self.types.iter().find(|it| it.name == name) else { return json!({}) };
        let properties = Map::from_iter(record.fields.iter().map(|field| (field.name.clone(), self.field(field))));
        let required = Vec::from_iter(record.fields.iter().filter(|field| field.required).map(|field| &field.name));
        let schema =
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        described(schema, &record.description, &record.must)
    }

    fn field(&mut self, field: &pb::InputDeclaration) -> Json {
        let mut schema = match (field.value_type.as_option(), field.r#type.as_known().unwrap_or_default()) {
            (_, Outline::TYPE_ENUM) => json!({"type": "string", "enum": field.values}),
            (Some(ty), _) => self.of_type(ty),
            (_, Outline::TYPE_STRING) => scalar(Scalar::SCALAR_STRING),
            (_, Outline::TYPE_INT) => scalar(Scalar::SCALAR_INT),
            (_, Outline::TYPE_FLOAT) => scalar(Scalar::SCALAR_DOUBLE),
            (_, Outline::TYPE_BOOL) => scalar(Scalar::SCALAR_BOOL),
            (_, Outline::TYPE_TIMESTAMP) => scalar(Scalar::SCALAR_TIMESTAMP),
            (_, Outline::TYPE_DURATION) => scalar(Scalar::SCALAR_DURATION),
            (_, Outline::TYPE_BYTES) => scalar(Scalar::SCALAR_BYTES),
            (_, Outline::TYPE_LIST) => json!({"type": "array"}),
            _ => json!({"type": "object"}),
        };
        let bounds = [
            ("minLength", field.min_len),
            ("maxLength", field.max_len),
            ("minItems", field.min_items),
            ("maxItems", field.max_items),
        ];
        for (keyword, bound) in bounds {
            bound.into_iter().for_each(|bound| schema[keyword] = bound.into());
        }
        described(schema, &field.description, &field.must)
    }

    fn of_type(&mut self, ty: &pb::Type) -> Json {
        match &ty.kind {
            Some(Kind::Scalar(kind)) => scalar(kind.as_known().unwrap_or_default()),
            Some(Kind::List(of)) => json!({"type": "array", "items": self.of_type(of)}),
            Some(Kind::Map(map)) => json!({"type": "object", "additionalProperties": self.of_type(&map.value)}),
            Some(Kind::Message(name)) => {
                if !self.definitions.contains_key(name) {
                    let record = self.record(name);
                    self.definitions.insert(name.clone(), record);
                }
                json!({"$ref": format!("#/$defs/{name}")})
            }
            Some(Kind::Enum(_) | Kind::Dyn(_)) | None => json!({}),
        }
    }
}

fn scalar(kind: Scalar) -> Json {
    match kind {
        Scalar::SCALAR_INT => json!({"type": "integer"}),
        Scalar::SCALAR_DOUBLE => json!({"type": "number"}),
        Scalar::SCALAR_BOOL => json!({"type": "boolean"}),
        Scalar::SCALAR_TIMESTAMP => json!({"type": "string", "format": "date-time"}),
        Scalar::SCALAR_DURATION => json!({"type": "string", "description": "A duration such as 90m."}),
        Scalar::SCALAR_BYTES => json!({"type": "string", "description": "Base64."}),
        _ => json!({"type": "string"}),
    }
}

fn described(mut schema: Json, description: &Option<String>, must: &Option<String>) -> Json {
    let rule = must.as_ref().map(|must| format!("It must satisfy `{must}`."));
    let sentences = [description.as_deref(), schema["description"].as_str(), rule.as_deref()];
    let text = Vec::from_iter(sentences.into_iter().flatten()).join(" ");
    if !text.is_empty() {
        schema["description"] = text.into();
    }
    schema
}
