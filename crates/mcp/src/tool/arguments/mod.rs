//! What a tool takes. One declaration gives both the schema that it advertises and the way its arguments are read.

mod read;
mod schema;
mod tagged;

use std::borrow::Cow;

use flowstate_api::descriptor::{Field, Kind, Message, Shape};
use flowstate_api::pb;
use flowstate_cel::nearest;
use serde_json::{Map, Value};

pub(crate) use self::read::read;
pub(crate) use self::schema::schema;
pub(crate) use self::tagged::read_tagged_inputs;
use crate::size::bound::cut;

/// A name that is echoed in an error is cut to this.
const MAX_ECHO_BYTES: usize = 128;

/// An argument of a tool, or a member of one.
#[derive(Clone)]
pub(crate) struct Parameter {
    name: Cow<'static, str>,
    /// Another spelling that is accepted, as protojson accepts a field's declared name.
    alias: Option<&'static str>,
    /// Another name that is advertised too, and read as this one.
    synonym: Option<&'static str>,
    description: Cow<'static, str>,
    is_required: bool,
    form: Form,
}

/// What an argument looks like.
#[derive(Clone)]
pub(crate) enum Form {
    Text,
    /// Any JSON, passed on as it is.
    Json,
    /// Protojson, for the service to judge. A number or a bool may be sent as text.
    Proto(Kind),
    /// Bytes that may be sent as text.
    SourceText,
    /// A duration that may be `2m` or a number of seconds.
    Duration,
    /// A `flowstate.v1.Value`, as plain JSON.
    Literal,
    /// A signal's payload that may be a plain object.
    Payload,
    List(Box<Form>),
    Map(Box<Form>),
    Object(Vec<Parameter>),
}

impl Parameter {
    pub(crate) fn optional(name: &'static str, form: Form, description: &'static str) -> Self {
        Self {
            name: name.into(),
            alias: None,
            synonym: None,
            description: description.into(),
            is_required: false,
            form,
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn also_named(self, synonym: &'static str) -> Self {
        Self { synonym: Some(synonym), ..self }
    }

    pub(crate) fn made_optional(self) -> Self {
        Self { is_required: false, ..self }
    }

    pub(crate) fn required(name: &'static str, form: Form, description: &'static str) -> Self {
        Self { is_required: true, ..Self::optional(name, form, description) }
    }

    /// The arguments of the tool that takes `request`.
    pub(crate) fn all_of(request: &'static Message) -> Vec<Self> {
        members(request, &[])
    }

    /// The properties of a JSON Schema that somebody else wrote. Only their names and outer shapes are checked.
    pub(crate) fn all_in(schema: &Map<String, Value>) -> Vec<Self> {
        let required = schema.get("required").and_then(Value::as_array);
        let parameter = |(name, property): (&String, &Value)| Self {
            name: name.clone().into(),
            alias: None,
            synonym: None,
            description: property["description"].as_str().unwrap_or_default().to_owned().into(),
            is_required: required.is_some_and(|required| required.iter().any(|it| it == name)),
            form: match property["type"].as_str() {
                Some("object") => Form::map_of(Form::Json),
                Some("array") => Form::List(Box::new(Form::Json)),
                Some("integer") => Form::Proto(Kind::Int64),
                Some("number") => Form::Proto(Kind::Double),
                Some("boolean") => Form::Proto(Kind::Bool),
                _ => Form::Json,
            },
        };
        schema.get("properties").and_then(Value::as_object).into_iter().flatten().map(parameter).collect()
    }
}

impl Form {
    pub(crate) fn map_of(value: Self) -> Self {
        Self::Map(Box::new(value))
    }
}

/// `around` names the messages that hold this one.
fn members(message: &'static Message, around: &[&str]) -> Vec<Parameter> {
    let path = [around, &[message.full_name.as_str()]].concat();
    let parameter = |field: &'static Field| Parameter {
        name: field.json_name.as_str().into(),
        alias: Some(&field.name),
        synonym: None,
        description: field.comment.as_str().into(),
        is_required: field.is_required(),
        form: match field.shape {
            Shape::Single => element(field, &path),
            Shape::List => Form::List(Box::new(element(field, &path))),
            Shape::Map(_) => Form::map_of(element(field, &path)),
        },
    };
    message.fields.iter().filter(|field| !field.hidden_from_mcp).map(parameter).collect()
}

fn element(field: &Field, path: &[&str]) -> Form {
    let is_opaque = |message: &Message| message.is::<pb::Workflow>() || path.contains(&message.full_name.as_str());
    match field.kind() {
        Kind::String => Form::Text,
        Kind::Bytes if field.source_text => Form::SourceText,
        Kind::Duration => Form::Duration,
        Kind::Message(message) if message.is::<pb::Value>() => Form::Literal,
        Kind::Message(message) if message.is::<pb::node::Outputs>() => Form::Payload,
        Kind::Message(message) if !is_opaque(message) => Form::Object(members(message, path)),
        kind => Form::Proto(kind),
    }
}

/// Says that there is no `thing` called `name`, and gives the near name or else all of them.
pub(crate) fn unknown<'a>(thing: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.collect();
    let advice = match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean {near:?}?"),
        None if known.is_empty() => "there are none".to_owned(),
        None => format!("choose from {}", known.join(", ")),
    };
    format!("unknown {thing} {:?}; {advice}", cut(name, MAX_ECHO_BYTES))
}
