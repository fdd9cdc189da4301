//! Finding out whether a server reads the fields that we have added.

use flowstate_api::{Code, Status, pb};
use flowstate_engine::Catalog;

use super::Client;

/// A task that every server has, beside others.
const PROBE: &str = "log";

/// Which fields a server reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    /// Ours too.
    Extended,
    /// Only those of Flowstate in Go.
    Base,
}

impl Client {
    /// Asks the server now. A server that reads our fields describes the one task that is named; any other sends its
    /// whole catalog. So `Extended` rests on a field having been obeyed, which no version or header could show.
    pub(super) async fn probe(&self) -> Result<(Dialect, pb::GetCatalogResponse), Status> {
        let answer: pb::GetCatalogResponse =
            self.transport.call("GetCatalog", &pb::GetCatalogRequest { task: PROBE.into() }).await?;
        let is_obeyed = matches!(&answer.catalog.tasks[..], [only] if only.name == PROBE);
        let dialect =
            if is_obeyed && answer.catalog.cel_functions.is_empty() { Dialect::Extended } else { Dialect::Base };
        self.first_seen.get_or_init(|| dialect);
        Ok((dialect, answer))
    }

    /// What the server was when first asked.
    pub(super) async fn known_dialect(&self) -> Result<Dialect, Status> {
        match self.first_seen.get() {
            Some(dialect) => Ok(*dialect),
            None => Ok(self.probe().await?.0),
        }
    }

    /// The server's tasks and plugins, to check a Flowfile against.
    pub async fn catalog(&self) -> Result<Catalog, Status> {
        self.read_catalog(self.transport.call("GetCatalog", &pb::GetCatalogRequest::default()).await?)
    }

    pub(super) fn read_catalog(&self, described: pb::GetCatalogResponse) -> Result<Catalog, Status> {
        flowstate_plugins::catalog_of_deployment(described).map_err(|error| {
            Status::new(Code::Internal, format!("cannot read the catalog of the server at {}: {error}", self.url()))
        })
    }
}
