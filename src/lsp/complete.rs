//! Completion. A stand-in is typed at the cursor, and the tree of that text says what belongs there.

use std::collections::BTreeSet;

use flowstate_cel::{FunctionDoc, Type, functions};
use flowstate_engine::catalog::FieldType;
use flowstate_flowfile::tools::{Form, Level, line_before, path_to};
use flowstate_yaml::{Document, Node};
use serde_json::json;

use super::expression::{Expression, receiver, tree, usage};
use super::test_files;
use super::text::{holds, spliced};
use super::workspace::{Answer, File, Kind, Query};

const TYPE_NAMES: [&str; 10] =
    ["string", "int", "double", "bool", "timestamp", "duration", "bytes", "enum", "list(string)", "map(string, dyn)"];

/// The protocol's kinds of completion.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    Function = 3,
    Field = 5,
    Key = 10,
    Value = 12,
}

/// A completion. Those for keys also serve to describe a key that is written.
pub(super) struct Item {
    pub(super) label: String,
    pub(super) sort: Sort,
    /// Its type or its signature.
    pub(super) detail: String,
    pub(super) about: String,
}

impl Item {
    pub(super) fn new(sort: Sort, label: &str, detail: impl ToString, about: &str) -> Self {
        Self { label: label.into(), sort, detail: detail.to_string(), about: about.into() }
    }

    pub(super) fn value(label: impl AsRef<str>) -> Self {
        Self::new(Sort::Value, label.as_ref(), "", "")
    }
}

pub(super) fn complete(query: &Query<'_>) -> Answer {
    let (text, offset) = (&query.file.text, query.offset);
    let name = text.word(offset, ".-");
    let has_colon = text.content[name.end..].starts_with(':');
    let (span, items) = match key_at(query, name.start, has_colon).filter(|keys| !keys.is_empty()) {
        Some(keys) => (name, keys),
        None => {
            let probe = spliced(&text.content, (offset..offset).into(), "x");
            let root = tree(&probe, offset);
            let path = path_to(&root, offset);
            match query.file.kind {
                Kind::Tests => (name, test_files::values(query, &path)),
                _ => match Expression::at(query, &probe, &path[path.len() - 1]) {
                    Some(expression) => (text.word(offset, ""), names(query, &expression)),
                    None => (name, values(query, &path)),
                },
            }
        }
    };
    let shown = items.iter().enumerate().map(|(rank, item)| {
        let inserted =
            if item.sort == Sort::Key && !has_colon { format!("{}: ", item.label) } else { item.label.clone() };
        json!({
            "label": item.label, "kind": item.sort as u8, "detail": item.detail, "documentation": item.about,
            "sortText": format!("{rank:05}"), "textEdit": text.edit(span, &inserted),
        })
    });
    Ok(shown.collect())
}

/// The keys that are not yet written, if a key can start at `start`.
fn key_at(query: &Query<'_>, start: usize, has_colon: bool) -> Option<Vec<Item>> {
    let (text, offset) = (&query.file.text.content, query.offset);
    let before = line_before(text, start).trim_end();
    if before.ends_with("${") || !(before.is_empty() || before.ends_with(['-', '{', ','])) {
        return None;
    }
    let probe = spliced(text, (offset..offset).into(), if has_colon { "x" } else { "x: 0" });
    let root = Document::parse(&probe).root;
    let path = path_to(&root, offset);
    let (own, parents) = path.split_last()?;
    own.key_span.filter(|&key| holds(key, offset))?;
    let mut keys = keys(query, parents);
    keys.retain(|key| parents[parents.len() - 1].node.get(&key.label).is_none());
    Some(keys)
}

