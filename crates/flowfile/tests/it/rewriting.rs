//! The promises of `fmt`, `fix` and the schema, over generated workflows and the examples.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use flowstate_api::pb;
use flowstate_engine::{Catalog, TaskSchema};
use flowstate_flowfile::tools::{Fixes, fix, format, json_schema, walk};
use flowstate_flowfile::{EDITION, Files, analyze};
use flowstate_yaml::{Document, Kind, Node, Style};
use serde_json::{Value, json};

const SEEDS: u64 = 60;
const ALL: Fixes = Fixes { rewrites: true, repin: false };

struct Sample {
    name: String,
    text: String,
    files: Files,
}

fn catalog() -> Catalog {
    Catalog::builtin().with(TaskSchema::unchecked(flowstate_testkit::TASK))
}

impl Sample {
    fn compiled(&self, text: &str) -> pb::Workflow {
        let result = analyze("w.yaml", text.as_bytes(), &catalog(), &self.files).result;
        result.unwrap_or_else(|faults| panic!("{}{text}", faults.lines(&self.name)))
    }

    fn formatted(&self, text: &str) -> String {
        format("w.yaml", text, &self.files).unwrap_or_else(|faults| panic!("{}{text}", faults.lines(&self.name)))
    }
}

/// The generated workflows, and the examples that need only built-in tasks.
fn samples() -> Vec<Sample> {
    let generated = (0..SEEDS).map(|seed| {
        let made = flowstate_testkit::workflow(seed);
        Sample { name: format!("seed {seed}"), text: made.source, files: made.files.into_iter().collect() }
    });
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../mcp/workflows")).unwrap();
    let examples = folders.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).map(|folder| {
        let paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
        let files =
            paths.map(|path| (path.file_name().unwrap().to_str().unwrap().to_owned(), fs::read(&path).unwrap()));
        Sample {
            name: folder.display().to_string(),
            text: fs::read_to_string(folder.join("workflow.yaml")).unwrap(),
            files: files.collect(),
        }
    });
    let examples = Vec::from_iter(
        examples.filter(|it| analyze("w.yaml", it.text.as_bytes(), &catalog(), &it.files).result.is_ok()),
    );
    assert!(examples.len() >= 12, "only {} examples compile", examples.len());
    generated.chain(examples).collect()
}

fn comments(text: &str) -> Vec<&str> {
    let mut comments = Vec::from_iter(Document::parse(text).comments.iter().map(|span| &text[span.range()]));
    comments.sort_unstable();
    comments
}

/// `text` with comments and blank lines wherever a person may put them.
fn annotated(text: &str, rng: &mut Rng) -> String {
    let mut scalars = Vec::new();
    walk(&Document::parse(text).root, &mut |path| {
        let node = path[path.len() - 1].node;
        scalars.extend(
            node.as_str()
                .filter(|_| node.style == Style::Block || text[node.span.range()].contains('\n'))
                .map(|_| node.span),
        );
    });
    let (mut annotated, mut at) = (String::new(), 0);
    for (number, line) in text.lines().enumerate() {
        let is_in_scalar = scalars.iter().any(|span| span.start <= at + line.len() && at <= span.end + 2);
        at += line.len() + 1;
        let indent = &line[..line.len() - line.trim_start().len()];
        annotated += &match if is_in_scalar || line.contains('#') { 9 } else { rng.u8(..10) } {
            0 => format!("{indent}# above {number}\n{line}\n"),
            1 => format!("{line}   # beside {number}: é\n"),
            2 => format!("\n\n{line}\n"),
            3 => format!("# margin {number}\n\n{line}\n"),
            _ => format!("{line}\n"),
        };
    }
    annotated
}

