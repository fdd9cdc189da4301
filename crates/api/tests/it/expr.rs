use flowstate_api::{expr, json, pb};
use serde_json::json;

use crate::read;

#[test]
fn a_parsed_expression_has_the_standard_shape() {
    let parsed = expr::to_pb(&flowstate_cel::parse("vars.limit").unwrap());
    let expected = json!({
        "expr": {"id": "2", "selectExpr": {"operand": {"id": "1", "identExpr": {"name": "vars"}}, "field": "limit"}},
        "sourceInfo": {"location": "<input>", "lineOffsets": [11], "positions": {"1": 0, "2": 4}},
    });
    assert_eq!(json::to_sparse_json(&parsed), expected);
}

#[test]
fn every_kind_of_node_survives() {
    let sources = [
        r#"[null, false, 0, 0u, 0.0, "", b"\xff"]"#,
        "has(a.b) ? [?a.?c, 1] : {?'k': a[?0], 2: -x}",
        "rows.filter(r, r.tags.exists(t, t.startsWith('x'))).all(i, v, i < size(v))",
    ];
    for source in sources {
        let ast = flowstate_cel::parse(source).unwrap();
        let wire = expr::to_pb(&ast);
        let back = expr::from_pb(&read(json::to_json(&wire))).unwrap();
        assert!(back.root.same_as(&ast.root), "{source}");
        assert_eq!(back.to_string(), ast.to_string());
        assert_eq!(expr::to_pb(&back), wire);
    }
}

#[test]
fn a_broken_tree_is_refused() {
    let cases = [
        (json!({}), "an empty node"),
        (json!({"selectExpr": {"field": "f"}}), "an empty node"),
        (json!({"constExpr": {}}), "an empty constant"),
        (json!({"listExpr": {"optionalIndices": [0]}}), "an optional index outside its list"),
        (json!({"structExpr": {"entries": [{"fieldKey": "f"}]}}), "a map entry without a key"),
        (json!({"structExpr": {"messageName": "a.B"}}), "builds a protobuf message"),
    ];
    for (node, expected) in cases {
        let error = expr::from_pb(&read::<pb::cel::ParsedExpr>(json!({"expr": node}))).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
