//! `workflowName`, for the tools that take a Flowfile's text and are no RPC.

use std::collections::BTreeMap;

use flowstate_api::{Refusal, pb};

use crate::tool::arguments::{Form, Parameter};
use crate::{Call, Declaration};

impl Declaration {
    /// Lets a tool take `workflowName` in place of the arguments `replaced`, where the server has saved workflows.
    pub(super) fn or_saved(self, offer: &crate::docs::offer::Offer, replaced: &[&str]) -> Self {
        if !offer.has("flowstate_get_workflow") {
            return self;
        }
        let name = Parameter::optional("workflowName", Form::Text, "A saved workflow.");
        self.with_alternative(name, replaced)
    }
}

/// Fills in `source` and `files` from the saved workflow `name`, if one is named, and gives its tests.
pub(super) async fn fill_in(
    name: &str,
    source: &mut String,
    files: &mut BTreeMap<String, String>,
    call: &Call,
) -> Result<String, Refusal> {
    if name.is_empty() {
        return Ok(String::new());
    }
    if !source.is_empty() {
        return Err("give the Flowfile's text or `workflowName`, not both".into());
    }
    let request = pb::GetWorkflowRequest { name: name.into(), version: 0 };
    let saved =
        async { call.link.service()?.get_workflow(request).await }.await.map_err(|status| status.to_string())?;
    *source = saved.source;
    *files = saved.files.into_iter().chain(std::mem::take(files)).collect();
    Ok(saved.tests)
}
