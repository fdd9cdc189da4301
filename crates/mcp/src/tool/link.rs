//! The way from a tool to whatever answers its RPC.

use std::sync::Arc;

use flowstate_api::{Status, WorkflowService, dispatch, json};
use rmcp::model::Extensions;
use serde_json::Value;

/// The service, acting as one caller. If the caller could not be identified, it holds the error that each RPC returns.
#[derive(Clone)]
pub(crate) struct Link(Result<Arc<dyn WorkflowService>, Status>);

impl Link {
    pub(crate) fn to(service: impl WorkflowService + 'static) -> Self {
        Self(Ok(Arc::new(service)))
    }

    pub(crate) fn service(&self) -> Result<&dyn WorkflowService, Status> {
        self.0.as_deref().map_err(Status::clone)
    }

    /// The request is protojson.
    pub(crate) async fn call(&self, rpc: &str, request: Value) -> Result<json::Document, Status> {
        dispatch(self.service()?, rpc, request).await
    }
}

type Chooser = dyn Fn(&Extensions) -> Result<Arc<dyn WorkflowService>, Status> + Send + Sync;

/// Where a server gets the link for a request.
pub(crate) enum Links {
    /// One caller for its whole life.
    Fixed(Link),
    /// The caller of each request, found in what the transport attached to it.
    PerRequest(Box<Chooser>),
}

impl Links {
    pub(crate) fn serves(&self, rpc: &str) -> bool {
        match self {
            Self::Fixed(Link(service)) => service.as_ref().is_ok_and(|service| service.serves(rpc)),
            Self::PerRequest(_) => true,
        }
    }

    pub(crate) fn for_request(&self, extensions: &Extensions) -> Link {
        match self {
            Self::Fixed(link) => link.clone(),
            Self::PerRequest(choose) => Link(choose(extensions)),
        }
    }
}
