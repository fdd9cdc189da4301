//! Inputs, top-level vars and outputs.

use crate::fixture::keys;

#[test]
fn an_input_has_a_known_type() {
    keys(
        r#"
        inputs:
          a: string
             ^ a mapping with keys such as `type`
          b: {required: true}
             ^ needs `type`
          c: {type: integer}
                    ^ did you mean `int` => int
          d: {type: number}
                    ^ did you mean `float` => float
          e: {type: date}
                    ^ the choices are
          f: {type: int, min: 2}
                         ^ `must: this >= 2`
          g: {type: string, pattern: a+}
                            ^ this.matches("a+")
          h: {type: int, must: "${this > 0}"}
                               ^ without `${...}` => "this > 0"
    "#,
    );
}

#[test]
fn constraints_suit_their_type() {
    keys(
        r#"
        inputs:
          dry-run: {type: bool}
                   ^ cannot be written in an expression => dry_run
          in: {type: bool}
              ^ a word of CEL
          a: {type: int, min_len: 1}
             ^ belongs to the type string
          b: {type: list, min_items: 3, max_items: 2}
             ^ is above
          c: {type: enum}
             ^ needs `values`
          d: {type: string, values: [x]}
                                    ^ belongs to the type `enum`
          e: {type: enum, values: [x, x]}
                                  ^ listed twice
          f: {type: enum, values: [""]}
                                  ^ has 0 characters
          g: {type: struct, must: this.ok}
             ^ has to be a bool
          h: {type: int, must: this > inputs.a}
             ^ only name is `this`
          i: {type: string, values: []}
    "#,
    );
}

#[test]
fn defaults_and_examples_meet_the_declaration() {
    keys(
        r#"
        inputs:
          a: {type: int, required: true, default: 1}
                                                  ^ would never apply
          b: {type: int, default: "1", example: null}
                                  ^ was given string
                                                ^ was given null
          c: {type: string, max_len: 2, example: abc}
                                                 ^ at most 2
          d: {type: int, must: this > 0, default: 0}
                                                  ^ must satisfy
          e: {type: enum, values: [red, green], default: gren}
                                                         ^ must be one of => green
          f: {type: int, default: "${1}"}
                                  ^ must be a literal
          g: {type: string, default: "${secret('env:K')}"}
                                     ^ must be a literal
          h: {type: float, default: 2, must: this > 1.5}
    "#,
    );
}

#[test]
fn a_top_level_var_reads_nothing() {
    keys(
        r#"
        vars:
          a: ${[1].map(n, n * 2)}
          b: ${vars.a}
             ^ cannot read `vars.a`
          c: ["${now}"]
               ^ cannot read `now`
    "#,
    );
}

#[test]
fn an_output_is_a_mapping_with_a_value() {
    keys(
        r"
        outputs:
          a: ${1}
             ^ keys such as `value`
          b: {description: x}
             ^ needs `value`
          c: {value: 1, unit: cm}
                        ^ unknown key `unit`
    ",
    );
}

#[test]
fn an_output_is_reported_at_its_declaration() {
    keys(
        r"
        outputs:
          a:
            description: x
            ^ [unresolved-reference] did you mean `only`? (see line 6) => only
            value: steps.onyl.value
          2nd: {value: 1}
               ^ no digit first
          c: {value: 1, must: this}
             ^ has to be a bool
    ",
    );
}
