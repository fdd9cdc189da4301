//! The schema as data: its messages, fields and methods, with their comments and options.
//!
//! The embedded descriptors are decoded once, on first use.

mod load;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{LazyLock, OnceLock};

use crate::pb;
use crate::rules::Rules;

/// The full name of the service whose methods are tools.
pub const SERVICE: &str = "flowstate.v1.WorkflowService";

static POOL: LazyLock<Pool> = LazyLock::new(load::pool);

/// Messages and enums by full name.
#[derive(Default)]
struct Pool {
    messages: BTreeMap<String, Message>,
    enums: BTreeMap<String, Enum>,
    methods: Vec<Method>,
}

/// The message with this full name, such as `flowstate.v1.GetResponse`.
pub fn message(full_name: &str) -> Option<&'static Message> {
    POOL.messages.get(full_name)
}

/// The descriptor of a generated message.
///
/// # Panics
/// If `M` was not generated from this schema.
pub fn of<M: pb::MessageName>() -> &'static Message {
    &POOL.messages[M::FULL_NAME]
}

/// The methods of [`SERVICE`], in declaration order.
pub fn methods() -> &'static [Method] {
    &POOL.methods
}

/// The method with this name, such as `GetCatalog`.
pub fn method(name: &str) -> Option<&'static Method> {
    methods().iter().find(|method| method.name == name)
}

/// An RPC.
#[derive(Debug)]
pub struct Method {
    /// As declared: `GetCatalog`.
    pub name: String,
    /// Its whole comment, unwrapped, with an empty line between paragraphs.
    pub comment: String,
    /// Its title and annotations as an MCP tool.
    pub tool: pb::Tool,
    /// How servers treat it.
    pub serving: pb::Serving,
    request: String,
    response: String,
}

impl Method {
    /// The message that it takes.
    pub fn request(&self) -> &'static Message {
        &POOL.messages[&self.request]
    }

    /// The message that it answers with.
    pub fn response(&self) -> &'static Message {
        &POOL.messages[&self.response]
    }
}

/// A message type.
#[derive(Debug)]
pub struct Message {
    /// With its package: `flowstate.v1.Node.Outputs`.
    pub full_name: String,
    /// Its comment, unwrapped.
    pub comment: String,
    /// In declaration order.
    pub fields: Vec<Field>,
    /// The fields and oneofs of which exactly one must be set; empty if there is no such rule.
    pub exactly_one: Vec<String>,
}

impl Message {
    /// The field with this name, in either its JSON or its declared spelling.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.json_name == name || field.name == name)
    }

    /// Whether this describes the generated type `M`.
    pub fn is<M: pb::MessageName>(&self) -> bool {
        self.full_name == M::FULL_NAME
    }
}

/// A field of a message.
#[derive(Debug)]
pub struct Field {
    /// As declared: `workflow_id`.
    pub name: String,
    /// As protojson spells it: `workflowId`.
    pub json_name: String,
    /// Its number on the wire.
    pub number: u32,
    /// Its comment, unwrapped.
    pub comment: String,
    /// How many values it holds.
    pub shape: Shape,
    /// The oneof that it belongs to. An `optional` field is alone in one of its own.
    pub oneof: Option<String>,
    /// What a request must hold here.
    pub rules: Rules,
    /// Whether the field is left out of an MCP tool's arguments.
    pub hidden_from_mcp: bool,
    /// Its bytes are the text of a file.
    pub source_text: bool,
    element: Element,
}

impl Field {
    /// The type of its value; for a list or map, of each value.
    pub fn kind(&self) -> Kind {
        match &self.element {
            Element::Plain(kind) => *kind,
            Element::Enum(name, found) => Kind::Enum(found.get_or_init(|| &POOL.enums[name])),
            Element::Message(name, found) => Kind::Message(found.get_or_init(|| &POOL.messages[name])),
        }
    }

    /// Whether being unset differs from holding zero.
    pub(crate) fn has_presence(&self) -> bool {
        self.oneof.is_some() || matches!(self.shape, Shape::Single) && self.kind().is_message()
    }

    /// Whether a request must give it.
    pub fn is_required(&self) -> bool {
        let rules = &self.rules;
        let needs_content = rules.min_items.or(rules.min_len).is_some_and(|least| least > 0);
        rules.required || needs_content && !rules.unless_empty && !self.has_presence()
    }
}

/// Like [`Kind`], but it refers to other types by name, because messages refer to each other in cycles.
enum Element {
    Plain(Kind),
    Enum(String, OnceLock<&'static Enum>),
    Message(String, OnceLock<&'static Message>),
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(kind) => kind.fmt(f),
            Self::Enum(name, _) | Self::Message(name, _) => f.write_str(name),
        }
    }
}

/// How many values a field holds.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// At most one.
    Single,
    /// A list.
    List,
    /// A map with keys of this kind.
    Map(Kind),
}

/// The type of one value.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// `bool`.
    Bool,
    /// `int32`.
    Int32,
    /// `int64`, a string in JSON.
    Int64,
    /// `uint32`.
    Uint32,
    /// `uint64`, a string in JSON.
    Uint64,
    /// `double`.
    Double,
    /// `string`.
    String,
    /// `bytes`, base64 in JSON.
    Bytes,
    /// `google.protobuf.NullValue`.
    Null,
    /// `google.protobuf.Timestamp`, RFC 3339 in JSON.
    Timestamp,
    /// `google.protobuf.Duration`, such as `"1.5s"` in JSON.
    Duration,
    /// `google.protobuf.Any`, around a timestamp or a duration.
    Any,
    /// An enum of the schema.
    Enum(&'static Enum),
    /// A message of the schema.
    Message(&'static Message),
}

impl Kind {
    fn is_message(self) -> bool {
        matches!(self, Self::Timestamp | Self::Duration | Self::Any | Self::Message(_))
    }
}

/// An enum type.
#[derive(Debug)]
pub struct Enum {
    /// Names and numbers, in declaration order.
    pub values: Vec<(String, i32)>,
}

impl Enum {
    /// The names of its values, in declaration order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(|(name, _)| name.as_str())
    }

    pub(crate) fn name(&self, number: i32) -> Option<&str> {
        self.values.iter().find(|value| value.1 == number).map(|(name, _)| name.as_str())
    }

    pub(crate) fn number(&self, name: &str) -> Option<i32> {
        self.values.iter().find(|value| value.0 == name).map(|value| value.1)
    }
}
