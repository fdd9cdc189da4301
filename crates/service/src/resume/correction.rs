//! The corrected workflow of a resume, and who may submit one.

use flowstate_api::{Code, Status, pb};
use flowstate_backend::Corrected;

use crate::durable::{Durable, invalid};
use crate::needs::default_of;
use crate::recorded::Reading;
use crate::submission::{Submission, define};

impl Durable {
    /// The workflow that `request` gives, unless it gives none, or the one that the run has.
    pub(super) async fn correction(
        &self,
        request: &pb::ResumeRunRequest,
        reading: &Reading,
    ) -> Result<Option<Corrected>, Status> {
        let pb::ResumeRunRequest { workflow, source, files, workflow_name, .. } = request.clone();
        match [workflow.is_set(), !source.is_empty(), !workflow_name.is_empty()].into_iter().filter(|&it| it).count() {
            0 if files.is_empty() => return Ok(None),
            0 => return Err(invalid("`files` needs `source`, even if only a callee has changed")),
            1 => {}
            _ => return Err(invalid("give `source` or `workflow_name`, not both")),
        }
        let Submission { mut definition, saver, .. } =
            self.submit(workflow.into_option(), source, files, &workflow_name).await?;
        let marked = still_sensitive(&reading.workflow, definition.workflow.clone());
        if marked != definition.workflow {
            definition = define(&self.catalogs.get(), Some(marked), definition.source.clone(), Vec::new()).await?;
        }
        if definition.workflow == reading.workflow {
            return Ok(None);
        }
        let run = &reading.journal.start;
        self.check_resumer(&definition.workflow, run, &request.reason)?;
        let refusal = if let Err(why) = run.check_debugger(&self.sender(false)) {
            format!("its `debug:` policy refuses the caller, whose edit could read any of its values: {why}")
        } else if run.is_sensitive() && !(reading.is_own && self.is_starter(run)) {
            "it has sensitive values, which an edit could give away, so only its starter can correct it, under its own \
             profile or in a terminal"
                .into()
        } else if definition.workflow.triggers.manual.denied && run.origin().trigger.kind == "manual" {
            "it was started by hand, and the Flowfile has `manual: denied`".into()
        } else {
            return Ok(Some(Corrected { definition, saver }));
        };
        Err(Status { code: Code::PermissionDenied, ..reading.run.unresumable(refusal) })
    }

    /// A notice, if the workflow is saved and the correction is not.
    pub(super) async fn unsaved_notice(&self, corrected: &Corrected) -> Option<String> {
        let workflow = &corrected.definition.workflow;
        let saved = self.backend.saved_version(&self.workflow_ref(&workflow.name), None).await.ok()?;
        (corrected.saver.is_none() && saved.definition.workflow != *workflow)
            .then(|| format!("the saved workflow {:?} still has its old text; save the corrected one", workflow.name))
    }
}

/// `new`, with each input and output that is sensitive in `old` declared so.
fn still_sensitive(old: &pb::Workflow, mut new: pb::Workflow) -> pb::Workflow {
    for input in &mut new.declared_inputs {
        input.sensitive |= old.declared_inputs.iter().any(|old| old.sensitive && old.name == input.name);
    }
    for output in &mut new.declared_outputs {
        output.sensitive |= old.declared_outputs.iter().any(|old| old.sensitive && old.name == output.name);
    }
    new
}

/// The warnings about the file, and one for each default that was edited to no effect.
pub(super) fn warnings(old: &pb::Workflow, corrected: &Corrected) -> Vec<String> {
    let has_new_default = |new: &&pb::InputDeclaration| {
        let mut same_name = old.declared_inputs.iter().filter(|old| old.name == new.name).filter_map(default_of);
        same_name.any(|old| Some(old) != default_of(new))
    };
    let inputs = corrected.definition.workflow.declared_inputs.iter().filter(has_new_default);
    let unused = inputs.map(|input| {
        format!(
            "the input {:?} keeps the value that the run started with, and does not take its new default",
            input.name
        )
    });
    corrected.definition.warnings.iter().cloned().chain(unused).collect()
}
