//! Formatting, quick fixes, and `flow fix` as one action.

use flowstate_api::pb;
use flowstate_flowfile::tools::{Fixes, fix, format};
use serde_json::{Value, json};

use super::diagnostics::check;
use super::workspace::{Answer, Kind, Query};

pub(super) const QUICK_FIX: &str = "quickfix";
pub(super) const FIX_ALL: &str = "source.fixAll";

/// A file that `flow fmt` refuses gets no edit. Its diagnostics say why.
pub(super) fn formatting(&Query { workspace, file, .. }: &Query<'_>) -> Answer {
    let formatted =
        (file.kind == Kind::Flowfile).then(|| format(&file.name, &file.text.content, &workspace.resolver()).ok());
    Ok(json!(formatted.flatten().map(|text| file.text.edits_to(&text))))
}

pub(super) fn code_actions(&Query { workspace, file, params, .. }: &Query<'_>) -> Answer {
    let only = params["context"]["only"].as_array();
    let is_wanted =
        |kind: &str| only.is_none_or(|only| only.iter().filter_map(Value::as_str).any(|start| kind.starts_with(start)));
    let action = |title: &str, kind: &str, edits: Vec<Value>| json!({"title": title, "kind": kind, "edit": {"changes": {&file.uri: edits}}});
    let text = &file.text;
    let edit = |pb::TextChange { range, new_text }: &pb::TextChange| {
        let span =
            text.offset_of(range.start_line, range.start_column)..text.offset_of(range.end_line, range.end_column);
        text.edit(span.into(), new_text)
    };
    let mut actions = Vec::new();
    if is_wanted(QUICK_FIX) {
        // Whole lines, so that the cursor need not be on the word.
        let start = text.offset(&json!({"line": params["range"]["start"]["line"]}));
        let end = text.offset(&json!({"line": params["range"]["end"]["line"], "character": u32::MAX}));
        for found in
            check(workspace, file).into_iter().filter(|found| found.span.start <= end && start <= found.span.end)
        {
            for suggested in &found.edits {
                let mut action = action(&suggested.title, QUICK_FIX, suggested.changes.iter().map(edit).collect());
                action["diagnostics"] = json!([found.shown]);
                actions.push(action);
            }
        }
    }
    if is_wanted(FIX_ALL) && file.kind == Kind::Flowfile {
        let fixed = fix(
            &file.name,
            &text.content,
            &workspace.catalog(),
            &workspace.resolver(),
            Fixes { rewrites: true, repin: false },
        );
        actions.extend(
            (fixed.text != text.content)
                .then(|| action("make all safe repairs, as `flow fix` does", FIX_ALL, text.edits_to(&fixed.text))),
        );
    }
    Ok(actions.into())
}
