//! `flow lsp`, as an editor speaks to it. In a text, `‸` marks the cursor.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::process::ChildStdout;

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};
use url::Url;

use super::HEAD;
use crate::support::{Project, Running, assert_mentions};

const MODULE: &str = "edition: v2026.4\nname: money\ntypes:\n  Price: {fields: {cents: {type: int}}}\nfunctions:\n  twice: {params: {n: int}, returns: int, body: n * 2}\n";
const CALLEE: &str =
    "edition: v2026.4\nname: callee\ninputs:\n  city: {type: string}\nsteps: [{id: a, value: inputs.city}]\n";
const DECLARATIONS: &str = "use: {money: {path: money.yaml}}
inputs:
  prices: {type: list(money.Price)}
steps:
  - {id: fetch, http: {url: 'https://a.example/🦀'}}
";

struct Editor {
    server: Running,
    answers: BufReader<ChildStdout>,
    project: Project,
    texts: BTreeMap<String, String>,
    version: i64,
}

impl Editor {
    fn start() -> Self {
        Self::with(Project::new(), &["lsp"])
    }

    fn with(project: Project, arguments: &[&str]) -> Self {
        project.write("money.yaml", MODULE).write("callee.yaml", CALLEE);
        let mut server = Running(project.command(arguments).spawn().unwrap());
        let answers = BufReader::new(server.0.stdout.take().unwrap());
        let mut editor = Self { server, answers, project, texts: BTreeMap::new(), version: 0 };
        editor.ask("initialize", json!({"capabilities": {}})).unwrap();
        editor.send(Notification::new("initialized".into(), json!({})));
        editor
    }

    fn send(&mut self, message: impl Into<Message>) {
        message.into().write(self.server.0.stdin.as_mut().unwrap()).unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.send(Request::new(1.into(), method.into(), params));
        loop {
            if let Message::Response(response) = Message::read(&mut self.answers).unwrap().unwrap() {
                return response.response_result.map_err(|error| error.message);
            }
        }
    }

    fn uri(&self, name: &str) -> String {
        Url::from_file_path(self.project.path(name)).unwrap().into()
    }

    /// Opens or changes a file, and gives the parameters of a request at its cursor.
    fn typed(&mut self, name: &str, marked: &str) -> Value {
        let (uri, text) = (self.uri(name), marked.replace('‸', ""));
        self.version += 1;
        let document = json!({"uri": uri, "version": self.version, "text": text});
        let method = if self.texts.insert(uri.clone(), text.clone()).is_some() { "didChange" } else { "didOpen" };
        self.send(Notification::new(
            format!("textDocument/{method}"),
            json!({"textDocument": document, "contentChanges": [{"text": text}]}),
        ));
        let before = marked.split('‸').next().unwrap();
        let position = json!({"line": before.matches('\n').count(), "character": before.rsplit('\n').next().unwrap().encode_utf16().count()});
        json!({"textDocument": {"uri": uri}, "position": position, "range": {"start": position, "end": position}, "context": {"includeDeclaration": true}, "newName": "load"})
    }

    /// Asks about `w.yaml`, with CRLF and these steps after the declarations.
    fn at(&mut self, method: &str, steps: &str) -> Result<Value, String> {
        let params = self.typed("w.yaml", &format!("{HEAD}{DECLARATIONS}{steps}\n").replace('\n', "\r\n"));
        self.ask(&format!("textDocument/{method}"), params)
    }

    /// Reads diagnostics of the file until they are as `wanted`.
    fn until(&mut self, name: &str, wanted: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        loop {
            let Message::Notification(note) = Message::read(&mut self.answers).unwrap().unwrap() else { continue };
            let found = note.params["diagnostics"].as_array().filter(|_| note.params["uri"] == self.uri(name));
            if let Some(found) = found.filter(|found| wanted(found)) {
                return found.clone();
            }
        }
    }

    fn faults(&mut self, name: &str, marked: &str) -> Vec<Value> {
        let params = self.typed(name, marked);
        // What was published before this answer may be of the earlier text.
        self.ask("textDocument/hover", params.clone()).unwrap();
        self.send(Notification::new("textDocument/didSave".into(), params));
        self.until(name, |_| true).into_iter().filter(|found| found["severity"] == 1).collect()
    }

    fn text(&self, uri: &str) -> String {
        self.texts
            .get(uri)
            .cloned()
            .unwrap_or_else(|| std::fs::read_to_string(Url::parse(uri).unwrap().to_file_path().unwrap()).unwrap())
    }

    fn applied(&self, uri: &str, edits: &Value) -> String {
        let mut text = self.text(uri);
        for edit in edits.as_array().unwrap().iter().rev() {
            text.replace_range(span(&text, &edit["range"]), edit["newText"].as_str().unwrap());
        }
        text
    }

