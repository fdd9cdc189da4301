//! How much of a run is shown, and in which spelling.

use clap::Args;
use flowstate_api::{json, pb};
use flowstate_engine::Disclosure;

#[derive(Args)]
#[command(next_help_heading = "What is shown")]
pub(crate) struct View {
    /// Print the whole response, with tagged values such as {"int64Value":"3"}
    #[arg(long)]
    pub(crate) raw: bool,

    #[command(flatten)]
    pub(crate) reveal: Reveal,
}

#[derive(Args)]
pub(crate) struct Reveal {
    /// Show the inputs and outputs that a workflow declares sensitive
    #[arg(long)]
    reveal_sensitive: bool,
}

impl View {
    /// The JSON that is printed for a run.
    pub(crate) fn document(&self, run: &pb::GetResponse) -> json::Document {
        let document = json::Document::of(run);
        if self.raw { document } else { document.plain() }
    }
}

impl Reveal {
    pub(crate) fn is_on(&self) -> bool {
        self.reveal_sensitive
    }

    pub(crate) fn disclosure(&self) -> Disclosure {
        if self.reveal_sensitive { Disclosure::Revealed } else { Disclosure::Redacted }
    }
}
