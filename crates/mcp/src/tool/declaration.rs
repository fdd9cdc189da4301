//! How a tool presents itself.

use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_api::pb;
use rmcp::model::{self, JsonObject, ToolAnnotations};
use serde_json::Value;

use crate::Error;
use crate::tool::arguments::{self, Parameter};

/// The protocol allows 128, but some hosts refuse a whole request if one name is longer than this.
const MAX_NAME_CHARS: usize = 64;

/// A tool's name, description, arguments and manner, for [`Builder::tool`](crate::Builder::tool).
///
/// Until a method here says otherwise, hosts are told that the tool may destroy things outside the server.
#[derive(Clone)]
#[must_use]
pub struct Declaration {
    pub(crate) name: String,
    pub(crate) description: String,
    /// Its title and annotations.
    manner: pb::Tool,
    schema: Arc<JsonObject>,
    /// None if it takes arguments of any name.
    parameters: Option<Arc<[Parameter]>>,
}

impl Declaration {
    /// A tool whose arguments are the `properties` of `schema`, a JSON Schema of `"type": "object"`.
    ///
    /// The server refuses a call that lacks a `required` argument or has an unknown one, leaves out those that are
    /// null, and parses an object or an array that was sent as a string. A schema whose `additionalProperties` is
    /// anything but `false` turns all that off. The rest of the schema is for the handler to check.
    ///
    /// # Errors
    /// If `name` is not 1 to 64 of `A-Z a-z 0-9 _ - .`, or `schema` is not that of an object.
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Value) -> Result<Self, Error> {
        let name = name.into();
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "_-.".contains(letter);
        if !(1..=MAX_NAME_CHARS).contains(&name.len()) || !name.chars().all(is_allowed) {
            return Err(Error::invalid(format!(
                "{name:?} cannot name a tool; use 1 to {MAX_NAME_CHARS} letters, digits, `_`, `-` or `.`"
            )));
        }
        let (true, Value::Object(schema)) = (schema["type"] == "object", schema) else {
            return Err(Error::invalid(format!(r#"the schema of the tool {name:?} needs "type": "object""#)));
        };
        let is_closed = schema.get("additionalProperties").is_none_or(|others| others == false);
        Ok(Self {
            manner: pb::Tool { title: name.clone(), destructive: true, open_world: true, ..Default::default() },
            parameters: is_closed.then(|| Parameter::all_in(&schema).into()),
            schema: Arc::new(schema),
            description: description.into(),
            name,
        })
    }

    pub(crate) fn built_in(name: &str, description: String, manner: pb::Tool, parameters: Vec<Parameter>) -> Self {
        let schema = Arc::new(arguments::schema(&parameters));
        Self { name: name.into(), description, manner, schema, parameters: Some(parameters.into()) }
    }

    /// Adds `parameter`, which can be given in place of those named `replaced`.
    pub(crate) fn with_alternative(self, parameter: Parameter, replaced: &[&str]) -> Self {
        let old = self.parameters.iter().flat_map(|all| all.iter().cloned());
        let old = old.map(|it| if replaced.contains(&it.name()) { it.made_optional() } else { it });
        let parameters = old.chain([parameter]).collect();
        Self::built_in(&self.name, self.description, self.manner, parameters)
    }

    /// Sets the name that a host shows to people.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.manner.title = title.into();
        self
    }

    /// Says that the tool changes nothing, so a host may call it without asking.
    pub fn read_only(mut self) -> Self {
        self.manner.read_only = true;
        self.additive().idempotent()
    }

    /// Says that the tool only adds, and never destroys or overwrites.
    pub fn additive(mut self) -> Self {
        self.manner.destructive = false;
        self
    }

    /// Says that repeating a call has no further effect.
    pub fn idempotent(mut self) -> Self {
        self.manner.idempotent = true;
        self
    }

    /// Says that the tool reaches nothing outside this program.
    pub fn closed_world(mut self) -> Self {
        self.manner.open_world = false;
        self
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The tool as an entry of `tools/list`, for a server of your own.
    pub fn to_json(&self) -> Value {
        serde_json::json!(self.to_model())
    }

    pub(crate) fn to_model(&self) -> model::Tool {
        let pb::Tool { title, read_only, destructive, idempotent, open_world } = &self.manner;
        let annotations = ToolAnnotations::with_title(title)
            .read_only(*read_only)
            .destructive(*destructive)
            .idempotent(*idempotent)
            .open_world(*open_world);
        model::Tool::new(self.name.clone(), self.description.clone(), self.schema.clone())
            .with_title(title)
            .with_annotations(annotations)
    }

    /// `arguments` in their strict form.
    pub(crate) fn read(&self, arguments: JsonObject) -> Result<Value, Refusal> {
        match &self.parameters {
            Some(parameters) => arguments::read(parameters, arguments),
            None => Ok(arguments.into()),
        }
    }
}

impl std::fmt::Debug for Declaration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Declaration").field("name", &self.name).finish_non_exhaustive()
    }
}
