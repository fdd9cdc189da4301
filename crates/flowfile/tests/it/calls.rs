//! Calls: paths, pins, arguments, and a callee's faults.

use std::path::Path;

use flowstate_engine::Catalog;
use flowstate_flowfile::{NoCalls, callee_path, compile};

use crate::fixture::{HEADER, compiled, dedent, with_callees};

const PACK: &str = "
    inputs:
      sku: {type: string, required: true, min_len: 2}
      size: {type: enum, values: [small, large], default: small}
      count: {type: int, default: 1}
    steps:
      - {id: tell, async: true, log: {message: packing}}
      - {id: poll, loop: {until: true, steps: [{id: a, value: 1}]}}
    outputs:
      parcel: {value: inputs.sku}
";

#[track_caller]
fn calls(marked: &str) {
    let callees = [
        ("flows/pack.yaml", PACK),
        ("./flows/sub/relay.yaml", "steps: [{id: a, call: leaf.yaml}]"),
        ("flows/sub/leaf.yaml", "steps: [{id: a, value: steps.none.value}]"),
        ("flows/misshapen.yaml", "steps: []"),
        ("flows/back.yaml", "steps: [{id: a, call: main.yaml}]"),
        ("outside.yaml", PACK),
    ];
    let callees = callees.map(|(name, body)| (name, HEADER.to_owned() + &dedent(body)));
    with_callees(&format!("{HEADER}steps:\n{}", dedent(marked)), &callees);
}

#[test]
fn a_path_stays_in_the_callers_directory() {
    for (caller, path, callee) in [
        ("main.yaml", "./a.yaml", Some("a.yaml")),
        ("", "b/../a.yaml", Some("a.yaml")),
        ("./x/main.yaml", "b//a.yaml", Some("x/b/a.yaml")),
        ("/x/main.yaml", "../x/a.yaml", Some("/x/a.yaml")),
        ("../main.yaml", "a.yaml", Some("../a.yaml")),
        ("../main.yaml", "../a.yaml", None),
        ("main.yaml", "b/../../a.yaml", None),
        ("x/main.yaml", "../xy/a.yaml", None),
        ("/x/main.yaml", "/x/a.yaml", None),
        ("main.yaml", "", None),
    ] {
        assert_eq!(callee_path(Path::new(caller), path).ok().as_deref(), callee.map(Path::new), "{caller} {path}");
    }
}

#[test]
fn text_without_a_location_calls_nothing() {
    let source = format!("{HEADER}steps: [{{id: a, call: b.yaml}}]");
    let lines = compile("", source.as_bytes(), &Catalog::builtin(), &NoCalls).unwrap_err().lines("");
    assert!(lines.starts_with("3:23: step `a`, call: cannot call `b.yaml`: this Flowfile has no location"), "{lines}");
}

#[test]
fn a_callee_is_found_and_is_of_sound_shape() {
    calls(
        "
        - {id: a, call: ../outside.yaml}
                        ^ leaves the calling file's directory
        - {id: b, call: pick.yaml}
                        ^ the nearest is `flows/pack.yaml`
        - {id: c, call: misshapen.yaml}
                        ^ in the callee flows/misshapen.yaml:3:8: steps: this is empty
        - {id: d, call: misshapen.yaml}
        - {id: e, call: back.yaml}
                        ^ `flows/main.yaml` -> `flows/back.yaml` -> `flows/main.yaml`
    ",
    );
}

#[test]
fn arguments_name_the_callees_inputs() {
    calls(
        "
        - id: a
          call: pack.yaml
                ^ requires the input `sku`
          with: {skus: ab}
                ^ has no input `skus` => sku
    ",
    );
}

#[test]
fn arguments_suit_the_callees_inputs() {
    calls(
        r#"
        - id: a
          call: pack.yaml
          with:
            sku: a
                 ^ at least 2
            size: smal
                  ^ must be one of => small
            count: ${1} more
                   ^ declared `int`, but this gives `string`
        - id: b
          call: pack.yaml
          with: {sku: "${steps.a.parcel}", size: "${'a' + 'b'}", count: "${dyn('unchecked')}"}
        - id: c
          value: steps.b.parcels
                 ^ [unresolved-reference] has no output => parcel
    "#,
    );
}

#[test]
fn meaning_and_placement_count_through_calls() {
    calls(
        "
        - {id: a, call: sub/relay.yaml}
                        ^ [unresolved-reference] flows/sub/leaf.yaml:3:24: step `a`, value: there is no step `none`
        - id: b
          loop: {until: true, steps: [{id: c, call: pack.yaml, with: {sku: ab}}]}
        - id: d
          parallel:
            - steps: [{id: e, call: pack.yaml, with: {sku: ab}}]
                                    ^ [placement-refusal] a task of the callee `pack.yaml`
    ",
    );
}

#[test]
fn a_pin_is_compared_before_the_callee_is_parsed() {
    // The SHA-256 of "abc", from FIPS 180.
    let digest = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let fault = |pin: &str| {
        let source = format!("{HEADER}steps: [{{id: a, call: b.yaml, digest: '{pin}'}}]");
        compiled(&source, &[("flows/b.yaml", "abc".into())]).unwrap_err().iter().next().unwrap().clone()
    };
    for (pin, words) in [("sha256:12".into(), "64 hex digits"), (digest.replace('7', "8"), "has changed")] {
        let fault = fault(&pin);
        assert!(fault.message.contains(words) && fault.message.contains(digest), "{}", fault.message);
        assert_eq!((fault.field.as_str(), &*fault.edits[0].changes[0].new_text), ("digest", digest));
    }
    assert!(fault(&digest.to_uppercase()).message.starts_with("in the callee"));
}
