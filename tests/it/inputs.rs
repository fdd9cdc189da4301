//! `--input` and `--input-file`.

use serde_json::json;

use crate::support::{Project, as_saved, flowfile};

fn echo() -> Project {
    Project::with(flowfile(
        "
inputs:
  city: {type: string, required: true}
  count: {type: int}
  ratio: {type: float}
  urgent: {type: bool}
  tags: {type: list}
steps:
  - id: all
    value: ${inputs}
outputs:
  all: {value: steps.all.value}
",
    ))
}

#[test]
fn a_flag_is_read_by_the_declared_type_and_the_last_wins() {
    let given = ["city=first", "city= a=b,c ", "count= 7 ", "ratio=0.5", "urgent=T", r#"tags=[1, "x"]"#];
    let flags: Vec<_> = given.into_iter().flat_map(|pair| ["--input", pair]).collect();
    assert_eq!(
        echo().run(&flags).outputs()["all"],
        json!({"city": " a=b,c ", "count": 7, "ratio": 0.5, "urgent": true, "tags": [1, "x"]})
    );
}

#[test]
fn a_file_reads_alike_however_it_was_saved_and_flags_override_it() {
    let project = echo();
    let text = "{\n  \"city\": \"Malmö\",\n  \"count\": 9007199254740993,\n  \"urgent\": true\n}\n";
    let expected = json!({"city": "Malmö", "count": 9_007_199_254_740_993_i64, "urgent": false});
    for bytes in as_saved(text).into_iter().chain([text.into()]) {
        project.write("in.json", &bytes);
        assert_eq!(project.run(&["--input", "urgent=false", "--input-file", "in.json"]).outputs()["all"], expected);
        let piped = project.pipe(&bytes, &["run", "local", "w.yaml", "--input", "urgent=false", "--input-file", "-"]);
        assert_eq!(piped.outputs()["all"], expected);
    }
}

#[test]
fn bad_flags_refuse_the_run() {
    let project = echo();
    project.run(&["-o", "json"]).refuses(&["\"city\" is required"]);
    for (pair, words) in
        [("city", ["--input \"city\"", "`=`"]), ("count=many", ["count", "int"]), ("cuont=1", ["cuont", "count"])]
    {
        project.run(&["-o", "json", "--input", "city=Oslo", "--input", pair]).refuses(&words);
    }
}

#[test]
fn bad_files_refuse_the_run() {
    let project = echo();
    let cases: [(Vec<u8>, &[&str]); 12] = [
        ("".into(), &["in.json", "empty", "one object"]),
        ("[1]".into(), &["in.json", "not an object"]),
        ("{\n\"city\": Oslo}".into(), &["in.json", "line 2, column 9: expected value"]),
        ("```json\n{}\n```".into(), &["line 1, column 1", "Markdown fence"]),
        ("{\n  // where\n}".into(), &["line 2, column 3", "no comments"]),
        ("{\"city\": \"Åre\", \"ratio\": NaN}".into(), &["line 1, column 26", "no NaN"]),
        ("{\u{201c}city\u{201d}: 1}".into(), &["line 1, column 2", "straight double quotes"]),
        ("{\"count\":\u{a0}1}".into(), &["line 1, column 10", "no-break space"]),
        (r#"{"city": "Oslo", "count": "four"}"#.into(), &["count", "int", "string"]),
        (b"{\"city\": \"Malm\xf6\"}".into(), &["in.json", "UTF-8"]),
        ("[".repeat(100_000).into(), &["in.json", "recursion limit"]),
        (" ".repeat(33 << 20).into(), &["in.json", "32 MiB"]),
    ];
    for (contents, words) in cases {
        project.write("in.json", contents).run(&["--input-file", "in.json"]).refuses(words);
    }
}

#[test]
fn stdin_holds_one_thing() {
    let source = "edition: v2026.3\nname: w\nsteps: [{id: a, log: {message: ran}}]\n";
    let cases: [(&str, &[&str], &str); 3] = [
        ("{}", &["run", "local", "w.yaml", "--debug", "--input-file", "-"], "--debug and an input file"),
        (source, &["run", "local", "-", "--input-file", "-"], "a Flowfile and an input file"),
        (source, &["run", "-", "--input-file", "-"], "a Flowfile and an input file"),
    ];
    for (stdin, arguments, words) in cases {
        Project::with(source).pipe(stdin, arguments).refuses(&["stdin cannot hold both", words]);
    }
}
