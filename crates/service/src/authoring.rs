//! Validate and Compile, for which a fault in a file is an answer and not a failure.

use flowstate_api::{Status, pb, rules};
use flowstate_engine::Catalog;
use flowstate_flowfile::Files;

/// The report, and the workflows of the files that have no fault.
pub(crate) fn validate(
    catalog: &Catalog,
    request: &pb::ValidateRequest,
) -> Result<(pb::ValidationReport, Vec<pb::Workflow>), Status> {
    rules::check(request)?;
    let callees = by_name(&request.files);
    let (workflows, files): (Vec<_>, _) = request.files.iter().map(|file| check(catalog, file, &callees)).unzip();
    Ok((pb::ValidationReport { files }, workflows.into_iter().flatten().collect()))
}

pub(crate) fn compile(catalog: &Catalog, request: &pb::CompileRequest) -> Result<pb::CompileResponse, Status> {
    rules::check(request)?;
    let (workflow, report) = check(catalog, &request.file, &by_name(&request.files));
    Ok(pb::CompileResponse { workflow: workflow.into(), report: report.into() })
}

fn check(catalog: &Catalog, file: &pb::SourceFile, callees: &Files) -> (Option<pb::Workflow>, pb::DiagnosticReport) {
    let (workflow, report) = match flowstate_flowfile::compile(&file.name, &file.source, catalog, callees) {
        Ok(workflow) => (Some(workflow), pb::DiagnosticReport { file: file.name.clone(), ..Default::default() }),
        Err(diagnostics) => (None, diagnostics.to_report(&file.name)),
    };
    (workflow, pb::DiagnosticReport { warnings: flowstate_flowfile::warnings(&file.source), ..report })
}

fn by_name(files: &[pb::SourceFile]) -> Files {
    files.iter().map(|file| (&file.name, file.source.as_slice())).collect()
}
