//! Signal, Cancel and Terminate.

use flowstate_api::buffa::Message;
use flowstate_api::{Status, pb, value};
use flowstate_engine::Delivery;

use crate::durable::{Durable, invalid};

const MAX_PAYLOAD_BYTES: u32 = 64 << 10;

impl Durable {
    pub(crate) async fn signal(&self, request: pb::SignalRequest) -> Result<pb::SignalResponse, Status> {
        let run = self.run_ref(&request.workflow_id, &request.run_id);
        let delivery = self.delivery(request.name, &request.payload, request.from_agent)?;
        let gate = Some(request.gate).filter(|gate| !gate.is_empty()).map(Into::into);
        let notice = self.backend.signal(&run, delivery, gate).await?;
        Ok(pb::SignalResponse { notice })
    }

    pub(crate) fn delivery(
        &self,
        name: String,
        payload: &pb::node::Outputs,
        is_agent: bool,
    ) -> Result<Delivery, Status> {
        let size = payload.encoded_len();
        if size > MAX_PAYLOAD_BYTES {
            return Err(invalid(format_args!(
                "the payload is {size} bytes, over the limit of {MAX_PAYLOAD_BYTES}; send a reference to large data instead"
            )));
        }
        let payload =
            value::from_named(&payload.named_values).map_err(|error| invalid(format_args!("payload: {error}")))?;
        Ok(Delivery::new(name, payload, self.sender(is_agent)))
    }

    pub(crate) async fn cancel(&self, request: pb::CancelRequest) -> Result<pb::CancelResponse, Status> {
        self.backend.cancel(&self.run_ref(&request.workflow_id, &request.run_id)).await?;
        Ok(pb::CancelResponse {})
    }

    pub(crate) async fn terminate(&self, request: pb::TerminateRequest) -> Result<pb::TerminateResponse, Status> {
        self.backend.terminate(&self.run_ref(&request.workflow_id, &request.run_id), &request.reason).await?;
        Ok(pb::TerminateResponse {})
    }
}
