//! The whole protojson form of a request as JSON Schema, within a bound on its size.

use flowstate_api::descriptor::{self, Field, Kind, Message, Shape};
use serde_json::{Map, Value, json};

/// A bound for [`request_schema`] that no request comes near.
pub const MAX_SCHEMA_NODES: usize = 50_000;

/// A message is two JSON objects: itself, and its `properties`.
const MESSAGE_NODES: usize = 2;

/// The JSON Schema (2020-12) of the protojson request of `rpc`, such as `Run`; `None` if there is no such RPC.
///
/// Tools advertise a much smaller schema, in which a workflow is opaque. This one spells out every message, without
/// `$ref`, except where a message recurs within itself. It holds at most `max_nodes` JSON objects (and at least
/// two). Past that, fields are left out and the messages that lack them accept any property, so a valid request
/// always fits the schema. The same arguments always give the same schema.
///
/// ```
/// use flowstate_mcp::{MAX_SCHEMA_NODES, request_schema};
///
/// let schema = request_schema("Compile", MAX_SCHEMA_NODES).unwrap();
/// assert_eq!(schema["required"][0], "file");
/// ```
pub fn request_schema(rpc: &str, max_nodes: usize) -> Option<Value> {
    let mut projection = Projection { nodes_left: max_nodes.max(MESSAGE_NODES), path: Vec::new() };
    projection.message(descriptor::method(rpc)?.request())
}

struct Projection {
    nodes_left: usize,
    /// The messages being projected, outermost first.
    path: Vec<&'static str>,
}

impl Projection {
    fn spend(&mut self, nodes: usize) -> Option<()> {
        let left = self.nodes_left.checked_sub(nodes);
        self.nodes_left = left.unwrap_or(0);
        left.map(drop)
    }

    fn message(&mut self, message: &'static Message) -> Option<Value> {
        self.spend(MESSAGE_NODES)?;
        self.path.push(&message.full_name);
        let properties: Map<_, _> =
            message.fields.iter().map_while(|field| Some((field.json_name.clone(), self.field(field)?))).collect();
        self.path.pop();

        let projected = &message.fields[..properties.len()];
        let required: Vec<_> = projected.iter().filter(|field| field.is_required()).map(|it| &it.json_name).collect();
        let mut schema = json!({"type": "object", "properties": properties});
        if projected.len() == message.fields.len() {
            schema["additionalProperties"] = false.into();
        }
        if !required.is_empty() {
            schema["required"] = json!(required);
        }
        Some(schema)
    }

    fn field(&mut self, field: &Field) -> Option<Value> {
        let (kind, member) = match field.shape {
            Shape::Single => return self.one(field.kind()),
            Shape::List => ("array", "items"),
            Shape::Map(_) => ("object", "additionalProperties"),
        };
        self.spend(1)?;
        Some(json!({"type": kind, member: self.one(field.kind())?}))
    }

    fn one(&mut self, kind: Kind) -> Option<Value> {
        match kind {
            Kind::Message(message) if !self.path.contains(&message.full_name.as_str()) => self.message(message),
            _ => self.spend(1).map(|()| leaf(kind)),
        }
    }
}

/// The schema of one protojson value, without looking into a message.
pub(crate) fn leaf(kind: Kind) -> Value {
    match kind {
        Kind::Bool => json!({"type": "boolean"}),
        Kind::Int32 | Kind::Uint32 => json!({"type": "integer"}),
        Kind::Int64 | Kind::Uint64 => json!({"type": "string", "pattern": "^-?[0-9]+$"}),
        Kind::Double => json!({"type": "number"}),
        Kind::String | Kind::Duration => json!({"type": "string"}),
        Kind::Bytes => json!({"type": "string", "contentEncoding": "base64"}),
        Kind::Null => json!({"type": "null"}),
        Kind::Timestamp => json!({"type": "string", "format": "date-time"}),
        Kind::Enum(values) => json!({"type": "string", "enum": values.names().collect::<Vec<_>>()}),
        Kind::Any | Kind::Message(_) => json!({"type": "object"}),
    }
}