/// The keys of the mapping at the end of `path`.
pub(super) fn keys(query: &Query<'_>, path: &[Level<'_>]) -> Vec<Item> {
    if query.file.kind == Kind::Tests {
        return test_files::keys(query, path);
    }
    let Some((level, parents)) = path.split_last() else { return Vec::new() };
    let catalog = query.workspace.catalog();
    let fixed = level.form.choices().into_iter().flat_map(Form::keys);
    let mut items = Vec::from_iter(
        fixed.map(|key| Item::new(Sort::Key, key.name, if key.is_required { "required" } else { "" }, key.about)),
    );
    match level.form {
        Form::Step | Form::Undo => {
            items.extend(catalog.tasks().map(|task| Item::new(Sort::Key, &task.name, "task", &task.summary)))
        }
        Form::Inputs { .. } => {
            let inputs = catalog.task(level.key).map(|task| task.describe().inputs).unwrap_or_default();
            items.extend(inputs.iter().map(|input| {
                Item::new(Sort::Key, &input.name, typed(&input.r#type, input.required), &input.description)
            }));
        }
        Form::Arguments if level.key == "with" => {
            let callee = parents.last().and_then(|step| step.node.get("call")?.as_str());
            let callee = callee.and_then(|callee| query.workspace.file(&query.file.path.with_file_name(callee)));
            items.extend(declared(callee, "inputs"));
        }
        _ => {}
    }
    let mut seen = BTreeSet::new();
    items.retain(|item| seen.insert(item.label.clone()));
    items
}

/// The entries under a top-level key of `file`, as keys.
pub(super) fn declared(file: Option<File>, section: &str) -> Vec<Item> {
    let root = file.map(|file| Document::parse(&file.text.content).root);
    let entries = root.as_ref().and_then(|root| root.get(section)?.as_map()).unwrap_or_default();
    let field = |node: &Node, name: &str| node.get(name).and_then(Node::as_str).unwrap_or_default().to_owned();
    entries
        .iter()
        .map(|pair| Item::new(Sort::Key, &pair.key, field(&pair.value, "type"), &field(&pair.value, "description")))
        .collect()
}

fn typed(ty: &str, is_required: bool) -> String {
    if is_required { format!("{ty}, required") } else { ty.into() }
}

/// The words that may stand at the end of `path`.
fn values(query: &Query<'_>, path: &[Level<'_>]) -> Vec<Item> {
    let [.., parent, level] = path else { return Vec::new() };
    let index = || query.workspace.inspect(query.file).index;
    let catalog = query.workspace.catalog();
    let input = catalog
        .task(parent.key)
        .filter(|_| matches!(parent.form, Form::Inputs { .. }))
        .and_then(|task| task.input(level.key));
    let words = |form: Form| match (form, input.map(|input| &input.ty)) {
        (Form::Words(words), _) => Vec::from_iter(words.iter().map(Item::value)),
        (Form::Bool, _) | (_, Some(FieldType::Bool)) => ["true", "false"].map(Item::value).into(),
        (_, Some(FieldType::Enum(choices))) => choices.iter().map(Item::value).collect(),
        (Form::TypeName, _) => TYPE_NAMES
            .into_iter()
            .map(Item::value)
            .chain(index().types.iter().map(|ty| Item::value(&ty.name)))
            .collect(),
        (Form::ErrorName, _) => index().errors.iter().map(Item::value).collect(),
        _ => Vec::new(),
    };
    level.form.choices().into_iter().flat_map(words).collect()
}

/// The names that can follow what is written of an expression.
fn names(query: &Query<'_>, expression: &Expression) -> Vec<Item> {
    let text = &query.file.text;
    let start = text.word(query.offset, "").start.max(expression.start);
    let operand = receiver(&text.content[expression.start..start]);
    let ty = operand.map(|operand| expression.type_of(operand));
    let fields = match &ty {
        None => Some(&expression.scope),
        Some(Some(Type::Record(record))) => Some(record.fields()),
        Some(_) => None,
    };
    let mut items = Vec::from_iter(fields.into_iter().flatten().map(|(name, ty)| Item::new(Sort::Field, name, ty, "")));
    // A namespace such as `lists.`, or a module's alias.
    let prefix = if operand.is_some() { &text.content[text.word(start, ".").start..start] } else { "" };
    let built_in = functions();
    let free = built_in.iter().filter(|function| function.name.contains('.') || !is_only_method(function));
    let free =
        expression.functions.clone().into_iter().chain(free.map(|function| (function.name.clone(), usage(function))));
    items.extend(free.filter_map(|(name, usage)| {
        Some(Item::new(Sort::Function, name.strip_prefix(prefix)?, usage.lines().next()?, &usage))
    }));
    if let Some(ty) = ty.filter(|_| items.is_empty()) {
        let methods = built_in.iter().filter(|function| is_method_of(function, &ty.clone().unwrap_or(Type::Dyn)));
        items.extend(methods.map(|method| {
            Item::new(Sort::Function, &method.name, usage(method).lines().next().unwrap_or_default(), &usage(method))
        }));
    }
    items
}

fn is_only_method(function: &FunctionDoc) -> bool {
    usage(function).lines().all(|line| !line.starts_with(&format!("{}(", function.name)))
}

fn is_method_of(function: &FunctionDoc, ty: &Type) -> bool {
    let family = |ty: &str| ty.split(['(', '<']).next().unwrap_or_default().to_owned();
    let is_collection = matches!(ty, Type::List(_) | Type::Map(..) | Type::Optional(_));
    let fits = |on: &str| {
        *ty == Type::Dyn || if function.is_macro { is_collection } else { family(on) == family(&ty.to_string()) }
    };
    usage(function).lines().filter_map(|line| line.split_once(&format!(".{}(", function.name))).any(|(on, _)| fits(on))
}