#[test]
fn formatting_keeps_the_workflow_and_the_comments_and_settles_at_once() {
    let mut rng = Rng::with_seed(1);
    for sample in samples() {
        let workflow = sample.compiled(&sample.text);
        for text in [annotated(&sample.text, &mut rng), annotated(&sample.formatted(&sample.text), &mut rng)] {
            let formatted = sample.formatted(&text);
            assert!(sample.compiled(&formatted) == workflow, "{formatted}");
            assert_eq!(comments(&formatted), comments(&text));
            assert_eq!(sample.formatted(&formatted), formatted, "from:\n{text}");
            assert_eq!(sample.formatted(&text.replace('\n', "\r\n")), formatted.replace('\n', "\r\n"));
        }
    }
}

#[test]
fn fixing_undoes_a_typo_and_an_old_edition_and_touches_nothing_else() {
    let mut rng = Rng::with_seed(2);
    for sample in samples() {
        let fixed = |text: &str| {
            let fixed = fix("w.yaml", text, &catalog(), &sample.files, ALL);
            assert_eq!(fixed.refusals, [], "{text}");
            fixed.text
        };
        let text = annotated(&sample.text.replacen(EDITION, "v2026.3", 1), &mut rng)
            .replace('\n', ["\n", "\r\n"][rng.usize(..2)]);
        let current = fixed(&text);
        assert!(
            current.contains(EDITION) && sample.compiled(&current).steps == sample.compiled(&text).steps,
            "{current}"
        );
        assert_eq!(comments(&current), comments(&text));
        assert_eq!(fixed(&current), current);
        let mistyped = current.replacen("\nsteps:", "\nstpes:", 1).replacen("\n  \"steps\":", "\n  \"stpes\":", 1);
        assert!(mistyped != current && fixed(&mistyped.replacen(EDITION, "v2026.3", 1)) == current, "{mistyped}");
    }
}

fn as_json(node: &Node) -> Value {
    match &node.kind {
        Kind::Omitted | Kind::Null => Value::Null,
        Kind::Bool(value) => json!(value),
        Kind::Int(value) => json!(value),
        Kind::Uint(value) => json!(value),
        Kind::Double(value) => json!(value),
        Kind::String(value) => json!(value),
        Kind::List(items) => items.iter().map(as_json).collect(),
        Kind::Map(pairs) => pairs.iter().map(|pair| (pair.key.clone(), as_json(&pair.value))).collect(),
    }
}

#[test]
fn the_schema_admits_valid_files_and_refuses_wrong_keys() {
    let schema = jsonschema::validator_for(&json_schema(&catalog())).unwrap();
    for sample in samples() {
        let file = as_json(&Document::parse(&sample.text).root);
        assert_eq!(
            Vec::from_iter(schema.iter_errors(&file).map(|error| error.to_string())),
            [""; 0],
            "{}",
            sample.name
        );
    }
    let wrong = [
        "stepz: []",
        "steps: [{value: 1}]",
        "steps: [{id: a, htpp: {url: x}}]",
        "steps: [{id: a, http: {urll: x}}]",
        "steps: [{id: a, value: 1, retry: {attempts: many}}]",
        "on_failure: ignore",
    ];
    for keys in wrong {
        assert!(
            !schema.is_valid(&as_json(&Document::parse(&format!("edition: {EDITION}\nname: w\n{keys}")).root)),
            "{keys}"
        );
    }
}

#[test]
fn the_layout() {
    let written = r#"# Ships an order.
steps:
-   http: {url: "https://shop.example/ship", method: 'POST', json: {z: 1, a: '${ inputs.n+1 }'}}
    id: ship   # the write


# Then tell someone.
-   {log: {message: 'yes'}, id: tell, if: 'inputs.n>1 ? true : false'}
name:    ship
inputs: {n: {default: 1, type: int}}
edition: "v2026.4"
"#;
    let expected = r#"edition: v2026.4
name: ship
inputs:
  n:
    type: int
    default: 1
# Ships an order.
steps:
  - id: ship # the write
    http:
      url: https://shop.example/ship
      method: POST
      json:
        z: 1
        a: ${ inputs.n+1 }

  # Then tell someone.
  - id: tell
    if: "inputs.n>1 ? true : false"
    log:
      message: "yes"
"#;
    assert_eq!(format("w.yaml", written, &Files::default()).unwrap(), expected);
}
