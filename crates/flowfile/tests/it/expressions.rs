//! Fences, CEL syntax and types, and secrets.

use crate::fixture::steps;

#[test]
fn a_fence_is_closed_and_filled() {
    steps(
        r"
        - id: a
          log:
            message: owing ${1 +
                     ^ never closed
            level: ${ }
                   ^ is empty
    ",
    );
}

#[test]
fn a_syntax_error_is_found_through_quotes_and_folds() {
    steps(
        r#"
        - id: a
          value: "é \"${1 + )}"
                            ^ syntax error
        - id: b
          value: |
            first ${1}
            then ${2 3}
                     ^ syntax error
        - id: c
          value: out of stock
                     ^ write text as
        - id: d
          if: true or false
                   ^ write `||` => ||
          value: 1
    "#,
    );
}

#[test]
fn a_type_error_is_reported_once_where_it_is() {
    steps(
        r#"
        - id: a
          value: ${1 + 'one'}
                 ^ [type-mismatch] type error
        - id: b
          value: sizes ${[1, 2]}
                 ^ [type-mismatch] json.encode
        - id: c
          value:
            fine: ${steps.a.value + 'one'}
            deep: [1, "and ${count(2)}"]
                           ^ [type-mismatch] count
        - id: d
          if: 3
              ^ [type-mismatch] true or false
          value: type(steps.a.value) == int || 1 / 0 == math.abs(1)
    "#,
    );
}

#[test]
fn a_secret_is_a_whole_input_or_a_leaf_beside_literals() {
    steps(
        r#"
        - id: a
          http:
            url: ${secret('env:URL')}
            headers: {Accept: text/plain, Key: "${secret('vault:a:b')}"}
            json: [{pin: "${secret('env:PIN')}"}, 2.0]
          undo:
            shop.order:
              token: ${secret('env:TOKEN')}
    "#,
    );
}

#[test]
fn a_secret_is_refused_anywhere_else() {
    steps(
        r"
        - id: a
          vars:
            key: ${secret('env:K')}
                 ^ cannot be used here
          http:
            url: https://a.example/${secret('env:K')}
                                     ^ cannot be joined
            body: ${'k=' + secret('env:K')}
                           ^ cannot be joined
            expect: ${secret('env:K')}
                    ^ cannot be used here
            bearer:
              key: ${secret('env:K')}
                   ^ cannot stand inside
            outputs:
              key: ${secret('env:K')}
                   ^ cannot be used here
        - id: b
          value: secret('env:K')
                 ^ cannot be used here
        - id: c
          sleep: ${secret('env:K')}
                 ^ cannot be used here
    ",
    );
}

#[test]
fn a_secret_names_a_scheme_and_a_name() {
    steps(
        r"
        - id: a
          shop.order:
            a: ${secret('KEY')}
                 ^ has no scheme
            b: ${secret('ENV:KEY')}
                 ^ bad scheme
            c: ${secret('env:')}
                 ^ bad name
            d: ${secret('env:a\n')}
                 ^ bad name
            e: ${secret(vars.name)}
                 ^ one string literal
    ",
    );
}
