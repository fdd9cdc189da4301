//! Reads the embedded descriptor set into the pool.
//!
//! The set is a product of the build, so a fault in it is a bug that the first test finds, and may panic.

use buffa::{ExtensionSet, Message as _};
use buffa_descriptor::generated::descriptor::field_descriptor_proto::{Label, Type};
use buffa_descriptor::generated::descriptor::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet,
    MethodDescriptorProto,
};

use super::{Element, Enum, Field, Kind, Message, Method, Pool, Shape};
use crate::pb;
use crate::rules::Rules;

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.binpb"));

// `SourceCodeInfo` finds a comment by a path of field numbers from descriptor.proto. These are the numbers in those paths.
const FILE_MESSAGES: i32 = 4;
const FILE_SERVICES: i32 = 6;
const MESSAGE_FIELDS: i32 = 2;
const MESSAGE_MESSAGES: i32 = 3;
const SERVICE_METHODS: i32 = 2;

pub(super) fn pool() -> Pool {
    let set = FileDescriptorSet::decode_from_slice(DESCRIPTORS).expect("the build wrote a valid descriptor set");
    let mut pool = Pool::default();
    for file in &set.file {
        let root = Place { file, path: Vec::new() };
        let package = text(&file.package);
        pool.add_enums(&package, &file.enum_type);
        for (place, message) in root.each(FILE_MESSAGES, &file.message_type) {
            pool.add_message(&package, &place, message);
        }
        let services = root.each(FILE_SERVICES, &file.service);
        for (place, service) in services.filter(|(_, it)| format!("{package}.{}", text(&it.name)) == super::SERVICE) {
            pool.methods.extend(place.each(SERVICE_METHODS, &service.method).map(|(at, rpc)| method(&at, rpc)));
        }
    }
    pool
}

/// Where in a file something is declared.
struct Place<'a> {
    file: &'a FileDescriptorProto,
    path: Vec<i32>,
}

impl Place<'_> {
    fn each<'t, T>(&self, list: i32, items: &'t [T]) -> impl Iterator<Item = (Self, &'t T)> {
        (0..)
            .zip(items)
            .map(move |(index, item)| (Self { file: self.file, path: [&self.path, &[list, index][..]].concat() }, item))
    }

    fn comment(&self) -> String {
        let location = self.file.source_code_info.location.iter().find(|location| location.path == self.path);
        let written = location.and_then(|location| location.leading_comments.as_deref()).unwrap_or_default();
        let lines: Vec<_> = written.lines().map(str::trim).collect();
        lines.split(|line| line.is_empty()).map(|paragraph| paragraph.join(" ")).collect::<Vec<_>>().join("\n\n")
    }
}

impl Pool {
    fn add_message(&mut self, scope: &str, place: &Place, message: &DescriptorProto) {
        let full_name = format!("{scope}.{}", text(&message.name));
        self.add_enums(&full_name, &message.enum_type);
        for (place, nested) in place.each(MESSAGE_MESSAGES, &message.nested_type) {
            if !is_map_entry(nested) {
                self.add_message(&full_name, &place, nested);
            }
        }
        let described = Message {
            full_name: full_name.clone(),
            comment: place.comment(),
            fields: place.each(MESSAGE_FIELDS, &message.field).map(|(at, own)| field(&at, own, message)).collect(),
            exactly_one: message.options.extension(&pb::EXACTLY_ONE),
        };
        self.messages.insert(full_name, described);
    }

    fn add_enums(&mut self, scope: &str, enums: &[EnumDescriptorProto]) {
        for declared in enums {
            let values = declared.value.iter().map(|value| (text(&value.name), value.number.unwrap_or_default()));
            self.enums.insert(format!("{scope}.{}", text(&declared.name)), Enum { values: values.collect() });
        }
    }
}

fn method(place: &Place, method: &MethodDescriptorProto) -> Method {
    Method {
        name: text(&method.name),
        comment: place.comment(),
        serving: method.options.extension(&pb::SERVING).unwrap_or_default(),
        tool: method.options.extension(&pb::TOOL).unwrap_or_default(),
        request: type_name(&method.input_type),
        response: type_name(&method.output_type),
    }
}

fn field(place: &Place, field: &FieldDescriptorProto, parent: &DescriptorProto) -> Field {
    let (shape, element) = match map_entry(field, parent) {
        Some([key, value]) => (Shape::Map(scalar(key)), element(value)),
        _ if field.label == Some(Label::LABEL_REPEATED) => (Shape::List, element(field)),
        _ => (Shape::Single, element(field)),
    };
    Field {
        name: text(&field.name),
        json_name: text(&field.json_name),
        number: field.number.unwrap_or_default().unsigned_abs(),
        comment: place.comment(),
        shape,
        oneof: field.oneof_index.map(|index| text(&parent.oneof_decl[index as usize].name)),
        rules: Rules::new(field.options.extension(&pb::RULES).unwrap_or_default()),
        hidden_from_mcp: field.options.extension(&pb::HIDDEN_FROM_MCP).unwrap_or_default(),
        source_text: field.options.extension(&pb::SOURCE_TEXT).unwrap_or_default(),
        element,
    }
}

/// The key and value of a map, which a descriptor shows as a list of a nested message.
fn map_entry<'a>(field: &FieldDescriptorProto, parent: &'a DescriptorProto) -> Option<&'a [FieldDescriptorProto]> {
    let name = field.type_name.as_deref()?.rsplit('.').next();
    let entry = parent.nested_type.iter().find(|nested| is_map_entry(nested) && nested.name.as_deref() == name)?;
    Some(&entry.field)
}

fn is_map_entry(message: &DescriptorProto) -> bool {
    message.options.map_entry == Some(true)
}

fn element(field: &FieldDescriptorProto) -> Element {
    let name = type_name(&field.type_name);
    match (field.r#type, name.as_str()) {
        (_, "google.protobuf.NullValue") => Element::Plain(Kind::Null),
        (_, "google.protobuf.Timestamp") => Element::Plain(Kind::Timestamp),
        (_, "google.protobuf.Duration") => Element::Plain(Kind::Duration),
        (_, "google.protobuf.Any") => Element::Plain(Kind::Any),
        (Some(Type::TYPE_ENUM), _) => Element::Enum(name, Default::default()),
        (Some(Type::TYPE_MESSAGE), _) => Element::Message(name, Default::default()),
        _ => Element::Plain(scalar(field)),
    }
}

fn scalar(field: &FieldDescriptorProto) -> Kind {
    match field.r#type {
        Some(Type::TYPE_BOOL) => Kind::Bool,
        Some(Type::TYPE_INT32) => Kind::Int32,
        Some(Type::TYPE_INT64) => Kind::Int64,
        Some(Type::TYPE_UINT32) => Kind::Uint32,
        Some(Type::TYPE_UINT64) => Kind::Uint64,
        Some(Type::TYPE_DOUBLE) => Kind::Double,
        Some(Type::TYPE_STRING) => Kind::String,
        Some(Type::TYPE_BYTES) => Kind::Bytes,
        other => panic!("the field {:?} has the type {other:?}, which needs a `Kind`", field.name),
    }
}

fn type_name(reference: &Option<String>) -> String {
    reference.as_deref().unwrap_or_default().trim_start_matches('.').to_owned()
}

fn text(name: &Option<String>) -> String {
    name.clone().unwrap_or_default()
}
