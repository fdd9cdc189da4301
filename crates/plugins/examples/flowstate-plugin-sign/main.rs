//! A plugin to copy. Its one task, `sign.hmac`, signs a message with a secret key.
//!
//! This file is what the plugin offers. `serve.rs` is the same for any plugin.

#[cfg(unix)]
mod serve;
#[cfg(not(unix))]
mod serve {
    pub(crate) async fn serve<Manifest, Execute>(_: Manifest, _: Execute) -> Result<(), &'static str> {
        Err("plugins need Unix sockets")
    }
}

use buffa_descriptor::generated::descriptor::field_descriptor_proto::Type;
use buffa_descriptor::generated::descriptor::{DescriptorProto, FieldDescriptorProto, FileDescriptorProto};
use connectrpc::ConnectError;
use flowstate_api::pb::plugin::{Capability, PluginManifest, TaskManifest};
use flowstate_api::pb::{self, Message};
use flowstate_api::value;
use flowstate_cel::{Map, Value};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

#[tokio::main]
async fn main() -> Result<(), String> {
    let hmac = TaskManifest {
        name: "hmac".into(),
        summary: "Sign a message with HMAC-SHA256.".into(),
        input_message: "sign.Inputs".into(),
        input_descriptor: strings("Inputs", &["message", "key"]),
        output_message: "sign.Outputs".into(),
        output_descriptor: strings("Outputs", &["hex"]),
        secret_inputs: vec!["key".into()],
        ..Default::default()
    };
    let manifest = PluginManifest {
        name: "sign".into(),
        version: "1.0.0".into(),
        description: "Signs messages, without the run ever holding the key.".into(),
        capabilities: vec![Capability::CAPABILITY_TASKS.into()],
        tasks: vec![hmac],
        ..Default::default()
    };
    serve::serve(manifest, execute).await.map_err(|error| error.to_string())
}

async fn execute(task: pb::Task) -> Result<Map, ConnectError> {
    // The host checks only the literals in a Flowfile, so a task checks what it is given.
    let text = |name| match task.inputs.get(name).map(value::from_literal) {
        Some(Ok(Value::String(text))) => Ok(text),
        _ => Err(ConnectError::invalid_argument(format!("give `{name}` a string"))),
    };
    let mac = Hmac::<Sha256>::new_from_slice(text("key")?.as_bytes()).expect("HMAC takes a key of any length");
    let signature = mac.chain_update(text("message")?.as_bytes()).finalize().into_bytes();
    Ok(Map::from_iter([("hex", hex::encode(signature).into())]))
}

/// The descriptor of a message of strings. A larger plugin embeds the output of `protoc --descriptor_set_out`.
fn strings(message: &str, fields: &[&str]) -> Vec<u8> {
    let field = |(number, name): (i32, &&str)| FieldDescriptorProto {
        name: Some((*name).into()),
        number: Some(number),
        r#type: Some(Type::TYPE_STRING),
        ..Default::default()
    };
    let field = (1..).zip(fields).map(field).collect();
    let message_type = vec![DescriptorProto { name: Some(message.into()), field, ..Default::default() }];
    let name = Some(format!("sign/{message}.proto"));
    let package = Some("sign".into());
    FileDescriptorProto { name, package, message_type, ..Default::default() }.encode_to_vec()
}
