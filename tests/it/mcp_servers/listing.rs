//! Lists of tools as servers really send them.

use serde_json::{Value, json};

use super::{Served, tool};
use crate::support::assert_mentions;

fn tasks(served: &Served) -> (Vec<String>, String) {
    let listed = served.flow("tasks").exits(0);
    (listed.stdout.lines().filter_map(|line| Some(line.strip_prefix("s.")?.trim().into())).collect(), listed.stderr)
}

#[test]
fn an_empty_cursor_is_followed_for_as_long_as_it_brings_something() {
    let page = |names: &[&str], cursor: Value| {
        format!(
            r#""result":{}"#,
            json!({"tools": Vec::from_iter(names.iter().map(|name| tool(name))), "nextCursor": cursor})
        )
    };
    let cases = [
        (page(&["b"], Value::Null), vec!["a", "b"]),
        (page(&["b"], "".into()), vec!["a", "b"]),
        (page(&["a"], "".into()), vec!["a"]),
        (r#""error":{"code":-32602,"message":"bad cursor"}"#.into(), vec!["a"]),
    ];
    for (second, names) in cases {
        let served = Served::with(json!([]));
        served.0.write("list.json", page(&["a"], "".into())).write("second.json", second);
        served.before("list", r#"case $line in *'"cursor":""'*) name=second ;; esac"#);
        assert_eq!(tasks(&served).0, names);
    }
}

#[test]
fn a_tool_that_cannot_work_is_left_out_with_its_reason() {
    let served = Served::with(json!([tool("get")]));
    let object = json!({"type": "object"});
    let tools = json!([
        {"name": "bare"},
        {"name": "odd", "inputSchema": object, "annotations": {"readOnlyHint": "yes"}},
        7,
        {"name": "slow", "inputSchema": object, "execution": {"taskSupport": "required"}},
        {"name": "either", "inputSchema": object, "execution": {"taskSupport": "optional"}},
        {"name": "listy", "inputSchema": {"type": "array"}},
        {"name": "get", "inputSchema": {"type": "object", "properties": {}, "required": ["id"]}},
    ]);
    served.answer("list", json!({"tools": tools}));
    let (tasks, said) = tasks(&served);
    assert_eq!(tasks, ["either", "get"]);
    let reasons = ["\"bare\" left out: its declaration", "\"odd\" left", "\"slow\" left out: it can", "\"listy\" left"];
    assert_mentions(&said, &reasons);
    assert_eq!(served.run("[{id: a, s.get: {id: 1}}]")["status"], "STATUS_COMPLETED");
}
