//! Definitions, references, and the outline of a file.

use flowstate_flowfile::tools::{Form, Level, Symbol, path_to};
use flowstate_yaml::{Document, Node, Span};
use serde_json::{Value, json};

use super::test_files;
use super::workspace::{Answer, File, Kind, Query};

/// The protocol's kinds of symbol.
const MODULE: u8 = 2;
const METHOD: u8 = 6;
const FUNCTION: u8 = 12;
const VARIABLE: u8 = 13;
const STRUCT: u8 = 23;

pub(super) fn definition(query: &Query<'_>) -> Answer {
    Ok(json!(if query.file.kind == Kind::Tests { test_files::definition(query) } else { declaration(query) }))
}

fn declaration(&Query { workspace, file, offset, .. }: &Query<'_>) -> Option<Value> {
    let beside = |path: &str| workspace.file(&file.path.with_file_name(path));
    let root = Document::parse(&file.text.content).root;
    if let [.., step, Level { key: "with", .. }, argument] = path_to(&root, offset)[..]
        && offset < argument.node.span.start
    {
        return entry(&beside(step.node.get("call")?.as_str()?)?, "inputs", argument.key);
    }
    let index = workspace.inspect(file).index;
    match &index.at(offset)?.symbol {
        Symbol::Step(span) | Symbol::Local(span) => Some(file.location(*span)),
        Symbol::File(path) => Some(beside(path)?.location(Span::default())),
        Symbol::Declared(section, name) => match name.split_once('.') {
            Some((alias, name)) => entry(&beside(root.get("use")?.get(alias)?.get("path")?.as_str()?)?, section, name),
            None => entry(file, section, name),
        },
        Symbol::Field { .. } | Symbol::Whole(_) => None,
    }
}

/// Where `name` is declared under a top-level key.
pub(super) fn entry(file: &File, section: &str, name: &str) -> Option<Value> {
    let root = Document::parse(&file.text.content).root;
    Some(file.location(root.get(section)?.as_map()?.iter().find(|pair| pair.key == name)?.key_span))
}

pub(super) fn references(&Query { workspace, file, params, offset }: &Query<'_>) -> Answer {
    let index = workspace.inspect(file).index;
    let Some(mention) = index.at(offset).filter(|_| file.kind == Kind::Flowfile) else { return Ok(Value::Null) };
    let wanted =
        index.of(&mention.symbol).filter(|it| !it.is_declaration || params["context"]["includeDeclaration"] == true);
    Ok(wanted.map(|it| file.location(it.span)).collect())
}

pub(super) fn symbols(query: &Query<'_>) -> Answer {
    let root = Document::parse(&query.file.text.content).root;
    let sections = Level { key: "", key_span: None, node: &root, form: Form::FILE }.children();
    Ok(sections.iter().flat_map(|section| outline(query.file, section, true)).collect())
}

/// The symbols among the children of `parent`, and else among theirs.
fn outline(file: &File, parent: &Level<'_>, is_section: bool) -> Vec<Value> {
    let symbol = |level: Level<'_>| {
        let named_by = |key: &str| level.node.get(key).and_then(|name: &Node| Some((name.as_str()?, name.span)));
        let (kind, name) = match parent.key {
            "tests" | "cases" if file.kind == Kind::Tests => (METHOD, named_by("name")),
            _ if level.form == Form::Step => (METHOD, named_by("id")),
            "inputs" | "vars" | "outputs" if is_section => (VARIABLE, Some(level.key).zip(level.key_span)),
            "types" | "errors" if is_section => (STRUCT, Some(level.key).zip(level.key_span)),
            "functions" if is_section => (FUNCTION, Some(level.key).zip(level.key_span)),
            "use" if is_section => (MODULE, Some(level.key).zip(level.key_span)),
            _ => (METHOD, None),
        };
        let children = outline(file, &level, false);
        let Some((name, span)) = name.filter(|(name, _)| !name.trim().is_empty()) else { return children };
        let whole = Span { start: level.span().start.min(span.start), end: level.span().end.max(span.end) };
        vec![
            json!({"name": name, "detail": parent.key, "kind": kind, "range": file.text.range(whole), "selectionRange": file.text.range(span), "children": children}),
        ]
    };
    parent.children().into_iter().flat_map(symbol).collect()
}
