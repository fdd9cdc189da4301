//! `WorkflowService` at another address.

mod address;
mod login;
mod token;
mod transport;

use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_api::{Code, Reply, Status, WorkflowService, pb, rules, time};
use flowstate_engine::Catalog;

pub use self::address::ServerUrl;
pub use self::token::Token;
use self::transport::Transport;
pub use self::transport::{ClientTls, Misconfigured};

/// A client of one server. Clones share connections.
#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
}

impl Client {
    /// Connects to nothing yet. Whether `token` may be sent to `url` is for the caller to decide.
    ///
    /// `advice` words the remedy for a fault in these settings.
    pub fn new(
        url: ServerUrl,
        token: Option<Token>,
        tls: &ClientTls,
        advice: fn(Misconfigured) -> &'static str,
    ) -> Result<Self, Refusal> {
        Ok(Self { transport: Transport::new(url, token, tls, advice)?.into() })
    }

    /// Where the server is.
    pub fn url(&self) -> &ServerUrl {
        &self.transport.url
    }

    /// The server's tasks and plugins, to check a Flowfile against.
    pub async fn catalog(&self) -> Result<Catalog, Status> {
        let described = self.get_catalog(pb::GetCatalogRequest::default()).await?;
        flowstate_plugins::catalog_of_deployment(described).map_err(|error| {
            Status::new(Code::Internal, format!("cannot read the catalog of the server at {}: {error}", self.url()))
        })
    }

    async fn start_run(&self, request: &pb::RunRequest) -> Result<pb::RunResponse, Status> {
        let wait = request.wait.as_option().and_then(time::from_duration).unwrap_or_default();
        self.transport.call_waiting("Run", request, wait).await
    }

    async fn read_run(&self, request: &pb::GetRequest) -> Result<pb::GetResponse, Status> {
        let wait = request.wait.as_option().and_then(time::from_duration).unwrap_or_default();
        let run: pb::GetResponse = self.transport.call_waiting("Get", request, wait).await?;
        if run.redacted_by_declaration || request.reveal_sensitive {
            return Ok(run);
        }
        let message = format!(
            "the server at {} does not withhold sensitive values; if it is Flowstate in Go, use that project's client",
            self.url()
        );
        Err(Status::new(Code::FailedPrecondition, message))
    }
}

/// The body of one RPC. Run and Get may ask the server to wait, and then need more time.
macro_rules! answer {
    (run, $client:ident, $_:literal, $request:ident) => {
        $client.start_run(&$request)
    };
    (get, $client:ident, $_:literal, $request:ident) => {
        $client.read_run(&$request)
    };
    ($other:ident, $client:ident, $name:literal, $request:ident) => {
        $client.transport.call($name, &$request)
    };
}

macro_rules! client {
    ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => {
        impl WorkflowService for Client {
            fn serves(&self, _: &str) -> bool {
                true
            }

            $(fn $method(&self, request: pb::$request) -> Reply<'_, pb::$response> {
                let client = self;
                Box::pin(async move {
                    rules::check(&request)?;
                    answer!($method, client, $name, request).await
                })
            })*
        }
    };
}

flowstate_api::rpcs!(client);
