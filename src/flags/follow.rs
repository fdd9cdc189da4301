//! How a durable run is shown while it goes.

use std::time::Duration;

use clap::Args;

use super::positive_duration;

#[derive(Args)]
#[command(next_help_heading = "Following")]
pub(crate) struct Following {
    /// How often to show its position while no gate is open; its end and a new gate show within a second
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = positive_duration)]
    pub(crate) interval: Duration,

    /// Write a line for each change, even on a terminal
    #[arg(long)]
    pub(crate) plain: bool,
}
