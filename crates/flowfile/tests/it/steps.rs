//! A step's kind, id and placement, and its condition beside its siblings'.

use crate::fixture::steps;

#[test]
fn a_step_has_one_kind() {
    steps(
        r"
        - {id: a}
           ^ does nothing
        - id: b
          value: 1
          log: {message: x}
          ^ both `value` and `log`
        - id: c
          slep: 1s
          ^ did you mean `sleep` => sleep
        - id: d
          lgo: {message: x}
          ^ did you mean `log` => log
        - just words
          ^ must be a step
    ",
    );
}

#[test]
fn a_property_stands_beside_its_own_kind() {
    steps(
        r"
        - id: a
          wait_for_signal: go
          timeout: 1h
          ^ `wait_for_signal: {name: ..., timeout: ...}`
          retry:
          ^ belongs beside a task
          digest: x
          ^ belongs beside `call`
    ",
    );
}

#[test]
fn controls_have_their_required_keys() {
    steps(
        r"
        - id: a
          for_each: {steps: [], max_parallel: 1001}
                    ^ needs `items`
                            ^ at least one step
                                              ^ write 0 to 1000
        - id: b
          loop: {steps: [{id: c, value: 1}], max_iterations: -1}
                ^ needs `until`
                                                             ^ write 0 to 2147483647
        - id: d
          parallel: []
                    ^ at least one branch
        - id: e
          parallel: [{id: f, value: 1}, {}]
                     ^ lists branches
                                        ^ needs `steps`
    ",
    );
}

#[test]
fn undo_holds_one_task() {
    steps(
        r"
        - {id: a, log: {message: x}, undo: {}}
                                           ^ at least one task
        - {id: b, log: {message: x}, undo: {sleep: 1s}}
                                            ^ `sleep` is not one
        - {id: c, log: {message: x}, undo: {log: {}, http: {}}}
                                                     ^ one task and nothing else
    ",
    );
}

#[test]
fn top_level_ids_are_identifiers() {
    steps(
        r#"
        - value: 1
          ^ has no `id`
        - id: pick-up
          ^ cannot be written => pick_up
          value: 1
        - {id: run, value: 1}
           ^ every expression reads
        - {id: "null", value: 1}
           ^ a word of CEL
        - {id: if, value: 1}
        - id: each
          for_each:
            items: [1]
            steps:
              - {id: any-spelling, value: 1}
              - {id: any-spelling, value: 1}
              - {id: each, value: 1}
              - {id: vars, value: 1}
                 ^ every expression reads
    "#,
    );
}

#[test]
fn an_id_does_not_clash_with_one_in_scope() {
    steps(
        r"
        - {id: a, value: 1}
           ^ `a`; rename one (see line 5)
        - {id: a, value: 2}
        - {id: b, value: 1}
           ^ two steps have the id `b`
        - id: fork
          parallel:
            - steps: [{id: b, value: 1}, {id: c, value: 1}]
                                          ^ two steps have the id `c`
            - steps: [{id: c, value: 1}]
        - id: route
          ^ two steps have the id `route`
          switch: {value: 1, cases: [{case: 1, steps: [{id: route, value: 1}]}]}
        - {id: c, value: 1}
    ",
    );
}

#[test]
fn bound_names_hide_nothing_that_matters() {
    steps(
        r"
        - id: outer
          vars: {n: 1, now: 2}
                            ^ a built-in name
          for_each:
            items: [1]
            as: n
            steps:
              - {id: a, vars: {n: 1}, value: 1}
                                  ^ an enclosing step
              - id: b
                ^ already a name here
                loop: {as: n, init: 0, update: 1, until: true, steps: [{id: c, value: 1}]}
              - {id: d, for_each: {items: [1], as: var, steps: [{id: e, value: 1}]}}
                                                   ^ reserved word
              - {id: f, for_each: {items: [1], as: a b, steps: [{id: g, value: 1}]}}
                                                   ^ cannot be written
        - id: partial
          ^ add `init` and `update`
          loop: {as: n, until: true, steps: [{id: h, value: 1}]}
    ",
    );
}

#[test]
fn undo_and_async_have_their_places() {
    steps(
        r"
        - {id: a, value: 1, async: true, undo: {log: {message: x}}}
                                   ^ [placement-refusal] can be `async`
                                         ^ [placement-refusal] can have `undo`
        - {id: b, value: 1, async: false}
        - id: outer
          loop:
            until: true
            steps:
              - {id: c, async: true, log: {message: x}}
              - id: fork
                parallel:
                  - steps:
                      - {id: d, async: true, log: {message: x}}
                                       ^ [placement-refusal] as `fork` is
                      - {id: inner, loop: {until: true, steps: [{id: e, value: 1}]}}
    ",
    );
}

#[test]
fn near_negations_are_refused_after_their_shared_start() {
    steps(
        r#"
        - {id: a, value: 1, if: "run.local && vars != 1 && inputs != 2"}
                                ^ `inputs != 2` here and `inputs != 3` there
        - {id: b, value: 1, if: "run.local && !(inputs != 3 && vars!=1)"}
                                ^ `b` and `a`
    "#,
    );
}

#[test]
fn other_negations_pass() {
    steps(
        r#"
        - {id: a, value: 1, if: "vars == 1 && inputs == 2"}
        - {id: exact, value: 1, if: "!(inputs == 2 && vars == 1)"}
        - {id: two_differ, value: 1, if: "!(vars == 3 && inputs == 4)"}
        - {id: longer, value: 1, if: "!(vars == 1 && inputs == 5 && run.local)"}
        - {id: prefixed, value: 1, if: "run.local && !(vars == 1 && inputs == 6)"}
        - {id: single, value: 1, if: run.local}
        - {id: unrelated, value: 1, if: "!has(vars.?a.b)"}
    "#,
    );
}
