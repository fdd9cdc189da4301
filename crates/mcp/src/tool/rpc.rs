//! The RPCs of `flowstate.v1.WorkflowService`, each of which is one tool.
//!
//! `DebugRun` is not among them: it is `flowstate_debug` that calls it.

use flowstate_api::descriptor::{self, Method};
use flowstate_api::{Code, Status, WorkflowService, dispatch, json, pb, rpcs};
use serde_json::Value;

use crate::protocol::runner::on_own_thread;
use crate::tool::arguments::{self, Parameter};
use crate::{Error, card};

/// One RPC of the service.
#[derive(Clone, Copy)]
pub struct Rpc(pub(crate) &'static Method);

impl Rpc {
    /// Every RPC that is a tool, in the order of the schema.
    pub fn all() -> impl Iterator<Item = Self> {
        descriptor::methods().iter().filter(|method| !method.serving.hidden_from_mcp).map(Self)
    }

    /// The RPC of this name, such as `GetCatalog`.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|rpc| rpc.name() == name)
    }

    /// Such as `GetCatalog`.
    pub fn name(self) -> &'static str {
        &self.0.name
    }

    /// Such as `flowstate_get_catalog`.
    pub fn tool_name(self) -> String {
        let mut name = String::from("flowstate");
        for letter in self.name().chars() {
            if letter.is_ascii_uppercase() {
                name.push('_');
            }
            name.push(letter.to_ascii_lowercase());
        }
        name
    }

    /// Its whole comment in the schema, which is written for a model.
    pub fn description(self) -> &'static str {
        &self.0.comment
    }

    /// Whether a process can answer it with no store and no deployment.
    pub fn is_local(self) -> bool {
        self.0.serving.local
    }

    /// The URI of the view in which a host shows its answer. Only `Get` has one, the [card].
    pub fn view(self) -> Option<&'static str> {
        self.0.serving.has_card.then_some(card::URI)
    }

    /// The full name of its request's message, such as `flowstate.v1.GetCatalogRequest`. [`request_schema`](crate::request_schema) describes that.
    pub fn request_type(self) -> &'static str {
        &self.0.request().full_name
    }

    /// Its request as protobuf JSON, with nothing set.
    pub fn empty_request(self) -> Value {
        macro_rules! empty {
            ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => {
                match self.name() {
                    $($name => json::to_json(&pb::$request::default()),)*
                    _ => Value::Null,
                }
            };
        }
        rpcs!(empty)
    }

    /// Calls it on `service`, such as a [`Store`](crate::Store), inside a Tokio runtime. The request is read as its
    /// tool's arguments are, so values may be plain JSON. The response is protobuf JSON, and withholds what
    /// a workflow declares sensitive.
    ///
    /// # Errors
    /// If the request does not fit, or the service refuses it.
    pub async fn call(
        self,
        service: &(impl WorkflowService + Clone + 'static),
        request: Value,
    ) -> Result<Value, Error> {
        let Value::Object(request) = request else { return Err(Error::invalid("a request must be a JSON object")) };
        let service = service.clone();
        let work = async move || {
            let mut request = arguments::read(&Parameter::all_of(self.0.request()), request).map_err(Error::invalid)?;
            arguments::read_tagged_inputs(&mut request, &service).await;
            dispatch(&service, self.name(), request).await.map(|answer| answer.to_value()).map_err(Error)
        };
        on_own_thread(self.name(), work).await.map_err(|reason| Error(Status::new(Code::Internal, reason)))?
    }

    /// A response of this RPC with plain values in place of tagged ones, as in a tool's structured content.
    pub fn plain(self, response: Value) -> Value {
        json::plain(self.0.response(), response)
    }
}

impl std::fmt::Debug for Rpc {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Rpc").field(&self.name()).finish()
    }
}
