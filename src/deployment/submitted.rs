//! The workflow that a command submits, which is a file or a saved one, and its inputs.

use std::path::Path;

use flowstate_api::{WorkflowService, pb};
use flowstate_cel::Map;

use super::{Deployment, Target};
use crate::failure::Outcome;
use crate::files::Bundle;
use crate::flags::Inputs;
use crate::profile::Profile;

pub(crate) enum Submitted<'a> {
    File(Box<Bundle>, Map),
    /// The types of its inputs are known once the deployment has been asked.
    Saved(String, &'a Inputs),
}

impl<'a> Submitted<'a> {
    /// Reads and checks `file`, if there is one. Otherwise it is the saved workflow `name`.
    pub(crate) fn read(
        target: &Target<'_>,
        file: Option<&Path>,
        name: Option<String>,
        inputs: &'a Inputs,
        profile: &Profile,
    ) -> Outcome<Self> {
        let Some(file) = file else { return Ok(Self::Saved(name.unwrap_or_default(), inputs)) };
        let (workflow, bundle) = Bundle::read(file, &target.catalog_for(file, profile)?)?;
        Ok(Self::File(bundle.into(), inputs.values(&workflow)?))
    }

    /// A request's `workflow_name`, its text and its inputs. One of the first two is empty.
    pub(crate) async fn complete(self, deployment: &Deployment<'_>) -> Outcome<(String, Bundle, Map)> {
        match self {
            Self::File(bundle, inputs) => Ok((String::new(), *bundle, inputs)),
            Self::Saved(name, inputs) => {
                let saved =
                    deployment.service.get_workflow(pb::GetWorkflowRequest { name: name.clone(), version: 0 }).await?;
                let declared = pb::Workflow { declared_inputs: saved.declared_inputs, ..Default::default() };
                Ok((name, Bundle::default(), inputs.values(&declared)?))
            }
        }
    }
}
