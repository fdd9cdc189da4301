//! Task schemas, read from descriptors.

use buffa_descriptor::generated::descriptor::field_descriptor_proto::{Label, Type};
use buffa_descriptor::generated::descriptor::{
    DescriptorProto, EnumDescriptorProto, EnumValueDescriptorProto, FieldDescriptorProto, FieldOptions,
    FileDescriptorProto, FileDescriptorSet,
};
use flowstate_api::pb::{self, Message};
use flowstate_engine::{Expression, Field, TaskSchema};
use flowstate_plugins::catalog_of_plugins;

fn schema(message: &str, input_descriptor: Vec<u8>) -> Result<TaskSchema, String> {
    let task = pb::TaskDescription {
        name: "sell".into(),
        input_message: message.into(),
        input_descriptor,
        ..Default::default()
    };
    let plugins = vec![pb::PluginDescription { name: "till".into(), tasks: vec![task], ..Default::default() }];
    let catalog = catalog_of_plugins(pb::PluginCatalog { plugins, claims_schema_version: 1, ..Default::default() });
    Ok(catalog.map_err(|error| error.to_string())?.task("till.sell").unwrap().clone())
}

fn file(field: Vec<FieldDescriptorProto>) -> FileDescriptorProto {
    let message_type = vec![DescriptorProto { name: Some("Sale".into()), field, ..Default::default() }];
    FileDescriptorProto {
        name: Some("till.proto".into()),
        package: Some("till".into()),
        message_type,
        ..Default::default()
    }
}

/// A length-delimited field of under 128 bytes.
fn nested(tag: &[u8], body: &[u8]) -> Vec<u8> {
    [tag, &[body.len().try_into().unwrap()], body].concat()
}

