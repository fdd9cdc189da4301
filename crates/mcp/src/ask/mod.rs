//! Asking the person through the host, with elicitation.
//!
//! A tool answers with a [`Question`]. The protocol's handler puts it to the host, and calls the tool again with the
//! [`Reply`]. So a tool works the same in the revisions that ask in mid-call, and in those where the client repeats the call.

pub(crate) mod gate;
pub(crate) mod hosts;
mod open;

use serde_json::Value;

pub use self::hosts::{Choice, Granter};
pub(crate) use self::open::OpenQuestions;

/// A form for the person.
#[derive(Clone, Debug)]
pub(crate) struct Question {
    pub(crate) message: String,
    /// The JSON Schema of a flat object.
    pub(crate) form: Value,
    pub(crate) topic: Topic,
}

/// What a question is about, with all that is needed to act on its reply.
#[derive(Clone, Debug)]
pub(crate) enum Topic {
    Gate(Box<gate::Asked>),
    Hosts(Box<hosts::Asked>),
}

pub(crate) struct Reply {
    pub(crate) topic: Topic,
    /// The filled form. It is none after a decline or silence, which is not a person's no: some hosts decline unseen.
    pub(crate) content: Option<Value>,
}

/// Text of a workflow's, for a form. It stays on one line, so that it cannot pass for the form's own words.
fn quoted(text: &str) -> String {
    String::from_iter(text.chars().map(|c| if flowstate_api::is_active(c) { ' ' } else { c }))
}