    /// A location as `file: text`.
    fn shown(&self, location: &Value) -> String {
        let uri = location["uri"].as_str().unwrap();
        let text = self.text(uri);
        format!("{}: {}", uri.rsplit('/').next().unwrap(), &text[span(&text, &location["range"])])
    }
}

fn span(text: &str, range: &Value) -> std::ops::Range<usize> {
    let offset = |position: &Value| {
        let start: usize =
            text.split_inclusive('\n').take(position["line"].as_u64().unwrap() as usize).map(str::len).sum();
        let units = Vec::from_iter(text[start..].encode_utf16().take(position["character"].as_u64().unwrap() as usize));
        start + String::from_utf16(&units).unwrap().len()
    };
    offset(&range["start"])..offset(&range["end"])
}

fn labels(items: &Value) -> Vec<&str> {
    items.as_array().unwrap().iter().map(|item| item["label"].as_str().unwrap()).collect()
}

#[test]
fn faults_are_underlined_where_they_are_even_if_the_file_does_not_parse() {
    let mut editor = Editor::start();
    let text = format!(
        "{HEAD}steps:\n  - id: a\n    value: a: b: c\n  - {{id: b, description: é🦀, value: inputs.nothing}}\n"
    )
    .replace('\n', "\r\n");
    let found = editor.faults("w.yaml", &text);
    assert_eq!(found[0]["range"]["start"]["line"], 4, "{found:?}");
    assert_mentions(&text[span(&text, &found[1]["range"])], &["nothing"]);
    assert!(!text[span(&text, &found[1]["range"])].contains([' ', '}']));
    assert_eq!(editor.faults("compose.yaml", "services: {}\n"), Vec::<Value>::new());
    for (name, text) in [
        ("w.test.yaml", "tests:\n- {name: a, workflow: callee.yaml, expcet: {}}\n"),
        ("testdefaults.yaml", "defaults: {expcet: 1}\n"),
    ] {
        let found = editor.faults(name, text);
        assert_eq!(&text[span(text, &found[0]["range"])], "expcet");
    }
}

#[test]
fn an_importer_is_checked_against_the_unsaved_module() {
    let mut editor = Editor::start();
    assert_eq!(editor.faults("w.yaml", &format!("{HEAD}{DECLARATIONS}")), Vec::<Value>::new());
    editor.typed("money.yaml", &MODULE.replace("Price", "Cost"));
    let found = editor.until("w.yaml", |found| found.iter().any(|it| it["severity"] == 1));
    assert_mentions(found[0]["message"].as_str().unwrap(), &["Price"]);
}

#[test]
fn completion_offers_what_belongs_at_the_cursor() {
    let mut editor = Editor::start();
    let cases: [(&str, &[&str], &str); 17] = [
        ("‸", &["outputs", "triggers"], "steps"),
        ("  - id: a\n    ‸", &["http", "for_each", "if"], "id"),
        ("  - id: a\n    ret‸", &["retry"], "id"),
        ("  - ‸", &["id"], "url"),
        ("  - id: a\n    http:\n      ‸", &["url", "method"], "if"),
        ("  - {id: a, http: {url: b, ‸}}", &["method"], "url"),
        ("  - id: a\n    call: callee.yaml\n    with:\n      ‸", &["city"], "id"),
        ("on_failure: ‸", &["undo", "hold"], "steps"),
        ("outputs:\n  a:\n    value: 1\n    type: ‸", &["int", "money.Price"], "steps"),
        ("  - id: a\n    value: steps.‸\n  - {id: later, value: 1}", &["fetch"], "later"),
        ("  - id: a\n    log:\n      message: 🦀 ${steps.fetch.‸", &["status_code", "body"], "steps"),
        (
            "  - id: a\n    log:\n      message: |\n        Got\n        ${size(steps.fe‸)}\n  - {id: b, value: 1}",
            &["fetch"],
            "b",
        ),
        ("  - id: a\n    if: true ? false : inputs.‸", &["prices"], "fetch"),
        ("  - id: a\n    value: inputs.prices.map(p, p.‸", &["cents"], "prices"),
        ("  - id: a\n    value: inputs.prices.‸", &["map", "size"], "startsWith"),
        ("  - id: a\n    value: money.‸", &["twice"], "size"),
        (
            "  - {id: a, for_each: {items: [1], as: each, steps: [{id: b, value: '${‸}'}]}}",
            &["each", "steps", "size", "lists.range"],
            "startsWith",
        ),
    ];
    for (steps, offered, absent) in cases {
        let items = editor.at("completion", steps).unwrap();
        let labels = labels(&items);
        assert!(offered.iter().all(|label| labels.contains(label)) && !labels.contains(&absent), "{steps}: {labels:?}");
    }
    assert_eq!(editor.at("completion", "  - id: a\n    log:\n      message: steps.‸").unwrap(), json!([]));
    for (keys, offered) in [
        ("  ‸", "expect"),
        ("  inputs: {‸}", "city"),
        ("  expect:\n    ran: [‸]", "a"),
        ("  stubs:\n  - task: ‸", "http"),
    ] {
        let params = editor.typed("w.test.yaml", &format!("tests:\n- workflow: callee.yaml\n{keys}\n"));
        assert!(labels(&editor.ask("textDocument/completion", params).unwrap()).contains(&offered), "{keys}");
    }
}

