//! `flow graph`.

use serde_json::json;

use super::{HEAD, flow};
use crate::support::{Project, assert_mentions};

fn project() -> Project {
    let steps = "steps:
- {id: each, for_each: {items: [1], steps: [{id: hold, call: stock.yaml}]}}
- {id: pay, wait_for_signal: paid, if: \"'<b>' != '\\\"'\"}
- {id: a, log: {message: a}}
- {id: b, log: {message: b}}
";
    let project = Project::with(format!("{HEAD}{steps}"));
    project.write("stock.yaml", "edition: v2026.4\nname: stock\nsteps: [{id: count, value: 1}]\n");
    project
}

#[test]
fn it_shows_calls_signals_and_tasks_and_says_what_it_left_out() {
    let project = project();
    assert_eq!(
        flow(&project, "graph .").exits(0).stdout,
        "sample\n  calls stock\n  waits paid\n  uses  log x2\nstock\n"
    );
    let graph = flow(project.write("broken.yaml", "steps: 1\n"), "graph . -o json").exits(0).json();
    assert_eq!(
        graph["edges"][1],
        json!({"from": "workflow:sample", "to": "task:log", "kind": "GRAPH_EDGE_KIND_USES", "count": 2})
    );
    assert!(graph["partial"] == true && graph["notes"][0].as_str().unwrap().contains("broken.yaml"), "{graph}");
}

#[test]
fn it_shows_one_workflows_steps_with_their_text_as_text() {
    let project = project();
    assert_mentions(
        &flow(&project, "graph . --workflow sample").exits(0).stdout,
        &["\n    each  for_each", "\n        count  ", "@ each/hold/count"],
    );
    let chart = flow(&project, "graph . --workflow sample -o mermaid").exits(0).stdout;
    assert_mentions(&chart, &["flowchart TD\n", "subgraph n1 [\"each", "n1 --> n4", "#60;b#62;", "#34;"]);
    flow(&project, "graph . --workflow other").refuses(&["no file declares"]);
}

#[test]
fn it_counts_runs_also_of_workflows_that_no_file_declares() {
    let project = project();
    (0..2).for_each(|_| _ = flow(&project, "run stock.yaml").exits(0));
    assert_eq!(flow(&project, "graph --live").exits(0).stdout, "stock\n  runs  2 COMPLETED\n");
    assert_eq!(flow(&project, "graph stock.yaml --live --filter !finished").exits(0).stdout, "stock\n");
}
