//! What every tool is made of: its declaration, its arguments, a call and an answer. The tools themselves are in `tools`.

pub(crate) mod answer;
pub(crate) mod arguments;
pub(crate) mod call;
pub(crate) mod declaration;
pub(crate) mod link;
pub(crate) mod rpc;
