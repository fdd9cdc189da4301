//! `flowstate_debug` with a `workflowId`: the script is played where the run's journal is.

use flowstate_api::pb;

use super::account::Account;
use crate::Call;
use crate::tool::arguments::{Form, Parameter};
use crate::tools::Outcome;

/// Takes the place of the description's first paragraph on a server that has runs.
pub(super) const OPENING: &str = "\
Step through a case that failed in flowstate_test. Or give `workflowId` to replay a durable run to its \
failure, where `response` is what the step got back. One call is one session: held before its first step, `commands` \
drive it, then it runs to its end. No task really runs.";

pub(super) fn parameters() -> [Parameter; 2] {
    [
        Parameter::optional("workflowId", Form::Text, "The run's id."),
        Parameter::optional("runId", Form::Text, "By default the latest."),
    ]
}

pub(super) async fn answer(workflow_id: String, run_id: String, commands: Vec<String>, call: &Call) -> Outcome {
    let max_session_bytes = call.bound.aimed().transcript_bytes().try_into().unwrap_or_default();
    let request = pb::DebugRunRequest { workflow_id, run_id, commands, max_session_bytes };
    let service = call.link.service().map_err(|status| status.to_string())?;
    let played = call.cancel.run_until_cancelled(service.debug_run(request)).await.ok_or("the call was cancelled")?;
    Ok(call.bound.aimed().fit(Account::of_run(played.map_err(|status| status.to_string())?)))
}