#[test]
fn hover_gives_types_and_meanings() {
    let mut editor = Editor::start();
    let cases = [
        ("  - {id: a, value: steps.fetch.sta‸tus_code}", "steps.fetch.status_code: int"),
        ("  - {id: a, value: 'inputs.pri‸ces[0]'}", "list("),
        ("  - {id: a, value: money.tw‸ice(1)}", "money.twice(n: int) -> int"),
        ("  - {id: a, value: \"'a'.starts‸With('b')\"}", "-> bool"),
        ("  - {id: a, ht‸tp: {url: b}}", "status_code: int"),
        ("  - {id: a, http: {ur‸l: b}}", "string, required"),
        ("  - {id: a, sl‸eep: 1s}", "Waits"),
        ("outputs: {a: {value: 'inputs.prices[0]', type: money.Pri‸ce}}", "cents: int"),
    ];
    for (steps, words) in cases {
        assert_mentions(editor.at("hover", steps).unwrap()["contents"]["value"].as_str().unwrap_or(steps), &[words]);
    }
}

#[test]
fn names_lead_to_their_declarations_and_back() {
    let mut editor = Editor::start();
    let cases = [
        ("  - {id: a, value: steps.fe‸tch.body}", "w.yaml: fetch"),
        ("  - {id: a, value: inputs.pri‸ces}", "w.yaml: prices"),
        ("  - {id: a, for_each: {items: [1], as: each, steps: [{id: b, value: ea‸ch}]}}", "w.yaml: each"),
        ("  - {id: a, value: money.tw‸ice(1)}", "money.yaml: twice"),
        ("  - {id: a, call: call‸ee.yaml}", "callee.yaml: "),
        ("  - {id: a, call: callee.yaml, with: {ci‸ty: a}}", "callee.yaml: city"),
    ];
    for (steps, place) in cases {
        let location = editor.at("definition", steps).unwrap();
        assert_eq!(editor.shown(&location), place);
    }
    let uses = editor
        .at("references", "  - {id: a, if: \"steps['fetch'].body != 'fetch'\", value: steps.fe‸tch.body}")
        .unwrap();
    assert_eq!(Vec::from_iter(uses.as_array().unwrap().iter().map(|it| editor.shown(it))), ["w.yaml: fetch"; 3]);
    let symbols = editor.at("documentSymbol", "  - {id: a, parallel: [{steps: [{id: b, value: 1}]}]}").unwrap();
    assert_eq!(
        Vec::from_iter(symbols.as_array().unwrap().iter().map(|it| &it["name"])),
        ["money", "prices", "fetch", "a"]
    );
    assert_eq!(symbols[3]["children"][0]["name"], "b");
    let params = editor.typed("w.test.yaml", "tests:\n- {workflow: w.yaml, expect: {ran: [fe‸tch]}}\n");
    let location = editor.ask("textDocument/definition", params).unwrap();
    assert_eq!(editor.shown(&location), "w.yaml: fetch");
}

