//! Tasks against the catalog: names, inputs, outputs, and sensitive values.

use crate::fixture::{body, steps};

#[test]
fn a_task_is_in_the_catalog() {
    steps(
        r#"
        - id: a
          https: {url: "https://a.example/", expect: "${response.body != ''}"}
          ^ [unknown-task] did you mean `http` => http
        - id: b
          till.open:
          ^ [unknown-task] load the plugin or MCP server `till`
        - id: c
          shop.order: {anything: "${steps.a.any}"}
          undo:
          ^ [unknown-task] unknown task `shop.ordr` => shop.order
            shop.ordr: {id: "${steps.c.any}"}
    "#,
    );
}

#[test]
fn inputs_are_known_and_present() {
    steps(
        r"
        - id: a
          log: {messag: x}
                        ^ did you mean `message` => message
        - id: b
          ^ needs the input `message`
          log: {colour: red}
                        ^ the inputs are `message`
    ",
    );
}

#[test]
fn literal_inputs_suit_their_fields() {
    steps(
        r#"
        - id: a
          log:
            message: 5
            level: warning
                   ^ [type-mismatch] did you mean `warn` => warn
            fields: {n: 1}
                    ^ [type-mismatch] put it in quotes
        - id: b
          log: {message: "", level: ERROR}
                         ^ [constraint-violation] message
        - id: c
          http:
            url: ftp://a.example/
                 ^ [constraint-violation] scheme
            method: TRACE
                    ^ [constraint-violation] `TRACE`
            expect: response.body != ''
                    ^ takes an expression => "${response.body != ''}"
            outputs: body
                     ^ [type-mismatch] takes a mapping
    "#,
    );
}

#[test]
fn an_input_that_is_one_reference_has_a_suitable_type() {
    body(
        r#"
        inputs:
          count: {type: int, default: 1}
        vars:
          tags: [a]
        steps:
          - id: a
            http:
              url: ${inputs.count}
                   ^ [type-mismatch] is declared `int` => string(inputs.count)
            undo:
              log: {message: "${inputs.count}"}
          - id: b
            log:
              message: ${vars.tags}
                       ^ [type-mismatch] `vars.tags` => json.encode(vars.tags)
    "#,
    );
}

#[test]
fn deferred_inputs_see_the_response_and_shape_the_outputs() {
    steps(
        r#"
        - id: a
          continue_on_error: true
          http:
            url: ${response.body}
                 ^ [unresolved-reference] only in the `expect` and `outputs`
            expect: ${respons.status_code == 200}
                    ^ [unresolved-reference] did you mean => response
            outputs: {text: "${response.body}"}
        - id: b
          http: {url: "https://a.example/", outputs: "${{'code': response.status_code}}"}
        - id: c
          http: {url: "https://a.example/", outputs: "${response.json}"}
        - id: d
          value:
            - ${[steps.a.text, steps.a.error, steps.b.code, steps.c.any]}
            - ${steps.a.headers}
              ^ [unresolved-reference] the outputs are `text`, `error`
            - ${steps.b.headers}
              ^ [unresolved-reference] the outputs are `code`
    "#,
    );
}

#[test]
fn a_shape_has_fixed_names() {
    steps(
        r#"
        - {id: a, http: {url: x, outputs: {}}}
                                          ^ at least one output
        - {id: b, http: {url: x, outputs: {"${1}": 1}}}
                                           ^ cannot be computed
        - {id: c, log: hello}
                       ^ a mapping of the task's inputs
    "#,
    );
}

#[test]
fn a_sensitive_input_stays_out_of_logs_and_prompts() {
    body(
        r#"
        inputs:
          pin: {type: string, required: true, sensitive: true}
          who: {type: string, required: true}
        steps:
          - {id: a, log: {message: "pin ${inputs.pin}"}}
                                   ^ [sensitive-in-log] `pin`
          - {id: b, log: {message: "${'pin ' + inputs['pin']}"}}
                                   ^ [sensitive-in-log] `pin`
          - {id: c, log: {message: "${size(inputs.pin)} ${inputs.who}", fields: {pin: "${inputs.pin}"}}}
          - {id: d, wait_for_signal: {name: go, prompt: "${size(inputs['pin'])} digits"}}
                                                        ^ [sensitive-in-prompt] `pin`
          - {id: e, wait_for_signal: {name: go, prompt: "${inputs.?who.value()}"}}
                                                        ^ [sensitive-in-prompt] name each input
          - {id: f, wait_for_signal: {name: go, prompt: "${secret('env:K')}"}}
                                                        ^ [sensitive-in-prompt] cannot be a secret
          - {id: g, wait_for_signal: {name: go, prompt: "${inputs.who} ${inputs['who']}"}}
    "#,
    );
}
