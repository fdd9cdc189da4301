//! The schemas of the built-in tasks: their messages in the API, and what the language adds to them.

use flowstate_api::descriptor::{self, Enum, Kind, Message, Shape};
use flowstate_api::pb::MessageName;
use flowstate_api::pb::task::{
    Agent, Exec, HTTP, LLM as Llm, Log, State, Tool, agent, exec, http, llm, log, state, tool,
};
use flowstate_api::rules::{Rule, Rules};

use flowstate_cel::{Fields, Type};

use super::{Constraint, Field, FieldType, TaskSchema};

/// The task that asks a model. A run adds up the `usage` of its results.
pub const LLM: &str = "llm";
/// The task that stands for whichever MCP tool its `name` says.
pub const TOOL: &str = "tool";
/// The step that lets a model call tools, and the name of the workflow that the compiler makes it call.
pub const AGENT: &str = "agent";

pub(super) fn all() -> [TaskSchema; 6] {
    let exec = from_messages::<Exec, exec::Inputs, exec::Outputs>("exec");
    let state = from_messages::<State, state::Inputs, state::Outputs>("state");
    [exec, http(), llm(), log(), state, from_messages::<Tool, tool::Inputs, tool::Outputs>(TOOL)]
}

pub(super) fn agent() -> TaskSchema {
    from_messages::<Agent, agent::Inputs, agent::Outputs>(AGENT)
}

fn llm() -> TaskSchema {
    let mut task = from_messages::<Llm, llm::Inputs, llm::Outputs>(LLM);
    let record = |name, fields: Vec<_>| Type::record(name, Fields::Closed(Default::default()), fields);
    let texts = ["id", "name", "error"].map(|name| (name, Type::String));
    let call = [&texts[..], &[("arguments", Type::map_of(Type::Dyn)), ("read_only", Type::Bool)]].concat();
    for output in task.outputs.iter_mut().flatten() {
        output.holds = match output.name.as_str() {
            "tool_calls" => Some(Type::list_of(record("a tool call", call.clone()))),
            "usage" => Some(record("`usage`", vec![("input_tokens", Type::Int), ("output_tokens", Type::Int)])),
            _ => None,
        };
    }
    task
}

fn log() -> TaskSchema {
    let mut task = from_messages::<Log, log::Inputs, log::Outputs>("log");
    task.inputs.iter_mut().flatten().for_each(|input| input.takes_scalars = input.name == "message");
    task
}

fn http() -> TaskSchema {
    let mut task = from_messages::<HTTP, http::Inputs, http::Outputs>("http");
    task.shapes_outputs = true;
    for body in task.outputs.iter_mut().flatten().filter(|output| output.name == "body") {
        body.holds = Some(flowstate_cel::Type::StringOrBytes);
    }
    for input in task.inputs.iter_mut().flatten() {
        let name = input.name.as_str();
        input.deferred = matches!(name, "expect" | "outputs");
        input.expression_only = name == "expect";
        input.nests_secrets = matches!(name, "form" | "headers" | "json" | "multipart" | "query");
        input.takes_secret = matches!(name, "bearer" | "url");
        input.takes_bytes = name == "body";
        input.is_url = name == "url";
        if name == "url" {
            input.literal_schemes = &["http", "https"];
        }
        if name == "headers" {
            input.refused_keys = &[("Host", "it comes from the url; remove it, and put that host in the url")];
        }
    }
    task
}

fn from_messages<Task: MessageName, Inputs: MessageName, Outputs: MessageName>(name: &str) -> TaskSchema {
    let builtin = |field| Field { is_builtin: matches!(name, "http" | "log"), ..field };
    TaskSchema {
        summary: descriptor::of::<Task>().comment.clone(),
        inputs: Some(fields(descriptor::of::<Inputs>()).into_iter().map(builtin).collect()),
        outputs: Some(fields(descriptor::of::<Outputs>())),
        input_message: Inputs::FULL_NAME.into(),
        output_message: Outputs::FULL_NAME.into(),
        ..TaskSchema::unchecked(name)
    }
}

/// The fields of a message of the API.
pub fn fields(message: &'static Message) -> Vec<Field> {
    let field = |declared: &'static descriptor::Field| Field {
        description: declared.comment.clone(),
        required: declared.is_required(),
        constraints: constraints(&declared.rules),
        ..Field::new(&declared.name, field_type(declared))
    };
    message.fields.iter().map(field).collect()
}

fn constraints(rules: &Rules) -> Vec<Constraint> {
    let each = |rules: &Rules| Vec::from_iter(rules.own().iter().cloned().map(Constraint::from)).into_iter();
    let own = rules.own().iter().map(|rule| match rule {
        // The catalog already says that the field is required.
        Rule::NotEmpty => Constraint::from(Rule::NotEmpty).unstated(),
        other => other.clone().into(),
    });
    own.chain(each(rules.keys()).map(Constraint::of_keys))
        .chain(each(rules.values()).map(Constraint::of_values))
        .collect()
}

fn field_type(field: &descriptor::Field) -> FieldType {
    let element = match field.kind() {
        Kind::Bool => FieldType::Bool,
        Kind::Int32 | Kind::Int64 | Kind::Uint32 | Kind::Uint64 => FieldType::Int,
        Kind::Double => FieldType::Double,
        Kind::String => FieldType::String,
        Kind::Bytes => FieldType::Bytes,
        Kind::Enum(declared) => FieldType::Enum(members(declared)),
        Kind::Null | Kind::Timestamp | Kind::Duration | Kind::Any | Kind::Message(_) => FieldType::Any,
    };
    match field.shape {
        Shape::Single => element,
        Shape::List => FieldType::List(Box::new(element)),
        Shape::Map(_) => FieldType::Map(Box::new(element)),
    }
}

/// An author writes `LEVEL_WARN` as `warn`, and never writes `LEVEL_UNSPECIFIED`.
fn members(declared: &Enum) -> Vec<String> {
    let mut names = declared.names();
    let prefix = names.next().unwrap_or_default().trim_end_matches("UNSPECIFIED");
    names.map(|name| name.trim_start_matches(prefix).to_lowercase()).collect()
}
