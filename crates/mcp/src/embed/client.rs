//! An embedder's own way to reach a deployment, as a service.

use flowstate_api::descriptor::{self, Kind, Message, Shape};
use flowstate_api::{Code, Reply, Status, WorkflowService, json, pb, rpcs};
use serde_json::Value;

use crate::embed::error::AnyError;
use crate::{Builder, Error, Rpc};

impl Builder {
    /// Serves the durable tools through `send`, which carries one RPC to a deployment: protobuf JSON in, and out.
    ///
    /// Nothing is sent until a tool is called, so `send` may connect on first use. The [local](Rpc::is_local) RPCs
    /// stay in this process, but see [`address`](Self::address). If a deployment does not say that it has withheld what
    /// is sensitive, every output is withheld here. `send` also gets `DebugRun`, which has no tool of its own and so is
    /// not in [`Rpc::all`].
    ///
    /// ```
    /// # async fn post(path: String, body: serde_json::Value) -> std::io::Result<serde_json::Value> { Ok(body) }
    /// use flowstate_mcp::{Rpc, Server};
    ///
    /// let server = Server::builder("1.0.0").client(|rpc: Rpc, request| async move {
    ///     Ok(post(format!("/flowstate.v1.WorkflowService/{}", rpc.name()), request).await?)
    /// });
    /// ```
    pub fn client<Sending>(self, send: impl Fn(Rpc, Value) -> Sending + Send + Sync + 'static) -> Self
    where
        Sending: Future<Output = Result<Value, AnyError>> + Send,
    {
        let mut builder = self.service(Client(send));
        builder.settings.has_client = true;
        builder
    }
}

struct Client<F>(F);

macro_rules! send_each {
    ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => {$(
        fn $method(&self, request: pb::$request) -> Reply<'_, pb::$response> {
            Box::pin(async move {
                let rpc = Rpc(descriptor::method($name).expect("the macro and the descriptor come from one schema"));
                let mut response = (self.0)(rpc, json::to_sparse_json(&request)).await.map_err(failure)?;
                keep_known(rpc.0.response(), &mut response);
                json::from_json(&response).map_err(|error| {
                    Status::new(Code::Internal, format!("the answer to {} cannot be read: {error}", $name))
                })
            })
        }
    )*};
}

impl<F, Sending> WorkflowService for Client<F>
where
    F: Fn(Rpc, Value) -> Sending + Send + Sync,
    Sending: Future<Output = Result<Value, AnyError>> + Send,
{
    fn serves(&self, _: &str) -> bool {
        true
    }

    rpcs!(send_each);
}

/// Drops unknown fields, since a deployment of a later release may answer with fields that this one does not have.
fn keep_known(message: &Message, protojson: &mut Value) {
    let Value::Object(members) = protojson else { return };
    members.retain(|name, member| {
        let Some(field) = message.field(name) else { return false };
        if let Kind::Message(inner) = field.kind() {
            match (field.shape, member) {
                (Shape::List, Value::Array(items)) => items.iter_mut().for_each(|item| keep_known(inner, item)),
                (Shape::Map(_), Value::Object(map)) => map.values_mut().for_each(|item| keep_known(inner, item)),
                (_, single) => keep_known(inner, single),
            }
        }
        true
    });
}

fn failure(error: AnyError) -> Status {
    error.downcast::<Error>().map_or_else(|other| Status::new(Code::Unavailable, other.to_string()), |ours| ours.0)
}
