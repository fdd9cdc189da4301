//! Which names each expression can read, and what is said about one that it cannot.

use crate::fixture::{body, steps};

#[test]
fn a_misspelt_name_gets_an_edit_inside_the_expression() {
    body(
        r#"
        inputs:
          region: {type: string, default: north}
        vars:
          limit: 3
        steps:
          - id: stock
            http: {url: "https://a.example/"}
          - id: a
            value:
              - "é\t${inputs.regoin}"
                    ^ [unresolved-reference] declares no input `regoin` => region
              - ${has(vars.limt)}
                ^ [unresolved-reference] no top-level var => limit
              - ${steps.stok.body}
                ^ [unresolved-reference] no step `stok` => stock
              - ${steps.stock . bdy}
                ^ [unresolved-reference] no output `bdy` => body
              - ${run.runid}
                ^ [unresolved-reference] `run` has no field => run_id
              - ${run.identity.claim.x}
                ^ [unresolved-reference] `run.identity` has no field => claims
              - ${trigger.nme}
                ^ [unresolved-reference] `trigger` has no field => name
              - '${''scheduled'' != trigger.kind}'
                 ^ [unresolved-reference] is never `scheduled` => schedule
              - ${stock.body}
                ^ [retired-key] write `steps.stock` => steps.stock
              - ${stick.body}
                ^ [unresolved-reference] unknown name `stick` => steps.stock
              - ${input.region}
                ^ [unresolved-reference] unknown name `input` => inputs
              - ${region}
                ^ [unresolved-reference] unknown name `region` => inputs.region
              - ${None}
                ^ [unresolved-reference] unknown name `None` => null
              - ${mystery}
                ^ [unresolved-reference] the names here are
              - ${list.value}
                ^ [unresolved-reference] unknown name `list`
              - ${steps.stock.error}
                ^ [unresolved-reference] `continue_on_error: true`
          - id: b
            value: shipped
                   ^ [unresolved-reference] for the text write => "${'shipped'}"
          - id: c
            vars: {size: 1}
            value: vars.size
                   ^ [unresolved-reference] its bare name => size
    "#,
    );
}

#[test]
fn only_plain_selection_is_checked() {
    steps(
        r#"
        - id: a
          value: "${[math, list, steps, steps['x'], inputs.?x, run.identity.claims.x, vars.map(trigger, trigger.kind == 'x')]}"
    "#,
    );
}

#[test]
fn a_hidden_step_is_explained() {
    steps(
        r"
        - id: first
          value: steps.first.value
                 ^ [unresolved-reference] has not finished
        - id: second
          value: steps.each.results
                 ^ [unresolved-reference] comes later
        - id: each
          for_each:
            items: [1]
            steps: [{id: inner, value: steps.first.value}]
        - id: fork
          parallel:
            - steps:
                - id: route
                  switch: {value: 1, cases: [{case: 1, steps: [{id: left, value: 1}]}]}
            - steps: [{id: right, value: steps.left.value}]
                                         ^ [unresolved-reference] another branch
        - id: last
          if: steps.left.value == steps.right.value && steps.route.case == 1
          value: steps.inner.value
                 ^ [unresolved-reference] read `steps.each.results`
    ",
    );
}

#[test]
fn bare_names_are_bound_where_the_grammar_says() {
    steps(
        r#"
        - id: each
          vars: {rows: [1], copy: "${rows}"}
                                  ^ [unresolved-reference] in each other
          if: size(rows) > 0
              ^ [unresolved-reference] its own `if`
          for_each:
            items: rows + [item]
                   ^ [unresolved-reference] only in the `steps` of a `for_each`
            steps:
              - {id: nap, sleep: "${now - now + seconds(item + rows[0])}"}
              - {id: stamp, value: now}
                                   ^ the clock is visible only
              - {id: hook, value: event.body}
                                  ^ only in a webhook
        - id: gate
          continue_on_error: true
          wait_for_signal:
            name: go
            prompt: ${now} ${payload}
                    ^ [unresolved-reference] only in the `outputs`
            outputs: {all: "${[now, payload, sender, timed_out]}"}
        - id: after
          value: steps.gate.error + steps.gate.payload
                 ^ [unresolved-reference] the outputs are `all`
    "#,
    );
}

#[test]
fn until_and_update_see_the_direct_steps_of_the_body() {
    steps(
        r"
        - id: grow
          ^ [unresolved-reference] `width`; the names here
          loop:
            as: width
            init: ${width}
            update: ${steps.wider.value}
            until: width > 9
            steps: [{id: wider, value: width * 2}]
        - id: poll
          ^ [unresolved-reference] nested too deep
          loop:
            until: steps.deep.value
            steps: [{id: fork, parallel: [{steps: [{id: deep, value: true}]}]}]
        - id: after
          value: steps.grow.state + steps.poll.state
                 ^ [unresolved-reference] `poll` has no output `state`
    ",
    );
}
