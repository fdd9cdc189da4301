//! Type expressions, records, scalar types and typed outputs.

use serde_json::{Value, json};

use crate::support::{Agent, Project, Ran, assert_mentions, flowfile};

const TYPES: &str = "types:
  Visit:
    must: this.leaves > this.arrives
    fields:
      arrives: {type: timestamp, required: true}
      leaves: {type: timestamp, required: true}
      guests: {type: list(Guest), default: [], max_items: 2}
      grace: {type: duration, default: 90m}
  Guest:
    fields:
      badge: {type: Badge, required: true, must: this != 'B-000'}
      name: {type: string, min_len: 2}
      meal: {type: enum, values: [fish, beans], default: beans}
  Badge: {type: string, must: \"this.matches('^B-[0-9]{3}$')\", example: B-123}
";

/// A workflow that gives back its one input, `it`.
fn echo(declaration: &str) -> Project {
    let steps = "steps: [{id: wait, sleep: 1ms}]\noutputs: {it: {value: '${inputs.it}'}}";
    Project::with(flowfile(&format!("{TYPES}inputs:\n  it: {declaration}\n{steps}")))
}

fn give(project: &Project, value: &Value) -> Ran {
    project.write("in.json", json!({"it": value}).to_string()).run(&["--input-file", "in.json"])
}

fn visit(more: Value) -> Value {
    let mut visit = json!({"arrives": "2027-05-01T12:00:00+02:00", "leaves": "2027-05-01T10:30:00Z"});
    visit.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    visit
}

#[test]
fn a_value_is_converted_and_filled_in_at_every_depth_and_its_run_exports_as_a_test_that_passes() {
    let project = echo("{type: 'map(string, Visit)'}");
    let given = json!({"may": visit(json!({"guests": [{"badge": "B-123", "name": null}]}))}).to_string();
    let ran = project.flow(&["run", "w.yaml", "--entity-key", "k", "--input", &format!("it={given}")]);
    let expected = json!({
        "arrives": "2027-05-01T10:00:00Z", "leaves": "2027-05-01T10:30:00Z", "grace": "5400s",
        "guests": [{"badge": "B-123", "meal": "beans"}],
    });
    assert_eq!(ran.outputs(), json!({"it": {"may": expected}}));

    let bytes = echo("{type: bytes, must: size(this) == 2}");
    assert_eq!(
        bytes.flow(&["run", "w.yaml", "--entity-key", "k", "--input", "it=/wA="]).outputs(),
        json!({"it": "/wA="})
    );
    for project in [project, bytes] {
        let exported = project.flow(&["test", "export", "flowstate-entity-_k"]).exits(0).stdout;
        project.write("workflow.yaml", std::fs::read(project.path("w.yaml")).unwrap());
        project.write("w.test.yaml", &exported).flow(&["test", "w.test.yaml"]).exits(0);
    }
}

#[test]
fn a_refusal_says_what_is_wrong_and_where() {
    let guest = |guest: Value| visit(json!({"guests": [{"badge": "B-111"}, guest]}));
    let cases = [
        ("list(string)", json!(["a", 1]), "declared list(string) but was given an integer at [1]"),
        ("'map(string, list(int))'", json!({"a": [1.0, 1.5]}), "a double at [\"a\"][1]"),
        ("list(Badge)", json!(["B-111", "C"]), "must satisfy"),
        ("'map(string, Badge)'", json!({"a": "C"}), "must satisfy"),
        ("timestamp", json!("friday"), "not an RFC 3339 timestamp"),
        ("duration", json!("90"), "not a duration such as 90m"),
        ("bytes", json!("no!"), "not standard base64"),
        ("double", json!("x"), "declared double but was given string"),
        (
            "Visit",
            visit(json!({"tip": 1})),
            "a field \"tip\" that Visit does not declare; its fields are arrives, leaves",
        ),
        ("Visit", json!({"arrives": "2027-05-01T12:00:00Z"}), "no required field \"leaves\" of Visit"),
        (
            "Visit",
            visit(json!({"leaves": "2027-05-01T09:00:00Z"})),
            "the record Visit must satisfy `this.leaves > this.arrives`",
        ),
        ("Visit", visit(json!({"grace": "soon"})), "5400s at .grace"),
        ("Visit", guest(json!({"badge": 7})), "an integer at .guests[1].badge"),
        ("Visit", guest(json!({"badge": "C"})), "the field at .guests[1].badge must satisfy"),
        ("Visit", guest(json!({"badge": "B-000"})), "this != 'B-000'"),
        (
            "Visit",
            guest(json!({"badge": "B-222", "name": "x"})),
            "at .guests[1].name must be at least 2 character(s) long; got 1",
        ),
        ("Visit", guest(json!({"badge": "B-222", "meal": "fis"})), "not one of the values"),
    ];
    for (ty, value, words) in cases {
        assert_mentions(&give(&echo(&format!("{{type: {ty}}}")), &value).exits(1).stderr, &[words]);
    }
    give(&echo("{type: list(Badge)}"), &json!(["B-111"])).exits(0);
}

#[test]
fn an_output_is_bound_as_an_input_is_and_a_call_binds_both() {
    let project = Project::with(flowfile(
        "steps: [{id: sub, call: sub.yaml, with: {at: '2027-05-01T12:00:00Z'}}]\noutputs: {all: {value: '${steps.sub}'}}",
    ));
    let callee = |badge: &str| {
        let outputs = format!(
            "outputs:\n  year: {{type: double, value: '${{inputs.at.getFullYear()}}'}}\n  guest: {{type: Guest, value: {{badge: \"${{dyn({badge})}}\"}}}}"
        );
        project
            .write(
                "sub.yaml",
                flowfile(&format!(
                    "{TYPES}inputs: {{at: {{type: timestamp}}}}\nsteps: [{{id: a, value: 1}}]\n{outputs}"
                )),
            )
            .run(&[])
    };
    let all = callee("'B-123'").outputs()["all"].take();
    assert_eq!((&all["guest"], all["year"].as_f64()), (&json!({"badge": "B-123", "meal": "beans"}), Some(2027.0)));
    assert_mentions(
        &callee("7").exits(1).stderr,
        &["output \"guest\" is declared Guest but computed an integer at .badge"],
    );
}

#[test]
fn a_sensitive_field_hides_all_that_holds_it() {
    let body = "types:
  Staff: {fields: {people: {type: 'map(string, Person)'}}}
  Person: {fields: {born: {type: timestamp, sensitive: true}, code: {type: bytes}}}
inputs: {it: {type: Staff}}
steps:
  - {id: text, value: \"${'born ' + string(inputs.it.people.ada.born) + ', code ' + base64.encode(inputs.it.people.ada.code) + '.'}\"}
outputs: {all: {type: Staff, value: '${inputs.it}'}}";
    let person = json!({"born": "1985-12-10T00:00:00Z", "code": "c2V2ZW4tZWlnaHQ="});
    let cases =
        [(json!({"ada": person}), 0), (json!({"lovelace": {"born": "1985"}}), 1), (json!({"x": {"lovelace": 1}}), 1)];
    for body in [body, body.split("outputs:").next().unwrap()] {
        for (people, code) in &cases {
            let ran = give(&Project::with(flowfile(body)), &json!({"people": people})).exits(*code);
            let shown = ran.stdout + &ran.stderr;
            assert!(["1985-", "c2V2ZW4", "lovelace"].iter().all(|secret| !shown.contains(secret)), "{shown}");
        }
    }
}

#[test]
fn defaults_that_multiply_are_refused_and_do_not_hang() {
    let level = |n: u32| {
        format!("  T{n}: {{fields: {{a: {{type: T{0}, default: {{}}}}, b: {{type: T{0}, default: {{}}}}}}}}\n", n + 1)
    };
    let types = String::from_iter((0..30).map(level)) + "  T30: {fields: {a: {type: int}}}\n";
    let project =
        Project::with(flowfile(&format!("types:\n{types}inputs: {{it: {{type: T0}}}}\nsteps: [{{id: a, value: 1}}]")));
    assert_mentions(&give(&project, &json!({})).exits(1).stderr, &["with its defaults"]);
}

#[test]
fn validation_names_each_misuse() {
    let cases = [
        ("inputs: {a: {type: Vist}}", "did you mean `Visit`"),
        ("inputs: {a: {type: list(Gest)}}", "did you mean `Guest`"),
        ("inputs: {a: {type: list(enum)}}", "cannot stand inside"),
        ("inputs: {a: {type: 'map(int, string)'}}", "is not a type"),
        ("inputs: {a: {type: dyn}}", "is not a type"),
        ("inputs: {a: {type: Guest, default: {badge: C}}}", "the field at .badge must satisfy"),
        ("inputs: {a: {type: timestamp, example: friday}}", "RFC 3339"),
        ("outputs: {a: {type: int, value: \"${'x'}\"}}", "declared `int`"),
        ("outputs: {a: {type: enum, value: \"${'x'}\"}}", "needs `values`"),
        ("outputs: {a: {type: int, value: 1, must: this.startsWith('a')}}", "does not check"),
        ("  A: {fields: {b: {type: list(B)}}}\n  B: {fields: {a: {type: A}}}", "would hold itself"),
        ("  A: {fields: {n: {type: int, default: x}}}", "declared int"),
        ("  A: {type: int}", "needs `must`"),
        ("  A: {type: int, must: this > 0, example: 0}", "must satisfy"),
        ("  A: {type: Badge, must: 'true'}", "unknown scalar type"),
        ("  a: {type: int, must: 'true'}", "start with a capital"),
    ];
    for (more, words) in cases {
        let ran = Project::with(flowfile(&format!("{TYPES}{more}\nsteps: [{{id: a, value: 1}}]")))
            .flow(&["validate", "w.yaml"])
            .exits(1);
        assert_mentions(&(ran.stdout + &ran.stderr), &[words]);
    }
}

#[test]
fn a_workflows_tool_describes_its_records() {
    let project = echo("{type: list(Visit)}");
    let tools = Agent::connect(&mut project.command(&["mcp", "--workflows", "w.yaml", "--only-workflows"]))
        .request("tools/list", json!({}));
    let tool = tools["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "sample").unwrap();
    let visit = &tool["inputSchema"]["properties"]["it"]["items"];
    assert_eq!(
        (&visit["required"], &visit["properties"]["arrives"]["format"]),
        (&json!(["arrives", "leaves"]), &json!("date-time"))
    );
    assert_eq!(visit["properties"]["guests"]["items"]["properties"]["meal"]["enum"], json!(["fish", "beans"]));
}
