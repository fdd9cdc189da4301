//! The run that a verified webhook delivery starts, joins or signals.

use std::sync::Arc;

use flowstate_api::Status;
use flowstate_engine::Delivery;
use flowstate_tasks::webhook::{Admitted, Signalled};
use sha2::{Digest, Sha256};

use crate::durable::Durable;
use crate::start::answering_id;
use flowstate_backend::{Definition, How, NewRun, RequestKey, Saver, StoredRun};

/// The run that answers a delivery.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivered {
    /// Its workflow id.
    pub workflow_id: String,
    /// Its run id.
    pub run_id: String,
    /// Whether an earlier delivery with the same key had started or signalled it.
    pub joined: bool,
}

impl Durable {
    pub(crate) async fn deliver(
        &self,
        definition: Arc<Definition>,
        admitted: Admitted,
        saver: Option<Saver>,
    ) -> Result<Delivered, Status> {
        let Admitted { key, inputs, trigger, signal } = admitted;
        if let Some(Signalled { name, entity_key }) = signal {
            let delivery = Delivery {
                id: format!("{}/{}", trigger.name, trigger.delivery_id),
                ..Delivery::new(name, inputs, self.sender(false))
            };
            return self.deliver_signal(&definition.workflow.name, &entity_key, delivery).await;
        }
        let parts =
            [&self.caller.identity.namespace, &definition.workflow.name, &trigger.name, &key].map(String::as_str);
        let digest = Sha256::digest(parts.join("\0")).into();
        let workflow_id = format!("flowstate-webhook-{}", hex::encode(digest));
        let run = self.bind_values(&definition, &workflow_id, &inputs, trigger)?;
        // Only the idempotency key identifies a repeated delivery, even if the body or the workflow has changed.
        let request = Some(RequestKey { id: digest, submission: digest });
        let new = NewRun { definition, run, reason: String::new(), request, signal: None, saver };
        let started = self.backend.start(new).await?;
        let workflow_id = answering_id(&started, workflow_id)?;
        Ok(Delivered { workflow_id, run_id: started.run_id, joined: started.how != How::Created })
    }

    async fn deliver_signal(&self, workflow: &str, entity_key: &str, delivery: Delivery) -> Result<Delivered, Status> {
        let named = self.run_ref(&self.entity_id(entity_key), "");
        let StoredRun { summary, run, .. } = self.backend.read(&named).await?;
        let joined = run.is_some_and(|run| run.remembers_delivery(&delivery.id));
        if summary.name != workflow || summary.close_time.is_set() && !joined {
            return Err(named.missing());
        }
        if !joined {
            self.backend.signal(&self.run_ref(&summary.workflow_id, &summary.run_id), delivery, None).await?;
        }
        Ok(Delivered { workflow_id: summary.workflow_id, run_id: summary.run_id, joined })
    }
}
