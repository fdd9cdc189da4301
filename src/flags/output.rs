//! `--output`: the form of a command's answer.

use clap::{Args, ValueEnum};
use serde::Serialize;

use crate::failure::Outcome;
use crate::terminal;

#[derive(Args)]
pub(crate) struct Output {
    /// The form of the answer
    #[arg(short = 'o', long = "output", value_enum, default_value_t = Format::Text, help_heading = None)]
    pub(crate) format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// For people
    Text,
    /// One indented JSON document
    Json,
    /// Compact JSON, one line for each item
    Jsonl,
}

impl Format {
    /// Prints one document: indented for `json`, and else on one line.
    pub(crate) fn print(self, document: &impl Serialize) -> Outcome {
        terminal::answer_json(document, self == Self::Json)
    }
}
