//! Gates and their policies.

use crate::fixture::body;

#[test]
fn names_and_rules_are_well_formed() {
    body(
        r"
        signals:
          go on: {allow: []}
                 ^ not a signal name => go-on
                         ^ at least one rule
          stop:
            allow:
              - {}
                ^ no condition
              - subject: kim
                         ^ not `issuer#subject`
              - subject: idp#${inputs.who}
                         ^ nothing around it
              - claims: {}
                        ^ at least one claim
          hold: {}
                ^ needs `allow`
        steps:
          - {id: a, wait_for_signal: _}
                                     ^ not a signal name
          - {id: b, wait_for_signal: {outputs: {}}}
                                     ^ needs `name`
                                               ^ at least one output
    ",
    );
}

#[test]
fn a_policy_guards_a_gate_against_its_starter() {
    body(
        r#"
        signals:
          shiped: {allow: [{namespace: depot}]}
                  ^ did you mean `shipped` => shipped
          paid:
            allow:
              - subject: ${inputs.who}
                         ^ could name themselves
              - {subject: "${inputs.who}", claims: {team: till}}
          packed: {distinct_from_starter: true, allow: [{subject: "${1 + 'unchecked'}"}]}
        steps:
          - {id: a, wait_for_signal: shipped}
          - {id: b, wait_for_signal: paid}
          - {id: c, parallel: [{steps: [{id: d, wait_for_signal: packed}]}]}
    "#,
    );
}
