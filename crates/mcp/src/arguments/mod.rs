//! What a tool takes. One declaration gives both the schema that it advertises and the way its arguments are read.

mod read;
mod schema;

use flowstate_api::descriptor::{Field, Kind, Message, Shape};
use flowstate_api::pb;
use flowstate_cel::nearest;

pub(crate) use self::read::read;
pub(crate) use self::schema::schema;
use crate::bound::cut;

/// A name that is echoed in an error is cut to this.
const MAX_ECHO_BYTES: usize = 128;

/// An argument of a tool, or a member of one.
pub(crate) struct Parameter {
    name: &'static str,
    /// Another spelling that is accepted, as protojson accepts a field's declared name.
    alias: &'static str,
    description: &'static str,
    is_required: bool,
    form: Form,
}

/// What an argument looks like.
pub(crate) enum Form {
    Text,
    /// Any JSON, passed on as it is.
    Json,
    /// Protojson that is passed on as it is, for the service to judge.
    Proto(Kind),
    /// Bytes that may be sent as text.
    SourceText,
    /// A duration that may be `2m` or a number of seconds.
    Duration,
    /// A `flowstate.v1.Value` that may be plain JSON.
    Literal,
    /// A signal's payload that may be a plain object.
    Payload,
    List(Box<Form>),
    Map(Box<Form>),
    Object(Vec<Parameter>),
}

impl Parameter {
    pub(crate) fn optional(name: &'static str, form: Form, description: &'static str) -> Self {
        Self { name, alias: name, description, is_required: false, form }
    }

    pub(crate) fn required(name: &'static str, form: Form, description: &'static str) -> Self {
        Self { is_required: true, ..Self::optional(name, form, description) }
    }

    /// The arguments of the tool that takes `request`.
    pub(crate) fn all_of(request: &'static Message) -> Vec<Self> {
        members(request, &[])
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
        name: &field.json_name,
        alias: &field.name,
        description: &field.comment,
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