/// A field with these FieldRules.
fn field(ty: Type, label: Label, rules: &[u8]) -> Field {
    let options = FieldOptions::decode_from_slice(&nested(&[0xba, 0x48], rules)).unwrap().into();
    let name = Some("it".into());
    let r#type = Some(ty);
    let label = Some(label);
    let declared = FieldDescriptorProto { name, r#type, label, options, ..Default::default() };
    schema("till.Sale", file(vec![declared]).encode_to_vec()).unwrap().inputs.unwrap().remove(0)
}

#[track_caller]
fn assert_rule(field: &Field, phrases: &str, good: &str, bad: &str) {
    let admits = |source| field.check(&Expression::parse(source).unwrap().eval(&()).unwrap()).is_ok();
    assert_eq!(Vec::from_iter(field.constraints.iter().map(|rule| rule.phrase())).join("; "), phrases);
    assert_eq!((admits(good), admits(bad)), (true, false), "{phrases}");
}

#[test]
fn a_rule_is_shown_and_enforced() {
    let string = |rules: &[u8]| (Type::TYPE_STRING, nested(&[0x72], rules));
    let tenth = [&[0x2d][..], &0.1_f32.to_le_bytes()].concat();
    let unless_empty = (Type::TYPE_STRING, [string(b"\x10\x02").1, b"\xd8\x01\x01".into()].concat());
    let cases = [
        (string(b"\x10\x02\x18\x03"), "2 to 3 characters", "'éé'", "'é'"),
        (string(b"\x28\x01"), "at most 1 byte", "'e'", "'é'"),
        (string(&nested(&[0x32], b"^a+$")), "matches ^a+$", "'aa'", "'ab'"),
        (string(b"\x3a\x01x\x42\x01z"), "starts with \"x\"; ends with \"z\"", "'xyz'", "'xy'"),
        (string(b"\x52\x01a\x52\x01b"), "one of a, b", "'b'", "'c'"),
        (string(b"\x60\x01"), "an email address", "'a@shop.test'", "'a@'"),
        (string(b"\x80\x01\x01"), "an IPv6 address", "'fe80::1%eth0'", "'192.0.2.1'"),
        ((Type::TYPE_STRING, b"\xc8\x01\x01".into()), "not empty", "'a'", "''"),
        (unless_empty, "at least 2 characters, unless empty", "''", "'a'"),
        ((Type::TYPE_INT32, nested(&[0x1a], b"\x20\x00\x18\x09")), "more than 0 and at most 9", "9", "0"),
        ((Type::TYPE_INT64, nested(&[0x22], b"\x10\x02\x20\x05")), "less than 2 or more than 5", "6", "3"),
        ((Type::TYPE_SINT32, nested(&[0x3a], b"\x32\x02\x01\x04")), "one of -1, 2", "-1", "1"),
        ((Type::TYPE_FLOAT, nested(&[0x0a], &tenth)), "at least 0.1", "0.1", "0"),
        ((Type::TYPE_INT32, nested(&[0xea, 0x01], b"this % 2 == 0")), "this % 2 == 0", "4", "3"),
    ];
    for ((ty, rules), phrases, good, bad) in cases {
        assert_rule(&field(ty, Label::LABEL_OPTIONAL, &rules), phrases, good, bad);
    }
}

#[test]
fn a_list_that_needs_an_item_is_required() {
    let rules = [&b"\x08\x01\x18\x01"[..], &nested(&[0x22], &nested(&[0x72], b"\x18\x02"))].concat();
    let list = field(Type::TYPE_STRING, Label::LABEL_REPEATED, &nested(&[0x92, 0x01], &rules));
    assert_eq!((list.required, list.ty.to_string().as_str()), (true, "list[string]"));
    for bad in ["[]", "['a', 'a']", "['abc']", "[1]"] {
        assert_rule(&list, "at least 1 item; no item twice; items: at most 2 characters", "['a', 'ab']", bad);
    }
}

#[test]
fn what_cannot_be_checked_here_is_left_to_the_plugin() {
    let unchecked = [
        nested(&[0x72], &nested(&[0x32], b"(unclosed")),
        nested(&[0xea, 0x01], b"this.isEmail()"),
        nested(&[0x72], b"\x10"),
        b"\xc8\x01\x01\xd8\x01\x03\x72\x02\x10\x09".into(),
    ];
    for rules in unchecked {
        let field = field(Type::TYPE_STRING, Label::LABEL_OPTIONAL, &rules);
        assert_eq!((field.required, field.check(&"a".into())), (false, Ok(())), "{rules:?}");
    }
}

#[test]
fn a_message_is_found_in_a_set_in_a_file_or_among_our_own() {
    let set = |files| FileDescriptorSet { file: vec![file(Vec::new()); files], ..Default::default() }.encode_to_vec();
    let count = |message, bytes| schema(message, bytes).map(|task| task.inputs.map(|inputs| inputs.len()));
    assert_eq!(count("till.Sale", set(1)), Ok(Some(0)));
    assert_eq!(count("flowstate.v1.Task.Log.Inputs", Vec::new()), Ok(Some(3)));
    assert_eq!(count("", Vec::new()), Ok(None));
    let faults = [
        ("Sale", set(1), "no message \"Sale\""),
        ("till.Sale", set(257), "257 files"),
        ("till.Sale", vec![0xff; 9], "neither"),
        ("till.Sale", vec![0; (1 << 20) + 1], "over the limit"),
    ];
    for (message, bytes, words) in faults {
        let fault = count(message, bytes).unwrap_err();
        assert!(fault.contains(words) && fault.contains("till.sell"), "{fault}");
    }
}

#[test]
fn an_enum_is_left_to_the_plugin_once_its_copies_are_too_large() {
    let member = |number| EnumValueDescriptorProto {
        name: Some(format!("SIZE_{number}")),
        number: Some(number),
        ..Default::default()
    };
    let sizes =
        EnumDescriptorProto { name: Some("Size".into()), value: (0..1000).map(member).collect(), ..Default::default() };
    let r#type = Some(Type::TYPE_ENUM);
    let type_name = Some(".till.Size".to_owned());
    let sized = |at| FieldDescriptorProto {
        name: Some(format!("f{at}")),
        r#type,
        type_name: type_name.clone(),
        ..Default::default()
    };
    let file = FileDescriptorProto { enum_type: vec![sizes], ..file((0..100).map(sized).collect()) };
    let fields = schema("till.Sale", file.encode_to_vec()).unwrap().inputs.unwrap();
    assert_eq!([0, 99].map(|at| fields[at].check(&"huge".into()).is_ok()), [false, true]);
}
