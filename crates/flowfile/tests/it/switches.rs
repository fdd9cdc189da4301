//! The cases of a switch, and closed domains.

use crate::fixture::steps;

#[test]
fn a_switch_has_a_value_and_cases() {
    steps(
        r"
        - {id: a, switch: {cases: []}}
                          ^ needs `value`
                                  ^ at least one case
        - {id: b, switch: {value: 1, cases: [{case: []}], default: {}}}
                                             ^ a case needs `steps`
                                                    ^ at least one case
                                                                   ^ `default` needs `steps`
    ",
    );
}

#[test]
fn a_case_is_a_new_literal() {
    steps(
        r#"
        - id: a
          switch:
            value: run.run_id
            cases:
              - {steps: [], case: [1, "1", true, 1.5, 2xl, 1.0]}
                                                           ^ [constraint-violation] equals an earlier one
              - {steps: [], case: ["${1}", null]}
                                   ^ is computed
                                           ^ is null
              - {steps: [], case: [5XX, 200-299]}
                                   ^ like a range
                                        ^ like a range
              - {steps: [], case: [[1]]}
                                   ^ [type-mismatch] a list or a mapping
              - {steps: [], case: "${secret('env:K')}"}
                                  ^ is computed
    "#,
    );
}

#[test]
fn a_closed_domain_is_covered_exactly() {
    steps(
        r#"
        - {id: size, value: "run.local ? 'small' : 'large'"}
        - id: a
          switch:
            value: steps.size.value
            ^ [constraint-violation] no case matches `large`
            cases:
              - {steps: [], case: [small, lar]}
                                          ^ [constraint-violation] did you mean `large` => large
              - {steps: [], case: 3}
                                  ^ [type-mismatch] is no string
        - id: b
          switch:
            value: steps.size.value
            cases: [{steps: [], case: [small, large]}]
            default: {steps: []}
                     ^ [constraint-violation] would never run
    "#,
    );
}

#[test]
fn a_domain_is_followed_through_references_and_optionals() {
    steps(
        r#"
        - id: gate
          wait_for_signal:
            name: go
            outputs:
              verdict: "${payload.?a.optFlatMap(a, a.?b.optMap(b, b ? 'kept' : 'sold')).orValue('lost')}"
              open: ${payload.?a.orValue('lost')}
        - {id: copy, value: "run.local ? steps.gate.verdict : 'idle'"}
        - id: a
          switch: {value: steps.copy.value, cases: [{steps: [], case: kept}]}
                  ^ [constraint-violation] `idle`, `lost`, `sold`
        - id: b
          switch: {value: steps.gate.open, cases: [{steps: [], case: anything}]}
    "#,
    );
}
