//! Fixed workflows, for the targets whose input is not one.

use flowstate_engine::{Catalog, TaskSchema};
use flowstate_testkit::{Generated, TASK};

/// The value of the sensitive input of the first sample.
pub const SENSITIVE: &str = "hunter-7731-Zq";

/// How many samples there are.
pub const COUNT: u8 = 16;

/// Has what generated workflows lack: sensitive values, a policy, a prompt, secrets and deferred expressions.
const SHIPPING: &str = r#"
edition: v2026.3
name: shipping
inputs:
  token: {type: string, default: hunter-7731-Zq, sensitive: true}
  parcels: {type: list, default: [2, 5]}
signals:
  go: {allow: [{claims: {team: depot}}]}
steps:
  - id: quote
    http:
      url: https://carrier.test/quote
      headers: {Authorization: "${secret('env:CARRIER')}"}
      body: ${inputs.token}
      outputs: {ok: "${response.status_code == 200}"}
    retry: {attempts: 3, interval: 1s}
    continue_on_error: true
  - id: each
    for_each:
      items: ${inputs.parcels}
      as: kilos
      max_parallel: 2
      steps:
        - id: book
          work: {key: "${[kilos, inputs.token]}"}
          undo: {work: {key: "${kilos}"}}
  - id: review
    wait_for_signal:
      name: go
      prompt: Ship ${size(inputs.parcels)} parcels?
      timeout: 1h
      outputs: {seen: "${payload}"}
  - id: later
    wait_until: ${timestamp('2030-01-01T00:00:00Z')}
  - id: note
    log: {message: "shipped after ${steps.review.seen}"}
outputs:
  receipt: {value: "${inputs.token + '!'}", sensitive: true}
"#;

/// The sample that any byte stands for.
pub fn workflow(pick: u8) -> Generated {
    match pick % COUNT {
        0 => Generated { source: SHIPPING.into(), files: Vec::new() },
        seed => flowstate_testkit::workflow(seed.into()),
    }
}

/// A case that runs any sample, and fails if `fails`.
pub fn test_file(fails: bool) -> String {
    format!(
        "tests:
  - name: only
    secrets: {{'env:CARRIER': abcdefgh}}
    stubs:
      - {{task: log}}
      - {{task: http, response: {{body: {{cents: 7}}}}}}
      - {{task: {TASK}, times: 2, returns: {{key: '${{inputs.key}}'}}}}
      - {{task: {TASK}, times: 1, where: 'inputs.key == 1', fails: {{message: busy}}}}
      - {{task: {TASK}, returns: {{n: 1}}}}
    expect: {{check: ['{}']}}
",
        !fails
    )
}

/// The built-in tasks, and the one that generated workflows call.
pub fn catalog() -> Catalog {
    Catalog::builtin().with(TaskSchema::unchecked(TASK))
}
