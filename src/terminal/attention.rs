//! Words for what needs a person: permissions that are lacking, and how runs stand.

use std::collections::BTreeSet;

use flowstate_api::pb;

use super::{Safe, WARNING, moment, note, shell_word, status_word, tell};

/// The most characters of a prompt or a failure that a list shows.
const MAX_CELL_CHARS: usize = 160;

/// Tells what a workflow uses and its profile lacks, with the commands that grant it.
pub(crate) fn show_needs<'a>(needs: impl IntoIterator<Item = &'a pb::Need>) {
    let mut shown = BTreeSet::new();
    for pb::Need { kind, name, command, note, .. } in needs {
        let remedy = Vec::from_iter([command, note].into_iter().filter(|it| !it.is_empty()).cloned()).join("  # ");
        let line = format!("the {} {name}: {remedy}", noun(kind));
        if shown.insert(line.clone()) {
            tell(format_args!("{WARNING}needs{WARNING:#} {}", Safe(&line)));
        }
    }
}

/// Writes each distinct remark that is not empty.
pub(crate) fn note_each<'a>(remarks: impl IntoIterator<Item = &'a String>) {
    BTreeSet::from_iter(remarks).into_iter().filter(|remark| !remark.is_empty()).for_each(|remark| note(remark));
}

/// What a run waits for, and the commands that decide it. `flags` name the store.
pub(crate) fn request_lines(workflow_id: &str, request: &pb::PendingPermission, flags: &str) -> String {
    let id = shell_word(workflow_id);
    let for_run = (request.kind == "host").then(|| format!("To allow it for this run: flow allow --run {id}{flags}"));
    let commands =
        [Some(format!("To allow it: {}", request.command)), for_run, Some(format!("To refuse: flow deny {id}{flags}"))];
    let commands = String::from_iter(commands.iter().flatten().map(|line| format!("\n  {}", Safe(line))));
    let what =
        format!("at {} for {}, until {}", request.address, wanted(request), moment(request.deadline.as_option()));
    format!("{WARNING}waiting{WARNING:#} {}{commands}", Safe(&what))
}

/// Such as `the host example.com`.
pub(crate) fn wanted(request: &pb::PendingPermission) -> String {
    let method = if request.method.is_empty() { String::new() } else { format!("{} to ", request.method) };
    format!("{method}the {} {}", noun(&request.kind), request.name)
}

fn noun(kind: &str) -> &str {
    if kind == "tool" { "MCP server" } else { kind }
}

/// A run's status, and whether another run took it up.
pub(crate) fn state(run: &pb::RunSummary) -> String {
    format!(
        "{}{}",
        status_word(run.status).1,
        if run.resumed {
            ", resumed"
        } else if run.held {
            ", held"
        } else {
            ""
        }
    )
}

/// What an open run waits for. It is empty if that is nobody.
pub(crate) fn waits(run: &pb::RunSummary) -> String {
    let gates = run.pending_waits.iter().map(|gate| match gate.prompt.as_str() {
        "" => gate.signal_name.clone(),
        prompt => format!("{}: {prompt}", gate.signal_name),
    });
    let requests = run.pending_permissions.iter().map(|request| format!("permission: {}", request.command));
    match Vec::from_iter(requests.chain(gates)).as_slice() {
        [] => String::new(),
        [only] => only.clone(),
        [first, others @ ..] => format!("{first} and {} more", others.len()),
    }
}

/// The start of a run's failure.
pub(crate) fn failure(run: &pb::RunSummary) -> String {
    match run.failure.char_indices().nth(MAX_CELL_CHARS) {
        Some((end, _)) => format!("{}…", &run.failure[..end]),
        None => run.failure.clone(),
    }
}

/// How a run ended or stands, in one line.
pub(crate) fn result(run: &pb::RunSummary) -> String {
    match (waits(run), failure(run)) {
        (waits, _) if !waits.is_empty() => format!("waiting for {waits}"),
        (_, failure) if !failure.is_empty() => format!("{}: {failure}", state(run)),
        _ => state(run),
    }
}
