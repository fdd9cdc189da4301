//! The faults, warnings and advice of an open file.

use flowstate_api::pb;
use flowstate_rehearse::testing::SHARED_DEFAULTS;
use flowstate_yaml::Span;
use serde_json::{Value, json};

use super::workspace::{File, Kind, Workspace};
use crate::files::load_edited_suite;

const ERROR: u8 = 1;
const WARNING: u8 = 2;
const INFORMATION: u8 = 3;

pub(super) struct Found {
    pub(super) span: Span,
    /// As the protocol has it.
    pub(super) shown: Value,
    pub(super) edits: Vec<pb::SuggestedEdit>,
}

pub(super) fn check(workspace: &Workspace, file: &File) -> Vec<Found> {
    let found = |fault: &pb::Diagnostic, span: Option<Span>, severity: u8| {
        let span = span.unwrap_or_else(|| file.text.word(file.text.offset_of(fault.line, fault.column), ".-/"));
        let shown = json!({"range": file.text.range(span), "severity": severity, "code": fault.code, "source": "flow", "message": fault.message});
        Found { span, shown, edits: fault.edits.clone() }
    };
    match file.kind {
        Kind::Other => Vec::new(),
        Kind::Tests => test_faults(workspace, file).iter().map(|fault| found(fault, None, ERROR)).collect(),
        Kind::Flowfile => {
            let inspection = workspace.inspect(file);
            let faults = inspection.analysis.result.as_ref().err().into_iter().flat_map(|faults| faults.located());
            // The task may be one of a server that is still starting.
            let faults = faults.filter(|(fault, _)| workspace.catalog.is_some() || fault.code != "unknown-task");
            let mut all = Vec::from_iter(faults.map(|(fault, span)| found(fault, span, ERROR)));
            all.extend(
                inspection.analysis.report(&file.name).warnings.iter().map(|warning| found(warning, None, WARNING)),
            );
            all.extend(inspection.lints.iter().map(|lint| found(lint, None, INFORMATION)));
            all
        }
    }
}

fn test_faults(workspace: &Workspace, file: &File) -> Vec<pb::Diagnostic> {
    let load = |text: &str| {
        load_edited_suite(&file.path, text.as_bytes(), workspace.unsaved.clone(), &workspace.catalog())
            .err()
            .unwrap_or_default()
    };
    if !file.path.ends_with(SHARED_DEFAULTS) {
        return load(&file.text.content);
    }
    // Shared defaults are read only with a test file, whose faults then have their position in the message.
    let own = |fault: pb::Diagnostic| {
        let (position, message) = fault.message.strip_prefix(SHARED_DEFAULTS)?.strip_prefix(':')?.split_once(": ")?;
        let (line, column) = position.split_once(':')?;
        Some(pb::Diagnostic {
            line: line.parse().ok()?,
            column: column.parse().ok()?,
            message: message.into(),
            ..fault.clone()
        })
    };
    load("tests: []").into_iter().filter_map(own).collect()
}
