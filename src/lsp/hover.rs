//! What a key, a task, a reference, a type or a function is.

use flowstate_cel::{Type, functions};
use flowstate_flowfile::tools::{Form, Level, Symbol, input_type, path_to};
use flowstate_yaml::{Document, Span};
use serde_json::json;

use super::complete::keys;
use super::expression::{Expression, usage};
use super::text::holds;
use super::workspace::{Answer, Kind, Query};

pub(super) fn hover(query: &Query<'_>) -> Answer {
    let text = &query.file.text;
    let root = Document::parse(&text.content).root;
    let path = path_to(&root, query.offset);
    let level = &path[path.len() - 1];
    let found = match level.key_span.filter(|&key| holds(key, query.offset)) {
        Some(span) => key(query, &path).map(|about| (span, about)),
        None if query.file.kind == Kind::Tests => None,
        None => reference(query, level).or_else(|| named_type(query)),
    };
    // Plain text, since descriptions come from files and from servers, and Markdown could load images.
    Ok(json!(found.map(
        |(span, about)| json!({"range": text.range(span), "contents": {"kind": "plaintext", "value": about.trim_end()}})
    )))
}

fn key(query: &Query<'_>, path: &[Level<'_>]) -> Option<String> {
    let (level, parents) = path.split_last()?;
    let item = keys(query, parents).into_iter().find(|item| item.label == level.key)?;
    let mut about =
        if item.detail.is_empty() { item.about } else { format!("{} ({})\n{}", item.label, item.detail, item.about) };
    if let Some(task) = query.workspace.catalog().task(level.key).filter(|_| matches!(level.form, Form::Inputs { .. }))
    {
        if let Some(inputs) = Some(task.describe().inputs).filter(|inputs| !inputs.is_empty()) {
            about += &format!("\n\nInputs:{}", listed(inputs.iter().map(|input| (&input.name, input.r#type.clone()))));
        }
        if let Some(outputs) = task.outputs.as_ref().filter(|outputs| !outputs.is_empty()) {
            about += &format!(
                "\n\nOutputs:{}",
                listed(outputs.iter().map(|output| (&output.name, spelled_out(&output.static_type()))))
            );
        }
    }
    Some(about).filter(|about| !about.is_empty())
}

/// A record with its fields, and not only its name.
fn spelled_out(ty: &Type) -> String {
    let Type::Record(record) = ty else { return ty.to_string() };
    format!("{{{}}}", Vec::from_iter(record.fields().iter().map(|(name, ty)| format!("{name}: {ty}"))).join(", "))
}

fn listed<'a>(fields: impl Iterator<Item = (&'a String, String)>) -> String {
    fields.map(|(name, ty)| format!("\n  {name}: {ty}")).collect()
}

fn reference(query: &Query<'_>, level: &Level<'_>) -> Option<(Span, String)> {
    let text = &query.file.text;
    let expression = Expression::at(query, &text.content, level)?;
    let word =
        Some(text.word(query.offset, "")).filter(|word| word.start < word.end && expression.start <= word.start)?;
    let whole = &text.content[text.word(query.offset, ".").start..word.end];
    if text.content[word.end..].starts_with('(') {
        let built_in = |name: &str| functions().iter().find(|function| function.name == name).map(usage);
        let usage = expression
            .functions
            .get(whole)
            .cloned()
            .or_else(|| built_in(whole))
            .or_else(|| built_in(&text.content[word.range()]))?;
        return Some((word, usage));
    }
    let ty = expression.type_of(&text.content[expression.start..word.end])?;
    let about = match &ty {
        Type::Record(record) => listed(record.fields().iter().map(|(name, ty)| (name, ty.to_string()))),
        _ => format!(" {ty}"),
    };
    Some((word, format!("{}:{about}", whole.trim_start_matches('.'))))
}

fn named_type(query: &Query<'_>) -> Option<(Span, String)> {
    let index = query.workspace.inspect(query.file).index;
    let mention = index.at(query.offset)?;
    let Symbol::Declared("types", name) = &mention.symbol else { return None };
    let ty = index.types.iter().find(|ty| ty.name == *name)?;
    let fields = listed(ty.fields.iter().map(|field| (&field.name, input_type(field))));
    let rule = ty.must_source.as_ref().or(ty.must.as_ref()).map(|rule| format!("\nmust: {rule}")).unwrap_or_default();
    Some((mention.span, format!("{name}{fields}{rule}\n{}", ty.description.as_deref().unwrap_or_default())))
}
