//! The run that a verified webhook delivery starts, or joins.

use std::sync::Arc;

use flowstate_api::Status;
use flowstate_tasks::webhook::Admitted;
use sha2::{Digest, Sha256};

use crate::durable::Durable;
use flowstate_backend::{Definition, How, NewRun, RequestKey, Saver};

/// The run that answers a delivery.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivered {
    /// Its workflow id.
    pub workflow_id: String,
    /// Its run id.
    pub run_id: String,
    /// Whether an earlier delivery with the same key had started it.
    pub joined: bool,
}

impl Durable {
    pub(crate) async fn deliver(
        &self,
        definition: Arc<Definition>,
        admitted: Admitted,
        saver: Option<Saver>,
    ) -> Result<Delivered, Status> {
        let Admitted { key, inputs, trigger } = admitted;
        let parts =
            [&self.caller.identity.namespace, &definition.workflow.name, &trigger.name, &key].map(String::as_str);
        let digest = Sha256::digest(parts.join("\0")).into();
        let workflow_id = format!("flowstate-webhook-{}", hex::encode(digest));
        let run = self.bind_values(&definition, &workflow_id, &inputs, trigger)?;
        // Only the idempotency key identifies a repeated delivery, even if the body or the workflow has changed.
        let request = Some(RequestKey { id: digest, submission: digest });
        let new = NewRun { definition, run, reason: String::new(), request, signal: None, saver };
        let started = self.backend.start(new).await?;
        Ok(Delivered { workflow_id, run_id: started.run_id, joined: started.how != How::Created })
    }
}
