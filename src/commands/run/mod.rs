//! `flow run`.

mod local;

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{Args, Subcommand};

use crate::failure::{Failure, Outcome};

/// Run a workflow
#[derive(Args)]
pub(crate) struct Run {
    #[command(subcommand)]
    place: Place,
}

#[derive(Subcommand)]
enum Place {
    Local(Box<local::Local>),
    #[command(external_subcommand)]
    Durable(
        #[expect(dead_code, reason = "clap needs somewhere to put the arguments")] Vec<OsString>,
    ),
}

impl Run {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        match self.place {
            Place::Local(command) => command.run(verbose),
            Place::Durable(_) => Err(Failure::Usage(clap::Error::raw(
                ErrorKind::InvalidSubcommand,
                "this build has no durable runs; use `flow run local FILE`",
            ))),
        }
    }
}
