//! `WorkflowService` at another address.
//!
//! The server may be Flowstate in Go, which lacks the fields that we number from 100 and drops them unseen. The client
//! makes up for each such field or refuses the call, so that a caller never has to know which kind of server it has.

mod address;
mod dialect;
mod reading;
mod token;
mod transport;
mod writing;

use std::sync::{Arc, OnceLock};

use flowstate_api::{Reply, WorkflowService, pb, rules};

pub use self::address::ServerUrl;
use self::dialect::Dialect;
pub use self::token::Token;
pub use self::transport::ClientTls;
use self::transport::Transport;

/// A client of one server. Clones share connections.
#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
    /// What the server was first found to be. It may since have been replaced, so only reads rely on this.
    first_seen: Arc<OnceLock<Dialect>>,
}

impl Client {
    /// Connects to nothing yet. Whether `token` may be sent to `url` is for the caller to decide.
    pub fn new(url: ServerUrl, token: Option<Token>, tls: &ClientTls) -> Result<Self, String> {
        Ok(Self { transport: Transport::new(url, token, tls)?.into(), first_seen: Arc::default() })
    }

    /// Where the server is.
    pub fn url(&self) -> &ServerUrl {
        &self.transport.url
    }
}

/// The body of one RPC: its own function if its request has fields that a server may lack, and else the bare call.
macro_rules! answer {
    (run, $client:ident, $_:literal, $request:ident) => {
        writing::run($client, $request)
    };
    (signal, $client:ident, $_:literal, $request:ident) => {
        writing::signal($client, $request)
    };
    (signal_with_start, $client:ident, $_:literal, $request:ident) => {
        writing::signal_with_start($client, $request)
    };
    (create_schedule, $client:ident, $_:literal, $request:ident) => {
        writing::create_schedule($client, $request)
    };
    (get, $client:ident, $_:literal, $request:ident) => {
        reading::get($client, $request)
    };
    (get_catalog, $client:ident, $_:literal, $request:ident) => {
        reading::get_catalog($client, $request)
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
