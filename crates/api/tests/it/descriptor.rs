use std::collections::BTreeMap;

use flowstate_api::descriptor::{self, Field, Kind, Message, Shape};
use flowstate_api::pb;

/// Every message that `roots` lead to, not looking inside those for which `is_opaque` holds.
fn reachable(roots: impl Iterator<Item = &'static Message>, is_opaque: fn(&Message) -> bool) -> Vec<&'static Message> {
    let mut found = BTreeMap::new();
    let mut pending = Vec::from_iter(roots);
    while let Some(message) = pending.pop() {
        if !is_opaque(message) && found.insert(&message.full_name, message).is_none() {
            pending.extend(message.fields.iter().filter_map(|field| match field.kind() {
                Kind::Message(nested) => Some(nested),
                _ => None,
            }));
        }
    }
    found.into_values().collect()
}

fn all_fields() -> impl Iterator<Item = (&'static Message, &'static Field)> {
    let rpcs = descriptor::methods().iter().flat_map(|method| [method.request(), method.response()]);
    let others = [descriptor::of::<pb::task::http::Inputs>(), descriptor::of::<pb::TestReports>()];
    let messages = reachable(rpcs.chain(others), |_| false);
    messages.into_iter().flat_map(|message| message.fields.iter().map(move |field| (message, field)))
}

#[test]
fn every_method_can_be_a_tool() {
    assert_eq!(descriptor::methods().len(), 30);
    for method in descriptor::methods() {
        let name = &method.name;
        assert_eq!(method.request().full_name, format!("flowstate.v1.{name}Request"));
        let answers_as = if name == "ResumeRun" { "Run" } else { name };
        assert_eq!(method.response().full_name, format!("flowstate.v1.{answers_as}Response"));
        // The limit of a description is 2,048, and a surface adds notes of its own.
        assert!((40..1024).contains(&method.comment.len()), "{name}");
        assert!(!method.tool.title.is_empty(), "{name}");
        let reads = ["Get", "List", "Describe", "Validate", "Compile", "Export", "Debug"]
            .iter()
            .any(|verb| name.starts_with(verb));
        assert_eq!(method.tool.read_only, reads, "{name}");
        assert!(!(reads && (method.tool.destructive || method.tool.open_world)), "{name}");
    }
}

#[test]
fn every_argument_is_described() {
    let is_opaque = |message: &Message| {
        message.is::<pb::Workflow>() || message.is::<pb::node::Outputs>() || message.is::<pb::Value>()
    };
    for message in reachable(descriptor::methods().iter().map(|method| method.request()), is_opaque) {
        for field in &message.fields {
            assert!(!field.comment.is_empty(), "{}.{} has no comment", message.full_name, field.name);
        }
    }
}

#[test]
fn comments_are_unwrapped_and_keep_their_paragraphs() {
    let comment = &descriptor::method("Get").unwrap().comment;
    assert!(comment.contains("Use `wait` instead of polling."), "{comment}");
    assert!(comment.contains("polling.\n\nTo answer") && comment.ends_with("`gate`."), "{comment}");
}

#[test]
fn options_mark_the_right_fields() {
    let marked = |is_marked: fn(&Field) -> bool| -> Vec<_> {
        let fields = all_fields().filter(|(_, field)| is_marked(field));
        fields
            .map(|(message, field)| format!("{}.{}", &message.full_name["flowstate.v1.".len()..], field.name))
            .collect()
    };
    assert_eq!(
        marked(|field| field.hidden_from_mcp),
        [
            "GetRequest.reveal_sensitive",
            "GetTimelineRequest.reveal_sensitive",
            "ListRequest.search",
            "ListRequest.state",
            "ListRequest.workflow_name",
            "ResumeRunRequest.workflow",
            "SaveWorkflowRequest.offer",
            "SignalRequest.from_agent",
            "SignalWithStartRequest.from_agent"
        ]
    );
    assert_eq!(marked(|field| field.source_text), ["SourceFile.source"]);

    let required = |message: &'static Message| -> Vec<_> {
        message.fields.iter().filter(|field| field.is_required()).map(|field| field.json_name.as_str()).collect()
    };
    assert_eq!(required(descriptor::of::<pb::SignalRequest>()), ["workflowId", "name"]);
    assert_eq!(required(descriptor::of::<pb::ValidateRequest>()), ["files"]);
    assert_eq!(required(descriptor::of::<pb::RunRequest>()), [""; 0]);
}

#[test]
fn every_rule_can_be_applied() {
    for (message, field) in all_fields() {
        let place = format!("{}.{}", message.full_name, field.name);
        for rules in [&field.rules, field.rules.keys(), field.rules.values()] {
            assert!(regex::Regex::new(&rules.pattern).is_ok(), "{place}");
        }
        assert!(!field.rules.unique || matches!(field.kind(), Kind::String), "{place}");
        assert!(!matches!(field.shape, Shape::Map(key) if !matches!(key, Kind::String | Kind::Int64)), "{place}");
        for name in &message.exactly_one {
            assert!(message.fields.iter().any(|field| field.oneof.as_ref().unwrap_or(&field.name) == name), "{place}");
        }
    }
}
