//! Functions and modules, from files to a durable run.

use serde_json::json;

use crate::support::{Project, assert_mentions, flowfile};

const MONEY: &str = "use: {base: {path: base.yaml}}
types: {Cents: {type: int, must: isPrice(this)}}
errors: {TooDear: {}}
functions:
  isPrice: {params: {n: int}, returns: bool, body: '${n > 0}'}
  less: {params: {a: int, b: int}, returns: int, body: '${base.same(a) - b}'}";

fn shop() -> Project {
    let project = Project::with(flowfile(
        "use: {money: {path: lib/money.yaml}}
inputs: {cents: {type: money.Cents, default: 10}}
steps:
  - {id: refuse, if: '${inputs.cents > 99}', fail: {error: money.TooDear}}
  - id: swapped
    vars: {a: 1, b: '${inputs.cents}'}
    value: |
      ${money.less(b, a)}
outputs: {left: {value: '${steps.swapped.value}'}}",
    ));
    project.write("lib/money.yaml", flowfile(MONEY));
    project.write("lib/base.yaml", flowfile("functions: {same: {params: {n: int}, returns: int, body: '${n}'}}"));
    project
}

#[test]
fn a_modules_types_functions_and_errors_work_by_every_route() {
    let project = shop();
    project.flow(&["validate", "."]).exits(0);
    assert_eq!(project.run(&[]).outputs(), json!({"left": 9}));
    assert_eq!(project.flow(&["run", "w.yaml"]).outputs(), json!({"left": 9}));
    project.flow(&["save", "w.yaml"]).exits(0);
    assert_mentions(&project.run(&["--input", "cents=0"]).exits(1).stderr, &["must satisfy"]);
    let failed = project.run(&["--input", "cents=100", "-o", "json"]).exits(1).json();
    assert_eq!(failed["error"]["kind"], "money.TooDear");
}

#[test]
fn a_module_cannot_be_run() {
    shop().flow(&["run", "local", "lib/money.yaml"]).refuses(&["is a module"]);
}

#[test]
fn credentials_are_refused_by_name() {
    for body in [
        "steps: [{id: a, http: {url: 'https://example.com', bearer: \"${credential('cloud')}\"}}]",
        "plugins: {till: {version: v1.0.0, credentials: {key: \"${secret('env:KEY')}\"}}}\nsteps: [{id: a, value: 1}]",
    ] {
        let ran = Project::with(flowfile(body)).flow(&["validate", "w.yaml"]).exits(1);
        assert_mentions(&(ran.stdout + &ran.stderr), &["credential", "secret("]);
    }
}
