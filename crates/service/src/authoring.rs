//! Validate and Compile, for which a fault in a file is an answer and not a failure.

use flowstate_api::{Status, pb, rules};
use flowstate_engine::Catalog;
use flowstate_flowfile::{Files, analyze};

/// The report, and the workflows of the files that have no fault.
pub(crate) fn validate(
    catalog: &Catalog,
    request: &pb::ValidateRequest,
) -> Result<(pb::ValidationReport, Vec<pb::Workflow>), Status> {
    rules::check(request)?;
    let callees = by_name(&request.files);
    let analyses = request.files.iter().map(|file| (analyze(&file.name, &file.source, catalog, &callees), &file.name));
    let (files, workflows): (_, Vec<_>) =
        analyses.map(|(analysis, name)| (analysis.report(name), analysis.into_workflow(name).ok())).unzip();
    Ok((pb::ValidationReport { files }, workflows.into_iter().flatten().collect()))
}

pub(crate) fn compile(catalog: &Catalog, request: &pb::CompileRequest) -> Result<pb::CompileResponse, Status> {
    rules::check(request)?;
    let pb::SourceFile { name, source } = &*request.file;
    let mut analysis = analyze(name, source, catalog, &by_name(&request.files));
    analysis.result = analysis.clone().into_workflow(name);
    Ok(pb::CompileResponse { report: analysis.report(name).into(), workflow: analysis.result.ok().into() })
}

fn by_name(files: &[pb::SourceFile]) -> Files {
    files.iter().map(|file| (&file.name, file.source.as_slice())).collect()
}
