//! The deepest messages pass every stage within the stack that threads are given, and deeper ones are errors.

use flowstate_api::pb::Message;
use flowstate_api::wire::{self, MAX_MESSAGE_DEPTH};
use flowstate_api::{STACK_BYTES, descriptor, expr, json, pb, rules, value};
use flowstate_cel::{Ast, Entry, Expr, ExprKind, MAX_TREE_DEPTH, MAX_VALUE_DEPTH, Map, Span, Value};

/// Four times what one Flowfile may nest, as its callees add to it.
const STEP_DEPTH: usize = 256;

fn on_our_stack(test: fn()) {
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(test).unwrap().join().unwrap();
}

/// Maps take the most messages for each level, in expressions and in values; so do switches among steps.
fn nested_expression(depth: usize) -> pb::cel::ParsedExpr {
    let node = |kind| Expr { id: 1, span: Span::default(), kind };
    let leaf = || node(ExprKind::Const(Value::Int(1)));
    let wrap = |value, _| node(ExprKind::Map { entries: vec![Entry { id: 1, key: leaf(), value, optional: false }] });
    let root = (1..depth).fold(leaf(), wrap);
    expr::to_pb(&Ast { macro_calls: [(1, root.clone())].into(), root, positions: [].into(), line_offsets: Vec::new() })
}

fn nested_value(depth: u32) -> Value {
    (0..depth)
        .fold(Value::Timestamp(flowstate_cel::Timestamp::MAX), |inner, _| Value::Map(Map::from_iter([("k", inner)])))
}

fn request(depth: usize, innermost: pb::Value) -> pb::RunRequest {
    let node = |kind| pb::Node { id: "s".into(), kind: Some(kind), ..Default::default() };
    let one = || value::literal(&Value::Int(1));
    let wrap = |inner, _| {
        let cases = vec![pb::switch::Case { values: vec![one()], steps: vec![inner] }];
        node(pb::node::Kind::Switch(Box::new(pb::Switch { value: one().into(), cases, ..Default::default() })))
    };
    let task =
        pb::Task { name: "log".into(), inputs: [("message".to_owned(), innermost)].into(), ..Default::default() };
    let steps = vec![(1..depth).fold(node(pb::node::Kind::Task(Box::new(task))), wrap)];
    pb::RunRequest {
        workflow: pb::Workflow { name: "w".into(), steps, ..Default::default() }.into(),
        ..Default::default()
    }
}

fn deepest_expression() -> pb::Value {
    pb::Value { kind: Some(pb::value::Kind::Expr(Box::new(nested_expression(MAX_TREE_DEPTH)))) }
}

#[test]
fn the_deepest_workflow_passes_every_stage() {
    on_our_stack(|| {
        for innermost in [deepest_expression(), value::literal(&nested_value(MAX_VALUE_DEPTH))] {
            let request = request(STEP_DEPTH, innermost);
            assert!(wire::decode::<pb::RunRequest>(&request.encode_to_vec()).unwrap() == request);
            let protojson = json::parse(json::to_json(&request).to_string().as_bytes()).unwrap();
            assert!(json::from_json::<pb::RunRequest>(&protojson).unwrap() == request);
            assert!(json::plain(descriptor::of::<pb::RunRequest>(), protojson).is_object());
            assert_eq!(rules::check(&request), Ok(()));
        }
    });
}

#[test]
fn conversion_stops_at_the_limits_of_cel() {
    on_our_stack(|| {
        assert!(expr::from_pb(&nested_expression(MAX_TREE_DEPTH)).is_ok());
        let error = expr::from_pb(&nested_expression(MAX_TREE_DEPTH + 1)).unwrap_err();
        assert_eq!(error.to_string(), format!("an expression is nested more than {MAX_TREE_DEPTH} deep; split it"));

        let round_trip = |depth| value::from_cel_pb(&value::to_cel_pb(&nested_value(depth)));
        assert_eq!(round_trip(MAX_VALUE_DEPTH), Ok(nested_value(MAX_VALUE_DEPTH)));
        assert!(round_trip(MAX_VALUE_DEPTH + 1).unwrap_err().to_string().contains("nested more than 128 levels"));
    });
}

#[test]
fn anything_deeper_is_a_short_error() {
    on_our_stack(|| {
        let too_deep = format!("messages are nested more than {MAX_MESSAGE_DEPTH} deep; flatten the workflow or value");
        // Steps have the largest frames, so here they take the whole depth.
        let request = request(MAX_MESSAGE_DEPTH / 3 + 1, value::literal(&Value::Null));
        assert_eq!(wire::decode::<pb::RunRequest>(&request.encode_to_vec()).err().unwrap().to_string(), too_deep);

        let error = json::from_json::<pb::RunRequest>(&json::to_sparse_json(&request)).err().unwrap();
        assert_eq!(error.reason, too_deep);
        assert!(error.path.starts_with("workflow.steps[0].switch") && error.path.len() < 200, "{}", error.path);

        assert_eq!(json::parse("[".repeat(1_000_000).as_bytes()).unwrap_err().to_string(), too_deep);
        let objects = r#"{"a":"#.repeat(2 * MAX_MESSAGE_DEPTH) + "1" + &"}".repeat(2 * MAX_MESSAGE_DEPTH);
        assert!(json::parse(objects.as_bytes()).is_ok());
    });
}