#[test]
fn a_step_is_renamed_wherever_it_is_meant_and_nowhere_else() {
    let mut editor = Editor::start();
    let tests = "tests:\n- {name: fetch, workflow: w.yaml, stubs: [{step: @}], expect: {ran: ['@'], check: [steps.@.body == 'fetch']}}\n\
                 - {name: b, workflow: callee.yaml, expect: {ran: [fetch]}}\n";
    editor.project.write("w.test.yaml", tests.replace('@', "fetch"));
    let steps =
        "  - id: a # fetch\n    log:\n      message: \"🦀 \\\"fetch\\\" ${steps.‸@.body} ${steps['@'].headers.fetch}\"";
    let changes = editor.at("rename", &steps.replace('@', "fetch")).unwrap()["changes"].take();
    let [workflow, test_file] =
        ["w.yaml", "w.test.yaml"].map(|name| editor.applied(&editor.uri(name), &changes[editor.uri(name)]));
    let expected =
        format!("{HEAD}{}{}\n", DECLARATIONS.replace("fetch", "load"), steps.replace("‸", "").replace('@', "load"));
    assert_eq!([workflow, test_file], [expected.replace('\n', "\r\n"), tests.replace('@', "load")]);

    let looped = "  - {id: l, for_each: {items: [1], steps: [{id: ‸inner, value: 1}]}}\n  - {id: v, value: 'steps.l.results.map(r, r.inner.value)'}";
    let changes = editor.at("rename", looped).unwrap()["changes"].take();
    assert_mentions(
        &editor.applied(&editor.uri("w.yaml"), &changes[editor.uri("w.yaml")]),
        &["id: load", "r.load.value"],
    );
    let refused = [
        ("  - {id: load, value: steps.fe‸tch.body}".to_owned(), "would not be valid"),
        ("  - {id: ‸a, value: 1}\n  - {id: b, value: size(steps)}".to_owned(), "all of `steps`"),
        ("  - {id: ‸a, value: 1 +}".to_owned(), "mend them first"),
        (format!("{looped}\n  - {{id: w, value: steps.fetch.headers.inner}}"), "reads a field `inner`"),
        ("  - {id: a, value: inputs.pri‸ces}".to_owned(), "only a step"),
    ];
    for (steps, words) in refused {
        assert_mentions(&editor.at("rename", &steps).unwrap_err(), &[words]);
    }
}

#[test]
fn quick_fixes_and_formatting_edit_the_text() {
    let mut editor = Editor::start();
    let uri = editor.uri("w.yaml");
    let actions = editor.at("codeAction", "  - {id: a‸, description: 🦀, value: steps.fetsh.body}").unwrap();
    assert_eq!([&actions[0]["kind"], &actions[1]["kind"]], ["quickfix", "source.fixAll"]);
    for action in actions.as_array().unwrap() {
        assert_eq!(editor.applied(&uri, &action["edit"]["changes"][&uri]), editor.text(&uri).replace("fetsh", "fetch"));
    }
    let edits = editor.at("formatting", "  - {value: 1, id: a}").unwrap();
    assert!(editor.applied(&uri, &edits).ends_with("  - id: a\r\n    value: 1\r\n"));
    assert_eq!(editor.at("formatting", "  - {value: [}").unwrap(), Value::Null);
}

#[test]
fn no_place_in_a_half_written_file_fails_a_request() {
    let mut editor = Editor::start();
    let steps = "  - id: é\n    if: \"a[0].?b\"\n    log: {message: '🦀${x.map(y, y.z)}'}\n    value: |\n      ${]}\n";
    for (at, _) in steps.char_indices() {
        for method in ["completion", "hover", "definition", "documentSymbol"] {
            for rest in ["", &steps[at..]] {
                editor
                    .at(method, &format!("{}‸{rest}", &steps[..at]))
                    .unwrap_or_else(|error| panic!("{method} at {at}: {error}"));
            }
        }
    }
    editor.ask("shutdown", Value::Null).unwrap();
    editor.send(Notification::new("exit".into(), ()));
    assert!(editor.server.0.wait().unwrap().success());
}

#[cfg(unix)]
#[test]
fn the_tools_of_an_mcp_server_have_types() {
    let input = json!({"type": "object", "properties": {"level": {"type": "string", "enum": ["low", "high"]}}});
    let output = json!({"type": "object", "properties": {"ticket": {"type": "integer"}}});
    let served = crate::mcp_servers::Served::with(
        json!([{"name": "page", "description": "Pages someone.", "inputSchema": input, "outputSchema": output}]),
    );
    let mut editor = Editor::with(served.0, &["lsp", "--mcp-config", "servers.json"]);
    // An unknown task is reported only once the servers have started.
    editor.typed("w.yaml", &format!("{HEAD}steps: [{{id: a, s.nothing: {{}}}}]\n"));
    editor.until("w.yaml", |found| !found.is_empty() && found[0]["severity"] == 1);
    for (steps, offered) in [
        ("  - {id: a, s.‸}", "s.page"),
        ("  - {id: a, s.page: {‸}}", "level"),
        ("  - {id: a, s.page: {level: ‸}}", "high"),
    ] {
        assert!(labels(&editor.at("completion", steps).unwrap()).contains(&offered), "{steps}");
    }
    let about = editor.at("hover", "  - {id: a, s.pa‸ge: {}}").unwrap();
    assert_mentions(about["contents"]["value"].as_str().unwrap(), &["Pages someone.", "level: ", "ticket: double"]);
}

#[test]
fn a_message_that_claims_to_be_huge_is_refused_before_it_is_read() {
    for header in ["Content-Length: 99999999999999\r\n\r\n{".to_owned(), "X".repeat(100_000)] {
        Project::new().pipe(header, &["lsp"]).refuses(&["a message may have 64 MiB"]);
    }
}
