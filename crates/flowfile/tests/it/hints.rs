//! What people bring from GitHub Actions, and what YAML does to an unquoted fence.

use crate::fixture::{body, steps};

#[test]
fn actions_keys_get_the_flowfile_spelling() {
    body(
        r"
        on: push
        ^ `triggers`
        jobs: {}
        ^ one top-level `steps`
        env: {}
        ^ did you mean `vars` => vars
        steps:
          - id: a
            run: make
                 ^ there is no shell
          - id: b
            uses: shelf/count@v1
                  ^ `call: ./file.yaml`
          - id: stop
            raise: Stop
                   ^ to fail on purpose, declare
          - id: c
            name: Count
            ^ did you mean `description` => description
            continue-on-error: true
            ^ did you mean => continue_on_error
            log: {message: x}
            with: {}
            ^ under the task's own key
    ",
    );
}

#[test]
fn double_braces_are_explained_unless_they_are_a_map() {
    steps(
        r#"
        - id: a
          value: id ${{ run.run_id }}
                                   ^ GitHub Actions => run.run_id
        - id: b
          value: "${{'a': 1}}"
    "#,
    );
}

#[test]
fn actions_contexts_get_the_flowfile_spelling() {
    steps(
        r"
        - id: a
          http:
            url: ${env.SHOP}
                 ^ [unresolved-reference] `inputs.SHOP`
            bearer: ${secrets.KEY}
                    ^ [unresolved-reference] ${secret('env:KEY')}
        - id: b
          value: steps.a.outputs.body
                 ^ [unresolved-reference] write `steps.a.body` => body
    ",
    );
}

#[test]
fn a_colon_in_an_unquoted_fence_is_explained() {
    steps(
        r#"
        - id: a
          value: is ${run.local ? 'here' : 'there'} # where
                                         ^ put the whole value in quotes => "is ${run.local ? 'here' : 'there'}"
    "#,
    );
}

#[test]
fn a_hash_in_an_unquoted_fence_is_explained() {
    steps(
        r#"
        - id: a
          value: ${"bin #" + "4"} # a comment
                 ^ start of a comment => '${"bin #" + "4"}'
    "#,
    );
}

#[test]
fn a_fence_in_a_flow_collection_is_explained() {
    steps(
        r#"
        - id: a
          log: {message: ${run.run_id}, level: info}
                          ^ must be in quotes => "${run.run_id}"
    "#,
    );
}

#[test]
fn retired_keys_name_their_successors() {
    steps(
        r"
        - id: a
          echo: {message: x}
          ^ `log: {message: ...}`
        - id: b
          task: {name: log}
          ^ it is retired
        - id: c
          for_each: {items: [1], iterator: n, steps: [{id: d, value: 1}]}
                                 ^ did you mean `as` => as
    ",
    );
}
