//! Validate and Compile, for which a fault in a file is an answer and not a failure.

use flowstate_api::{Status, pb, rules};
use flowstate_engine::Catalog;
use flowstate_flowfile::tools::{self, Fixed, Fixes};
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

/// Makes the safe edits in the files of `request`, if it asks for that, and gives those that changed.
pub(crate) fn fix(catalog: &Catalog, request: &mut pb::ValidateRequest) -> Result<Vec<pb::FixedFile>, Status> {
    rules::check(request)?;
    let mut changed = Vec::new();
    for index in (0..request.files.len()).filter(|_| request.fix) {
        let pb::SourceFile { name, source } = &request.files[index];
        let Ok(text) = flowstate_yaml::decode(source) else { continue };
        let Fixed { text, changes, .. } = tools::fix(name, &text, catalog, &by_name(&request.files), Fixes::default());
        if !changes.is_empty() {
            changed.push(pb::FixedFile { name: name.clone(), source: text.clone(), changes });
            request.files[index].source = text.into();
        }
    }
    Ok(changed)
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
