//! What stands in for Temporal in a build without it: no flags, and a refusal of its variables.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use flowstate_api::pb;
use flowstate_backend::Backend;
use flowstate_server::AuthPolicy;
use flowstate_tasks::{Live, Tasks};

use crate::failure::Outcome;
use crate::flags::MetricsFlag;
use crate::unsupported::TEMPORAL;

#[derive(Args)]
#[group(skip)]
pub(crate) struct ServerFlags {}

#[derive(Args)]
#[group(skip)]
pub(crate) struct WorkerFlags {}

pub(crate) enum Placement {}

pub(crate) enum Assignment {}

impl ServerFlags {
    pub(crate) fn choose(&self, _db: Option<&PathBuf>) -> Outcome<Option<Placement>> {
        TEMPORAL.refuse_variables().map(|()| None)
    }
}

impl WorkerFlags {
    pub(crate) fn choose(&self, _db: Option<&PathBuf>) -> Outcome<Option<Assignment>> {
        TEMPORAL.refuse_variables().map(|()| None)
    }
}

impl Placement {
    pub(crate) async fn connect(self, _: Option<&AuthPolicy>, _: Live<Tasks>) -> Outcome<(Arc<dyn Backend>, String)> {
        match self {}
    }
}

impl Assignment {
    pub(crate) fn work(
        self,
        _: Live<Tasks>,
        _grace: Duration,
        _: &MetricsFlag,
        _log_line: fn(&str, &pb::LogRecord) -> String,
    ) -> Outcome {
        match self {}
    }
}
