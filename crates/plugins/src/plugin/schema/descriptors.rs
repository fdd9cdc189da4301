//! The fields of a message in a plugin's descriptors.
//!
//! The descriptors leave out files that they import, so they are searched by name and never linked. A field whose type
//! is in such a file, or is any other message, takes any value.

use std::collections::BTreeMap;

use buffa_descriptor::generated::descriptor::field_descriptor_proto::{Label, Type};
use buffa_descriptor::generated::descriptor::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet,
};
use flowstate_api::Refusal;
use flowstate_api::pb::Message;
use flowstate_api::rules::Rule;
use flowstate_api::{descriptor, quoted};
use flowstate_engine::{Field, FieldType, catalog};

use super::rules::{Element, Rules};
use flowstate_engine::catalog::ChoiceBudget;

const MAX_DESCRIPTOR_BYTES: usize = 1 << 20;
const MAX_FILES: usize = 256;
const MAX_SCOPE_BYTES: usize = 512;

// `SourceCodeInfo` finds a comment by a path of field numbers from descriptor.proto. These are the numbers in those paths.
const FILE_MESSAGES: i32 = 4;
const MESSAGE_FIELDS: i32 = 2;
const MESSAGE_MESSAGES: i32 = 3;

pub(super) fn fields(message: &str, descriptor: &[u8]) -> Result<Vec<Field>, Refusal> {
    if descriptor.len() > MAX_DESCRIPTOR_BYTES {
        return Err(
            format!("the descriptor is {} bytes, over the limit of {MAX_DESCRIPTOR_BYTES}", descriptor.len()).into()
        );
    }
    let message = message.trim_start_matches('.');
    // The bytes are a `FileDescriptorSet` or one `FileDescriptorProto`. A file can decode as a set by accident, so use
    // whichever has the message.
    let as_set = FileDescriptorSet::decode_from_slice(descriptor).map(|set| set.file);
    let as_file = FileDescriptorProto::decode_from_slice(descriptor).map(|file| vec![file]);
    for files in [&as_set, &as_file].into_iter().flatten() {
        let types = Types::of(files);
        match types.messages.get(message) {
            Some(_) if files.len() > MAX_FILES => {
                return Err(format!("the descriptor has {} files, over the limit of {MAX_FILES}", files.len()).into());
            }
            Some(declared) => return Ok(types.fields(declared)),
            None => {}
        }
    }
    match descriptor::message(message) {
        Some(known) => Ok(catalog::fields(known)),
        None if message == "google.protobuf.Empty" => Ok(Vec::new()),
        None if as_set.is_err() && as_file.is_err() => {
            Err("the descriptor is neither a FileDescriptorSet nor a FileDescriptorProto".into())
        }
        None => {
            Err(format!("the descriptor has no message {}; give its full name, with its package", quoted(message))
                .into())
        }
    }
}

/// Messages and enums by full name.
#[derive(Default)]
struct Types<'a> {
    messages: BTreeMap<String, Declared<'a>>,
    enums: BTreeMap<String, &'a EnumDescriptorProto>,
    choices: ChoiceBudget,
}

struct Declared<'a> {
    message: &'a DescriptorProto,
    file: &'a FileDescriptorProto,
    path: Vec<i32>,
}

impl<'a> Types<'a> {
    fn of(files: &'a [FileDescriptorProto]) -> Self {
        let mut types = Self::default();
        for file in files {
            types.add(file, text(&file.package), &[FILE_MESSAGES], &file.message_type, &file.enum_type);
        }
        types
    }

    fn add(
        &mut self,
        file: &'a FileDescriptorProto,
        scope: &str,
        list: &[i32],
        messages: &'a [DescriptorProto],
        enums: &'a [EnumDescriptorProto],
    ) {
        let full = |name| format!("{scope}.{}", text(name)).trim_start_matches('.').to_owned();
        // Each name repeats its scope, so a long scope with many names in it would be a small file that fills memory.
        if scope.len() > MAX_SCOPE_BYTES {
            return;
        }
        self.enums.extend(enums.iter().map(|declared| (full(&declared.name), declared)));
        for (index, message) in (0..).zip(messages) {
            let name = full(&message.name);
            let path = [list, &[index]].concat();
            self.add(file, &name, &[&path[..], &[MESSAGE_MESSAGES]].concat(), &message.nested_type, &message.enum_type);
            self.messages.insert(name, Declared { message, file, path });
        }
    }

    fn fields(&self, Declared { message, file, path }: &Declared<'_>) -> Vec<Field> {
        let comments = file.source_code_info.location.iter().filter_map(|location| {
            match (location.path.strip_prefix(path.as_slice())?, location.leading_comments.as_deref()?) {
                ([MESSAGE_FIELDS, index], comment) => Some((*index, comment)),
                _ => None,
            }
        });
        let comments: BTreeMap<_, _> = comments.collect();
        let field = |(index, declared)| {
            let mut field = self.field(declared);
            field.description = Vec::from_iter(comments.get(&index).unwrap_or(&"").split_whitespace()).join(" ");
            field
        };
        (0..).zip(&message.field).map(field).collect()
    }

    fn field(&self, declared: &FieldDescriptorProto) -> Field {
        let rules = Rules::of(declared);
        let entry =
            self.messages.get(type_name(declared)).filter(|entry| entry.message.options.map_entry == Some(true));
        let (ty, constraints) = match entry.map(|entry| entry.message.field.as_slice()) {
            Some([key, value]) if key.r#type == Some(Type::TYPE_STRING) => {
                (FieldType::Map(field_type(value).into()), rules.of_map(self.element(value)))
            }
            Some(_) => (FieldType::Any, Vec::new()),
            None if declared.label == Some(Label::LABEL_REPEATED) => {
                (FieldType::List(field_type(declared).into()), rules.of_list(self.element(declared)))
            }
            None => (field_type(declared), rules.of_single(self.element(declared))),
        };
        let mut field = Field::new(text(&declared.name), ty);
        field.required = rules.is_required();
        field.constraints = constraints;
        // Without presence, protobuf cannot tell an empty string from none.
        if field.required
            && field.ty == FieldType::String
            && declared.oneof_index.is_none()
            && field.check(&"".into()).is_ok()
        {
            field.constraints.push(Rule::NotEmpty.into());
        }
        field
    }

    fn element(&self, declared: &FieldDescriptorProto) -> Element<'a> {
        let element = self.enums.get(type_name(declared)).copied();
        element.filter(|element| self.choices.admits(element.value.iter().map(|member| text(&member.name))))
    }
}

/// An enum is a string here, since a member may be written in full or without its prefix.
fn field_type(field: &FieldDescriptorProto) -> FieldType {
    match field.r#type {
        None | Some(Type::TYPE_MESSAGE | Type::TYPE_GROUP) => FieldType::Any,
        Some(Type::TYPE_STRING | Type::TYPE_ENUM) => FieldType::String,
        Some(Type::TYPE_BYTES) => FieldType::Bytes,
        Some(Type::TYPE_BOOL) => FieldType::Bool,
        Some(Type::TYPE_DOUBLE | Type::TYPE_FLOAT) => FieldType::Double,
        Some(_) => FieldType::Int,
    }
}

fn type_name(field: &FieldDescriptorProto) -> &str {
    text(&field.type_name).trim_start_matches('.')
}

fn text(name: &Option<String>) -> &str {
    name.as_deref().unwrap_or_default()
}
