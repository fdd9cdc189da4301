//! The checks that turn a submitted workflow into a [`Definition`].

use flowstate_api::buffa::Message;
use flowstate_api::{Refusal, pb};
use flowstate_backend::Definition;
use flowstate_engine::Catalog;
use flowstate_flowfile::{Files, analyze};
use sha2::{Digest, Sha256};

use crate::effort::MAX_BRIEF_BYTES;

/// What diagnostics call the submitted text, and where its callees are looked for from.
pub const SOURCE_NAME: &str = "workflow.yaml";

/// Checks the workflow of a request: `compiled`, or else `source` with the callees in `files`.
pub(crate) fn check(
    compiled: Option<pb::Workflow>,
    source: String,
    files: Vec<pb::SourceFile>,
    catalog: &Catalog,
) -> Result<Definition, Refusal> {
    let (mut workflow, warnings) =
        compiled.map_or_else(|| compile_source(&source, files, catalog), |workflow| Ok((workflow, Vec::new())))?;
    let sent_digest = digest_as_sent(&workflow);
    let as_submitted = catalog.admit(&mut workflow)?;
    let encoded = workflow.encode_to_vec();
    let plan = flowstate_flowfile::plan(&workflow, catalog)?;
    let digest = Sha256::new().chain_update(encoded.len().to_le_bytes()).chain_update(&encoded).chain_update(&source);
    Ok(Definition {
        workflow,
        digest: digest.finalize().into(),
        encoded,
        source,
        sent_digest,
        as_submitted,
        warnings,
        plan,
    })
}

/// Compiles the `source` of a request, with the callees in its `files`. It also gives the warnings.
pub fn compile_source(
    source: &str,
    files: Vec<pb::SourceFile>,
    catalog: &Catalog,
) -> Result<(pb::Workflow, Vec<String>), Refusal> {
    let files: Files = files.into_iter().map(|file| (file.name, file.source)).collect();
    let analysis = analyze(SOURCE_NAME, source.as_bytes(), catalog, &files);
    let warnings = analysis.warnings.iter().map(ToString::to_string).collect();
    let workflow = analysis
        .into_workflow(SOURCE_NAME)
        .map_err(|diagnostics| format!("the Flowfile is not valid:\n{}", diagnostics.lines(SOURCE_NAME).trim_end()))?;
    Ok((workflow, warnings))
}

pub(crate) fn digest_as_sent(workflow: &pb::Workflow) -> [u8; 32] {
    Sha256::digest(workflow.encode_to_vec()).into()
}

/// Whether starting a run evaluates expressions, or may go through large defaults.
pub(crate) fn is_long_to_bind(definition: &Definition) -> bool {
    let mut rules = definition.workflow.signals.values().flat_map(|policy| &policy.allow);
    definition.encoded.len() > MAX_BRIEF_BYTES
        || !definition.workflow.declared_types.is_empty()
        || !definition.workflow.computed_labels.is_empty()
        || definition.workflow.concurrency.is_set()
        || definition.workflow.declared_inputs.iter().any(|input| input.must.is_some())
        || rules.any(|rule| rule.subject_from.is_set())
}
