//! One module for each command. The doc comments on its arguments are its help text.

pub(crate) mod adopt;
pub(crate) mod backup;
pub(crate) mod compile;
pub(crate) mod completion;
pub(crate) mod control;
pub(crate) mod debug;
pub(crate) mod eval;
pub(crate) mod get;
pub(crate) mod init;
pub(crate) mod list;
pub(crate) mod logs;
pub(crate) mod mcp;
pub(crate) mod plugins;
pub(crate) mod prune;
pub(crate) mod resume;
pub(crate) mod run;
pub(crate) mod schedule;
pub(crate) mod server;
pub(crate) mod task;
pub(crate) mod tasks;
pub(crate) mod test;
pub(crate) mod timeline;
pub(crate) mod validate;
pub(crate) mod version;
pub(crate) mod watch;
pub(crate) mod worker;
