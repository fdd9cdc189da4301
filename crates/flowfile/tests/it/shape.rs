//! The YAML subset, the top level, and the slots that take one literal.

use crate::fixture::{file, keys, steps};

#[test]
fn the_edition_is_required() {
    file(
        r"
        name: sample
        ^- no `edition`
        steps: [{id: a, value: 1}]
    ",
    );
}

#[test]
fn an_unknown_edition_is_the_only_fault() {
    file(
        r"
        edition: latest
                 ^ is unknown => v2026.4
        bogus: 1
    ",
    );
}

#[test]
fn a_newer_edition_is_refused_as_newer() {
    file(
        r"
        edition: v2026.10
                 ^ is newer
        bogus: 1
    ",
    );
}

#[test]
fn an_older_edition_is_followed_by_the_other_faults() {
    file(
        r"
        edition: 2026.1
                 ^ is older => v2026.4
        bogus: 1
        ^ unknown key `bogus`
    ",
    );
}

#[test]
fn a_name_and_steps_are_required() {
    file(
        r"
        edition: v2026.3
        ^- no `name`
        ^- no `steps`
    ",
    );
}

#[test]
fn the_root_is_a_mapping() {
    file(
        r"
        - edition
        ^ a mapping with `edition`
    ",
    );
}

#[test]
fn a_name_has_no_spaces() {
    file(
        r"
        edition: v2026.3
        name: Clear the shelf
              ^ may hold only => Clear-the-shelf
        steps: [{id: a, value: 1}]
    ",
    );
}

#[test]
fn an_unknown_key_gets_the_near_one_unless_that_is_taken() {
    keys(
        r#"
        "descripton": x
        ^ did you mean `description` => description
        nam: x
        ^ the keys are `edition`
        needs: []
        ^ reserved
    "#,
    );
}

#[test]
fn yaml_faults_keep_their_positions() {
    keys(
        r"
        labels:
          aisle: a
          aisle: b
          ^ duplicate key
    ",
    );
}

#[test]
fn text_is_never_coerced_or_computed() {
    keys(
        r#"
        description: stock of ${inputs.sku}
                     ^ fixed text
        labels:
          aisle: 7
                 ^ put it in quotes => "7"
          shelf:
          ^ nothing is written
          price: $${5}
        plugins:
          shop: 1.2.3
                ^ not a plugin version => v1.2.3
          till: v1.02.3
                ^ not a plugin version
          safe: v0.10.0
    "#,
    );
}

#[test]
fn bools_integers_and_durations_are_never_coerced() {
    steps(
        r#"
        - id: a
          continue_on_error: yes
                             ^ `true` or `false` => true
          timeout: 45
                   ^ a duration above zero => 45s
          retry:
            attempts: "3"
                      ^ an integer => 3
            interval: 0s
                      ^ above zero
            max_interval: 1w
                          ^ in the units
            backoff: fast
                     ^ a number
          log: {message: x}
        - id: b
          timeout: ${duration('1s')}
                   ^ is computed
          retry: {attempts: -1, max_attempts: 2}
                            ^ write 0 to 2147483647
                                ^ unknown key `max_attempts`
          log: {message: x}
        - id: c
          sleep: ${1}m
                 ^ nothing around it
        - id: d
          sleep: -5s
                 ^ above zero
    "#,
    );
}

#[test]
fn a_block_scalar_is_reported_and_replaced_from_its_header() {
    steps(
        r"
        - id: a
          async: >-
                 ^ `true` or `false` => false
            no
          log: {message: x}
    ",
    );
}

#[test]
fn a_key_needs_a_value_but_a_dash_does_not() {
    keys(
        r"
        vars:
          sizes:
            small:
            ^ write `null`
          gaps:
            -
            - null
    ",
    );
}
