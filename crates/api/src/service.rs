//! The operations of Flowstate as a trait, which the service and its clients both implement.

use std::future::{Future, ready};
use std::pin::Pin;

use crate::{Code, Status, json, pb};

/// The pending answer to a call. An implementation makes one with `Box::pin(async move { .. })`.
pub type Reply<'a, T> = Pin<Box<dyn Future<Output = Result<T, Status>> + Send + 'a>>;

macro_rules! workflow_service {
    ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => {
        /// One method for each RPC of `flowstate.v1.WorkflowService`. A method left out answers `unimplemented`.
        ///
        /// Whoever acts on a request first checks it with [`rules::check`](crate::rules::check).
        pub trait WorkflowService: Send + Sync {
            /// Whether the RPC of this name, such as `GetCatalog`, is implemented.
            fn serves(&self, method: &str) -> bool;

            $(
                #[doc = concat!("The `", $name, "` RPC.")]
                fn $method(&self, _request: pb::$request) -> Reply<'_, pb::$response> {
                    Box::pin(ready(Err(unimplemented($name))))
                }
            )*
        }

        /// Calls the RPC named `method`, with a request in protojson.
        pub async fn dispatch(
            service: &dyn WorkflowService,
            method: &str,
            request: serde_json::Value,
        ) -> Result<json::Document, Status> {
            match method {
                $($name => {
                    let request = json::from_json(&request)?;
                    Ok(json::Document::of(&service.$method(request).await?))
                })*
                _ => Err(unimplemented(method)),
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/service.rs"));
rpcs!(workflow_service);

fn unimplemented(method: &str) -> Status {
    Status::new(Code::Unimplemented, format!("this service does not offer the method {method:?}"))
}
