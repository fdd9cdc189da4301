//! One module for each command. The doc comments on its arguments are its help text.

pub(crate) mod compile;
pub(crate) mod completion;
pub(crate) mod debug;
pub(crate) mod eval;
pub(crate) mod init;
pub(crate) mod mcp;
pub(crate) mod run;
pub(crate) mod tasks;
pub(crate) mod test;
pub(crate) mod validate;
pub(crate) mod version;
